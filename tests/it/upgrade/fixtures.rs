//! The database, unloaded imports, request keys and backup of 0.1.0.

use itertools::Itertools;
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::{answers, assert_migrated, released_database};
use crate::harness::{App, Stdio, Tools};
use crate::tasks::{Tasks, ids, items, titled};

/// What `get` derives, and today's rules may derive otherwise.
const DERIVED: [&str; 4] = ["ready", "notReady", "children", "claim"];

/// The ready tasks of the project `default`, in order, once its last import has put task 35 under task 23.
///
/// 7 blocks an urgent task. 8 has only a future occurrence under it, 21. 3 and 4 are under a cancelled task.
const READY: [i64; 8] = [7, 8, 11, 12, 17, 26, 35, 1];

/// A server on the upgraded database, after it has loaded the imports that 0.1.0 accepted.
async fn upgraded() -> (App, Stdio) {
    let app = released_database().await.with_env("MCP_AGENT", "lead").with_env("MCP_TOOLSETS", "tasks,attendance");
    let server = app.stdio().await;
    for job in items(&answers()["pendingJobs"]) {
        let job = server.call("mcp-job-status", json!({"jobId": job, "waitSeconds": 45})).await;
        assert_eq!(job["status"], "COMPLETED", "{job}");
    }
    assert_migrated(&app.sql().await).await;
    (app, server)
}

/// Later releases may add fields.
#[track_caller]
fn assert_holds(actual: &Value, expected: &Value, place: &str) {
    match expected {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| assert_holds(&actual[name], field, &format!("{place}.{name}")));
        }
        Value::Array(list) if list.len() == items(actual).len() => {
            list.iter().enumerate().for_each(|(at, item)| assert_holds(&actual[at], item, &format!("{place}[{at}]")));
        }
        _ => assert_eq!(actual, expected, "{place}"),
    }
}

async fn get(server: &Stdio, task: &Value) -> Value {
    let arguments = json!({"ids": [task["id"]], "project": task["project"], "history": true});
    server.call("mcp-tasks-get", arguments).await["tasks"][0].take()
}

fn stored_part(task: &Value) -> Value {
    let mut task = task.clone();
    task.as_object_mut().unwrap().retain(|name, _| !DERIVED.contains(&name.as_str()));
    task
}

#[tokio::test]
async fn every_task_keeps_its_fields_notes_and_history() {
    let (_app, server) = upgraded().await;
    let mut refs = Vec::new();
    for before in items(&answers()["tasks"]) {
        let after = get(&server, before).await;
        assert_holds(&after, &stored_part(before), &format!("task {}", before["id"]));
        assert_eq!(after["claim"]["agent"], before["claim"]["agent"]);
        refs.push(after["ref"].as_str().unwrap().to_owned());
    }
    assert!(refs.len() == 26 && refs.iter().all_unique(), "{refs:?}");
    let counts = json!({"TODO": 18, "IN_PROGRESS": 3, "DONE": 4, "CANCELLED": 1});
    assert_eq!(server.summary().await["countByStatus"], counts);
    assert_eq!(server.create(titled(1)).await, [36]);
}

#[tokio::test]
async fn stored_tasks_are_handed_out_by_todays_rules() {
    let (_app, server) = upgraded().await;
    assert_eq!(server.ready().await, READY);
    assert_eq!(server.task(21).await["deferUntil"], "2099-01-12");
    assert_eq!(server.found(json!({"deferred": true})).await, [21]);
    let unheld = READY.into_iter().filter(|id| *id != 11).collect_vec();
    assert_eq!(server.claim_all(json!({"assignee": "*"})).await, unheld);
    assert_eq!(server.update(json!({"id": 2, "status": "TODO"})).await["unblocked"], json!([4]));
}

#[tokio::test]
async fn claims_questions_and_deleted_tasks_go_on_where_they_were() {
    let (_app, server) = upgraded().await;
    let claims = answers()["claims"].take();
    for (kind, unblocked) in [("live", json!([18])), ("lapsed", json!([])), ("process", json!([]))] {
        let finished = server.call("mcp-tasks-finish", json!({"claimId": claims[kind]})).await;
        assert_eq!((&finished["status"], &finished["unblocked"]), (&json!("DONE"), &unblocked), "{kind}");
    }

    let questions = server.summary().await["needsInput"].take();
    assert_eq!(items(&questions).iter().map(|task| &task["question"]).collect_vec(), ["Which key?", "Attempt 3"]);
    assert_eq!(server.update(json!({"id": 13, "answer": "The blue one"})).await["unblocked"], json!([13]));

    assert_eq!(server.claim(json!({"id": 17})).await["handoff"]["results"][0]["result"], "Use port 80");
    assert_eq!(server.found(json!({"deleted": true})).await, [16]);
    server.update(json!({"id": 16, "restore": true})).await;
    assert_eq!(server.task(17).await["blockedBy"], json!([15, 16]));
}

#[tokio::test]
async fn search_finds_old_text_labels_and_notes() {
    let (app, server) = upgraded().await;
    for _before_and_after_indexing in 0..2 {
        for (filter, expected) in [
            (json!({"query": "zeppelin"}), 1),
            (json!({"query": "gondola"}), 18),
            (json!({"query": "port 80"}), 15),
            (json!({"query": "dirigible", "project": "pending"}), 29),
            (json!({"labels": ["backend"]}), 1),
            (json!({"labels": ["Backend"]}), 1),
            (json!({"assignee": "mate"}), 1),
        ] {
            assert_eq!(server.found(filter.clone()).await, [expected], "{filter}");
        }
        crate::tasks::indexed(&app).await;
    }
    let changed = server.all_found(json!({"changedSince": "2020-01-01"})).await;
    assert_eq!(changed.into_iter().sorted().collect_vec(), server.all_found(json!({})).await);
}

#[tokio::test]
async fn an_import_that_was_accepted_is_loaded_whole() {
    let (_app, server) = upgraded().await;
    let got = server.call("mcp-tasks-get", json!({"ids": (28..=34).collect_vec(), "project": "pending"})).await;
    let mut rows: Value = serde_json::from_str(answers()["files"]["pending.json"].as_str().unwrap()).unwrap();
    for row in rows.as_array_mut().unwrap() {
        row.as_object_mut().unwrap().shift_remove("key");
    }
    rows[1]["parent"] = json!(28);
    rows[2]["blockedBy"] = json!([29]);
    rows[6]["parent"] = json!(33);
    assert_holds(&got["tasks"], &rows, "pending.json");
    assert_eq!(server.found(json!({"ready": true, "project": "pending"})).await, [29, 32]);
    assert_eq!(server.task(35).await["parent"], 23);
}

#[tokio::test]
async fn a_repeated_call_returns_the_result_that_the_release_gave() {
    let (app, server) = upgraded().await;
    let answers = answers();
    app.write("beads.jsonl", answers["files"]["beads.jsonl"].as_str().unwrap());
    let before = server.call("mcp-tasks-list", json!({})).await;
    for repeat in items(&answers["repeats"]) {
        let tool = repeat["tool"].as_str().unwrap();
        let reply = app.cli(["call", tool, &repeat["arguments"].to_string()]).await.json();
        assert_holds(&reply, &repeat["reply"], tool);
    }
    assert_eq!(server.call("mcp-tasks-list", json!({})).await, before);
}

#[tokio::test]
async fn imported_files_are_recognised_and_can_be_undone() {
    let (app, server) = upgraded().await;
    let answers = answers();
    for (name, source, rows) in [("more-beads.jsonl", Value::Null, 3), ("plan.md", json!("plan"), 3)] {
        app.write(name, answers["files"][name].as_str().unwrap());
        let again = server.call("mcp-tasks-from-file", json!({"filePath": name, "source": source})).await;
        assert_eq!((&again["totalTasks"], &again["skipped"]["alreadyImported"]), (&json!(0), &json!(rows)), "{name}");
    }
    let undone = server.call("mcp-job-cancel", json!({"jobId": answers["completedJob"], "undo": true})).await;
    assert_eq!((&undone["removed"], &undone["kept"]), (&json!(3), &json!(0)));
}

#[tokio::test]
async fn keys_and_attendance_are_kept() {
    let (app, server) = upgraded().await;
    assert_eq!(server.call("get_attendance", json!({"studentId": "S1"})).await["records"][0]["status"], "late");
    let http = app.http().await;
    let client = |name: &str| http.with_key(answers()["keys"][name].as_str().unwrap());
    assert_eq!(client("ci").task(7).await["id"], 7);
    client("ci").refused("mcp-tasks-find", json!({"project": "other"}), "FORBIDDEN").await;
    assert_eq!(client("revoked").rpc("ping", json!({})).send().await.unwrap().status(), StatusCode::UNAUTHORIZED);
}

#[tokio::test]
async fn an_edited_task_is_known_by_its_title_before_the_search_index_is_made_anew() {
    let answers = answers();
    let is_edited =
        |task: &&Value| task["project"] == "default" && task["status"] == "IN_PROGRESS" && task["version"] != 1;
    let task = items(&answers["tasks"]).iter().find(is_edited).unwrap();
    let added = released_database().await.cli(["add", task["title"].as_str().unwrap()]).await;
    assert!(added.stderr.contains(&format!("same title as the open task {}", task["id"])), "{}", added.stderr);
}

#[tokio::test]
async fn a_cycle_that_the_release_stored_is_named_and_costs_a_backup_one_link() {
    let app = released_database().await.with_env("MCP_PROJECT", "knot");
    // As a re-import left it, with a new task that was both a child of a stored one and blocked by it.
    let rows = "
        INSERT INTO mcp_tasks.projects VALUES (KEY, 'knot');
        INSERT INTO mcp_tasks.tasks (project, id, parent, blocked_by, blocked, waiting, title, status, priority, needs_input,
            created_by, created_at, updated_at, changed_at)
        SELECT KEY, *, 0, 2, false, 'lead', now(), now(), now()
        FROM (VALUES (901, NULL, NULL, false, true, 'Parent'), (902, 901, '{901}'::bigint[], true, false, 'Child')) tasks;
        INSERT INTO mcp_tasks.links VALUES (KEY, 901, 902);
        INSERT INTO mcp_tasks.counts VALUES (KEY, 0, 2, 0, 0, 0)";
    app.execute(&rows.replace("KEY", "('x' || left(encode(sha256('knot'), 'hex'), 16))::bit(64)::bigint")).await;
    let server = app.stdio().await;
    let refusal = server.call("mcp-tasks-claim", json!({})).await;
    assert_eq!(refusal["waitingOn"][0]["why"], "it waits for itself, 901 → 902 → 901; remove one of those links");

    let copy = App::new().await.with_env("MCP_PROJECT", "knot");
    let restored = copy.cli(["import", "--restore", "-"]).stdin(app.cli(["export"]).await.ok()).await;
    assert!(restored.stderr.contains(r#"Left out of "902 in knot": a link that makes a cycle"#), "{}", restored.stderr);
    let copy = copy.stdio().await;
    let child = copy.task(902).await;
    assert_eq!((&child["parent"], &child["blockedBy"]), (&json!(901), &Value::Null));
    assert_eq!(copy.ready().await, [902]);

    server.update(json!({"id": 902, "removeBlockedBy": [901]})).await;
    assert_eq!(server.ready().await, [902]);
}

#[tokio::test]
async fn the_backup_restores_whole() {
    let app = App::new().await;
    app.cli(["import", "--restore", "-"]).stdin(include_str!("../../fixtures/0.1.0/backup.jsonl")).await.ok();
    let server = app.stdio().await;
    for before in items(&answers()["tasks"]) {
        let mut expected = stored_part(before);
        // A backup holds no claims, so what was held may be offered again.
        if before["status"] == "IN_PROGRESS" {
            let changed = ["status", "version", "updatedAt", "history"];
            expected.as_object_mut().unwrap().retain(|name, _| !changed.contains(&name.as_str()));
        }
        assert_holds(&get(&server, before).await, &expected, &format!("task {}", before["id"]));
    }
    let mut ready = server.ready().await;
    ready.retain(|id| ![10, 19, 20].contains(id));
    assert_eq!(ready, [7, 8, 11, 12, 17, 23, 26, 1]);
    assert_eq!(ids(&server.summary().await["needsInput"]), [13, 14]);
    server.update(json!({"id": 16, "restore": true})).await;
    assert_eq!(server.task(17).await["blockedBy"], json!([15, 16]));
    assert_eq!(server.create(titled(1)).await, [28]);
}
