//! The database goes away and comes back; the server dies in mid-import.

use futures_util::future::join_all;
use serde_json::json;

use super::{backlog, task_count};
use crate::harness::{App, Tools, eventually};

#[tokio::test]
async fn calls_are_refused_while_the_database_is_down_and_work_as_soon_as_it_is_back() {
    let (app, proxy) = App::new().await.behind_proxy().await;
    proxy.cut();
    let server = app.http().await;
    let status = async |path| server.without_key().get(path).send().await.unwrap().status();
    for created in 1..=2 {
        server.refused("mcp-tasks-summary", json!({}), "UNAVAILABLE").await;
        server.refused("mcp-tasks", json!({"tasks": [{"title": "refused"}]}), "UNAVAILABLE").await;
        server.refused("mcp-tasks-get", json!({"ids": [created]}), "UNAVAILABLE").await;
        assert_eq!((status("/health").await.as_u16(), status("/ready").await.as_u16()), (200, 503));
        proxy.restore();
        server.create(json!([{"title": "stored"}])).await;
        assert_eq!(server.call("mcp-tasks-get", json!({"ids": [created]})).await["tasks"][0]["title"], "stored");
        assert_eq!((task_count(&server).await, status("/ready").await.as_u16()), (created, 200));
        proxy.cut();
    }
}

#[tokio::test]
async fn connections_that_died_in_the_pool_fail_no_call() {
    let app = App::new().await;
    let server = app.http().await;
    server.create(json!([{"title": "mine"}])).await;
    let read = async || {
        let gotten = server.call("mcp-tasks-get", json!({"ids": [1]})).await;
        (gotten["tasks"][0]["id"].as_i64(), task_count(&server).await)
    };
    join_all((0..8).map(|_| read())).await;
    app.execute(
        "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
         WHERE datname = current_database() AND pid <> pg_backend_pid()",
    )
    .await;
    assert_eq!(join_all((0..8).map(|_| read())).await, [(Some(1), 1); 8]);
}

#[tokio::test]
async fn a_database_that_hangs_is_given_up_on() {
    let app = App::new().await;
    let (_, proxy) = app.behind_proxy().await;
    let database = app.database_name();
    let url = format!("postgres://postgres@127.0.0.1:{}/{database}?connect_timeout=1", proxy.port());
    let server = app.with_env("MCP_DATABASE_URL", url).stdio().await;
    let answer =
        async || eventually("an answer", async || server.try_call("mcp-tasks-list", json!({})).await.ok()).await;
    answer().await;
    proxy.freeze();
    server.refused("mcp-tasks-list", json!({}), "UNAVAILABLE").await;
    proxy.restore();
    assert_eq!(answer().await["total"], 0);
}

#[tokio::test]
async fn what_happens_while_notifications_are_cut_is_caught_up_on() {
    let direct = App::new().await;
    let (app, proxy) = direct.behind_proxy().await;
    let (listener, writer) = (app.http().await, direct.stdio().await);
    let mut feed = listener.events().await;
    writer.create(json!([{"title": "heard"}])).await;
    feed.until("tasks-changed").await;

    proxy.cut();
    direct.write("tasks.json", backlog("unheard", 3));
    let job = writer.call("mcp-tasks-from-file", json!({"filePath": "tasks.json", "waitSeconds": 45})).await;
    proxy.restore();
    assert_eq!(feed.until("job-completed").await.json()["jobId"], job["jobId"]);

    feed.until_it_names_a_task_of(&writer).await;
}

#[tokio::test]
async fn an_import_killed_midway_is_finished_by_the_next_process_without_its_file() {
    const TASKS: i64 = 30_000;
    let app = App::new().await;
    // The last task cannot be stored while this connection lives.
    let obstacle = app.sql().await;
    let trap = format!(
        "CREATE FUNCTION public.wait() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NEW; END $$;
         CREATE TRIGGER wait BEFORE INSERT ON mcp_tasks.tasks FOR EACH ROW WHEN (NEW.id = {TASKS})
             EXECUTE FUNCTION public.wait();
         SELECT pg_advisory_lock(7)"
    );
    obstacle.batch_execute(&trap).await.unwrap();
    let file = app.write("tasks.json", backlog("task", TASKS as usize));
    let mut doomed = app.stdio().await;
    let job = doomed.call("mcp-tasks-from-file", json!({"filePath": file})).await;
    let is_midway = "SELECT EXISTS (SELECT FROM mcp_tasks.tasks) AND EXISTS (
                         SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory')";
    eventually("the import to be under way", async || app.scalar::<bool>(is_midway).await.then_some(())).await;
    doomed.process.kill().await;
    std::fs::remove_file(file).unwrap();
    drop(obstacle);

    let next = app.stdio().await;
    let status = next.call("mcp-job-status", json!({"jobId": job["jobId"], "waitSeconds": 45})).await;
    assert_eq!((&status["status"], &status["processedTasks"]), (&json!("COMPLETED"), &json!(TASKS)));
    assert_eq!(app.scalar::<i64>("SELECT count(DISTINCT title) FROM mcp_tasks.tasks").await, TASKS);
    assert_eq!(task_count(&next).await, TASKS);
}
