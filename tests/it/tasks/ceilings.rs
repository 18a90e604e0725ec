//! Replies stay under their ceilings, whatever the data.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Tasks, ids, items};
use crate::harness::{App, Tools};

/// Each character takes six or four bytes of JSON.
fn heavy(chars: usize) -> String {
    "\u{1}😀".chars().cycle().take(chars).collect()
}

fn heavy_task(key: usize) -> Value {
    let list = |chars: usize| (0..20).map(|n| format!("{key}-{n}{}", heavy(chars - 9))).collect_vec();
    json!({"key": key, "title": heavy(255), "description": heavy(2000), "labels": list(255), "paths": list(300), "assignee": heavy(255)})
}

#[track_caller]
fn assert_under(bytes: usize, reply: &Value) {
    assert!(reply.to_string().len() < bytes, "{} bytes", reply.to_string().len());
}

#[tokio::test]
async fn the_heaviest_tasks_fit_in_every_reply() {
    let server = App::new().await.with_env("MCP_AGENT", heavy(255)).stdio().await;
    let mut tasks = (1..=100).map(heavy_task).collect_vec();
    tasks[99]["blockedBy"] = (11..=80).collect();
    tasks[99]["parent"] = 99.into();
    tasks[99]["details"] = heavy(60_000).into();
    server.create(tasks.into()).await;
    for id in 1..=80 {
        let (outcome, result) = (if id <= 10 { "NEEDS_INPUT" } else { "DONE" }, heavy(3000));
        server.call("mcp-tasks-finish", json!({"id": id, "outcome": outcome, "result": result})).await;
    }
    for id in 81..=86 {
        server.claim(json!({"id": id})).await;
    }
    let claim = server.claim(json!({"id": 100})).await;
    assert_under(8_001, &claim["handoff"]);
    assert_under(40_000, &claim);
    assert_under(2_000, &server.summary().await);

    let pages = server.pages("mcp-tasks-find", json!({"limit": 500})).await;
    pages.iter().for_each(|page| assert_under(10_000, page));
    assert_eq!(pages.iter().flat_map(|page| ids(&page["tasks"])).collect_vec(), (1..=100).collect_vec());
    let pages = server.pages("mcp-tasks-get", json!({"ids": [1, 99, 100], "history": true})).await;
    pages.iter().for_each(|page| assert_under(40_000, page));

    let listed = server.call("mcp-tasks-list", json!({})).await;
    assert_under(40_000, &listed);
    assert_eq!((items(&listed["tasks"]).len(), &listed["tasks"][0]["truncated"]), (100, &json!(true)));
    server.refused("mcp-tasks-update", json!({"updates": [listed["tasks"][0]]}), "VALIDATION_ERROR").await;
    assert_eq!(server.call("mcp-tasks-list", json!({"pageSize": 1})).await["tasks"][0]["description"], heavy(2000));
}

#[tokio::test]
async fn long_details_notes_and_history_come_whole_over_pages() {
    let app = App::new().await;
    let server = app.stdio().await;
    let (old, new) = (heavy(50_000), "ü\"".repeat(40_000));
    let notes = (0..1200).map(|n| if n % 500 == 7 { format!("{n}{old}") } else { format!("Note {n}") }).collect_vec();
    server.create(json!([{"title": "Long", "details": old}, {"title": "Short"}])).await;
    let updates = notes.iter().map(|note| json!({"id": 1, "note": note})).chain([json!({"id": 1, "details": new})]);
    server.call("mcp-tasks-update", json!({"updates": updates.collect_vec()})).await;

    let pages = server.pages("mcp-tasks-get", json!({"ids": [1, 404, 2], "history": true})).await;
    pages.iter().for_each(|page| assert_under(40_000, page));
    assert_eq!(pages.iter().flat_map(|page| items(&page["notFound"])).collect_vec(), [404]);
    // The command joins the same pages.
    let shown = app.cli(["show", "1", "2", "--history", "--json"]).await.json();
    let task = &shown["tasks"][0];
    assert_eq!(ids(&shown["tasks"]), [1, 2]);
    assert!(task["details"] == new && task["history"][1]["before"] == old);
    assert!(items(&task["notes"]).iter().map(|note| note["text"].as_str().unwrap()).eq(&notes));
}
