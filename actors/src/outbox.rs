//! The bounded queue of messages on their way to one client.

use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::protocol::{Id, Revision, RpcError, render};

const CAPACITY: usize = 64;

/// One JSON-RPC message, or a batch of responses, on one line.
pub(crate) struct Outgoing {
    pub json: String,
    /// For a response, the status that HTTP sends it with; `None` for a notification.
    pub status: Option<u16>,
}

impl Outgoing {
    pub fn response(json: String, status: u16) -> Self {
        Self { json, status: Some(status) }
    }

    pub fn failure(id: Option<&Id>, error: &RpcError, revision: Revision) -> Self {
        Self::response(render::failure(id, error, revision), error.status)
    }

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

    pub async fn notify(&self, method: &str, params: &Value) {
        self.send(Outgoing::notification(method, params)).await;
    }

    /// Sends a notification that a slow client can do without.
    pub fn offer(&self, method: &str, params: &Value) {
        let _ = self.0.try_send(Outgoing::notification(method, params));
    }

    /// Resolves when the client has left.
    pub async fn closed(&self) {
        self.0.closed().await;
    }
}
