//! `db adopt`

use serde_json::json;

use super::tasks_of;
use crate::harness::{App, Tools};

const JAVA: &str = "
    CREATE SEQUENCE task_sequence INCREMENT 50;
    CREATE TABLE tasks (id bigint PRIMARY KEY, title varchar(255) NOT NULL, description text, status varchar(50) NOT NULL,
        due_date date, created_at timestamp NOT NULL, updated_at timestamp NOT NULL);
    INSERT INTO tasks VALUES (2, 'Old', repeat('x', 2001), 'DONE', '2026-03-01', '2026-01-01 10:00', '2026-07-01 10:00'),
        (52, 'Older', NULL, 'IN_PROGRESS', NULL, '2025-01-01 10:00', '2025-01-01 10:00')";
const DUMP: &str = "SELECT string_agg(t::text || xmin, '' ORDER BY id) FROM public.tasks t";

#[tokio::test]
async fn tasks_are_adopted_in_place_with_their_ids() {
    let app = App::new().await.with_env("MCP_TIMEZONE", "Europe/Berlin");
    app.execute(JAVA).await;
    let before: String = app.scalar(DUMP).await;
    assert!(app.cli(["db", "adopt"]).await.ok().contains("Adopted 2 tasks"));
    assert!(app.cli(["db", "adopt"]).await.ok().contains("2 adopted before"));
    assert_eq!(app.scalar::<String>(DUMP).await, before);

    let tasks = tasks_of(&app, "default").await;
    let fields = ["id", "status", "dueDate", "createdAt", "updatedAt"].map(|name| &tasks[0][name]);
    assert_eq!(json!(fields), json!([2, "DONE", "2026-03-01", "2026-01-01T09:00:00Z", "2026-07-01T08:00:00Z"]));
    assert_eq!(tasks[0]["details"].as_str().unwrap().len(), 2001);
    let server = app.stdio().await;
    assert_eq!(server.create(json!([{"title": "New"}])).await, [53]);
    assert_eq!(server.call("mcp-tasks-summary", json!({})).await["totalCount"], 3);
}

#[tokio::test]
async fn another_database_is_only_read_and_a_taken_id_stops_it() {
    let (app, java) = (App::new().await, App::unmigrated().await);
    let adopt = ["db", "adopt", "--from", &java.database_url()];
    assert!(app.cli(adopt).await.failure().contains("\"tasks\" does not exist"));
    java.execute(&format!("{JAVA}; ALTER TABLE tasks ADD priority int DEFAULT 5")).await;
    app.stdio().await.create(json!([{"title": "Ours"}, {"title": "Ours too"}])).await;

    assert!(app.cli(adopt).await.failure().contains("has a task 2 of its own"));
    app.with_env("MCP_PROJECT", "java").cli(adopt).await.ok();
    assert_eq!(tasks_of(&app, "java").await[1]["priority"], "URGENT");
    assert_eq!(java.scalar::<i64>("SELECT count(*) FROM pg_namespace WHERE nspname = 'mcp_tasks'").await, 0);
}
