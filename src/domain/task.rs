//! A task, before and after it is stored.

use chrono::{DateTime, NaiveDate, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::fit::cut_list;
use super::text::shorten;
use super::words::words;

pub type TaskId = i64;
pub type Time = DateTime<Utc>;

words! {
    #[derive(Default)]
    Status {
        #[default]
        Todo = 0 "TODO",
        InProgress = 1 "IN_PROGRESS",
        Done = 2 "DONE",
        Cancelled = 3 "CANCELLED",
    }
}

impl Status {
    pub fn is_open(self) -> bool {
        self < Self::Done
    }
}

words! {
    #[derive(Default)]
    Priority {
        Urgent = 0 "URGENT",
        High = 1 "HIGH",
        #[default]
        Medium = 2 "MEDIUM",
        Low = 3 "LOW",
    }
}

words! {
    /// Why a note was written: as a remark, or as the `result` of one of the four outcomes.
    #[derive(Default)]
    NoteKind {
        #[default]
        Remark = 0 "NOTE",
        Done = 1 "DONE",
        Failed = 2 "FAILED",
        Released = 3 "RELEASED",
        NeedsInput = 4 "NEEDS_INPUT",
    }
}

/// A checked task that has no id yet. Its links are in [`Links`], as they need the whole plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewTask {
    pub title: String,
    pub description: Option<String>,
    pub details: Option<String>,
    pub status: Status,
    pub priority: Priority,
    pub due_date: Option<NaiveDate>,
    pub labels: Vec<String>,
    pub paths: Vec<String>,
    pub assignee: Option<String>,
    pub recurrence: Option<String>,
    // Only files set the rest.
    pub external_id: Option<String>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    pub completed_at: Option<Time>,
    pub needs_input: bool,
    pub notes: Vec<NewNote>,
    /// What recognises this row when its file is imported again.
    pub origin: Option<u128>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewNote {
    pub kind: NoteKind,
    /// The importing agent when the file names nobody.
    pub author: Option<String>,
    pub at: Option<Time>,
    pub text: String,
}

/// How a task names itself and others within one call or file. A number is held as its digits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Links {
    pub key: Option<String>,
    /// A second name, which counts only where no `key` matches.
    pub id: Option<String>,
    pub parent: Option<String>,
    pub blocked_by: Vec<String>,
    /// The same edge from its other end, as some trackers export it.
    pub blocks: Vec<String>,
}

/// A stored task.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub title: String,
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
    pub status: Status,
    pub priority: Priority,
    pub due_date: Option<NaiveDate>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocked_by: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recurrence: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_input: bool,
    pub project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    pub version: i32,
    pub created_at: Time,
    pub updated_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// Some of it was cut to fit the reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

impl Task {
    /// Cuts each text and list to about `bytes`.
    pub fn cut(&mut self, bytes: usize) {
        let texts =
            [&mut self.description, &mut self.details, &mut self.assignee, &mut self.recurrence, &mut self.external_id];
        for text in texts.into_iter().flatten().chain([&mut self.title]) {
            self.truncated |= shorten(text, bytes);
        }
        self.truncated |= cut_list(&mut self.labels, bytes)
            | cut_list(&mut self.paths, bytes)
            | cut_list(&mut self.blocked_by, bytes);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Note {
    pub at: Time,
    pub author: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: NoteKind,
    pub text: String,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
