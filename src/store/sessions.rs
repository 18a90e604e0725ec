//! What HTTP clients have set in their sessions, shared by every replica.

use std::time::Duration;

use mcp_actors::ToolError;
use mcp_actors::http::{SessionChange, SessionRecord, SessionStore};
use serde_json::json;
use uuid::Uuid;

use super::db::{Db, DbError, Row};

/// Each notification holds the id of a session that has changed.
pub const CHANNEL: &str = "mcp_tasks_sessions";

const KEPT_CANCELLATIONS: i32 = 32;

pub struct SharedSessions(pub Db);

impl SessionStore for SharedSessions {
    async fn load(&self, sessions: &[Uuid]) -> Result<Vec<(Uuid, SessionRecord)>, ToolError> {
        let sql = "SELECT id, subscriptions, log_level, cancelled, ended FROM mcp_tasks.sessions WHERE id = ANY ($1)";
        let rows = self.0.conn().await?.rows(sql, &[&sessions]).await?;
        Ok(rows.iter().map(|row| (row.get("id"), record(row))).collect())
    }

    async fn save(&self, session: Uuid, change: &SessionChange) -> Result<(), ToolError> {
        let (mut added, mut removed, mut level, mut cancelled) = (Vec::new(), "", None, Vec::new());
        match change {
            SessionChange::Subscribe(uri) => (added, removed) = (vec![uri], uri),
            SessionChange::Unsubscribe(uri) => removed = uri,
            SessionChange::LogLevel(wanted) => level = Some(json!(wanted)),
            SessionChange::Cancel(request) => cancelled.push(request),
            SessionChange::End => {}
        }
        let sql = "WITH saved AS (
                       INSERT INTO mcp_tasks.sessions AS s (id, subscriptions, log_level, cancelled, ended)
                       VALUES ($1, $2, $4, $5, $6)
                       ON CONFLICT (id) DO UPDATE
                       SET subscriptions = array_remove(s.subscriptions, $3) || $2,
                           log_level = coalesce($4, s.log_level),
                           cancelled = ($5 || s.cancelled)[:$7],
                           ended = s.ended OR $6,
                           changed_at = now()
                       RETURNING id)
                   SELECT pg_notify($8, id::text) FROM saved";
        let ended = *change == SessionChange::End;
        let conn = self.0.conn().await?;
        conn.rows(sql, &[&session, &added, &removed, &level, &cancelled, &ended, &KEPT_CANCELLATIONS, &CHANNEL])
            .await?;
        Ok(())
    }
}

fn record(row: &Row) -> SessionRecord {
    SessionRecord {
        subscriptions: row.get("subscriptions"),
        log_level: row.get::<_, Option<_>>("log_level").and_then(|level| serde_json::from_value(level).ok()),
        cancelled: row.get("cancelled"),
        ended: row.get("ended"),
    }
}

pub async fn forget_older_than(db: &Db, age: Duration) -> Result<u64, DbError> {
    let sql = "DELETE FROM mcp_tasks.sessions WHERE changed_at < now() - make_interval(secs => $1)";
    db.conn().await?.execute(sql, &[&age.as_secs_f64()]).await
}
