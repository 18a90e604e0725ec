//! Reads server-sent events.

use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use super::{Tools, eventually, within};

#[derive(Clone, Debug, Default)]
pub struct SseEvent {
    /// Empty if it has no `event:` line.
    pub name: String,
    pub id: Option<String>,
    pub data: String,
}

impl SseEvent {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.data).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Reads only when asked, so an idle one is a stalled subscriber. Dropping it disconnects.
pub struct Sse {
    response: Response,
    unread: Vec<u8>,
}

impl Sse {
    /// Sends a request that must be answered with a stream.
    pub async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200, "no stream: {}", response.text().await.unwrap());
        Self::from(response)
    }

    /// `None` once the stream has ended or broken. Comments are passed over.
    pub async fn next(&mut self) -> Option<SseEvent> {
        within("an event", self.read()).await
    }

    /// Passes over events until one has this name.
    pub async fn until(&mut self, name: &str) -> SseEvent {
        let reading = async {
            loop {
                let event = self.read().await.unwrap_or_else(|| panic!("the stream ended before `{name}`"));
                if event.name == name {
                    return event;
                }
            }
        };
        within(&format!("the event `{name}`"), reading).await
    }

    /// Each new task must be followed by an event. That names no id until the server listens for notifications.
    pub async fn until_it_names_a_task_of(&mut self, writer: &impl Tools) {
        let mut created = Vec::new();
        eventually("an event that names a new task", async || {
            created.push(json!(writer.create(json!([{"title": "Heard"}])).await));
            created.contains(&self.until("tasks-changed").await.json()["ids"]).then_some(())
        })
        .await;
    }

    /// Reads to the end of the stream.
    pub async fn rest(mut self) -> Vec<SseEvent> {
        let mut events = Vec::new();
        let reading = async {
            while let Some(event) = self.read().await {
                events.push(event);
            }
        };
        within("the stream to end", reading).await;
        events
    }

    async fn read(&mut self) -> Option<SseEvent> {
        loop {
            while let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") {
                let block = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
                if let Some(event) = parse(&block) {
                    return Some(event);
                }
            }
            self.unread.extend(self.response.chunk().await.ok()??);
        }
    }
}

impl From<Response> for Sse {
    fn from(response: Response) -> Self {
        Self { response, unread: Vec::new() }
    }
}

fn parse(block: &str) -> Option<SseEvent> {
    let mut event = SseEvent::default();
    let mut data = Vec::new();
    for (field, value) in block.lines().filter_map(|line| line.split_once(':')) {
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "event" => event.name = value.to_owned(),
            "id" => event.id = Some(value.to_owned()),
            "data" => data.push(value),
            _ => {}
        }
    }
    event.data = data.join("\n");
    (!data.is_empty()).then_some(event)
}
