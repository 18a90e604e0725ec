//! Thousands of subscribers, a tenth of them stalled, under full load. It takes ten minutes:
//!
//! ```sh
//! cargo test --release --test it team::soak -- --ignored --nocapture
//! ```

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::sleep;

use super::number_from_env;
use crate::harness::{ADMIN_KEY, App, Tools, eventually};
use crate::platform::backlog;

const SAMPLES: u32 = 40;
const FINAL_EVENT: &str = "event: job-completed";

pub fn allow_many_sockets() {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE).unwrap();
    setrlimit(Resource::RLIMIT_NOFILE, most, most).unwrap();
}

/// A bare connection to the feed, and the start of its answer. Thousands of them cost the test little.
pub async fn subscribe(port: u16, is_stalled: bool) -> (TcpStream, String) {
    let socket = TcpSocket::new_v4().unwrap();
    if is_stalled {
        socket.set_recv_buffer_size(2048).unwrap();
    }
    let mut stream = socket.connect(([127, 0, 0, 1], port).into()).await.unwrap();
    // HTTP/1.0, so that no chunk header splits an event's name.
    let request = format!("GET /events HTTP/1.0\r\nHost: localhost\r\nX-API-Key: {ADMIN_KEY}\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut start = [0; 1024];
    let length = stream.read(&mut start).await.unwrap();
    (stream, String::from_utf8_lossy(&start[..length]).into_owned())
}

/// Reads on, and counts the final events.
fn follow(mut stream: TcpStream) -> Arc<AtomicUsize> {
    let count = Arc::new(AtomicUsize::new(0));
    let heard = count.clone();
    tokio::spawn(async move {
        let mut unread = Vec::with_capacity(32 * 1024);
        while stream.read_buf(&mut unread).await.is_ok_and(|length| length > 0) {
            let text = str::from_utf8(&unread).unwrap();
            if text.contains(FINAL_EVENT) {
                heard.fetch_add(text.matches(FINAL_EVENT).count(), Relaxed);
            }
            unread.drain(..unread.len().saturating_sub(FINAL_EVENT.len() - 1));
        }
    });
    count
}

#[tokio::test]
#[ignore = "takes ten minutes"]
async fn memory_stays_flat_and_every_subscriber_gets_every_final_event() {
    let subscribers = number_from_env("SUBSCRIBERS", 5_000);
    let duration = Duration::from_secs(number_from_env("SOAK_SECONDS", 600) as u64);
    allow_many_sockets();
    let server = App::unmigrated().await.with_env("MCP_RATE_LIMITS", "*=off").http().await;
    server.create(json!([{"title": "first"}])).await;
    eprintln!("idle: {} KiB", server.process.memory_kib());
    let (mut live, mut stalled) = (Vec::new(), Vec::new());
    for is_stalled in (0..subscribers).map(|index| index % 10 == 0) {
        let (stream, answer) = subscribe(server.port(), is_stalled).await;
        assert!(answer.contains(" 200 "), "{answer}");
        if is_stalled { stalled.push(stream) } else { live.push(follow(stream)) }
    }
    eprintln!("with {subscribers} subscribers: {} KiB", server.process.memory_kib());

    let (calls, jobs, end) = (Cell::new(0), Cell::new(0_usize), Instant::now() + duration);
    let fewest_heard = |counts: &[Arc<AtomicUsize>]| counts.iter().map(|count| count.load(Relaxed)).min().unwrap();
    let work = async |agent: usize| {
        while Instant::now() < end {
            let ids = server.create(json!([{"title": "load", "description": "some words to index"}])).await;
            server.call("mcp-tasks-get", json!({"ids": ids})).await;
            let claim = server.call("mcp-tasks-claim", json!({"id": ids[0], "agent": agent.to_string()})).await;
            server.call("mcp-tasks-finish", json!({"claimId": claim["claimId"]})).await;
            calls.set(calls.get() + 4);
        }
    };
    let import = async {
        while Instant::now() < end {
            let file = format!("file{}", jobs.get());
            let upload = server.post(&format!("/import?name={file}.json&project=imports&waitSeconds=45"));
            upload.body(backlog(&file, 1_000)).send().await.unwrap().error_for_status().unwrap();
            jobs.set(jobs.get() + 1);
            sleep(Duration::from_secs(1)).await;
        }
    };
    let measure = async {
        let mut memory = Vec::new();
        for _ in 0..SAMPLES {
            sleep(duration / SAMPLES).await;
            memory.push(server.process.memory_kib());
            let (kib, behind) = (memory[memory.len() - 1], jobs.get().saturating_sub(fewest_heard(&live)));
            eprintln!(
                "{kib} KiB, {} calls, {} jobs; the slowest subscriber is {behind} behind",
                calls.get(),
                jobs.get()
            );
        }
        memory
    };
    let (_, (), memory) = tokio::join!(join_all((0..16).map(work)), import, measure);

    let have_all = async |counts: &[Arc<AtomicUsize>]| {
        eventually("the final events", async || (fewest_heard(counts) >= jobs.get()).then_some(())).await;
        assert!(counts.iter().all(|count| count.load(Relaxed) == jobs.get()), "a final event came twice");
    };
    have_all(&live).await;
    // The first half lets the stalled subscribers' buffers fill.
    let peaks: Vec<_> = memory.chunks(memory.len() / 4).map(|quarter| *quarter.iter().max().unwrap()).collect();
    eprintln!("peak of each quarter: {peaks:?} KiB");
    assert!(peaks[3] <= peaks[1] + peaks[1] / 10, "memory grew");
    have_all(&stalled.into_iter().step_by(10).map(follow).collect::<Vec<_>>()).await;
}
