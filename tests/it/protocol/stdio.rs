//! The stdio transport of the real binary.

use serde_json::{Value, json};

use super::wire::{request, tool};
use crate::harness::{App, HttpClient, Tools, eventually};

#[tokio::test]
async fn a_malformed_line_gets_an_error_and_the_stream_goes_on() {
    let server = App::new().await.with_env("MCP_LOG", "trace").stdio().await;
    for (line, code) in
        [(&b"{\"a\":\n"[..], -32700), (b"\xff\xfe\n", -32700), (b"\r\n\n{}\r\n", -32600), (b"[1]\n", -32600)]
    {
        server.send_bytes(line).await;
        let reply = server.receive().await;
        assert_eq!((&reply["error"]["code"], reply.get("id")), (&json!(code), None), "{reply}");
    }
    server.send(json!({"jsonrpc": "2.0", "id": 1, "result": {}})).await;
    server.create(json!([{"title": "Logged at every level, none of it on stdout"}])).await;
    let (status, unread) = { server }.finish().await;
    assert!(status.success() && unread.is_empty(), "{unread:?}");
}

#[tokio::test]
async fn a_piped_script_sees_its_own_writes_and_leaves_nothing_behind() {
    let app = App::new().await;
    let call = |name, arguments| request(name, "tools/call", tool(name, arguments)).to_string();
    let mut script = vec![call("mcp-tasks-claim", json!({"labels": ["none"], "waitSeconds": 45}))];
    for _ in 0..10 {
        script.extend([call("mcp-tasks", json!({"tasks": [{"title": "a"}]})), call("mcp-tasks-summary", json!({}))]);
    }
    // The last line has no line break.
    let output = app.cli([""; 0]).stdin(script.join("\n")).await.ok();
    let replies: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let counts = replies.iter().filter_map(|reply| reply["result"]["structuredContent"]["totalCount"].as_i64());
    assert_eq!((replies.len(), counts.collect::<Vec<_>>()), (script.len(), (1..=10).collect()));

    assert_eq!(app.cli([""; 0]).stdin("").await.ok(), "");
    let others = "SELECT count(*) FROM pg_stat_activity
                  WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'";
    eventually("its sessions to end", async || (app.scalar::<i64>(others).await == 0).then_some(())).await;
}

#[tokio::test]
async fn the_handshake_does_not_wait_for_the_database() {
    let (app, database) = App::new().await.behind_proxy().await;
    database.cut();
    let server = app.stdio().await;
    server.result("tools/list", json!({})).await;
    server.refused("mcp-tasks-summary", json!({}), "UNAVAILABLE").await;
    database.restore();
    eventually("the database", async || server.try_call("mcp-tasks-summary", json!({})).await.ok()).await;
}

#[tokio::test]
async fn a_subscription_lasts_until_it_is_ended() {
    let server = App::new().await.stdio().await;
    assert_eq!(server.request("resources/subscribe", json!({"uri": "other://x"})).await["error"]["code"], -32002);
    server.result("resources/subscribe", json!({"uri": "task://all"})).await;
    server.result("resources/unsubscribe", json!({"uri": "task://all"})).await;
    server.result("resources/subscribe", json!({"uri": "db://stats"})).await;
    for _ in 0..2 {
        server.create(json!([{"title": "a"}])).await;
        while server.receive().await["params"]["uri"] != "db://stats" {}
    }
    let (_, unread) = { server }.finish().await;
    assert!(unread.iter().all(|update| update["params"]["uri"] == "db://stats"), "{unread:?}");
}

#[tokio::test]
async fn both_transports_share_one_process() {
    let mut server = App::new().await.with_env("MCP_TRANSPORT", "both").with_env("MCP_HTTP_PORT", "0").stdio().await;
    let endpoint = server.process.logged("MCP endpoint").await;
    let http = HttpClient::new(endpoint.trim_end_matches("/mcp").rsplit(':').next().unwrap().parse().unwrap());
    server.create(json!([{"title": "a"}])).await;
    assert_eq!(http.call("mcp-tasks-summary", json!({})).await["totalCount"], 1);
    assert!(server.finish().await.0.success(), "it must not outlive the client that started it");
}

#[tokio::test]
async fn both_transports_with_no_client_on_stdin_serve_http() {
    let app = App::new().await;
    let mut command = app.program("sh");
    command.args(["-c", "exec \"$0\" --transport both --port 0 </dev/null", crate::harness::BINARY]);
    let mut http = crate::harness::Http::start(app, command).await;
    http.create(json!([{"title": "a"}])).await;
    assert!(http.process.terminate().await.success());
}
