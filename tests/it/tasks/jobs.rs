//! Imports as durable jobs.

use itertools::Itertools;
use serde_json::{Value, json};
use tokio_postgres::Client;

use super::{Tasks, assert_mentions, titled};
use crate::harness::{App, Sse, Tools, eventually};

const THREE_CHUNKS: usize = 22_000;

/// Until the returned connection is dropped, the second chunk cannot be loaded.
async fn stall_second_chunk(app: &App) -> Client {
    let gate = app.sql().await;
    let sql = "
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_advisory_xact_lock_shared(42); RETURN NEW; END';
        CREATE TRIGGER stall BEFORE INSERT ON mcp_tasks.tasks FOR EACH ROW WHEN (NEW.id = 14000) EXECUTE FUNCTION stall();
        SELECT pg_advisory_lock(42)";
    gate.batch_execute(sql).await.unwrap();
    gate
}

/// Returns the arguments that name the job.
async fn import(app: &App, server: &impl Tools, tasks: Value) -> Value {
    let file = app.write("tasks.json", tasks.to_string());
    let accepted = server.call("mcp-tasks-from-file", json!({"filePath": "tasks.json"})).await;
    std::fs::remove_file(file).unwrap();
    json!({"jobId": accepted["jobId"]})
}

async fn running(server: &impl Tools, job: &Value) {
    let is_running = async || (server.call("mcp-job-status", job.clone()).await["status"] == "RUNNING").then_some(());
    eventually("the first chunk", is_running).await;
}

async fn ended(server: &impl Tools, job: &Value) -> Value {
    server.call("mcp-job-status", json!({"jobId": job["jobId"], "waitSeconds": 45})).await
}

#[tokio::test]
async fn an_accepted_import_outlives_its_process_and_its_file() {
    let app = App::new().await;
    let (gate, mut first) = (stall_second_chunk(&app).await, app.stdio().await);
    let job = import(&app, &first, titled(THREE_CHUNKS)).await;
    running(&first, &job).await;
    assert_eq!(first.claim(json!({})).await["reason"], "all blocked");
    assert_mentions(
        &first.refused("mcp-tasks-update", json!({"updates": [{"id": 1, "note": "n"}]}), "CONFLICT").await,
        &["import"],
    );
    assert_eq!(first.create(titled(1)).await, [THREE_CHUNKS as i64 + 1]);
    first.process.kill().await;
    drop(gate);

    let second = app.stdio().await;
    assert_eq!(ended(&second, &job).await["status"], "COMPLETED");
    let in_place = "SELECT count(*) FROM mcp_tasks.tasks WHERE title = 'Task ' || id - 1";
    assert_eq!(app.scalar::<i64>(in_place).await, THREE_CHUNKS as i64);
    assert_eq!(second.summary().await["totalCount"], THREE_CHUNKS + 1);
    assert_eq!(second.claim(json!({})).await["task"]["id"], 1);
    let logged = app
        .audit_log()
        .iter()
        .filter(|entry| entry["job_id"] == job["jobId"])
        .map(|entry| entry["event"].clone())
        .collect_vec();
    assert_eq!(logged, ["job_accepted", "job_completed"]);
}

#[tokio::test]
async fn a_file_is_judged_whole_though_its_first_chunks_are_on_their_way() {
    let app = App::new().await;
    let (server, mut tasks) = (app.stdio().await, titled(THREE_CHUNKS));
    tasks[0]["blockedBy"] = json!(["last"]);
    let last = THREE_CHUNKS - 1;
    for (task, fault) in
        [(json!({"key": "last"}), format!("index {last}: title")), (json!({"title": "Unnamed"}), "\"last\"".to_owned())]
    {
        tasks[last] = task;
        app.write("tasks.json", tasks.to_string());
        let refusal =
            server.refused("mcp-tasks-from-file", json!({"filePath": "tasks.json"}), "VALIDATION_ERROR").await;
        assert_mentions(&refusal, &[&fault]);
        let is_empty = "SELECT NOT EXISTS (TABLE mcp_tasks.job_chunks) AND NOT EXISTS (TABLE mcp_tasks.jobs)";
        assert!(app.scalar::<bool>(is_empty).await);
    }

    tasks[1]["key"] = "second".into();
    tasks[last] = json!({"title": "Mended", "key": "last", "parent": "second"});
    app.write("tasks.json", tasks.to_string());
    let request = json!({"filePath": "tasks.json", "requestKey": "once"});
    let job = server.call("mcp-tasks-from-file", request.clone()).await;
    assert_eq!(server.call("mcp-tasks-from-file", request).await["jobId"], job["jobId"]);
    assert_eq!(ended(&server, &job).await["status"], "COMPLETED");
    assert_eq!(server.summary().await["totalCount"], THREE_CHUNKS);
    assert_eq!(server.task(1).await["blockedBy"], json!([THREE_CHUNKS]));
    assert_eq!(server.task(THREE_CHUNKS as i64).await["parent"], 2);
    assert!(app.scalar::<bool>("SELECT NOT EXISTS (TABLE mcp_tasks.job_chunks)").await);
}

#[tokio::test]
async fn any_command_sees_to_an_import_that_was_left_behind() {
    let app = App::new().await;
    let (gate, mut server) = (stall_second_chunk(&app).await, app.stdio().await);
    import(&app, &server, titled(THREE_CHUNKS)).await;
    server.process.kill().await;
    drop(gate);
    app.cli(["summary"]).await.ok();
    let is_done = "SELECT bool_and(status = 2) AND NOT EXISTS (TABLE mcp_tasks.search_backlog) FROM mcp_tasks.jobs";
    eventually("the background process", async || app.scalar::<bool>(is_done).await.then_some(())).await;
}

#[tokio::test]
async fn subscribers_of_another_process_see_progress_and_never_lose_the_end() {
    let app = App::new().await;
    let (gate, importer, server) = (stall_second_chunk(&app).await, app.stdio().await, app.http().await);
    let mut feed = Sse::open(server.get("/events")).await;
    let last_seen = feed.until("connected").await.id.unwrap();
    let job = import(&app, &importer, titled(THREE_CHUNKS)).await;
    while feed.until("job-progress").await.json()["processedTasks"] == 0 {}
    drop(gate);
    let completed = feed.until("job-completed").await.json();
    assert_eq!((&completed["jobId"], &completed["progressPercent"]), (&job["jobId"], &json!(100)));
    let mut resumed = Sse::open(server.get("/events").header("Last-Event-ID", last_seen)).await;
    assert_eq!(resumed.until("job-completed").await.json(), completed);
}

#[tokio::test]
async fn a_job_that_cannot_finish_fails_and_takes_its_tasks_out() {
    let app = App::new().await;
    app.execute("ALTER TABLE mcp_tasks.tasks ADD CONSTRAINT secret_rule CHECK (id <> 14000)").await;
    let server = app.stdio().await;
    let job = ended(&server, &import(&app, &server, titled(THREE_CHUNKS)).await).await;
    assert_eq!(job["status"], "FAILED");
    assert!(!job["errorMessage"].as_str().unwrap().contains("secret_rule"));
    assert_eq!(server.summary().await["totalCount"], 0);
    assert_eq!(
        app.scalar::<i64>("SELECT count(*) + (SELECT count(*) FROM mcp_tasks.job_chunks) FROM mcp_tasks.tasks").await,
        0
    );
}

#[tokio::test]
async fn cancelling_a_running_job_leaves_nothing() {
    let app = App::new().await;
    let (gate, importer, other) = (stall_second_chunk(&app).await, app.stdio().await, app.stdio().await);
    let job = import(&app, &importer, titled(THREE_CHUNKS)).await;
    running(&other, &job).await;
    let (cancelled, ()) = tokio::join!(other.call("mcp-job-cancel", job.clone()), async {
        let is_waiting = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
                              AND wait_event_type = 'Lock' AND query LIKE 'DELETE FROM mcp_tasks.job_chunks%')";
        eventually("the cancellation to begin", async || app.scalar::<bool>(is_waiting).await.then_some(())).await;
        drop(gate);
    });
    assert_eq!((&cancelled["status"], &cancelled["kept"]), (&json!("CANCELLED"), &json!(0)));
    assert_eq!((&other.summary().await["totalCount"], other.found(json!({})).await), (&json!(0), vec![]));
}

#[tokio::test]
async fn undo_keeps_what_was_worked_on_with_its_ancestors_and_blockers() {
    let app = App::new().await;
    let server = app.stdio().await;
    let tasks = json!([
        {"key": "epic", "title": "Ancestor"},
        {"key": "first", "title": "Blocker", "status": "DONE"},
        {"title": "Edited", "parent": "epic", "blockedBy": ["first"]},
        {"title": "Linked to"},
        {"title": "Untouched", "parent": "epic", "blockedBy": ["first"]},
    ]);
    let job = import(&app, &server, tasks).await;
    ended(&server, &job).await;
    server.update(json!({"id": 3, "status": "DONE"})).await;
    server.create(json!([{"title": "Later", "blockedBy": [4]}])).await;
    assert_mentions(&server.refused("mcp-job-cancel", job.clone(), "CONFLICT").await, &["undo"]);
    let undone = server.call("mcp-job-cancel", json!({"jobId": job["jobId"], "undo": true})).await;
    assert_eq!((&undone["removed"], &undone["kept"]), (&json!(1), &json!(4)));
    assert_eq!((server.found(job).await, server.ready().await), (vec![1, 2, 3, 4], vec![1, 4]));
    assert_eq!(server.task(2).await["blocks"], json!([3]));
}

#[tokio::test]
async fn old_jobs_and_request_keys_are_forgotten_and_their_tasks_stay() {
    let app = App::new().await;
    app.cli(["add", "Old", "--request-key", "k"]).await.ok();
    app.cli(["add", "New"]).await.ok();
    app.execute(
        "UPDATE mcp_tasks.jobs SET id = '00000000-0000-7000-8000-000000000000', completed_at = '2020-01-01' WHERE first_id = 1;
         UPDATE mcp_tasks.request_keys SET created_at = '2020-01-01'",
    )
    .await;
    let server = app.stdio().await;
    let is_forgotten =
        "SELECT array_agg(first_id) = '{2}' AND NOT EXISTS (TABLE mcp_tasks.request_keys) FROM mcp_tasks.jobs";
    eventually("retention", async || app.scalar::<bool>(is_forgotten).await.then_some(())).await;
    assert_eq!(server.found(json!({})).await, [1, 2]);
}
