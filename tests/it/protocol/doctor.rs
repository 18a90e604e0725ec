//! `doctor` names each fault with its remedy.

use serde_json::{Value, json};

use crate::harness::App;

/// The exit code, and the findings that are not fine.
async fn examine(app: &App) -> (i32, Vec<Value>) {
    let output = app.cli(["doctor", "--json", "--port", "0"]).await;
    let findings: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
    (output.code.unwrap(), findings.into_iter().filter(|finding| finding["verdict"] != "ok").collect())
}

#[tokio::test]
async fn a_sound_set_up_passes() {
    let app = App::new().await;
    let (code, findings) = examine(&app).await;
    assert_eq!((code, findings.len(), &findings[0]["fix"]), (0, 1, &json!("Run `connect CLIENT`.")));
    app.cli(["connect", "codex"]).await.ok();
    assert_eq!(examine(&app).await, (0, Vec::new()));
}

#[tokio::test]
async fn each_fault_is_named_with_its_remedy() {
    let (app, database) = App::new().await.behind_proxy().await;
    let fails = async |app: &App, check: &str, named: &str| {
        let (code, findings) = examine(app).await;
        let finding = findings.iter().find(|finding| finding["verdict"] == "failed").expect(check);
        assert!(code == 1 && finding["check"] == check && finding["fix"].is_string(), "{finding}");
        assert!(finding["found"].as_str().unwrap().contains(named), "{finding}");
    };
    fails(&app.with_env("MCP_TOOLSETS", "taks"), "settings", "MCP_TOOLSETS").await;
    fails(&app.with_env("MCP_RATE_LIMITS", "often"), "settings", "often").await;
    fails(&app.with_env("LOG_PATH", app.write("a-file", "").join("logs")), "logs", "a-file").await;
    fails(&app.with_env("MCP_FILE_ROOT", app.dir().join("nowhere")), "file root", "nowhere").await;
    app.write(".mcp.json", json!({"mcpServers": {"tasks": {"command": "/moved/mcp-task-server"}}}).to_string());
    fails(&app, "client", "/moved/mcp-task-server").await;
    database.cut();
    fails(&app, "database", "127.0.0.1").await;
}
