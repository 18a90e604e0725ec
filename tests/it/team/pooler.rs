//! Behind PgBouncer in transaction mode.

use futures_util::future::join_all;
use serde_json::json;

use super::programs::PgBouncer;
use crate::harness::{App, Stdio, Tools, connect, eventually};
use crate::platform::{backlog, task_count};

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn eight_clients_migrate_and_work_through_two_server_connections() {
    let direct = App::unmigrated().await;
    let pooler = PgBouncer::in_front_of(&direct).await;
    let app = direct.with_env("MCP_DATABASE_URL", &pooler.url);
    app.write("tasks.json", backlog("imported", 2_000));
    let servers = join_all((0..8).map(|_| app.stdio())).await;

    let work = async |server: &Stdio| {
        for _ in 0..5 {
            let ids =
                server.create(json!([{"title": "pooled", "key": "a"}, {"title": "next", "blockedBy": ["a"]}])).await;
            server.call("mcp-tasks-update", json!({"updates": [{"id": ids[1], "note": "seen"}]})).await;
            let claim = server.call("mcp-tasks-claim", json!({})).await;
            server.call("mcp-tasks-finish", json!({"claimId": claim["claimId"]})).await;
            assert_eq!(
                server.call("mcp-tasks-find", json!({"query": "pooled", "limit": 1})).await["tasks"][0]["title"],
                "pooled"
            );
        }
    };
    join_all(servers.iter().map(work)).await;
    let job = servers[0].call("mcp-tasks-from-file", json!({"filePath": "tasks.json", "waitSeconds": 45})).await;
    assert_eq!(job["status"], "COMPLETED");
    assert_eq!(task_count(&servers[1]).await, 2_080);
    assert_eq!(app.cli(["db", "status", "--json"]).await.json()["pooler"], true);

    let shared = connect(&pooler.url).await.unwrap();
    let left_behind = "SELECT name FROM pg_prepared_statements UNION ALL
                       SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
                                                      AND setting IS DISTINCT FROM reset_val";
    for _each_server_connection in 0..2 {
        assert_eq!(shared.query_typed(left_behind, &[]).await.unwrap().len(), 0, "other clients would inherit these");
    }
}

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn events_and_waiting_claims_work_with_and_without_a_direct_connection() {
    for has_direct_connection in [false, true] {
        let direct = App::new().await;
        let pooler = PgBouncer::in_front_of(&direct).await;
        let listen_url = if has_direct_connection { direct.database_url() } else { String::new() };
        let app = direct.with_env("MCP_DATABASE_URL", &pooler.url).with_env("MCP_DATABASE_LISTEN_URL", listen_url);
        app.write("tasks.json", backlog("imported", 2));
        let (server, other) = (app.http().await, app.stdio().await);
        let mut feed = server.events().await;

        let (claim, job) = tokio::join!(
            server.call("mcp-tasks-claim", json!({"waitSeconds": 45})),
            other.call("mcp-tasks-from-file", json!({"filePath": "tasks.json"}))
        );
        assert_eq!(claim["task"]["title"], "imported 0", "{claim}");
        assert_eq!(feed.until("job-completed").await.json()["jobId"], job["jobId"]);

        // The first poll has nothing to compare with, so its event names no project.
        let next_change = async || {
            other.call("mcp-tasks", json!({"tasks": [{"title": "elsewhere"}], "project": "other"})).await;
            (feed.until("tasks-changed").await.json()["project"] == "other").then_some(())
        };
        eventually("the other project's event", next_change).await;
    }
}

#[tokio::test]
#[ignore = "needs pgbouncer"]
async fn a_binary_that_is_too_old_is_known_through_the_pooler() {
    let direct = App::new().await;
    let pooler = PgBouncer::in_front_of(&direct).await;
    direct.execute("UPDATE mcp_tasks.schema_version SET version = version + 1, oldest_writer = version + 1").await;
    let server = direct.with_env("MCP_DATABASE_URL", &pooler.url).stdio().await;
    assert!(server.refused("mcp-tasks", json!({"tasks": [{"title": "x"}]}), "UNAVAILABLE").await.contains("too old"));
}
