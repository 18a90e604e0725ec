//! What the board shows of a project.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use serde::Serialize;

use super::task::{Note, Priority, Status, TaskId, Time, is_default};
use super::work::{Usage, Work};

/// What every view says of the project as a whole.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub now: Time,
    pub counts: BTreeMap<Status, i64>,
    /// How many agents hold a claim.
    pub agents: i64,
    pub needs_input: i64,
    /// How many imports are running.
    pub importing: i64,
}

impl Totals {
    pub fn is_empty(&self) -> bool {
        self.counts.values().all(|count| *count == 0)
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Card {
    pub id: TaskId,
    pub title: String,
    pub status: Status,
    pub priority: Priority,
    pub version: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_date: Option<NaiveDate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub defer_until: Option<String>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub approved: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub work: Option<Work>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Holder {
    pub agent: String,
    pub since: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    pub status: Status,
    pub count: i64,
    pub has_more: bool,
    pub tasks: Vec<Card>,
}

#[derive(Debug, Serialize)]
pub struct Question {
    pub task: Card,
    /// What it asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<Note>,
}

#[derive(Debug, Serialize)]
pub struct Review {
    pub task: Card,
    pub acceptance: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Note>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LiveClaim {
    pub task: Card,
    pub heard_at: Time,
    pub expires_at: Time,
    /// The holder's newest note since it claimed the task.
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

#[derive(Debug, Serialize)]
pub struct DayCount {
    pub date: NaiveDate,
    pub count: i64,
}

/// Open tasks by how late they are: up to 7 days, up to 30, and more.
#[derive(Debug, Serialize)]
pub struct Overdue {
    pub week: i64,
    pub month: i64,
    pub older: i64,
    /// Those that have been overdue longest.
    pub tasks: Vec<Card>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Links {
    /// The task, its blockers and what it blocks. Every blocker is on an earlier level than what it blocks.
    pub levels: Vec<Vec<Card>>,
    /// Each is a blocker and what it blocks.
    pub edges: Vec<(TaskId, TaskId)>,
    /// A step had more tasks than are given.
    pub is_cut: bool,
}

/// A task as a tree shows it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TreeNode {
    pub id: TaskId,
    pub title: String,
    pub status: Status,
    pub depth: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed_by: Option<String>,
    /// Those that are open.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// With its descendants'.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// It has children that are not shown.
    #[serde(skip_serializing_if = "is_default")]
    pub more_children: bool,
}

/// Of all descendants that are not cancelled.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    pub done: i64,
    pub total: i64,
    /// There are more than were counted.
    #[serde(skip_serializing_if = "is_default")]
    pub is_capped: bool,
}
