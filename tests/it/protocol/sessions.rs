//! HTTP sessions: in each revision, across replicas and restarts, and over `/sse`.

use reqwest::Method;
use serde_json::{Value, json};

use super::wire::{Session, Stateless, WITH_HANDSHAKE, answer, metric_becomes, notification, request, tool};
use crate::harness::{App, Sse, Tools, eventually};

async fn next_update(stream: &mut Sse) -> Value {
    stream.until("message").await.json()["params"]["uri"].take()
}

#[tokio::test]
async fn each_revision_gets_only_what_it_defines() {
    let http = App::new().await.http().await;
    for revision in WITH_HANDSHAKE {
        let session = Session::open(&http, revision).await;
        assert_eq!(answer(session.post(&notification("notifications/initialized", json!({})))).await.0, 202);
        let listed = &session.result("tools/list", json!({})).await["tools"][0];
        let called = session.result("tools/call", json!({"name": "mcp-help"})).await;
        let (status, batch) = answer(session.post(&json!([request(1, "ping", json!({}))]))).await;
        assert_eq!(listed.get("annotations").is_some(), revision >= "2025-03-26");
        assert_eq!(listed.get("outputSchema").is_some(), revision >= "2025-06-18");
        assert_eq!(called.get("structuredContent").is_some(), revision >= "2025-06-18");
        assert_eq!((status == 200, batch.is_array()), (revision <= "2025-03-26", revision <= "2025-03-26"));
        assert!(called.get("resultType").is_none());

        let (status, unknown) = answer(session.post(&request(1, "tasks/get", json!({})))).await;
        assert_eq!((status, &unknown["error"]["code"]), (200, &json!(-32601)));
        let (_, null_id) = answer(session.post(&request(Value::Null, "ping", json!({})))).await;
        assert_eq!((&null_id["error"]["code"], null_id.get("id")), (&json!(-32600), None));
    }
    for unknown in [json!({"protocolVersion": "2026-07-28"}), json!({"protocolVersion": "1"}), json!({})] {
        assert_eq!(http.result("initialize", unknown).await["protocolVersion"], "2025-11-25");
    }
}

#[tokio::test]
async fn a_session_belongs_to_its_caller_and_cannot_be_made_up() {
    let app = App::new().await;
    let http = app.http().await;
    let created = app.cli(["key", "create", "other"]).await.ok();
    let other = http.with_key(created.split_whitespace().find(|word| word.starts_with("mts_")).unwrap());
    other.result("ping", json!({})).await;

    let session = Session::open(&http, "2025-06-18").await;
    let ping = request(1, "ping", json!({}));
    let renamed = |id: String| Session { id, ..session.clone() };
    for stranger in [session.at(&other), renamed("made-up".into()), renamed(session.id.replace("06-18", "11-25"))] {
        assert_eq!(answer(stranger.post(&ping)).await.0, 404);
        assert_eq!(answer(stranger.route(Method::DELETE)).await.0, 404);
    }
    assert_eq!(answer(session.post(&ping).header("mcp-protocol-version", "1999-01-01")).await.0, 400);
    assert_eq!(answer(http.post("/mcp").json(&ping).header("mcp-protocol-version", "2025-06-18")).await.0, 400);
    assert_eq!(answer(session.post(&ping)).await.0, 200);
}

#[tokio::test]
async fn a_session_and_its_subscriptions_survive_a_restart() {
    let app = App::new().await;
    let mut first = app.http().await;
    let (kept, ended) = (Session::open(&first, "2025-03-26").await, Session::open(&first, "2025-11-25").await);
    kept.result("resources/subscribe", json!({"uri": "task://all"})).await;
    assert_eq!(answer(ended.route(Method::DELETE)).await.0, 200);
    first.process.kill().await;

    let second = app.http().await;
    let mut updates = kept.at(&second).notifications().await;
    assert_eq!(next_update(&mut updates).await, "task://all", "it may have changed meanwhile");
    let created = kept.at(&second).result("tools/call", tool("mcp-tasks", json!({"tasks": [{"title": "a"}]}))).await;
    assert!(created["isError"] == false && created.get("structuredContent").is_none(), "{created}");
    assert_eq!(next_update(&mut updates).await, "task://all");
    assert_eq!(answer(ended.at(&second).post(&request(1, "ping", json!({})))).await.0, 404);
}

#[tokio::test]
async fn any_replica_serves_any_request_of_a_session() {
    let app = App::new().await;
    let (one, two) = tokio::join!(app.http(), app.http());
    let at_one = Session::open(&one, "2025-11-25").await;
    let at_two = at_one.at(&two);
    let mut updates = at_one.notifications().await;

    let waiting = request(41, "tools/call", tool("mcp-tasks-claim", json!({"waitSeconds": 45})));
    let claim = tokio::spawn(Sse::open(at_one.post(&waiting)));
    metric_becomes(&one, "mcp_calls_waiting", 1).await;
    assert_eq!(answer(at_two.post(&notification("notifications/cancelled", json!({"requestId": 41})))).await.0, 202);
    assert!(claim.await.unwrap().rest().await.is_empty(), "a cancelled request gets no answer");

    at_two.result("resources/subscribe", json!({"uri": "db://stats"})).await;
    let ids = at_two.create(json!([{"title": "Unclaimed"}])).await;
    assert_eq!(next_update(&mut updates).await, "db://stats");
    assert_eq!(at_one.call("mcp-tasks-claim", json!({})).await["task"]["id"], ids[0]);

    assert_eq!(answer(at_two.route(Method::DELETE)).await.0, 200);
    updates.rest().await;
    assert_eq!(answer(at_one.post(&request(1, "ping", json!({})))).await.0, 404);
}

#[tokio::test]
async fn the_old_transport_answers_on_its_stream_and_ends_with_it() {
    let http = App::new().await.http().await;
    assert_eq!(http.post("/sse").send().await.unwrap().status(), 405);
    let (mut stream, mut bystander) = tokio::join!(Sse::open(http.get("/sse")), Sse::open(http.get("/sse")));
    let (endpoint, other_endpoint) = (stream.until("endpoint").await.data, bystander.until("endpoint").await.data);
    let post = |endpoint: &str, message: Value| answer(http.post(endpoint).json(&message));

    assert_eq!(post(&endpoint, request(1, "initialize", json!({"protocolVersion": "2024-11-05"}))).await.0, 202);
    assert_eq!(stream.until("message").await.json()["result"]["protocolVersion"], "2024-11-05");
    post(&other_endpoint, request("own", "ping", json!({}))).await;
    assert_eq!(bystander.until("message").await.json()["id"], "own");
    assert_eq!(answer(http.post(&endpoint).body("{")).await.0, 400);

    post(&endpoint, request(2, "tools/call", tool("mcp-tasks-claim", json!({"waitSeconds": 45})))).await;
    metric_becomes(&http, "mcp_calls_waiting", 1).await;
    drop(stream);
    metric_becomes(&http, "mcp_calls_waiting", 0).await;
    let ping = || post(&endpoint, request(3, "ping", json!({})));
    eventually("the session to end", async || (ping().await.0 == 404).then_some(())).await;
}

#[tokio::test]
async fn sigterm_with_streams_open_answers_and_exits() {
    let mut http = App::new().await.http().await;
    let session = Session::open(&http, "2025-11-25").await;
    let listening = Sse::open(Stateless::new(&http).post("subscriptions/listen", json!({"notifications": {}}))).await;
    let others = [http.events().await, Sse::open(http.get("/sse")).await, session.notifications().await];
    let claim = tokio::spawn(answer(http.rpc("tools/call", tool("mcp-tasks-claim", json!({"waitSeconds": 45})))));
    metric_becomes(&http, "mcp_calls_waiting", 1).await;

    assert!(http.process.terminate().await.success());
    assert!(claim.await.unwrap().1["result"]["structuredContent"]["reason"].is_string());
    let last = listening.rest().await.pop().unwrap().json();
    assert_eq!(last["result"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 1);
    for stream in others {
        stream.rest().await;
    }
}
