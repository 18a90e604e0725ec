//! Plain JSON-RPC, as `curl` sends it, and the checks that every HTTP request passes.

use reqwest::Method;
use serde_json::{Value, json};

use super::wire::{Session, answer, metric, notification, request, tool};
use crate::harness::{ADMIN_KEY, App, Tools};

#[tokio::test]
async fn ids_are_echoed_and_faults_have_their_codes() {
    let http = App::new().await.http().await;
    // This is the content type that `curl -d` sends.
    let post = |body: &str| {
        http.post("/mcp").header("content-type", "application/x-www-form-urlencoded").body(body.to_owned())
    };
    for id in ["null", "0", "-1.5", "\"é\\n\"", "123456789012345678901234567890"] {
        let response =
            post(&format!("\u{feff} {{\"jsonrpc\":\"2.0\",\n\"id\": {id},\"method\":\"ping\"}}\r\n")).send().await;
        assert_eq!(response.unwrap().text().await.unwrap(), format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#));
    }
    for (body, code, id) in [
        ("", -32700, Value::Null),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping""#, -32700, Value::Null),
        (r#"[{"jsonrpc":"2.0","id":1,"method":"ping"},"#, -32700, Value::Null),
        ("[]", -32600, Value::Null),
        ("7", -32600, Value::Null),
        (r#"{"jsonrpc":"2.0","id":true,"method":"ping"}"#, -32600, Value::Null),
        (r#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, -32600, Value::Null),
        (r#"{"jsonrpc":"2.0","id":[1],"method":"ping"}"#, -32600, Value::Null),
        (r#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#, -32600, json!(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":5}"#, -32600, json!(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":"x"}"#, -32600, json!(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"rpc.discover"}"#, -32601, json!(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":["mcp-help"]}"#, -32602, json!(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"help"}}"#, -32602, json!(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"tools/list","params":{"cursor":"2"}}"#, -32602, json!(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":"resources/read","params":{"uri":"task://9"}}"#, -32002, json!(1)),
    ] {
        let (_, reply) = answer(post(body)).await;
        assert_eq!((&reply["error"]["code"], reply.get("id")), (&json!(code), Some(&id)), "{body}: {reply}");
    }
}

#[tokio::test]
async fn a_batch_runs_in_order_and_a_notification_runs_unanswered() {
    let http = App::new().await.http().await;
    let create = notification("tools/call", tool("mcp-tasks", json!({"tasks": [{"title": "Unanswered"}]})));
    assert_eq!(answer(http.post("/mcp").json(&create)).await, (204, Value::Null));
    assert_eq!(answer(http.post("/mcp").json(&json!([notification("anything", json!({}))]))).await, (204, Value::Null));

    let count = |id| request(id, "tools/call", tool("mcp-tasks-summary", json!({})));
    let batch = json!([count("before"), create, 1, count("after"), request("open", "initialize", json!({}))]);
    let (status, replies) = answer(http.post("/mcp").json(&batch)).await;
    let outline = |reply: &Value| {
        json!([reply["id"], reply["result"]["structuredContent"]["totalCount"], reply["error"]["code"]])
    };
    let outlines: Value = replies.as_array().unwrap().iter().map(outline).collect();
    let expected = json!([["before", 1, null], [null, null, -32600], ["after", 2, null], ["open", null, -32600]]);
    assert_eq!((status, outlines), (200, expected));
}

#[tokio::test]
async fn health_needs_no_key_and_the_rest_does() {
    let (app, database) = App::new().await.behind_proxy().await;
    let http = app.http().await;
    let keyless = http.without_key();
    for path in ["/health", "/mcp/health", "/ready"] {
        let (status, body) = answer(keyless.get(path)).await;
        assert_eq!((status, &body["status"]), (200, &json!("UP")), "{path}");
    }
    assert_eq!(answer(keyless.get("/.well-known/oauth-authorization-server")).await.0, 404);
    let refused = keyless.post(&format!("/mcp?token={ADMIN_KEY}")).send().await.unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers()["www-authenticate"].to_str().unwrap()), (401, "Bearer"));
    assert_eq!(refused.headers()["x-content-type-options"], "nosniff");
    assert_eq!(metric(&http, r#"mcp_http_refusals_total{reason="missing_key"}"#).await, 1);

    let (_, status) = answer(keyless.get("/mcp/status").header("x-api-key", ADMIN_KEY)).await;
    assert!(status["status"] == "OK" && status["tools"].as_array().unwrap().contains(&json!("mcp-tasks")), "{status}");

    database.cut();
    assert_eq!(answer(keyless.get("/ready")).await, (503, json!({"status": "DOWN"})));
    assert_eq!(answer(keyless.get("/health")).await.0, 200);
    let session = Session::open(&http, "2025-11-25").await;
    session.result("logging/setLevel", json!({"level": "info"})).await;
    session.refused("mcp-tasks-summary", json!({}), "UNAVAILABLE").await;
}

#[tokio::test]
async fn only_listed_hosts_and_origins_are_served() {
    let app = App::new().await.with_env("MCP_ALLOWED_HOSTS", "tasks.example");
    let http = app.with_env("MCP_CORS_ORIGINS", "https://app.example/").http().await;
    for (header, value, status) in [
        ("host", "tasks.example:443", 200),
        ("host", "other.example", 403),
        ("origin", &http.url(""), 200),
        ("origin", "https://app.example", 200),
        ("origin", "https://other.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ] {
        for request in [http.rpc("ping", json!({})), http.get("/health")] {
            assert_eq!(answer(request.header(header, value)).await.0, status, "{header}: {value}");
        }
    }

    let preflight = |origin| {
        let request = http.without_key().route(Method::OPTIONS, "/mcp").header("origin", origin);
        request
            .header("access-control-request-method", "POST")
            .header("access-control-request-headers", "mcp-name")
            .send()
    };
    let allowed = preflight("https://app.example").await.unwrap();
    assert_eq!(allowed.headers()["access-control-allow-origin"], "https://app.example");
    assert_eq!(allowed.headers()["access-control-allow-headers"], "mcp-name");
    assert!(!allowed.headers().contains_key("access-control-allow-credentials"));
    assert!(!preflight("https://other.example").await.unwrap().headers().contains_key("access-control-allow-origin"));
    let refused = http.without_key().post("/mcp").header("origin", "https://app.example").send().await.unwrap();
    assert!(refused.headers()["access-control-expose-headers"].to_str().unwrap().contains("www-authenticate"));
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let app = App::new().await;
    let http = app.http().await;
    let port = http.port().to_string();
    let message = app.cli(["serve", "--port", &port]).await.failure();
    assert!(message.contains(&port) && message.contains("--port"), "{message}");
}
