//! Who holds what, and who did what lately.

use serde::Serialize;

use super::Reader;
use super::cards::{CLAIMED, Card};
use crate::domain::task::{TaskId, Time};
use crate::store::Result;
use crate::store::rows::Columns;

const NOTE_CHARS: i32 = 200;
const ACTIVITY: i64 = 30;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub task: Card,
    pub heard_at: Time,
    pub expires_at: Time,
    /// The newest note since it was claimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// What one write did to one task.
#[derive(Debug, Serialize)]
pub struct Activity {
    pub id: TaskId,
    pub title: String,
    pub at: Time,
    pub agent: String,
    pub action: String,
    /// The status if that changed, else the last field that did.
    pub field: Option<String>,
    pub after: Option<String>,
}

impl Reader<'_> {
    /// The live claims, oldest first. It needs a snapshot.
    pub async fn claims(self) -> Result<Vec<Claim>> {
        let sql = "
            SELECT c.heard_at, c.expires_at, c.claimed_at
            FROM unnest($2::bigint[]) WITH ORDINALITY wanted (id, place)
            JOIN mcp_tasks.claims c ON c.project = $1 AND c.task = wanted.id ORDER BY place";
        let cards = self.cards(&self.ids(CLAIMED).await?).await?;
        let ids: Vec<TaskId> = cards.iter().map(|card| card.id).collect();
        let rows = self.conn.rows(sql, &[&self.project.key, &ids]).await?;
        let notes = self.last_notes(&cards, NOTE_CHARS).await?;
        let claims = itertools::izip!(cards, rows, notes).map(|(task, row, note)| Claim {
            task,
            heard_at: row.get(0),
            expires_at: row.get(1),
            note: note.filter(|note| note.at >= row.get::<_, Time>(2)).map(|note| note.text),
        });
        Ok(claims.collect())
    }

    /// Newest first.
    pub async fn activity(self) -> Result<Vec<Activity>> {
        // A write leaves a row for each field that it changed, so more rows are read than are shown.
        let sql = "
            WITH recent AS (
                SELECT id, task, at, agent, action, field, left(after, 100) AS after FROM mcp_tasks.history
                WHERE project = $1 AND id > 0 ORDER BY id DESC LIMIT 10 * $2
            ), writes AS (
                SELECT DISTINCT ON (at, task) * FROM recent
                ORDER BY at, task, coalesce(field, 'status') = 'status' DESC, id DESC
            )
            SELECT w.task, coalesce(
                    (SELECT title FROM mcp_tasks.tasks WHERE project = $1 AND id = w.task),
                    (SELECT title FROM mcp_tasks.deleted_tasks WHERE project = $1 AND id = w.task), ''),
                w.at, w.agent, w.action, w.field, w.after
            FROM writes w ORDER BY w.id DESC LIMIT $2";
        let rows = self.conn.rows(sql, &[&self.project.key, &self.limit.min(ACTIVITY)]).await?;
        let entry = |mut row: Columns| Activity {
            id: row.take(),
            title: row.take(),
            at: row.take(),
            agent: row.take(),
            action: row.take(),
            field: row.take(),
            after: row.take(),
        };
        Ok(rows.iter().map(Columns::of).map(entry).collect())
    }
}
