//! The bounded queue of messages on their way to one client.

use serde_json::{Value, json};
use tokio::sync::mpsc;

const CAPACITY: usize = 64;

/// One JSON-RPC message, or a batch of responses, on one line.
pub(crate) struct Outgoing {
    pub json: String,
    /// For a response, the status that HTTP sends it with; `None` for a notification.
    pub status: Option<u16>,
}

impl Outgoing {
    fn notification(method: &str, params: &Value) -> Self {
        Self { json: json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string(), status: None }
    }
}

#[derive(Clone)]
pub(crate) struct Outbox(mpsc::Sender<Outgoing>);

impl Outbox {
    pub fn new() -> (Self, mpsc::Receiver<Outgoing>) {
        let (sender, receiver) = mpsc::channel(CAPACITY);
        (Self(sender), receiver)
    }

    /// Waits for room. The message is dropped if the client has left.
    pub async fn send(&self, message: Outgoing) {
        let _ = self.0.send(message).await;
    }

    /// Sends at once, or gives the message back if there is no room.
    pub fn send_now(&self, message: Outgoing) -> Option<Outgoing> {
        match self.0.try_send(message) {
            Err(mpsc::error::TrySendError::Full(message)) => Some(message),
            _ => None,
        }
    }

    pub async fn notify(&self, method: &str, params: &Value) {
        self.send(Outgoing::notification(method, params)).await;
    }

    /// Sends a notification that a slow client can do without.
    pub fn offer(&self, method: &str, params: &Value) {
        self.send_now(Outgoing::notification(method, params));
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// Resolves when the client has left.
    pub async fn closed(&self) {
        self.0.closed().await;
    }
}
