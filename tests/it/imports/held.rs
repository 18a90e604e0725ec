//! What a file's own tool would not offer is not offered here.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{import, tasks_of};
use crate::harness::{App, Tools};

fn beads(issues: &[Value]) -> String {
    let line = |issue: &Value| {
        let mut whole = json!({"title": issue["id"], "status": "open", "priority": 2, "issue_type": "task"});
        whole.as_object_mut().unwrap().extend(issue.as_object().unwrap().clone());
        whole.to_string()
    };
    issues.iter().map(line).join("\n")
}

#[tokio::test]
async fn each_format_offers_only_what_its_tool_would() {
    let link = |kind: &str, to: &str| json!([{"depends_on_id": to, "type": kind}]);
    let issues = beads(&[
        json!({"id": "go"}),
        json!({"id": "go-again", "status": "deferred", "defer_until": "2020-01-01T00:00:00Z"}),
        json!({"id": "iced", "status": "deferred"}),
        json!({"id": "iced.1"}),
        json!({"id": "dated", "defer_until": "2999-01-01T00:00:00Z"}),
        json!({"id": "stuck", "status": "blocked"}),
        json!({"id": "gate", "issue_type": "gate"}),
        json!({"id": "gated", "dependencies": link("blocks", "gate")}),
        json!({"id": "gathers", "dependencies": link("waits-for", "iced")}),
        json!({"id": "fallback", "dependencies": link("conditional-blocks", "go")}),
        json!({"id": "mail", "issue_type": "message"}),
        json!({"id": "pinned", "pinned": true}),
        json!({"id": "custom", "status": "marinating"}),
        json!({"id": "seen", "status": "in_review"}),
    ]);
    let task_master = json!({"master": {"tasks": [
        {"id": 1, "title": "go", "status": "pending"},
        {"id": 2, "title": "a", "status": "deferred", "subtasks": [{"id": 1, "title": "b", "status": "pending"}]},
        {"id": 3, "title": "c", "status": "done", "subtasks": [{"id": 1, "title": "d", "status": "pending"}]},
        {"id": 4, "title": "e", "status": "review"},
        {"id": 5, "title": "f", "status": "pending", "dependencies": [99]},
        {"id": 6, "title": "g", "status": "pending", "dependencies": [7]},
        {"id": 7, "title": "h", "status": "cancelled"},
        {"id": 8, "title": "go on", "status": "pending", "dependencies": [3, "9.1"]},
        {"id": 9, "title": "i", "status": "done", "dependencies": [99], "subtasks": [{"id": 1, "title": "j", "status": "done"}]},
    ]}});
    let warrior =
        |id: &str, key: &str, time: &str| json!({"uuid": id, "description": id, "status": "pending", key: time});
    let taskwarrior = json!([
        warrior("go", "wait", "20200101T000000Z"),
        warrior("a", "wait", "29990101T000000Z"),
        warrior("b", "scheduled", "29990101T000000Z")
    ]);
    let github =
        json!([{"number": 1, "title": "go"}, {"number": 2, "title": "a", "labels": [{"name": "status: blocked"}]}]);
    let trello = json!({"lists": [{"id": "l", "name": "On hold"}, {"id": "m", "name": "To do"}],
        "cards": [{"id": "1", "name": "a", "idList": "l"}, {"id": "2", "name": "go", "idList": "m"}]});
    let jira = "Summary,Issue key,Status,Status Category,Custom field (Flagged)\n\
                go,S-1,Backlog,To Do,\na,S-2,On Hold,In Progress,\nb,S-3,In Review,In Progress,\nc,S-4,To Do,To Do,Impediment\n";
    let calendar = "BEGIN:VCALENDAR\nBEGIN:VTODO\nSUMMARY:go\nDTSTART:20200101\nEND:VTODO\n\
                    BEGIN:VTODO\nSUMMARY:a\nDTSTART:29990101\nEND:VTODO\nEND:VCALENDAR\n";
    let sprint = "development_status:\n  epic-1: backlog\n  1-1-a: backlog\n  go-on: ready-for-dev\n";
    let cases: [(&str, String, &[&str], Value); 12] = [
        (
            "issues.jsonl",
            issues,
            &["go", "go-again"],
            json!({"deferred": 2, "blocked": 1, "gates": 2, "inReview": 1, "notWork": 2, "unknownStatus": 1}),
        ),
        (
            "tasks.json",
            task_master.to_string(),
            &["go", "go on"],
            json!({"deferred": 1, "blocked": 2, "inReview": 1, "parentClosed": 1}),
        ),
        ("warrior.json", taskwarrior.to_string(), &["go"], json!({"deferred": 2})),
        ("github.json", github.to_string(), &["go"], json!({"blocked": 1})),
        ("trello.json", trello.to_string(), &["go"], json!({"deferred": 1})),
        ("jira.csv", jira.into(), &["go"], json!({"deferred": 1, "blocked": 1, "inReview": 1})),
        (
            "plain.csv",
            "title,status\ngo,open\na,Waiting\nb,Draft\n".into(),
            &["go"],
            json!({"waiting": 1, "drafts": 1}),
        ),
        ("todo.txt", "go t:2020-01-01\na t:2999-01-01\nb h:1\n".into(), &["go"], json!({"deferred": 1, "notWork": 1})),
        ("plan.md", "- [ ] go\n- [>] a\n# Icebox\n## Rig\n- [ ] b\n".into(), &["go"], json!({"deferred": 2})),
        ("a.ics", calendar.into(), &["go"], json!({"deferred": 1})),
        ("a.org", "* TODO go\n* HOLD a\n** TODO b\n".into(), &["go"], json!({"deferred": 1})),
        ("sprint-status.yaml", sprint.into(), &["Go on"], json!({"drafts": 1})),
    ];
    let app = App::new().await;
    let server = app.stdio().await;
    for (name, content, ready, held) in cases {
        app.write(name, content);
        let reply =
            server.call("mcp-tasks-from-file", json!({"filePath": name, "project": name, "waitSeconds": 45})).await;
        assert_eq!(reply["held"], held, "{name}");
        let found = server.call("mcp-tasks-find", json!({"ready": true, "project": name})).await;
        assert_eq!(super::titles(found["tasks"].as_array().unwrap()), ready, "{name}");
    }
}

#[tokio::test]
async fn a_draft_of_backlog_md_is_held_and_the_command_says_so_once() {
    let app = App::new().await;
    app.write("backlog/drafts/draft-1 - Oars.md", "---\nid: draft-1\ntitle: Oars\nstatus: To Do\n---\n");
    let said = app.cli(["import", "backlog"]).await.ok();
    assert!(said.contains("Held back, as in the file: 1 draft"), "{said}");
    assert_eq!(tasks_of(&app, "default").await[0]["deferUntil"], "someday");
    assert_eq!(import(&app, &["backlog"]).await.get("held"), None);
}

#[tokio::test]
async fn task_master_waits_for_a_cancelled_dependency_by_any_word_and_reads_1_0_as_1() {
    let app = App::new().await;
    let tasks = r#"{"tasks": [
        {"id": 1.0, "title": "a", "status": "done", "subtasks": [{"id": 1.0, "title": "b", "status": "done"}]},
        {"id": 2.0, "title": "go", "status": "pending", "dependencies": [1.0, "1.1"]},
        {"id": 3, "title": "c", "status": "sunk"},
        {"id": 4, "title": "d", "status": "pending", "dependencies": [3]},
        {"id": 5, "title": "e", "status": "won't do"},
        {"id": 6, "title": "f", "status": "pending", "dependencies": [5]}
    ]}"#;
    app.write("tasks.json", tasks);
    let reply = import(&app, &["tasks.json", "--format", "taskmaster", "--value", "CANCELLED=sunk"]).await;
    assert_eq!(reply["held"], json!({"blocked": 2}));
    let found = app.stdio().await.call("mcp-tasks-find", json!({"ready": true})).await;
    assert_eq!(super::titles(found["tasks"].as_array().unwrap()), ["go"]);
    assert_eq!(tasks_of(&app, "default").await[2]["blockedBy"], json!([1, 2]));
}
