//! Each field that the tools take survives every way in and out, so a field that is left out anywhere fails here.

use serde_json::{Map, Value, json};

use super::{Tasks, items, titled};
use crate::harness::{App, Stdio, Tools};

/// Each field's value when the task is created, and after an update. Tasks 1 to 4 are there to be linked to.
fn samples() -> Vec<(&'static str, Value, Value)> {
    vec![
        ("title", json!("First"), json!("Second")),
        ("description", json!("Short"), json!("Shorter")),
        ("details", json!("Long"), json!("Longer")),
        ("status", json!("IN_PROGRESS"), json!("TODO")),
        ("priority", json!("HIGH"), json!("LOW")),
        ("dueDate", json!("2099-01-01"), json!("2099-02-02")),
        ("labels", json!(["A", "b"]), json!(["c"])),
        ("paths", json!(["src"]), json!(["docs", "tests"])),
        ("assignee", json!("Dana"), json!("Eli")),
        ("parent", json!(1), json!(2)),
        ("blockedBy", json!([3]), json!([4])),
        ("recurrence", json!("weekly"), json!("daily")),
        ("deferUntil", json!("2098-01-01"), json!("2098-02-02T08:00:00Z")),
        ("acceptance", json!(["It builds"]), json!(["It runs", "It is quick, \"very\""])),
        ("review", json!(true), json!(true)),
        (
            "work",
            Value::Null,
            json!({"branch": "b", "commit": "c", "session": "s", "attempts": 2, "seconds": 3, "tokens": 4, "cost": 0.5}),
        ),
    ]
}

/// Arguments that act on a task, or name it, without being stored under their own name.
const NOT_FIELDS: &[&str] = &[
    "key",
    "blocks",
    "id",
    "addLabels",
    "removeLabels",
    "addBlockedBy",
    "removeBlockedBy",
    "note",
    "clear",
    "expectedVersion",
    "expected",
    "restore",
    "verdict",
    "answer",
    "moveTo",
];

const TASK: i64 = 5;

fn as_created() -> Map<String, Value> {
    let samples = samples().into_iter().filter(|(_, created, _)| !created.is_null());
    samples.map(|(field, created, _)| (field.to_owned(), created)).collect()
}

fn as_updated() -> Map<String, Value> {
    samples().into_iter().map(|(field, _, updated)| (field.to_owned(), updated)).collect()
}

#[track_caller]
fn assert_has(task: &Value, fields: &Map<String, Value>, place: &str) {
    for (field, value) in fields {
        assert_eq!(task[field], *value, "{field}, {place}");
    }
}

/// The schema of the items of a tool's list argument.
async fn item_schema(server: &Stdio, tool: &str, list: &str) -> Value {
    let tools = server.result("tools/list", json!({})).await;
    let tool = items(&tools["tools"]).iter().find(|listed| listed["name"] == tool).unwrap();
    tool["inputSchema"]["properties"][list]["items"]["properties"].clone()
}

async fn created(app: &App) -> Stdio {
    let server = app.stdio().await;
    server.create(titled(4)).await;
    server.create(json!([as_created()])).await;
    server
}

async fn updated(app: &App) -> Stdio {
    let server = created(app).await;
    let mut update = Value::from(as_updated());
    update["id"] = TASK.into();
    server.update(update).await;
    server
}

#[tokio::test]
async fn every_argument_of_the_tools_has_a_sample_here() {
    let server = App::new().await.stdio().await;
    let created = item_schema(&server, "mcp-tasks", "tasks").await;
    let updated = item_schema(&server, "mcp-tasks-update", "updates").await;
    for (schema, samples) in [(&created, as_created()), (&updated, as_updated())] {
        for name in schema.as_object().unwrap().keys() {
            assert!(samples.contains_key(name) || NOT_FIELDS.contains(&name.as_str()), "add {name} to samples()");
        }
    }
    for field in as_created().keys() {
        assert!(created.get(field).is_some() && updated.get(field).is_some(), "a tool's schema lacks {field}");
    }
}

#[tokio::test]
async fn a_new_task_keeps_every_field_from_a_call_or_a_file() {
    let app = App::new().await;
    let server = created(&app).await;
    assert_has(&server.task(TASK).await, &as_created(), "from a call");
    let mut listed = as_created();
    listed.shift_remove("details");
    assert_has(&server.call("mcp-tasks-list", json!({})).await["tasks"][4], &listed, "in a list");

    for format in ["json", "jsonl", "csv"] {
        let copy = App::new().await;
        let file = app.cli(["export", "--format", format]).await.ok();
        copy.cli(["import", "-"]).stdin(file).await.ok();
        assert_has(&copy.stdio().await.task(TASK).await, &as_created(), &format!("from {format}"));
    }
}

/// A bulk load leaves out blank columns, so their defaults must be what a small call writes into them.
#[tokio::test]
async fn a_task_has_the_same_row_in_a_small_call_a_large_call_and_a_file() {
    let app = App::new().await;
    let server = app.stdio().await;
    let mut full = as_created();
    full.retain(|field, _| !["parent", "blockedBy"].contains(&field.as_str()));
    let plain = json!({"title": "Plain"});
    for last in [plain.clone(), full.into()] {
        let tasks = |count| Value::from_iter(std::iter::repeat_n(plain.clone(), count).chain([last.clone()]));
        server.create(tasks(1)).await;
        server.call("mcp-tasks", json!({"tasks": tasks(1_000)})).await;
        let source = last["title"].as_str().unwrap();
        app.cli(["import", "-", "--source", source]).stdin(tasks(1_000).to_string()).await.ok();
    }
    let shapes = "SELECT array_agg(count ORDER BY count) FROM (
        SELECT count(*) FROM mcp_tasks.tasks t
        GROUP BY to_jsonb(t) - '{id, created_by, created_at, updated_at, changed_at, in_bulk, origin}'::text[]) shapes";
    assert_eq!(app.scalar::<Vec<i64>>(shapes).await, [3, 4_005]);
}

#[tokio::test]
async fn every_change_is_stored_with_its_history_and_can_be_cleared() {
    let server = updated(&App::new().await).await;
    let task = server.task(TASK).await;
    assert_has(&task, &as_updated(), "after an update");
    let is_in_history = |task: &Value, field: &str| items(&task["history"]).iter().any(|entry| entry["field"] == field);
    // `work` is a running record of cost and branch, which has no history.
    for (field, created, updated) in samples().into_iter().filter(|(field, ..)| *field != "work") {
        assert_eq!(is_in_history(&task, field), created != updated, "{field} in the history");
    }

    let schema = item_schema(&server, "mcp-tasks-update", "updates").await;
    for field in as_created().keys().filter(|field| !["title", "status", "priority"].contains(&field.as_str())) {
        let offered = &schema["clear"]["items"]["enum"];
        assert!(offered.is_null() || items(offered).contains(&json!(field)), "clear does not offer {field}");
        server.update(json!({"id": TASK, "clear": [field]})).await;
        let task = server.task(TASK).await;
        assert!(task[field].is_null(), "{field} is still set");
        assert_eq!(items(&task["history"]).last().unwrap()["field"], **field);
    }
}

#[tokio::test]
async fn every_field_survives_deletion_a_backup_and_a_move() {
    let app = App::new().await;
    let server = updated(&app).await;
    server.call("mcp-tasks-delete", json!({"ids": [TASK]})).await;
    let while_deleted = app.cli(["export"]).await.ok();
    server.update(json!({"id": TASK, "restore": true})).await;
    let original = server.task(TASK).await;
    assert_has(&original, &as_updated(), "after its deletion was undone");

    let copy = App::new().await;
    copy.cli(["import", "--restore", "-"]).stdin(app.cli(["export"]).await.ok()).await.ok();
    assert_eq!(copy.stdio().await.task(TASK).await, original);

    let copy = App::new().await;
    copy.cli(["import", "--restore", "-"]).stdin(while_deleted).await.ok();
    let restored = copy.stdio().await;
    restored.update(json!({"id": TASK, "restore": true})).await;
    assert_has(&restored.task(TASK).await, &as_updated(), "deleted in a backup");

    server.update(json!({"id": 4, "parent": 2})).await;
    server.update(json!({"id": 2, "moveTo": "other"})).await;
    assert_has(&app.with_env("MCP_PROJECT", "other").stdio().await.task(TASK).await, &as_updated(), "after a move");
}

#[tokio::test]
async fn a_backup_keeps_the_state_of_reviews_cancellations_and_series() {
    let app = App::new().await;
    let server = app.stdio().await;
    let plan = json!([
        {"title": "In review", "review": true},
        {"title": "Approved", "review": true},
        {"key": "epic", "title": "Dropped"},
        {"title": "Dropped with it", "parent": "epic"},
        {"title": "Rent", "recurrence": "monthly", "dueDate": "2099-01-31"},
    ]);
    server.create(plan).await;
    server.work_on(1, "author", json!({"result": "Look"})).await;
    server.work_on(2, "author", json!({"work": {"branch": "b", "unmerged": true}})).await;
    server.update(json!({"id": 2, "verdict": "APPROVE"})).await;
    server.update(json!({"id": 3, "status": "CANCELLED"})).await;
    server.update(json!({"id": 5, "status": "DONE"})).await;

    let copy = App::new().await;
    copy.cli(["import", "--restore", "-"]).stdin(app.cli(["export"]).await.ok()).await.ok();
    let restored = copy.stdio().await;
    for id in 1..=6 {
        assert_eq!(restored.task(id).await, server.task(id).await);
    }
    assert_eq!(restored.update(json!({"id": 3, "status": "TODO"})).await["reopened"], json!([4]));
    restored.update(json!({"id": 6, "status": "DONE"})).await;
    assert_eq!(restored.task(7).await["dueDate"], "2099-03-31");
}
