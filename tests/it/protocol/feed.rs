//! The event feed.

use mcp_actors::{Delivery, Event, EventLog, Events, ToolError};

use super::rig::Rig;
use super::wire::metric_becomes;
use crate::harness::{App, Sse};

#[derive(Clone, Default)]
struct Log(std::sync::Arc<parking_lot::Mutex<Vec<Event>>>);

impl EventLog for Log {
    async fn latest(&self) -> Result<i64, ToolError> {
        Ok(self.0.lock().len() as i64)
    }

    async fn after(&self, sequence: i64, limit: usize) -> Result<Vec<Event>, ToolError> {
        Ok(self.0.lock().iter().skip(sequence as usize).take(limit).cloned().collect())
    }
}

impl Log {
    fn publish(&self, events: &Events, padding: usize) -> String {
        let mut log = self.0.lock();
        let sequence = log.len() as i64 + 1;
        let data = "x".repeat(padding).into();
        log.push(Event { name: "done", scope: None, data, delivery: Delivery::Durable(sequence) });
        events.publish(log[log.len() - 1].clone());
        sequence.to_string()
    }
}

async fn rig_with_log() -> (Rig, Log) {
    let log = Log::default();
    (Rig::with(|builder| builder.events(Events::with_log(log.clone()))).await, log)
}

#[tokio::test]
async fn a_stalled_subscriber_slows_nobody_and_still_misses_no_durable_event() {
    let (rig, log) = rig_with_log().await;
    let (mut stalled, mut reading) = (rig.http.events().await, rig.http.events().await);
    let mut published = Vec::new();
    // The large events fill the stalled one's socket, and the many overflow what is kept for it.
    for (count, padding) in [(100, 60_000), (5000, 0)] {
        for _ in 0..count {
            published.push(log.publish(rig.server.events(), padding));
            assert_eq!(reading.next().await.unwrap().id.as_ref(), published.last());
        }
    }
    for id in published {
        assert_eq!(stalled.until("done").await.id, Some(id));
    }
}

#[tokio::test]
async fn a_reconnect_brings_what_was_missed_once() {
    let (rig, log) = rig_with_log().await;
    let publish = || Some(log.publish(rig.server.events(), 0));
    publish();
    let greeting = Sse::open(rig.http.get("/mcp")).await.next().await.unwrap();
    assert_eq!(greeting.name, "connected");
    metric_becomes(&rig.http, "mcp_streams_open", 0).await;

    let missed = [publish(), publish()];
    let mut feed = Sse::open(rig.http.get("/events").header("last-event-id", greeting.id.unwrap())).await;
    for id in missed.into_iter().chain([publish()]) {
        assert_eq!(feed.until("done").await.id, id);
    }
}

#[tokio::test]
async fn the_feed_tells_of_other_processes_and_has_a_heartbeat() {
    let app = App::new().await.with_env("MCP_HEARTBEAT_SECONDS", "1");
    let http = app.http().await;
    let mut feed = http.events().await;
    assert!(feed.until("heartbeat").await.json()["timestamp"].is_string());
    feed.until_it_names_a_task_of(&app.stdio().await).await;
}
