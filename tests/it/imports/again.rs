//! Importing a file again adds only what is new.

use serde_json::{Value, json};

use super::{import, tasks_of, titles};
use crate::harness::{App, Tools};

/// How many tasks a file with this content adds, and how many of its rows were known.
async fn counts(app: &App, name: &str, content: &str, arguments: &[&str]) -> (i64, i64) {
    app.write(name, content);
    let reply = import(app, &[&[name], arguments].concat()).await;
    (reply["totalTasks"].as_i64().unwrap(), reply["skipped"]["alreadyImported"].as_i64().unwrap_or(0))
}

#[tokio::test]
async fn ids_of_one_file_match_only_within_their_source() {
    let app = App::new().await;
    let issues = |titles: &[&str]| {
        Value::from_iter((1..).zip(titles).map(|(n, title)| json!({"number": n, "title": title}))).to_string()
    };
    assert_eq!(counts(&app, "a.json", &issues(&["Same"]), &[]).await, (1, 0));
    assert_eq!(counts(&app, "./a.json", &issues(&["Renamed", "Same"]), &[]).await, (1, 1));
    assert_eq!(counts(&app, "b.json", &issues(&["Same"]), &[]).await, (1, 0));
    assert_eq!(counts(&app, "a.json", &issues(&["Same"]), &["--project", "other"]).await, (1, 0));
    assert_eq!(counts(&app, "c.json", &issues(&["Named"]), &["--source", "boat"]).await, (1, 0));
    assert_eq!(counts(&app, "moved.json", &issues(&["Named"]), &["--source", "boat"]).await, (0, 1));
    assert_eq!(titles(&tasks_of(&app, "default").await), ["Same", "Same", "Same", "Named"]);

    for (content, added) in [("Piped", 1), ("Piped", 0), ("Another", 1)] {
        assert_eq!(app.cli(["import", "-", "--json"]).stdin(issues(&[content])).await.json()["totalTasks"], added);
    }
}

#[tokio::test]
async fn rows_without_ids_match_by_content_and_occurrence() {
    let app = App::new().await;
    assert_eq!(counts(&app, "plan.md", "- [ ] Deck\n  - [ ] Test\n- [ ] Oil\n- [ ] Oil\n", &[]).await, (4, 0));
    let edited = "- [ ] Mast\n  - [ ] Test\n- [x] Deck\n  - [x] Test\n  - [ ] Scrub\n- [ ] Oil\n- [ ] Oil\n- [ ] Oil\n";
    assert_eq!(counts(&app, "plan.md", edited, &[]).await, (4, 4));
    let tasks = tasks_of(&app, "default").await;
    assert_eq!(titles(&tasks[4..]), ["Mast", "Test", "Scrub", "Oil"]);
    assert_eq!((&tasks[5]["parent"], &tasks[6]["parent"]), (&tasks[4]["id"], &tasks[0]["id"]));

    assert_eq!(counts(&app, "a.csv", "title,customer\nCall,north\n", &[]).await, (1, 0));
    assert_eq!(counts(&app, "a.csv", "title,customer\nCall,south\n", &[]).await, (1, 0));
}

#[tokio::test]
async fn a_trackers_ids_match_and_link_across_files() {
    let app = App::new().await;
    let header = "Summary,Issue key,Parent key,Outward issue link (Blocks)";
    counts(&app, "1.csv", &format!("{header}\nEpic,S-1,,\nWaits,S-2,,\n"), &[]).await;
    assert_eq!(counts(&app, "2.csv", &format!("{header}\nWaits,S-2,,\nChild,S-3,S-1,S-2\n"), &[]).await, (1, 1));
    let tasks = tasks_of(&app, "default").await;
    assert_eq!((&tasks[2]["parent"], &tasks[1]["blockedBy"]), (&tasks[0]["id"], &json!([tasks[2]["id"]])));
}

#[tokio::test]
async fn a_deleted_task_stays_deleted_and_an_undone_import_can_be_made_again() {
    let app = App::new().await;
    app.write("todo.txt", "One\nTwo\n");
    let first = import(&app, &["todo.txt"]).await;
    app.cli(["job", first["jobId"].as_str().unwrap(), "--undo"]).await.ok();
    assert_eq!(counts(&app, "todo.txt", "One\nTwo\n", &[]).await, (2, 0));
    app.cli(["delete", &tasks_of(&app, "default").await[0]["id"].to_string()]).await.ok();
    assert_eq!(counts(&app, "todo.txt", "One\nTwo\n", &[]).await, (0, 2));
}

#[tokio::test]
async fn imports_of_one_file_at_once_add_each_row_once() {
    let app = App::new().await;
    app.write("todo.txt", (0..6000).map(|number| format!("Task {number}\n")).collect::<String>());
    let replies = futures_util::future::join_all((0..3).map(|_| import(&app, &["todo.txt"]))).await;
    assert_eq!(replies.iter().map(|reply| reply["totalTasks"].as_i64().unwrap()).sum::<i64>(), 6000);
    assert_eq!(app.scalar::<i64>("SELECT count(*) FROM mcp_tasks.tasks").await, 6000);
}

#[tokio::test]
async fn our_own_json_is_added_each_time_unless_its_request_key_repeats() {
    let app = App::new().await;
    app.write("tasks.jsonl", r#"{"id": 1, "title": "a"}"#);
    let server = app.stdio().await;
    for key in ["one", "one", "two"] {
        server
            .call("mcp-tasks-from-file", json!({"filePath": "tasks.jsonl", "requestKey": key, "waitSeconds": 45}))
            .await;
    }
    assert_eq!(titles(&tasks_of(&app, "default").await), ["a", "a"]);
}
