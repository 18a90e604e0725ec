//! The pool and the jobs in `GET /metrics`.

use serde_json::json;

use crate::harness::{App, HttpClient, Tools, eventually};
use crate::platform::backlog;

/// The value of one series, if it is there.
pub async fn metric(server: &HttpClient, series: &str) -> Option<i64> {
    let text = server.get("/metrics").send().await.unwrap().text().await.unwrap();
    text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

#[tokio::test]
async fn metrics_show_the_pool_every_replicas_jobs_and_an_outage() {
    let direct = App::new().await;
    let (app, proxy) = direct.behind_proxy().await;
    let server = app.with_env("MCP_POOL_SIZE", "7").http().await;
    let reaches = async |series, value| {
        eventually(series, async || metric(&server, series).await.filter(|now| *now == value)).await
    };
    reaches("mcp_database_up", 1).await;
    assert_eq!(metric(&server, "mcp_pool_size").await, Some(7));
    assert!(metric(&server, "mcp_pool_connections").await > Some(0));

    let obstacle = direct.sql().await;
    obstacle.batch_execute("BEGIN; LOCK TABLE mcp_tasks.tasks IN SHARE MODE").await.unwrap();
    direct.write("tasks.json", backlog("imported", 3));
    let elsewhere = direct.stdio().await;
    elsewhere.call("mcp-tasks-from-file", json!({"filePath": "tasks.json"})).await;
    reaches("mcp_jobs_remaining_tasks", 3).await;
    assert_eq!(metric(&server, "mcp_jobs_active").await, Some(1));
    drop(obstacle);
    reaches(r#"mcp_jobs_ended_total{status="COMPLETED"}"#, 1).await;
    assert_eq!(metric(&server, "mcp_jobs_active").await, Some(0));

    proxy.cut();
    reaches("mcp_database_up", 0).await;
}
