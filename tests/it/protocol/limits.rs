//! Past each limit comes a quick refusal that names it, and the server goes on.

use futures_util::future::join_all;
use mcp_actors::Limits;
use mcp_actors::protocol::{MAX_BATCH, MAX_MESSAGE_BYTES, MAX_NESTING};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::rig::Rig;
use super::wire::{Session, Stateless, answer, metric, metric_becomes, request, tool};
use crate::harness::{ADMIN_KEY, App, HttpClient, Sse, Tools};

fn message_of(reply: &Value) -> &str {
    reply["error"]["message"].as_str().unwrap_or_else(|| panic!("no error: {reply}"))
}

/// Starts a POST that announces `length` bytes, and sends `sent` of them.
async fn start_post(http: &HttpClient, length: usize, sent: usize) -> TcpStream {
    let mut connection = TcpStream::connect(("127.0.0.1", http.port())).await.unwrap();
    let head =
        format!("POST /mcp HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {ADMIN_KEY}\r\nContent-Length: {length}\r\n\r\n");
    connection.write_all((head + &" ".repeat(sent)).as_bytes()).await.unwrap();
    connection
}

#[tokio::test]
async fn nesting_and_batches_are_allowed_up_to_their_limits() {
    let rig = Rig::start().await;
    let nested = |depth: usize| {
        let inner = format!("{}\"[[\\\"[[\"{}", "[".repeat(depth - 2), "]".repeat(depth - 2));
        rig.http.post("/mcp").body(format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping","params":{{"a":{inner}}}}}"#))
    };
    assert_eq!(answer(nested(MAX_NESTING)).await.1["result"], json!({}));
    for depth in [MAX_NESTING + 1, 200_000] {
        let (status, reply) = answer(nested(depth)).await;
        assert!(status == 400 && reply["id"] == 1 && message_of(&reply).contains("128"), "{reply}");
    }

    let echo = |id: usize| request(id, "tools/call", tool("read", json!({"act": "echo"})));
    let batch = |length| rig.http.post("/mcp").json(&(0..length).map(echo).collect::<Value>());
    let (_, replies) = answer(batch(MAX_BATCH)).await;
    assert!((0..MAX_BATCH).all(|id| replies[id]["id"] == id && replies[id]["result"]["isError"] == false));
    assert!(message_of(&answer(batch(MAX_BATCH + 1)).await.1).contains("1000"));
}

#[tokio::test]
async fn a_batch_stops_running_when_its_answers_are_too_large() {
    let rig = Rig::start().await;
    let batch: Value = (0..100).map(|id| request(id, "tools/call", tool("write", json!({"act": "bulge"})))).collect();
    let answers = rig.http.post("/mcp").json(&batch).send().await.unwrap().text().await.unwrap();
    let ran = metric(&rig.http, r#"mcp_calls_total{tool="write",outcome="OK"}"#).await as usize;
    assert!((64..=80).contains(&ran), "{ran}");
    assert_eq!(answers[MAX_MESSAGE_BYTES..].matches("not run").count(), 100 - ran);
}

#[tokio::test]
async fn a_body_that_is_too_large_is_refused_before_it_is_sent() {
    let rig = Rig::start().await;
    let mut status = String::new();
    BufReader::new(start_post(&rig.http, MAX_MESSAGE_BYTES + 1, 0).await).read_line(&mut status).await.unwrap();
    assert!(status.starts_with("HTTP/1.1 413"), "{status}");
}

#[tokio::test]
async fn a_line_that_is_too_long_is_refused_and_the_stream_goes_on() {
    let server = App::new().await.stdio().await;
    server.send("x".repeat(MAX_MESSAGE_BYTES + 100_000)).await;
    assert!(message_of(&server.receive().await).contains("64 MiB"));
    assert_eq!(server.result("ping", json!({})).await, json!({}));
}

#[tokio::test]
async fn bodies_share_one_allowance_of_bytes() {
    let rig = Rig::with(|builder| builder.limits(Limits { request_bytes: 10_000, ..Limits::default() })).await;
    let slow = start_post(&rig.http, 20_000, 9_990).await;
    metric_becomes(&rig.http, "mcp_request_bytes", 9_990).await;
    let refused = rig.http.rpc("ping", json!({})).send().await.unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (503, "1"));
    drop(slow);
    metric_becomes(&rig.http, "mcp_request_bytes", 0).await;
    rig.http.result("ping", json!({})).await;
}

#[tokio::test]
async fn a_flood_is_refused_at_once_and_nothing_queues() {
    let rig = Rig::with(|builder| builder.limits(Limits { calls: 4, waiting_calls: 1, ..Limits::default() })).await;
    let start = |act| tokio::spawn(answer(rig.http.rpc("tools/call", tool("read", json!({"act": act})))));
    let waiting = start("wait");
    metric_becomes(&rig.http, "mcp_calls_waiting", 1).await;
    assert_eq!(start("wait").await.unwrap().1["result"]["isError"], false, "one too many stops waiting at once");

    let held: Vec<_> = (0..4).map(|_| start("hold")).collect();
    metric_becomes(&rig.http, "mcp_calls_in_flight", 4).await;
    for refusal in join_all((0..100).map(|_| rig.http.try_call("read", json!({"act": "echo"})))).await {
        let refusal = refusal.unwrap_err();
        assert_eq!((&refusal["code"], &refusal["retryAfterSeconds"]), (&json!("UNAVAILABLE"), &json!(1)));
    }
    assert_eq!(metric(&rig.http, r#"mcp_calls_total{tool="read",outcome="UNAVAILABLE"}"#).await, 100);
    rig.release(4);
    join_all(held).await;
    rig.http.call("read", json!({"act": "echo"})).await;
    waiting.abort();
}

#[tokio::test]
async fn every_kind_of_stream_counts_and_ends_when_its_client_leaves() {
    let http = App::new().await.with_env("MCP_MAX_STREAMS", "4").http().await;
    let session = Session::open(&http, "2025-11-25").await;
    let listen = || Stateless::new(&http).post("subscriptions/listen", json!({"notifications": {}}));
    let kinds = || [http.get("/events"), http.get("/sse"), session.route(reqwest::Method::GET), listen()];
    for _ in 0..2 {
        let streams = join_all(kinds().map(Sse::open)).await;
        for one_more in kinds() {
            let (status, reply) = answer(one_more).await;
            assert!(status == 503 && reply.to_string().contains("4 open streams"), "{reply}");
        }
        drop(streams);
        metric_becomes(&http, "mcp_streams_open", 0).await;
    }
}

#[tokio::test]
async fn a_rate_limit_is_per_tool_and_says_when_to_retry() {
    let app = App::new().await.with_env("MCP_RATE_LIMITS", "mcp-help=2/h");
    let server = app.stdio().await;
    for _ in 0..2 {
        server.call("mcp-help", json!({})).await;
    }
    let refusal = server.try_call("mcp-help", json!({})).await.unwrap_err();
    assert_eq!(refusal["code"], "RATE_LIMIT_EXCEEDED");
    assert!((1..=1800).contains(&refusal["retryAfterSeconds"].as_u64().unwrap()));
    server.call("mcp-schema-tasks", json!({})).await;

    let misspelt = app.with_env("MCP_RATE_LIMITS", "mcp-hlep=2/h").raw_stdio();
    assert!(misspelt.process.logged("mcp-hlep").await.contains("mcp-help"));
}

#[tokio::test]
async fn a_client_that_stops_reading_stops_being_read() {
    const REQUESTS: usize = 20_000;
    let app = App::new().await;
    let mut command = app.command();
    let mut child = command.stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let flood: String = (0..REQUESTS).map(|id| format!("{}\n", request(id, "ping", json!({})))).collect();
    let writing = tokio::spawn(async move { input.write_all(flood.as_bytes()).await });

    let mut lines = BufReader::new(output).lines();
    for answered in 0..REQUESTS {
        // The pipes and the server's window together hold a few thousand messages.
        assert!(answered > REQUESTS / 2 || !writing.is_finished(), "the server read ahead without bound");
        assert!(lines.next_line().await.unwrap().is_some());
    }
    assert!(child.wait().await.unwrap().success());
}
