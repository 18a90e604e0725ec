//! The plain fields of a task: those that a person writes, other than its links.
//!
//! Creating, updating, clearing, history, schemas, replies and backups all work from [`FIELDS`].

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::deferral::Deferral;
use super::enums::{is_same_name, named_enum};
use super::fit::cut_list;
use super::text::shorten;
use super::{fields, limits};

named_enum! {
    #[derive(Default)]
    Status {
        #[default]
        Todo = 0 "TODO" | "open" | "pending" | "new" | "not started" | "backlog",
        InProgress = 1 "IN_PROGRESS" | "doing" | "active" | "started" | "wip",
        Review = 4 "REVIEW" | "in review" | "needs review",
        Done = 2 "DONE" | "completed" | "complete" | "finished" | "closed" | "resolved",
        Cancelled = 3 "CANCELLED" | "canceled" | "wontfix" | "dropped" | "abandoned",
    }
}

impl Status {
    pub const OPEN: &[Self] = &[Self::Todo, Self::InProgress, Self::Review];

    pub fn is_open(self) -> bool {
        Self::OPEN.contains(&self)
    }
}

named_enum! {
    #[derive(Default)]
    Priority {
        Urgent = 0 "URGENT" | "critical" | "highest" | "blocker" | "p0",
        High = 1 "HIGH" | "major",
        #[default]
        Medium = 2 "MEDIUM" | "normal" | "med",
        Low = 3 "LOW" | "minor" | "lowest" | "trivial",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    pub title: String,
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub details: Option<String>,
    pub status: Status,
    pub priority: Priority,
    pub due_date: Option<NaiveDate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub defer_until: Option<Deferral>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignee: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub acceptance: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub review: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recurrence: Option<String>,
}

impl Content {
    /// More than its row takes, but not by much.
    pub fn approximate_bytes(&self) -> usize {
        const BESIDE_TEXT: usize = 500;
        let lists = [&self.labels, &self.paths, &self.acceptance].into_iter().flatten();
        let texts = [&self.description, &self.details].into_iter().flatten().chain([&self.title]).chain(lists);
        BESIDE_TEXT + texts.map(|text| size_of::<i32>() + text.len()).sum::<usize>()
    }

    /// Cuts each text and list to about `bytes`, and says whether that took anything.
    pub fn cut(&mut self, bytes: usize) -> bool {
        let texts = [&mut self.description, &mut self.details, &mut self.assignee, &mut self.recurrence];
        let texts = texts.into_iter().flatten().chain([&mut self.title]).chain(&mut self.acceptance);
        let is_cut = texts.fold(false, |is_cut, text| shorten(text, bytes) | is_cut);
        is_cut
            | cut_list(&mut self.labels, bytes)
            | cut_list(&mut self.paths, bytes)
            | cut_list(&mut self.acceptance, 4 * bytes)
    }
}

/// One member of [`Content`].
pub struct Field {
    pub name: &'static str,
    schema: fn() -> Value,
    parse: fn(&mut Content, Value) -> Result<(), String>,
    copy: fn(&mut Content, &Content),
    differs: fn(&Content, &Content) -> bool,
    value: fn(&Content) -> Value,
}

/// Takes each member with its name, its rule and its schema. Leaving out a member does not compile.
macro_rules! field_table {
    ($($member:ident: $name:literal, $rule:expr, $schema:tt;)+) => {{
        const _: fn(Content) = |Content { $($member: _),+ }| {};
        &[$(Field {
            name: $name,
            schema: || json!($schema),
            parse: |content, value| $rule(value).map(|parsed| content.$member = parsed),
            copy: |to, from| to.$member.clone_from(&from.$member),
            differs: |one, other| one.$member != other.$member,
            value: |content| json!(content.$member),
        }),+]
    }};
}

fn optional<T>(rule: impl Fn(Value) -> Result<T, String>) -> impl Fn(Value) -> Result<Option<T>, String> {
    move |value| rule(value).map(Some)
}

pub static FIELDS: &[Field] = field_table! {
    title: "title", fields::title, {"type": "string", "maxLength": limits::TITLE_CHARS};
    description: "description", optional(fields::description), {"type": "string", "maxLength": limits::DESCRIPTION_CHARS};
    details: "details", optional(fields::details), {"type": "string", "description": "Long Markdown"};
    status: "status", fields::word, {"type": "string", "enum": Status::WORDS};
    priority: "priority", fields::word, {"type": "string", "enum": Priority::WORDS};
    due_date: "dueDate", optional(fields::date), {"type": "string", "description": "YYYY-MM-DD"};
    defer_until: "deferUntil", optional(fields::word), {"type": "string", "description": "Not ready before this day or time, or someday"};
    labels: "labels", fields::labels, {"type": "array", "items": {"type": "string"}};
    paths: "paths", fields::paths, {"type": "array", "items": {"type": "string"}, "description": "Files or folders it touches; claims never overlap"};
    assignee: "assignee", optional(fields::name), {"type": "string"};
    acceptance: "acceptance", fields::acceptance, {"type": "array", "items": {"type": "string"}, "description": "Criteria for done"};
    review: "review", fields::flag, {"type": "boolean", "description": "It and its subtasks need approval"};
    recurrence: "recurrence", optional(fields::recurrence), {"type": "string", "description": "daily, weekly, monthly, yearly or an RRULE"};
};

impl Field {
    pub fn named(name: &str) -> Option<&'static Self> {
        FIELDS.iter().find(|field| field.name == name)
    }

    pub fn in_any_style(name: &str) -> Option<&'static Self> {
        FIELDS.iter().find(|field| is_same_name(field.name, name))
    }

    pub fn schema(&self) -> Value {
        (self.schema)()
    }

    /// Checks a value that is given, and sets it. The error is the reason.
    pub fn parse(&self, content: &mut Content, value: Value) -> Result<(), String> {
        (self.parse)(content, value)
    }

    pub fn copy(&self, to: &mut Content, from: &Content) {
        (self.copy)(to, from);
    }

    pub fn differs(&self, one: &Content, other: &Content) -> bool {
        (self.differs)(one, other)
    }

    pub fn value(&self, content: &Content) -> Value {
        (self.value)(content)
    }

    /// A task always has the others.
    pub fn is_clearable(&self) -> bool {
        !matches!(self.name, "title" | "status" | "priority")
    }

    /// It says what the work is, so a holder must know of a change before finishing.
    pub fn defines_the_work(&self) -> bool {
        matches!(self.name, "title" | "description" | "details" | "acceptance")
    }
}

impl std::fmt::Debug for Field {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.name)
    }
}

impl PartialEq for Field {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Serialize for Field {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name)
    }
}

/// Lets a type that holds a [`Content`] show its fields as its own.
macro_rules! derefs_to_content {
    ($holder:ty) => {
        impl std::ops::Deref for $holder {
            type Target = $crate::domain::content::Content;

            fn deref(&self) -> &Self::Target {
                &self.content
            }
        }

        impl std::ops::DerefMut for $holder {
            fn deref_mut(&mut self) -> &mut Self::Target {
                &mut self.content
            }
        }
    };
}
pub(crate) use derefs_to_content;
