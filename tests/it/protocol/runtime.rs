//! What the session and router actors promise, whatever the tools.

use std::sync::Arc;

use mcp_actors::{Access, CallOptions, ErrorCode, Principal};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::sync::oneshot;

use super::rig::{Rig, in_system};
use super::wire::{Session, Stateless, answer, metric_becomes, notification, request, tool};
use crate::harness::{Sse, Tools, within};

fn act(name: &str, act: &str, tag: &str) -> Value {
    tool(name, json!({"act": act, "tag": tag}))
}

/// The client's end of a stream such as stdio.
struct Lines(BufReader<UnixStream>);

impl Lines {
    fn open(rig: &Rig) -> Self {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair().unwrap();
        in_system(&rig.server, async |server| _ = server.serve_lines(theirs.try_clone().unwrap(), theirs).await);
        ours.set_nonblocking(true).unwrap();
        Self(BufReader::new(UnixStream::from_std(ours).unwrap()))
    }

    async fn send(&mut self, message: Value) {
        self.0.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    /// The request's id is its tag.
    async fn call(&mut self, name: &str, what: &str, tag: &str) {
        self.send(request(tag, "tools/call", act(name, what, tag))).await;
    }

    async fn next_id(&mut self) -> Value {
        let mut line = String::new();
        within("an answer", self.0.read_line(&mut line)).await.unwrap();
        serde_json::from_str::<Value>(&line).map_or(Value::Null, |mut answer| answer["id"].take())
    }

    /// Shows that everything sent so far has been read, and none of it answered.
    async fn ping(&mut self) {
        self.send(request("ping", "ping", json!({}))).await;
        assert_eq!(self.next_id().await, "ping");
    }
}

#[tokio::test]
async fn a_panic_ends_only_its_own_call() {
    let rig = Rig::start().await;
    for _ in 0..3 {
        let message = rig.http.refused("write", json!({"act": "panic"}), "INTERNAL_ERROR").await;
        assert!(!message.contains("secret"), "{message}");
        assert_eq!(rig.http.call("write", json!({"act": "echo", "tag": "alive"})).await, "alive");
    }
    let mut stream = Lines::open(&rig);
    stream.call("write", "panic", "first").await;
    stream.call("write", "echo", "second").await;
    assert_eq!([stream.next_id().await, stream.next_id().await], ["first", "second"]);
    metric_becomes(&rig.http, "mcp_calls_in_flight", 0).await;
}

#[tokio::test]
async fn on_a_stream_reads_run_together_and_writes_run_alone() {
    let rig = Rig::start().await;
    let mut stream = Lines::open(&rig);
    stream.call("write", "hold", "w1").await;
    // A call that is refused must not let later ones overtake.
    stream.send(request("bad", "tools/call", tool("write", json!({})))).await;
    for (name, what, tag) in [("read", "hold", "r1"), ("read", "hold", "r2"), ("write", "echo", "w2")] {
        stream.call(name, what, tag).await;
    }
    stream.ping().await;
    rig.release(1);
    rig.expect(&["w1 holds", "w1 released"]).await;
    let mut reads = [rig.step().await, rig.step().await];
    reads.sort();
    assert_eq!(reads, ["r1 holds", "r2 holds"]);
    rig.release(2);
    assert!(rig.step().await.ends_with("released") && rig.step().await.ends_with("released"));
    rig.expect(&["w2 ran"]).await;
}

#[tokio::test]
async fn calls_that_wait_hold_nothing_up_and_return_when_the_input_ends() {
    const WAITING: usize = 600;
    let rig = Rig::start().await;
    let mut stream = Lines::open(&rig);
    for index in 0..WAITING {
        stream.call("write", "wait", &index.to_string()).await;
    }
    stream.call("write", "echo", "later").await;
    assert_eq!(stream.next_id().await, "later");
    stream.0.shutdown().await.unwrap();
    for _ in 0..WAITING {
        assert!(stream.next_id().await.is_string());
    }
}

#[tokio::test]
async fn a_cancelled_call_gets_no_answer_and_one_not_yet_started_never_runs() {
    let rig = Rig::start().await;
    let mut stream = Lines::open(&rig);
    stream.call("write", "hold", "running").await;
    stream.call("write", "echo", "queued").await;
    stream.call("write", "echo", "kept").await;
    rig.expect(&["running holds"]).await;
    for id in ["queued", "unknown", "running"] {
        stream.send(notification("notifications/cancelled", json!({"requestId": id}))).await;
    }
    rig.expect(&["running cancelled", "kept ran"]).await;
    assert_eq!(stream.next_id().await, "kept");
    stream.ping().await;
}

#[tokio::test]
async fn closing_the_connection_cancels_a_call_unless_it_is_in_a_session() {
    let rig = Rig::start().await;
    let session = Session::open(&rig.http, "2025-11-25").await;
    let in_session = |what| session.post(&request(1, "tools/call", act("write", what, "call")));
    for (post, begun, ended) in [
        (Stateless::new(&rig.http).post("tools/call", act("write", "hold", "call")), "call holds", "call cancelled"),
        (rig.http.rpc("tools/call", act("write", "wait", "call")), "call waits", "call cancelled"),
        (in_session("wait"), "call waits", "call stopped waiting"),
    ] {
        let sending = tokio::spawn(post.send());
        rig.expect(&[begun]).await;
        sending.abort();
        rig.expect(&[ended]).await;
    }

    let sending = tokio::spawn(in_session("hold").send());
    rig.expect(&["call holds"]).await;
    sending.abort();
    metric_becomes(&rig.http, "mcp_calls_in_flight", 1).await;
    rig.release(1);
    rig.expect(&["call released"]).await;
}

#[tokio::test]
async fn progress_rises_and_only_what_was_asked_for_is_sent() {
    let rig = Rig::start().await;
    let session = Session::open(&rig.http, "2025-06-18").await;
    let mut talk = act("read", "talk", "done");
    assert_eq!(session.result("tools/call", talk.clone()).await["content"][0]["text"], "done");

    assert_eq!(session.request("logging/setLevel", json!({"level": "loud"})).await["error"]["code"], -32602);
    session.result("logging/setLevel", json!({"level": "warning"})).await;
    talk["_meta"] = json!({"progressToken": 7});
    let events = Sse::open(session.post(&request(1, "tools/call", talk.clone()))).await.rest().await;
    let progress = |done| json!({"progressToken": 7, "progress": done, "total": 2, "message": "working"});
    let params: Vec<_> = events.iter().map(|event| event.json()["params"].take()).collect();
    assert_eq!(params, [progress(1), progress(2), json!({"level": "error", "data": "large"}), Value::Null]);

    let json_only = session.post(&request(1, "tools/call", talk.clone())).header("accept", "application/json");
    assert_eq!(answer(json_only).await.1["id"], 1);
    assert_eq!(rig.http.request("tools/call", talk).await["id"], 1);
}

#[tokio::test]
async fn a_client_in_the_process_takes_the_same_path() {
    let rig = Rig::with(|builder| builder.rate_limits("read=2/h".parse().unwrap())).await;
    let (done, outcome) = oneshot::channel();
    in_system(&rig.server, async |server| {
        let reader = server.client(Principal::new("reader", "reader", Access::Read));
        let heard = Arc::new(Mutex::new(Vec::new()));
        let reports = heard.clone();
        let options = CallOptions::new().on_progress(move |progress| reports.lock().push(progress.done));
        reader.call_with("read", &json!({"act": "talk"}), options).await.unwrap();
        let mut codes = Vec::new();
        for name in ["write", "raed", "read", "read"] {
            codes.push(reader.call(name, &json!({"act": "echo"})).await.err().map(|error| error.code));
        }
        server.shutdown().await;
        codes.push(reader.call("read", &json!({"act": "echo"})).await.err().map(|error| error.code));
        done.send((heard.lock().clone(), codes)).unwrap();
    });
    let (heard, codes) = outcome.await.unwrap();
    assert_eq!(heard, [1, 1, 0, 2]);
    use ErrorCode::*;
    assert_eq!(codes, [Some(Forbidden), Some(NotFound), None, Some(RateLimitExceeded), Some(Unavailable)]);
}

#[tokio::test]
async fn stopping_finishes_work_and_ends_waits_and_streams() {
    let rig = Rig::start().await;
    let feed = rig.http.events().await;
    let working = tokio::spawn(answer(rig.http.rpc("tools/call", act("write", "hold", "work"))));
    rig.expect(&["work holds"]).await;
    let waiting = tokio::spawn(answer(rig.http.rpc("tools/call", act("write", "wait", "wait"))));
    rig.expect(&["wait waits"]).await;

    rig.server.stopping().cancel();
    assert_eq!(waiting.await.unwrap().1["result"]["isError"], false);
    assert!(feed.rest().await.is_empty());
    rig.release(1);
    assert_eq!(working.await.unwrap().1["result"]["content"][0]["text"], "work");
}
