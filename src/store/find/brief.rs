//! A task in few tokens: its id, its title and what is not default.

use std::sync::LazyLock;

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::fit::cut_list;
use crate::domain::task::{Priority, Status, TaskId, is_default};
use crate::domain::text::shorten;
use crate::store::rows::{BLOCKERS, Columns};

const LIST_BYTES: usize = 400;

/// What [`Brief::read`] reads.
pub static BRIEF_COLUMNS: LazyLock<String> = LazyLock::new(|| {
    format!(
        "t.id, t.title, t.status, t.priority, t.due_date, t.labels, t.assignee, t.parent, {BLOCKERS}, t.needs_input,
         CASE t.status WHEN 1 THEN
             (SELECT agent FROM mcp_tasks.claims c WHERE c.project = t.project AND c.task = t.id AND c.lapsed IS NOT TRUE) END"
    )
});

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Brief {
    pub id: TaskId,
    pub title: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: Priority,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_date: Option<NaiveDate>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<TaskId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_input: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<String>,
    /// Some of it was cut to fit the reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub truncated: bool,
}

impl Brief {
    pub fn read(row: &mut Columns) -> Self {
        let mut brief = Self {
            id: row.take(),
            title: row.take(),
            status: row.take(),
            priority: row.take(),
            due_date: row.take(),
            labels: row.list(),
            assignee: row.take(),
            parent: row.take(),
            blocked_by: row.list(),
            needs_input: row.take(),
            claimed_by: row.take(),
            truncated: false,
        };
        brief.truncated = cut_list(&mut brief.labels, LIST_BYTES) | cut_list(&mut brief.blocked_by, LIST_BYTES);
        brief
    }

    /// Cuts each text and list to about `bytes`.
    pub fn cut(&mut self, bytes: usize) {
        for text in [&mut self.assignee, &mut self.claimed_by].into_iter().flatten().chain([&mut self.title]) {
            self.truncated |= shorten(text, bytes);
        }
        self.truncated |= cut_list(&mut self.labels, bytes) | cut_list(&mut self.blocked_by, bytes);
    }
}
