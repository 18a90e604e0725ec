//! One reader of the event feed: live events, joined without gap or repeat to those replayed from the log.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use chrono::Utc;
use serde_json::json;

use super::backlog::{Overflow, Reader};
use super::{AnyEventLog, Delivery, Event, Events, Published, timestamp};
use crate::Principal;

const REPLAY_PAGE: usize = 64;
const REPLAY_RETRY: Duration = Duration::from_secs(1);

/// Follows the event feed.
///
/// The first event is `connected`. It comes again if the reader fell so far behind that merged events were dropped,
/// so whoever shows state should reload it on each `connected`.
pub struct Subscription {
    principal: Arc<Principal>,
    live: Reader<Published>,
    log: Option<Arc<dyn AnyEventLog>>,
    /// The last durable event that was passed on or filtered out.
    sequence: Option<i64>,
    is_behind: bool,
    replayed: VecDeque<Event>,
    greeting_due: bool,
}

impl Subscription {
    pub(super) async fn start(hub: &Events, principal: Arc<Principal>, last_seen: Option<i64>) -> Self {
        let live = hub.feed.reader();
        let published = Some(hub.newest_durable.load(Ordering::SeqCst)).filter(|sequence| *sequence > 0);
        let latest = match &hub.log {
            Some(log) => log.latest().await.ok(),
            None => Some(published.unwrap_or(0)),
        };
        let sequence = match (last_seen, latest) {
            // An id from the future belongs to a log that has been replaced.
            (Some(seen), Some(latest)) => Some(seen.min(latest)),
            _ => last_seen.or(latest).or(published),
        };
        let is_behind = last_seen.is_some() && sequence != latest;
        Self {
            principal,
            live,
            log: hub.log.clone(),
            sequence,
            is_behind,
            replayed: VecDeque::new(),
            greeting_due: true,
        }
    }

    /// The next event. Cancelling this loses nothing.
    pub async fn next(&mut self) -> Arc<Published> {
        loop {
            if std::mem::take(&mut self.greeting_due) {
                return Arc::new(self.greeting().into());
            }
            let next = if let Some(event) = self.replayed.pop_front() {
                Arc::new(event.into())
            } else if self.is_behind {
                self.replay().await;
                continue;
            } else {
                match self.live.next().await {
                    Ok(published) => published,
                    Err(Overflow) => {
                        (self.is_behind, self.greeting_due) = (true, true);
                        continue;
                    }
                }
            };
            if self.admit(&next.event) {
                return next;
            }
        }
    }

    /// It carries an id, so that a client that reconnects before any durable event still misses none.
    fn greeting(&self) -> Event {
        Event {
            name: "connected",
            scope: None,
            data: json!({ "message": "Connected to the event feed", "timestamp": timestamp(Utc::now()) }),
            delivery: self.sequence.map_or(Delivery::Merged(String::new()), Delivery::Durable),
        }
    }

    fn admit(&mut self, event: &Event) -> bool {
        if let Delivery::Durable(sequence) = event.delivery {
            if self.sequence >= Some(sequence) {
                return false;
            }
            self.sequence = Some(sequence);
        }
        event.scope.as_ref().is_none_or(|scope| self.principal.may_see(scope))
    }

    async fn replay(&mut self) {
        let Some((log, sequence)) = self.log.as_ref().zip(self.sequence) else {
            self.is_behind = false;
            return;
        };
        match log.after(sequence, REPLAY_PAGE).await {
            Ok(events) => {
                self.is_behind = !events.is_empty();
                self.replayed = events.into();
            }
            // Going on to live events would skip durable ones for good.
            Err(_) => tokio::time::sleep(REPLAY_RETRY).await,
        }
    }
}
