//! The part of a stored task that an edit can change.

use std::sync::LazyLock;

use chrono::NaiveDate;
use serde::Serialize;

use crate::domain::task::{Priority, Status, TaskId, Time};
use crate::store::Result;
use crate::store::db::Conn;
use crate::store::get::Obstacles;
use crate::store::rows::{Columns, IMPORTING, or_null};

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub title: String,
    pub description: Option<String>,
    /// `None` also when it was not loaded; it is written only if it changes.
    pub details: Option<String>,
    pub status: Status,
    pub priority: Priority,
    pub due_date: Option<NaiveDate>,
    pub labels: Vec<String>,
    pub paths: Vec<String>,
    pub assignee: Option<String>,
    pub parent: Option<TaskId>,
    pub blocked_by: Vec<TaskId>,
    pub recurrence: Option<String>,
    pub needs_input: bool,
    pub failures: i16,
    pub(super) recurred: bool,
    pub(super) completed_at: Option<Time>,
    // Saving derives these and ignores what they are set to.
    pub version: i32,
    pub blocked: bool,
    pub waiting: bool,
    pub is_importing: bool,
}

/// A changed field, for the history.
pub struct Difference {
    pub field: &'static str,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Record {
    pub(super) async fn load(
        tx: &Conn,
        project: i64,
        ids: &[TaskId],
        with_details: &[TaskId],
    ) -> Result<Vec<(TaskId, Self)>> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            format!(
                "SELECT id, title, description, CASE WHEN id = ANY($3) THEN details END, status, priority, due_date,
                        labels, paths, assignee, parent, blocked_by, recurrence, needs_input, failures, recurred,
                        completed_at, version, blocked, waiting, {IMPORTING}
                 FROM mcp_tasks.tasks t WHERE project = $1 AND id = ANY($2)"
            )
        });
        let rows = tx.rows(&SQL, &[&project, &ids, &with_details]).await?;
        Ok(rows.iter().map(Columns::of).map(|mut row| (row.take(), Self::read(&mut row))).collect())
    }

    fn read(row: &mut Columns) -> Self {
        Self {
            title: row.take(),
            description: row.take(),
            details: row.take(),
            status: row.take(),
            priority: row.take(),
            due_date: row.take(),
            labels: row.list(),
            paths: row.list(),
            assignee: row.take(),
            parent: row.take(),
            blocked_by: row.list(),
            recurrence: row.take(),
            needs_input: row.take(),
            failures: row.take(),
            recurred: row.take(),
            completed_at: row.take(),
            version: row.take(),
            blocked: row.take(),
            waiting: row.take(),
            is_importing: row.take(),
        }
    }

    /// `edited_at` is `None` for a task that is still being created.
    pub(super) async fn write(
        &self,
        tx: &Conn,
        (project, id): (i64, TaskId),
        before: &Self,
        edited_at: Option<Time>,
    ) -> Result<()> {
        let sql = "
            UPDATE mcp_tasks.tasks SET
                title = $3, description = $4, details = CASE WHEN $5 THEN $6 ELSE details END, status = $7,
                priority = $8, due_date = $9, labels = $10, paths = $11, assignee = $12, parent = $13, blocked_by = $14,
                recurrence = $15, needs_input = $16, failures = $17, recurred = $18, completed_at = $19,
                updated_at = coalesce($20, updated_at), changed_at = coalesce($20, changed_at),
                version = version + ($20 IS NOT NULL)::integer
            WHERE project = $1 AND id = $2";
        let (status, priority, details_changed) =
            (self.status.code(), self.priority.code(), self.details != before.details);
        let (labels, paths, blocked_by) = (or_null(&self.labels), or_null(&self.paths), or_null(&self.blocked_by));
        #[rustfmt::skip]
        tx.execute(sql, &[
            &project, &id, &self.title, &self.description, &details_changed, &self.details, &status, &priority,
            &self.due_date, &labels, &paths, &self.assignee, &self.parent, &blocked_by, &self.recurrence,
            &self.needs_input, &self.failures, &self.recurred, &self.completed_at, &edited_at,
        ]).await?;
        Ok(())
    }

    pub fn obstacles(&self) -> Obstacles {
        let Self { blocked, waiting, needs_input, is_importing, .. } = *self;
        Obstacles { blocked, waiting, needs_input, is_importing }
    }

    pub(super) fn has_same_text(&self, other: &Self) -> bool {
        (&self.title, &self.description, &self.details, &self.labels, &self.paths, &self.assignee)
            == (&other.title, &other.description, &other.details, &other.labels, &other.paths, &other.assignee)
    }

    pub(super) fn differences(&self, before: &Self) -> Vec<Difference> {
        fn shown(value: &impl Serialize) -> Option<String> {
            match serde_json::to_value(value).ok()? {
                serde_json::Value::Null => None,
                serde_json::Value::String(text) => Some(text),
                other => Some(other.to_string()),
            }
        }
        let mut differences = Vec::new();
        macro_rules! compare {
            ($($member:ident $field:literal),+) => {$(
                if self.$member != before.$member {
                    // The new text of a long field is in the task, or in the entry that replaced it.
                    let after = if matches!($field, "description" | "details") { None } else { shown(&self.$member) };
                    differences.push(Difference { field: $field, before: shown(&before.$member), after });
                }
            )+};
        }
        compare!(
            title "title", description "description", details "details", status "status", priority "priority",
            due_date "dueDate", labels "labels", paths "paths", assignee "assignee", parent "parent",
            blocked_by "blockedBy", recurrence "recurrence", needs_input "needsInput"
        );
        differences
    }
}
