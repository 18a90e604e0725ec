//! HTTP sessions.
//!
//! A session's id holds its revision, a random number, and a digest of both with the caller's id. So any replica can
//! rebuild the session from its id alone, and no other caller can use it. An id is no credential, and needs no secret.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::protocol::{Revision, RpcError};
use crate::session::{AnySessionStore, Conversation, SessionStore};
use crate::{Principal, ToolError};

/// Idle sessions are forgotten in batches of this many, those unused for longest first.
const GENERATION: usize = 5000;

/// The sessions that this process has served. Clones share them.
#[derive(Clone, Default)]
pub struct Sessions {
    known: Arc<Mutex<Known>>,
    store: Option<Arc<dyn AnySessionStore>>,
}

#[derive(Default)]
struct Known {
    recent: HashMap<Uuid, Arc<Conversation>>,
    /// Those not used since `recent` last filled up.
    older: HashMap<Uuid, Arc<Conversation>>,
}

impl Known {
    fn get(&self, key: &Uuid) -> Option<&Arc<Conversation>> {
        self.recent.get(key).or_else(|| self.older.get(key))
    }

    fn remember(&mut self, key: Uuid, conversation: Arc<Conversation>) {
        if self.recent.len() >= GENERATION {
            self.older.retain(|_, conversation| Arc::strong_count(conversation) > 1);
            self.older.extend(self.recent.drain());
        }
        self.recent.insert(key, conversation);
    }
}

/// The session's id, and the key that it is kept under.
fn derive(principal: &Principal, revision: Revision, nonce: &str) -> (String, Uuid) {
    let claim = format!("{}.{nonce}", revision.as_str());
    let digest = Sha256::new().chain_update(&principal.id).chain_update([0]).chain_update(&claim).finalize();
    let (key, check) = digest.split_first_chunk().expect("the digest has 32 bytes");
    (format!("{claim}.{}", URL_SAFE_NO_PAD.encode(check)), Uuid::from_bytes(*key))
}

impl Sessions {
    /// Sessions whose subscriptions, log level, cancellations and end are shared through `store`.
    pub fn with_store(store: impl SessionStore) -> Self {
        Self { known: Arc::default(), store: Some(Arc::new(store)) }
    }

    /// Reads from the store again: one session that has changed or, if news may have been missed, all of them.
    pub async fn refresh(&self, session: Option<Uuid>) -> Result<(), ToolError> {
        let keys: Vec<Uuid> = match (session, &*self.known.lock()) {
            (Some(key), known) => known.get(&key).map(|_| key).into_iter().collect(),
            (None, known) => known.recent.keys().chain(known.older.keys()).copied().collect(),
        };
        let Some(store) = self.store.as_ref().filter(|_| !keys.is_empty()) else { return Ok(()) };
        for (key, record) in store.load(&keys).await? {
            if let Some(conversation) = self.known.lock().get(&key) {
                conversation.restore(record);
            }
        }
        Ok(())
    }

    pub(super) fn open(&self, principal: &Principal, revision: Revision) -> (String, Arc<Conversation>) {
        let (id, key) = derive(principal, revision, &Uuid::new_v4().simple().to_string());
        (id, self.get_or_create(key, revision).0)
    }

    pub(super) async fn find(&self, principal: &Principal, id: &str) -> Result<Arc<Conversation>, RpcError> {
        let gone = || RpcError::new(404, 404, "Session not found. Send `initialize` to open a new one.");
        let mut parts = id.split('.');
        let revision = parts.next().and_then(Revision::with_handshake).ok_or_else(gone)?;
        let (expected, key) = derive(principal, revision, parts.next().ok_or_else(gone)?);
        if id != expected {
            return Err(gone());
        }
        let (conversation, is_new) = self.get_or_create(key, revision);
        // Calls work without the record, and a store that comes back has every session refreshed.
        if is_new && let Err(error) = self.refresh(Some(key)).await {
            tracing::debug!(%error, "cannot restore a session");
        }
        if conversation.ended.is_cancelled() { Err(gone()) } else { Ok(conversation) }
    }

    fn get_or_create(&self, key: Uuid, revision: Revision) -> (Arc<Conversation>, bool) {
        let mut known = self.known.lock();
        if let Some(conversation) = known.recent.get(&key) {
            return (conversation.clone(), false);
        }
        let older = known.older.remove(&key);
        let is_new = older.is_none();
        let conversation = older.unwrap_or_else(|| Arc::new(Conversation::new(key, revision, self.store.clone())));
        known.remember(key, conversation.clone());
        (conversation, is_new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_sessions_are_forgotten_but_not_one_in_use() {
        let (sessions, caller) = (Sessions::default(), Principal::local());
        let (_, in_use) = sessions.open(&caller, Revision::V2025_11_25);
        (0..3 * GENERATION).for_each(|_| _ = sessions.open(&caller, Revision::V2025_11_25));
        let known = sessions.known.lock();
        assert!(known.recent.len() + known.older.len() <= 2 * GENERATION + 1);
        assert!(known.older.values().any(|conversation| Arc::ptr_eq(conversation, &in_use)));
    }
}
