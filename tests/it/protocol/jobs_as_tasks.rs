//! Import jobs as MCP tasks.

use serde_json::{Value, json};

use super::wire::{Stateless, tool};
use crate::harness::{App, HttpClient, Tools, eventually};

fn with_tasks(http: &HttpClient) -> Stateless<'_> {
    Stateless { http, capabilities: json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}) }
}

fn import(app: &App) -> Value {
    app.write(
        "backlog.json",
        (0..50).map(|index| json!({"title": format!("Task {index}")})).collect::<Value>().to_string(),
    );
    tool("mcp-tasks-from-file", json!({"filePath": "backlog.json"}))
}

#[tokio::test]
async fn an_import_becomes_a_task_that_any_replica_reports_on() {
    let app = App::new().await;
    let (one, two) = tokio::join!(app.http(), app.http());
    let started = with_tasks(&one).result("tools/call", import(&app)).await;
    assert_eq!(started["resultType"], "task");

    let (client, task) = (with_tasks(&two), json!({"taskId": started["taskId"]}));
    let get = async || client.result("tasks/get", task.clone()).await;
    let ended =
        eventually("the task to end", async || Some(get().await).filter(|task| task["status"] != "working")).await;
    let result = &ended["result"]["structuredContent"];
    assert_eq!(json!([ended["status"], result["status"], result["totalTasks"]]), json!(["completed", "COMPLETED", 50]));
    assert_eq!(result["jobId"], started["taskId"]);

    client.result("tasks/cancel", task.clone()).await;
    assert_eq!(get().await["status"], "completed", "cancelling does not undo a finished import");
    client.call("mcp-job-cancel", json!({"jobId": started["taskId"], "undo": true})).await;
    assert_eq!(get().await["status"], "cancelled");
    assert_eq!(client.request("tasks/get", json!({"taskId": "none"})).await["error"]["code"], -32602);
    assert_eq!(Stateless::new(&two).request("tasks/get", task).await["error"]["code"], -32021);
}

#[tokio::test]
async fn a_client_without_the_extension_gets_the_job_id() {
    let app = App::new().await;
    let http = app.http().await;
    let result = Stateless::new(&http).result("tools/call", import(&app)).await;
    assert!(result["resultType"] == "complete" && result["structuredContent"]["jobId"].is_string(), "{result}");
}
