//! The id that follows one call through the logs.

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use uuid::Uuid;

tokio::task_local! {
    static CURRENT: CorrelationId;
}

/// Names one call in the log, the audit log and an internal error. It is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CorrelationId(u64);

impl CorrelationId {
    /// A new id. Each process counts from a random start, so that processes sharing a log do not collide.
    pub fn next() -> Self {
        static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| {
            let (high, low) = Uuid::new_v4().as_u64_pair();
            AtomicU64::new(high ^ low)
        });
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// The id of the call that the running task serves.
    pub fn current() -> Option<Self> {
        CURRENT.try_with(|id| *id).ok()
    }

    /// Runs `work` on behalf of this call, as an actor does with a message that carries the id.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }
}

impl fmt::Display for CorrelationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
