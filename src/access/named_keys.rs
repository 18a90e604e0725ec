//! The named keys that this process has seen, and how it learns that one is revoked.
//!
//! The database's word on a key counts for [`TRUSTED_FOR`] from when it was asked, and `key revoke` waits that
//! long. So no replica accepts the key once the command has returned, whatever became of a notification.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use mcp_actors::http::Refusal;
use mcp_actors::{Principal, ToolError};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::store::db::{Conn, Db, DbError};
use crate::store::keys::{self, KeyHash};

pub const TRUSTED_FOR: Duration = Duration::from_secs(1);
const CHECK_INTERVAL: Duration = Duration::from_millis(400);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct NamedKeys {
    db: Db,
    /// Holds only keys that are in the database.
    known: Mutex<HashMap<KeyHash, Known>>,
    /// Callers with wrong keys can occupy no more of the pool than this.
    lookups: Semaphore,
}

struct Known {
    principal: Arc<Principal>,
    confirmed: Instant,
}

impl NamedKeys {
    pub fn start(db: Db) -> Arc<Self> {
        let keys = Arc::new(Self { db, known: Mutex::default(), lookups: Semaphore::new(1) });
        tokio::spawn(watch(Arc::downgrade(&keys)));
        keys
    }

    pub async fn identify(&self, hash: KeyHash) -> Result<Arc<Principal>, Refusal> {
        if let Some(principal) = self.trusted(&hash) {
            return Ok(principal);
        }
        match tokio::time::timeout(LOOKUP_TIMEOUT, self.look_up(hash)).await {
            Ok(Ok(principal)) => principal.ok_or(Refusal::Invalid),
            // The reason names hosts and roles, and the caller is not known yet.
            _ => Err(Refusal::Failed(
                ToolError::unavailable("The database is unavailable, so the key cannot be checked.").retry_after(1),
            )),
        }
    }

    fn trusted(&self, hash: &KeyHash) -> Option<Arc<Principal>> {
        let known = self.known.lock();
        known.get(hash).filter(|known| known.confirmed.elapsed() < TRUSTED_FOR).map(|known| known.principal.clone())
    }

    async fn look_up(&self, hash: KeyHash) -> Result<Option<Arc<Principal>>, DbError> {
        let _turn = self.lookups.acquire().await;
        if let Some(principal) = self.trusted(&hash) {
            return Ok(Some(principal));
        }
        self.confirm(&self.db.conn().await?, &[hash]).await?;
        Ok(self.known.lock().get(&hash).map(|known| known.principal.clone()))
    }

    async fn confirm_all(&self) -> Result<(), DbError> {
        let hashes: Vec<_> = self.known.lock().keys().copied().collect();
        if hashes.is_empty() { Ok(()) } else { self.confirm(&self.db.reserved().await?, &hashes).await }
    }

    /// Renews the keys that are in force, and ends the streams of the others.
    async fn confirm(&self, conn: &Conn, hashes: &[KeyHash]) -> Result<(), DbError> {
        let confirmed = Instant::now();
        let mut in_force: HashMap<_, _> = keys::in_force(conn, hashes).await?.into_iter().collect();
        let mut known = self.known.lock();
        for hash in hashes {
            if let Some(key) = in_force.remove(hash) {
                let principal = Principal::new(format!("key:{}", key.name), key.name, key.access);
                let principal = Arc::new(Principal { scopes: key.projects, ..principal });
                known.entry(*hash).or_insert(Known { principal, confirmed }).confirmed = confirmed;
            } else if let Some(revoked) = known.remove(hash) {
                revoked.principal.revoked.cancel();
            }
        }
        Ok(())
    }
}

async fn watch(keys: Weak<NamedKeys>) {
    while let Some(keys) = keys.upgrade() {
        if let Err(error) = keys.confirm_all().await {
            tracing::debug!(%error, "cannot check for revoked keys");
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}
