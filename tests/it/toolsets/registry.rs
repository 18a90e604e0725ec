//! The toolsets share the task tools' registry, permissions, rate limits and audit log.

use serde_json::{Value, json};

use crate::harness::{App, Http, Tools, eventually};

const TODO: &str = "add_task list_tasks complete_task add_todo list_todos";
const UTILITY: &str = "read_file write_file list_dir file_info word_count base64_encode base64_decode url_encode \
                       url_decode system_info env_var uuid list_timezones current_time calculate";
const ATTENDANCE: &str = "mark_attendance get_attendance";
const GITHUB: &str = "commit_changes get_repo_info create_branch list_branches get_file_contents list_commits";

fn joined<'a>(names: impl Iterator<Item = &'a Value>) -> String {
    names.map(|name| name.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

async fn enabled(server: &Http) -> String {
    let status: Value = server.get("/mcp/status").send().await.unwrap().json().await.unwrap();
    assert_eq!(status["status"], "OK");
    joined(status["tools"].as_array().unwrap().iter())
}

#[tokio::test]
async fn only_the_named_toolsets_are_on() {
    let app = App::new().await;
    assert!(enabled(&app.http().await).await.split(' ').all(|name| name.starts_with("mcp-")));
    for (toolsets, tools) in
        [("todo", TODO), ("utility", UTILITY), ("attendance,github", &format!("{ATTENDANCE} {GITHUB}"))]
    {
        assert_eq!(enabled(&app.with_env("MCP_TOOLSETS", toolsets).http().await).await, tools);
    }
}

#[tokio::test]
async fn a_key_sees_and_calls_only_what_its_access_allows() {
    let app = App::new().await.with_env("MCP_TOOLSETS", "todo,utility,attendance,github");
    let server = app.http().await;
    for (access, tools) in
        [("read", "list_tasks list_todos get_attendance"), ("write", &format!("{TODO} {ATTENDANCE}"))]
    {
        let key = app.cli(["key", "create", access, "--access", access]).await.ok();
        let client = server.with_key(key.trim());
        let listed = client.result("tools/list", json!({})).await;
        assert_eq!(joined(listed["tools"].as_array().unwrap().iter().map(|tool| &tool["name"])), tools);
        for tool in UTILITY.split(' ').chain(GITHUB.split(' ')) {
            client.refused(tool, json!({}), "FORBIDDEN").await;
        }
    }
}

#[tokio::test]
async fn calls_are_rate_limited_and_audited_without_their_content() {
    let app = App::new().await.with_env("MCP_TOOLSETS", "utility").with_env("MCP_RATE_LIMITS", "write_file=1/min");
    let (server, file) = (app.stdio().await, json!({"path": "a.txt", "content": "private words"}));
    server.call("write_file", file.clone()).await;
    server.refused("write_file", file, "RATE_LIMIT_EXCEEDED").await;
    let log = eventually("the audit log", async || {
        Some(json!(app.audit_log()).to_string()).filter(|log| log.contains("RATE_LIMIT_EXCEEDED"))
    });
    let log = log.await;
    assert!(log.contains("write_file") && !log.contains("private words"), "{log}");
}
