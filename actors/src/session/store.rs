//! The part of an HTTP session that replicas share, and that outlives a restart.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use uuid::Uuid;

use crate::{LogLevel, ToolError};

/// Keeps what clients set in their sessions, so that any replica can serve any of them.
///
/// Calls need no store, since a session's id says all that they need.
pub trait SessionStore: Send + Sync + 'static {
    /// The records of those `sessions` that have one.
    fn load(&self, sessions: &[Uuid]) -> impl Future<Output = Result<Vec<(Uuid, SessionRecord)>, ToolError>> + Send;

    /// Applies `change` to the session's record, creating it if need be. Every replica should then call
    /// [`Sessions::refresh`](crate::http::Sessions::refresh).
    fn save(&self, session: Uuid, change: &SessionChange) -> impl Future<Output = Result<(), ToolError>> + Send;
}

/// The sum of a session's changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionRecord {
    /// The URIs that it follows.
    pub subscriptions: Vec<String>,
    /// The least severe log message that it wants.
    pub log_level: Option<LogLevel>,
    /// The requests that it cancelled most recently.
    pub cancelled: Vec<String>,
    /// Whether the client has ended it.
    pub ended: bool,
}

/// Something that a client has set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SessionChange {
    /// It follows this URI.
    Subscribe(String),
    /// It no longer follows this URI.
    Unsubscribe(String),
    /// It wants log messages from this level up.
    LogLevel(LogLevel),
    /// It cancelled the request with this id, which another replica may be running.
    Cancel(String),
    /// It ended the session.
    End,
}

pub(crate) trait AnySessionStore: Send + Sync {
    fn load<'a>(&'a self, sessions: &'a [Uuid]) -> BoxFuture<'a, Result<Vec<(Uuid, SessionRecord)>, ToolError>>;
    fn save<'a>(&'a self, session: Uuid, change: &'a SessionChange) -> BoxFuture<'a, Result<(), ToolError>>;
}

impl<S: SessionStore> AnySessionStore for S {
    fn load<'a>(&'a self, sessions: &'a [Uuid]) -> BoxFuture<'a, Result<Vec<(Uuid, SessionRecord)>, ToolError>> {
        SessionStore::load(self, sessions).boxed()
    }

    fn save<'a>(&'a self, session: Uuid, change: &'a SessionChange) -> BoxFuture<'a, Result<(), ToolError>> {
        SessionStore::save(self, session, change).boxed()
    }
}
