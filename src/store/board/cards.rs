//! Tasks as cards, and the columns that they stand in.

use std::sync::LazyLock;

use chrono::NaiveDate;
use itertools::Itertools;
use serde::Serialize;

use super::Reader;
use crate::domain::task::{Priority, Status, TaskId, Time, is_default};
use crate::store::Result;
use crate::store::rows::{Columns, FREE, IMPORTING, has_status};

pub(super) const NEEDING_INPUT: &str =
    "SELECT id FROM mcp_tasks.tasks WHERE project = $1 AND needs_input ORDER BY id LIMIT $2";
pub(super) const CLAIMED: &str =
    "SELECT task FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed ORDER BY claimed_at, task LIMIT $2";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Card {
    pub id: TaskId,
    pub title: String,
    pub status: Status,
    pub priority: Priority,
    pub version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_date: Option<NaiveDate>,
    /// The first three.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub more_labels: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// Why it is not ready, if it is still to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<Holder>,
}

#[derive(Debug, Serialize)]
pub struct Holder {
    pub agent: String,
    pub since: Time,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    pub status: Status,
    pub count: i64,
    pub has_more: bool,
    pub tasks: Vec<Card>,
}

impl Reader<'_> {
    /// In the order of `ids`, without those that do not exist.
    pub async fn cards(self, ids: &[TaskId]) -> Result<Vec<Card>> {
        // The LIMIT keeps each a lookup by key, also in a plan that was made for an empty table.
        static SQL: LazyLock<String> = LazyLock::new(|| {
            format!(
                "SELECT t.id, t.title, t.status, t.priority, t.version, t.due_date, t.labels[1:3],
                    greatest(cardinality(t.labels) - 3, 0), t.assignee, CASE WHEN t.status = 2 THEN t.completed_at END,
                    CASE WHEN t.status <> 0 THEN NULL WHEN {IMPORTING} THEN 'importing'
                         WHEN t.needs_input THEN 'needsInput' WHEN t.blocked THEN 'blocked'
                         WHEN t.waiting THEN 'waiting' END,
                    c.agent, c.claimed_at
                 FROM unnest($2::bigint[]) WITH ORDINALITY wanted (id, place)
                 CROSS JOIN LATERAL (SELECT * FROM mcp_tasks.tasks WHERE project = $1 AND id = wanted.id LIMIT 1) t
                 LEFT JOIN LATERAL (SELECT * FROM mcp_tasks.claims WHERE project = $1 AND task = t.id LIMIT 1) c
                    ON NOT c.lapsed
                 ORDER BY place"
            )
        });
        let rows = self.conn.rows(&SQL, &[&self.project.key, &ids]).await?;
        let card = |mut row: Columns| Card {
            id: row.take(),
            title: row.take(),
            status: row.take(),
            priority: row.take(),
            version: row.take(),
            due_date: row.take(),
            labels: row.list(),
            more_labels: row.take(),
            assignee: row.take(),
            completed_at: row.take(),
            state: row.take(),
            holder: row.take::<Option<String>>().map(|agent| Holder { agent, since: row.take() }),
        };
        Ok(rows.iter().map(Columns::of).map(card).collect())
    }

    /// The top of the column for `status`, which holds `count` tasks.
    pub async fn column(self, status: Status, count: i64) -> Result<Column> {
        let wanted = count.min(self.limit) as usize;
        let mut ids = Vec::new();
        for sql in sources(status) {
            if ids.len() < wanted {
                ids = ids.into_iter().chain(self.ids(&sql).await?).unique().take(wanted).collect();
            }
        }
        let tasks = self.cards(&ids).await?;
        Ok(Column { status, count, has_more: count > self.limit, tasks })
    }
}

/// Statements that fill a column from the top, each in the order of an index. The last one finds whatever is left.
fn sources(status: Status) -> Vec<String> {
    let tasks = |condition: &str, order: &str| {
        format!("SELECT id FROM mcp_tasks.tasks t WHERE project = $1 AND {condition} ORDER BY {order} LIMIT $2")
    };
    let rest = |order| tasks(&has_status(status), order);
    match status {
        Status::Todo => {
            vec![NEEDING_INPUT.into(), tasks(FREE, "priority, coalesce(due_date, 'infinity'), id"), rest("id")]
        }
        Status::InProgress => vec![CLAIMED.into(), rest("id")],
        Status::Done => {
            vec![tasks("completed_at IS NOT NULL AND status + 0 = 2", "completed_at DESC"), rest("id DESC")]
        }
        Status::Cancelled => vec![rest("id DESC")],
    }
}
