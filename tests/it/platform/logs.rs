//! What is logged, and what never is.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{backlog, task_count};
use crate::harness::{ADMIN_KEY, App, Tools};

#[tokio::test]
async fn the_audit_log_says_who_did_what_and_no_log_holds_a_key_or_task_text() {
    let app = App::new().await.with_env("MCP_RATE_LIMITS", "mcp-help=1/min").with_env("MCP_LOG", "trace");
    let key = app.cli(["key", "create", "ada"]).await.ok();
    let mut server = app.http().await;
    let ada = server.with_key(key.trim());
    ada.create(json!([{"title": "Confidential plan"}])).await;
    ada.refused("mcp-tasks", json!({"tasks": [{"title": "x", "status": "Confidential"}]}), "VALIDATION_ERROR").await;
    ada.call("mcp-help", json!({})).await;
    ada.refused("mcp-help", json!({}), "RATE_LIMIT_EXCEEDED").await;
    assert_eq!(server.with_key("Confidential-guess").get("/mcp/status").send().await.unwrap().status(), 401);
    app.write("tasks.json", backlog("Confidential", 3));
    let job = server.call("mcp-tasks-from-file", json!({"filePath": "tasks.json", "waitSeconds": 45})).await;
    assert!(server.process.terminate().await.success());

    let log = app.audit_log();
    let by_ada = log.iter().filter(|entry| entry["caller"] == "ada" && entry["event"] == "call");
    assert_eq!(
        Value::from_iter(by_ada.map(|entry| json!([entry["tool"], entry["outcome"]]))),
        json!([
            ["mcp-tasks", "OK"],
            ["mcp-tasks", "VALIDATION_ERROR"],
            ["mcp-help", "OK"],
            ["mcp-help", "RATE_LIMIT_EXCEEDED"]
        ])
    );
    assert!(log.iter().any(|entry| entry["event"] == "key-created" && entry["key"] == "ada"));
    assert!(log.iter().any(|entry| entry["event"] == "refused" && entry["peer"] == "127.0.0.1"));
    let of_job = log.iter().filter(|entry| entry.to_string().contains(job["jobId"].as_str().unwrap()));
    assert!(of_job.count() >= 2, "a job's start and end: {log:#?}");
    let everything = format!("{log:?}{}", server.process.log());
    for secret in ["Confidential", key.trim(), ADMIN_KEY] {
        assert!(!everything.contains(secret), "{:?}", everything.lines().find(|line| line.contains(secret)));
    }
}

#[tokio::test]
async fn an_internal_error_is_found_in_both_logs_by_its_id() {
    let app = App::new().await.with_env("MCP_LOG_FORMAT", "json");
    app.execute("ALTER TABLE mcp_tasks.tasks ADD CONSTRAINT sabotage CHECK (false)").await;
    let server = app.stdio().await;
    let message = server.refused("mcp-tasks", json!({"tasks": [{"title": "Confidential"}]}), "INTERNAL_ERROR").await;
    assert!(!message.contains("sabotage"), "{message}");

    // The statement failed in a writer, which is another actor than the call's.
    let cause: Value = serde_json::from_str(&server.process.logged("sabotage").await).unwrap();
    assert!(message.contains(cause["correlation_id"].as_str().unwrap()), "{message} {cause}");
    let call = app.audit_log().into_iter().find(|entry| entry["tool"] == "mcp-tasks").unwrap();
    assert_eq!(call["correlation_id"], cause["correlation_id"]);
    assert!(!server.process.log().contains("Confidential"));
}

#[tokio::test]
async fn processes_share_the_audit_log_and_a_killed_one_loses_no_line() {
    let app = App::new().await;
    let work = async || {
        let mut server = app.stdio().await;
        join_all((0..25).map(|_| task_count(&server))).await;
        server.process.kill().await;
    };
    join_all((0..4).map(|_| work())).await;
    assert_eq!(app.audit_log().iter().filter(|entry| entry["tool"] == "mcp-tasks-summary").count(), 100);
}

#[tokio::test]
async fn a_command_is_quiet_unless_the_audit_log_cannot_be_written() {
    let app = App::new().await;
    assert_eq!(app.cli(["call", "mcp-tasks-summary"]).await.stderr, "");
    let blocked = app.with_env("LOG_PATH", app.write("a-file", "")).cli(["call", "mcp-tasks-summary"]).await;
    assert_eq!(blocked.stderr.matches("cannot write the audit log").count(), 1, "{blocked:?}");
    blocked.ok();
}
