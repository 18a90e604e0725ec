//! Tells clients that a resource has changed: by `resources/subscribe`, and by `subscriptions/listen`.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::methods::{Exchange, Outcome, required};
use super::{Channel, Peer, SessionChange};
use crate::events::ResourceChange;
use crate::events::backlog::Reader;
use crate::protocol::render::Members;
use crate::protocol::{Id, Params, RpcError, SUBSCRIPTION_ID};

const MAX_SUBSCRIPTIONS: usize = 1000;
const MAX_URI_BYTES: usize = 2048;

fn too_many() -> RpcError {
    RpcError::invalid_params(format!("A client may follow at most {MAX_SUBSCRIPTIONS} resources. Unsubscribe first."))
}

fn is_storable(uri: &str) -> bool {
    uri.len() <= MAX_URI_BYTES && !uri.contains(char::is_control)
}

impl Exchange<'_> {
    pub fn subscribable<'p>(&self, params: &'p Params) -> Result<&'p str, RpcError> {
        let uri = required(&params.uri, "uri")?;
        self.find_resource(uri)?;
        if !is_storable(uri) {
            let message = format!("A URI to follow has at most {MAX_URI_BYTES} bytes, and no control characters.");
            return Err(RpcError::invalid_params(message));
        }
        Ok(uri)
    }

    pub async fn subscribe(self, params: &Params) -> Outcome {
        let (uri, conversation) = (self.subscribable(params)?, &self.peer.conversation);
        if conversation.label.is_none() {
            return Err(RpcError::invalid_params("A subscription needs a session. Send `initialize` first."));
        }
        if conversation.state().subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(too_many());
        }
        if self.peer.channel == Channel::Stream && conversation.state().watcher.is_none() {
            self.peer.clone().start_watching();
        }
        self.change(SessionChange::Subscribe(uri.to_owned())).await
    }

    /// Answers only when the server ends the subscription.
    pub async fn listen(self, id: Option<&Id>, params: Params) -> Outcome {
        #[derive(Deserialize)]
        struct Listen {
            notifications: Wanted,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Wanted {
            resource_subscriptions: Option<BTreeSet<String>>,
        }
        let (peer, id) = (self.peer, id.map(Id::to_value).unwrap_or_default());
        let mut uris = params.parse::<Listen>()?.notifications.resource_subscriptions.unwrap_or_default();
        drop(params);
        if uris.len() > MAX_SUBSCRIPTIONS {
            return Err(too_many());
        }
        if peer.channel == Channel::JsonPost {
            return Err(RpcError::invalid_request("to listen, accept text/event-stream.").with_status(406));
        }
        uris.retain(|uri| is_storable(uri) && self.find_resource(uri).is_ok());
        let _permit = peer.route.server.open_stream().map_err(|error| RpcError::from(error).with_status(503))?;
        let changes = peer.route.server.events().resource_changes();
        self.turn.step_aside();

        // The lists never change while the process runs, so only resources are granted.
        let granted = if uris.is_empty() { json!({}) } else { json!({ "resourceSubscriptions": uris }) };
        let tagged = json!({ "_meta": { SUBSCRIPTION_ID: id } });
        let mut acknowledgement = tagged.clone();
        acknowledgement["notifications"] = granted;
        peer.outbox.notify("notifications/subscriptions/acknowledged", &acknowledgement).await;
        let select = |change: Option<&ResourceChange>| peer.concerned(&uris, change);
        peer.forward(Vec::new(), changes, select, tagged, self.cancelled).await;
        Ok(Members::empty().with_meta(SUBSCRIPTION_ID, id))
    }
}

impl Peer {
    /// Sends the conversation's resource updates to this peer, in place of any stream that had them before.
    pub fn start_watching(self) {
        let replaced = CancellationToken::new();
        if let Some(earlier) = self.conversation.state().watcher.replace(replaced.clone()) {
            earlier.cancel();
        }
        let changes = self.route.server.events().resource_changes();
        // Whatever it followed before may have changed while it had no stream.
        let missed = self.concerned(&self.conversation.state().subscriptions, None);
        actix::spawn(async move {
            let select =
                |change: Option<&ResourceChange>| self.concerned(&self.conversation.state().subscriptions, change);
            self.forward(missed, changes, select, json!({}), &replaced).await;
        });
    }

    /// With no `change`, anything may have changed.
    fn concerned(&self, uris: &BTreeSet<String>, change: Option<&ResourceChange>) -> Vec<String> {
        uris.iter().filter(|uri| change.is_none_or(|change| change.concerns(&self.principal, uri))).cloned().collect()
    }

    async fn forward(
        &self,
        mut due: Vec<String>,
        mut changes: Reader<ResourceChange>,
        select: impl Fn(Option<&ResourceChange>) -> Vec<String>,
        mut params: Value,
        stop: &CancellationToken,
    ) {
        let relay = async {
            loop {
                for uri in due {
                    params["uri"] = uri.into();
                    self.outbox.notify("notifications/resources/updated", &params).await;
                }
                due = select(changes.next().await.ok().as_deref());
            }
        };
        tokio::select! {
            () = relay => {}
            () = stop.cancelled() => {}
            () = self.parted() => {}
        }
    }
}
