//! Revision 2026-07-28. The conformance suite in `tests/clients` checks its headers and errors in full.

use serde_json::json;

use super::wire::{STATELESS, Stateless, answer, notification, request, with_meta};
use crate::harness::{App, Sse, Tools};

const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

#[tokio::test]
async fn results_say_their_type_and_task_data_is_never_cached() {
    let http = App::new().await.http().await;
    let client = Stateless::new(&http);
    let read = client.result("resources/read", json!({"uri": "db://stats"})).await;
    assert_eq!(json!([read["resultType"], read["ttlMs"], read["cacheScope"]]), json!(["complete", 0, "private"]));
    assert_eq!(client.result("tools/list", json!({})).await["cacheScope"], "private");
    let refused = client.result("tools/call", json!({"name": "mcp-tasks"})).await;
    assert_eq!(json!([refused["resultType"], refused["isError"]]), json!(["complete", true]));
    assert_eq!(client.request("resources/read", json!({"uri": "task://1"})).await["error"]["code"], -32602);
    assert_eq!(answer(client.post("initialize", json!({}))).await.0, 404);
    assert_eq!(answer(http.get("/mcp").header("mcp-protocol-version", STATELESS)).await.0, 405);

    // A batch has no headers to check against its requests.
    let batch = json!([request(1, "tools/list", with_meta(json!({}), json!({})))]);
    assert_eq!(answer(http.post("/mcp").json(&batch)).await.1[0]["error"]["code"], -32600);
}

#[tokio::test]
async fn a_listener_hears_of_its_own_resources_from_any_process() {
    let app = App::new().await;
    let http = app.http().await;
    let ids = http.create(json!([{"title": "Followed"}])).await;
    let followed = format!("task://{}", ids[0]);
    let wanted = json!({"toolsListChanged": true, "resourceSubscriptions": [followed, "other://thing"]});
    let mut stream =
        Sse::open(Stateless::new(&http).post("subscriptions/listen", json!({"notifications": wanted}))).await;
    let granted = json!({"_meta": {SUBSCRIPTION_ID: 1}, "notifications": {"resourceSubscriptions": [followed]}});
    assert_eq!(stream.until("message").await.json(), notification("notifications/subscriptions/acknowledged", granted));

    app.stdio().await.call("mcp-tasks-update", json!({"updates": [{"id": ids[0], "status": "DONE"}]})).await;
    let update = json!({"_meta": {SUBSCRIPTION_ID: 1}, "uri": followed});
    assert_eq!(stream.until("message").await.json(), notification("notifications/resources/updated", update));
}

#[tokio::test]
async fn one_stdio_stream_serves_both_eras() {
    let mut server = App::new().await.raw_stdio();
    let meta = || with_meta(json!({}), json!({}));
    assert_eq!(server.result("server/discover", meta()).await["supportedVersions"].as_array().unwrap().len(), 5);
    assert_eq!(server.initialize("2024-11-05").await["protocolVersion"], "2024-11-05");
    assert!(server.result("tools/list", json!({})).await.get("resultType").is_none());
    assert_eq!(server.result("tools/list", meta()).await["resultType"], "complete");

    for id in ["cancelled", "open"] {
        server.send(request(id, "subscriptions/listen", with_meta(json!({"notifications": {}}), json!({})))).await;
        assert_eq!(server.receive().await["params"]["_meta"][SUBSCRIPTION_ID], id);
    }
    server.send(notification("notifications/cancelled", json!({"requestId": "cancelled"}))).await;
    let (status, last) = server.finish().await;
    assert!(status.success() && last.len() == 1 && last[0]["id"] == "open", "{last:?}");
}
