//! What can go wrong with the database, and what callers are told.

use std::error::Error;
use std::sync::Arc;

use itertools::Itertools;
use mcp_actors::ToolError;
use tokio_postgres::error::{Severity, SqlState};

use super::migrate::TOO_OLD_TO_WRITE;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct DbError {
    kind: Kind,
    state: Option<SqlState>,
    message: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// There is no usable connection. A write that was under way may or may not have been committed.
    Disconnected,
    /// The connection works, but the server cannot do this now.
    Refused,
    Statement,
}

impl DbError {
    pub(super) fn unavailable(reason: impl AsRef<str>) -> Self {
        Self { kind: Kind::Disconnected, state: None, message: reason.as_ref().into() }
    }

    pub(super) fn statement(reason: &str) -> Self {
        Self { kind: Kind::Statement, state: None, message: reason.into() }
    }

    pub(super) fn with_state(self, state: Option<SqlState>) -> Self {
        Self { state, ..self }
    }

    /// The database is at fault, not the statement or its data.
    pub fn is_unavailable(&self) -> bool {
        self.kind != Kind::Statement
    }

    pub(super) fn is_disconnected(&self) -> bool {
        self.kind == Kind::Disconnected
    }

    pub(super) fn is_server_full(&self) -> bool {
        self.sql_state() == Some(&SqlState::TOO_MANY_CONNECTIONS)
    }

    pub fn sql_state(&self) -> Option<&SqlState> {
        self.state.as_ref()
    }
}

impl From<tokio_postgres::Error> for DbError {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reported) = error.as_db_error() else {
            let is_io = error.source().is_some_and(|cause| cause.is::<std::io::Error>());
            let kind = if error.is_closed() || is_io { Kind::Disconnected } else { Kind::Statement };
            let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
            return Self { kind, state: None, message: causes.format(": ").to_string().into() };
        };
        let state = reported.code();
        let kind = match state.code().get(..2).unwrap_or_default() {
            _ if matches!(reported.parsed_severity(), Some(Severity::Fatal | Severity::Panic)) => Kind::Disconnected,
            // A demoted primary: the next connection looks for the new one.
            _ if *state == SqlState::READ_ONLY_SQL_TRANSACTION => Kind::Disconnected,
            "08" => Kind::Disconnected,
            // Out of resources, stopped by an operator or a timeout, failing storage.
            "53" | "57" | "58" => Kind::Refused,
            _ if *state == SqlState::LOCK_NOT_AVAILABLE || state.code() == TOO_OLD_TO_WRITE => Kind::Refused,
            _ => Kind::Statement,
        };
        // Without its DETAIL, which quotes rows and so would put task text in the log.
        Self { kind, state: Some(state.clone()), message: reported.message().into() }
    }
}

impl From<DbError> for ToolError {
    fn from(error: DbError) -> Self {
        match &error.state {
            Some(state) if state.code() == TOO_OLD_TO_WRITE => Self::unavailable(error.to_string()),
            _ if error.is_unavailable() => Self::unavailable(format!("The database is unavailable: {error}")),
            Some(state) => Self::internal(format_args!("{error} (SQLSTATE {})", state.code())),
            None => Self::internal(error),
        }
    }
}
