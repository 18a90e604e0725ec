//! A URL with several hosts follows the primary.

use serde_json::json;

use super::programs::Postgres;
use crate::harness::{App, Tools, eventually};
use crate::platform::{backlog, task_count};

#[tokio::test]
async fn a_running_server_moves_to_the_promoted_standby_with_its_claims_and_its_feed() {
    let app = App::new().await;
    let (mut primary, standby) = Postgres::synchronous_pair(&app).await;
    let url = format!("postgres://postgres@127.0.0.1:{},127.0.0.1:{}/postgres", standby.port, primary.port);
    let server = app.with_env("MCP_DATABASE_URL", url).http().await;
    let mut feed = server.events().await;
    let before = server.create(json!([{"title": "before"}])).await;
    let claim = server.call("mcp-tasks-claim", json!({})).await;

    primary.crash().await;
    let refusal = server.refused("mcp-tasks", json!({"tasks": [{"title": "between"}]}), "UNAVAILABLE").await;
    assert!(refusal.contains("database is unavailable"), "{refusal}");
    standby.promote().await;
    primary.follow(&standby).await;

    server.call("mcp-tasks-finish", json!({"claimId": claim["claimId"]})).await;
    assert!(server.create(json!([{"title": "after"}])).await > before);
    app.write("tasks.json", backlog("imported", 2));
    let job = server.call("mcp-tasks-from-file", json!({"filePath": "tasks.json"})).await;
    assert_eq!(feed.until("job-completed").await.json()["jobId"], job["jobId"]);
    assert_eq!(task_count(&server).await, 4);
}

#[tokio::test]
async fn a_repeat_is_not_acknowledged_before_the_standby_has_the_first_write() {
    let app = App::new().await;
    let (mut primary, mut standby) = Postgres::synchronous_pair(&app).await;
    let url = format!("postgres://postgres@127.0.0.1:{}/postgres", primary.port);
    let server = app.with_env("MCP_DATABASE_URL", url).stdio().await;
    assert_eq!(task_count(&server).await, 0);
    let write = || server.try_call("mcp-tasks", json!({"tasks": [{"title": "once"}], "requestKey": "k"}));
    let waits_for_standby = async |primary: &Postgres| {
        let (sql, waiting) = (primary.sql().await, "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
        eventually("a commit to wait", async || sql.query(waiting, &[]).await.unwrap().pop()).await;
    };

    standby.stop().await;
    let (first, ()) = tokio::join!(write(), async {
        waits_for_standby(&primary).await;
        primary.crash().await;
    });
    assert_eq!(first.unwrap_err()["code"], "UNAVAILABLE");
    primary.start().await;
    assert_eq!(task_count(&server).await, 1, "recovery has made it visible, though only the primary has it");

    let mut repeat = std::pin::pin!(write());
    tokio::select! {
        answer = &mut repeat => panic!("a failover now would lose what was acknowledged: {answer:?}"),
        () = waits_for_standby(&primary) => standby.start().await,
    }
    assert_eq!((repeat.await.unwrap()["ids"].clone(), task_count(&server).await), (json!([1]), 1));
}
