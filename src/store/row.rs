//! A task's row, defined once. Reading, `COPY`, updates, deletion and restoring all work from its lists of columns.

use std::sync::LazyLock;

use bytes::BytesMut;
use chrono::NaiveDate;
use itertools::Itertools;
use serde_json::json;
use tokio_postgres::Row;
use tokio_postgres::types::{Json, Type};
use uuid::Uuid;

use super::copy::put_field;
use super::sql::sql;
use super::timestamp::Timestamp;
use super::values::RowWriter;
use crate::domain::claim::Claim;
use crate::domain::deferral::Deferral;
use crate::domain::readiness::Readiness;
use crate::domain::record::{Memory, Record, Unread};
use crate::domain::task::{Content, Event, Note, Priority, Status, Submission, TaskId, Time, is_default};
use crate::domain::work::Work;

pub struct Column {
    pub name: &'static str,
    read: fn(&mut Record, &Row, usize),
    pub copy: fn(&Record, &mut BytesMut),
    pub differs: fn(&Record, &Record) -> bool,
    pub put: fn(&Record, &mut RowWriter),
}

/// What the columns' defaults make of a row that gives none of them.
pub static BLANK: LazyLock<Record> = LazyLock::new(|| Record { version: 1, ..Record::default() });

macro_rules! column {
    ($name:ident, $($path:ident).+) => {
        Column {
            name: stringify!($name),
            read: |record, row, at| record.$($path).+ = Stored::read(row, at),
            copy: |record, out| record.$($path).+.copy(out),
            differs: |one, other| one.$($path).+ != other.$($path).+,
            put: |record, row| record.$($path).+.put(stringify!($name), row),
        }
    };
}

/// Each member is stored in the column of its name. Leaving one out does not compile.
macro_rules! columns {
    (
        content: $($content:ident),+;
        submission: $($submission:ident),+;
        own: $($own:ident),+;
        placed: $($placed:ident),+;
        links: $($link:ident),+;
        readiness: $($readiness:ident),+;
    ) => {
        const _: fn(Record) = |Record {
            content: Content { $($content: _),+ },
            submission: Submission { $($submission: _),+ },
            readiness: Readiness { $($readiness: _),+ },
            $($own: _,)+ $($placed: _,)+ $($link: _,)+ claim: _, is_deleted: _, unread: _,
        }| {};

        /// What is known of a new task as soon as it is read.
        pub static OWN: &[Column] = &[
            $(column!($content, content.$content),)+
            $(column!($submission, submission.$submission),)+
            $(column!($own, $own),)+
        ];
        /// What depends on the write that stores it.
        pub static PLACED: &[Column] = &[$(column!($placed, $placed),)+];
        /// What depends on other tasks.
        pub static LINKED: &[Column] = &[$(column!($link, $link),)+ $(column!($readiness, readiness.$readiness),)+];
    };
}

columns! {
    content: title, description, details, status, priority, due_date, defer_until, labels, paths, assignee, acceptance,
        review, recurrence;
    submission: author, approved, work;
    own: needs_input, failures, recurred, memory, reference, external_id, origin, version;
    placed: id, created_by, created_at, updated_at, changed_at, completed_at;
    links: parent, blocked_by;
    readiness: blocked, waiting, abandoned, unclaimed_parent, held_until, urgency;
}

pub fn all_columns() -> impl Iterator<Item = &'static Column> + Clone {
    OWN.iter().chain(PLACED).chain(LINKED)
}

pub fn names<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    columns.into_iter().map(|column| column.name).collect_vec().join(", ")
}

/// What [`read`] reads, with the expression `details` for those. It must stand first in the select list.
pub fn select(details: &str) -> String {
    let expression = |column: &Column| match column.name {
        "details" => format!("{details} AS details"),
        name => format!("t.{name}"),
    };
    all_columns().map(expression).join(", ")
}

pub fn read(row: &Row) -> Record {
    let mut record = Record::default();
    all_columns().enumerate().for_each(|(at, column)| (column.read)(&mut record, row, at));
    record
}

/// What [`read_with_context`] reads after [`select`]'s columns.
pub fn context() -> &'static str {
    sql!(
        "t.details IS NOT NULL AS has_details,
         EXISTS (SELECT FROM mcp_tasks.notes WHERE project = $1 AND task = t.id OFFSET 0) AS has_notes,
         EXISTS (SELECT FROM mcp_tasks.tasks WHERE parent = t.id AND project + 0 = $1 OFFSET 0) AS has_children,
         EXISTS (SELECT FROM mcp_tasks.links WHERE project = $1 AND blocker = t.id OFFSET 0) AS has_dependents,
         CASE WHEN t.version > 1 THEN
             (SELECT row_to_json(c) FROM mcp_tasks.claims c WHERE c.project = $1 AND c.task = t.id) END AS claim"
    )
}

/// A task with its claim, and with what else there is to read of it.
pub fn read_with_context(row: &Row) -> Record {
    let unread = Unread {
        details: row.get("has_details"),
        notes: row.get("has_notes"),
        children: row.get("has_children"),
        dependents: row.get("has_dependents"),
    };
    Record { unread, claim: row.get::<_, Option<Json<Claim>>>("claim").map(|claim| claim.0), ..read(row) }
}

/// `None` where an outer join found none.
pub fn read_note(row: &Row) -> Option<Note> {
    let at = row.get::<_, Option<Time>>("at")?;
    Some(Note { at, author: row.get("author"), kind: row.get("kind"), text: row.get("text") })
}

pub fn read_event(row: &Row) -> Event {
    Event {
        at: row.get("at"),
        agent: row.get("agent"),
        action: row.get("action"),
        field: row.get("field"),
        before: row.get("before"),
        after: row.get("after"),
    }
}

/// A member of a task, as its column holds it.
pub trait Stored: Sized {
    fn read(row: &Row, at: usize) -> Self;
    /// As a field of binary `COPY`.
    fn copy(&self, out: &mut BytesMut);
    fn put(&self, column: &'static str, row: &mut RowWriter);
}

/// Each line has a type, its column's, the way from the column's value to it, and the way back.
macro_rules! stored {
    ($($member:ty => $kind:ident, $read:expr, |$value:ident| $written:expr;)+) => {$(
        impl Stored for $member {
            fn read(row: &Row, at: usize) -> Self {
                $read(row.get(at))
            }

            fn copy(&self, out: &mut BytesMut) {
                let $value = self;
                put_field(out, $written, &Type::$kind);
            }

            fn put(&self, column: &'static str, row: &mut RowWriter) {
                let $value = self;
                row.put(column, $written);
            }
        }
    )+};
}

fn same<T>(value: T) -> T {
    value
}

fn parsed(text: Option<&str>) -> Option<Deferral> {
    text.map(|text| text.parse().unwrap_or(Deferral::Someday))
}

stored! {
    bool => BOOL, same, |value| value;
    i16 => INT2, same, |value| value;
    i32 => INT4, same, |value| value;
    TaskId => INT8, same, |value| value;
    Option<TaskId> => INT8, same, |value| value;
    String => TEXT, same, |value| value;
    Option<String> => TEXT, same, |value| value;
    Option<NaiveDate> => DATE, same, |value| value;
    Time => TIMESTAMPTZ, same, |time| Timestamp(*time);
    Option<Time> => TIMESTAMPTZ, same, |time| time.map(Timestamp);
    Option<Uuid> => UUID, same, |value| value;
    Status => INT2, same, |status| status.code();
    Priority => INT2, same, |priority| priority.code();
    Option<Priority> => INT2, same, |priority| priority.map(Priority::code);
    Option<Deferral> => TEXT, parsed, |deferral| deferral.map(|deferral| deferral.to_string());
    // An empty list is stored as NULL, which loads faster.
    Vec<String> => TEXT_ARRAY, Option::unwrap_or_default, |list| Some(list).filter(|list| !list.is_empty());
    Vec<TaskId> => INT8_ARRAY, Option::unwrap_or_default, |list| Some(list).filter(|list| !list.is_empty());
    Option<Box<Work>> => JSONB, |work: Option<Json<Self>>| work.and_then(|work| work.0), |work| work.as_ref().map(|work| json!(work));
    Memory => JSONB, |memory: Option<Json<Self>>| memory.map_or_else(Self::default, |memory| memory.0),
        |memory| (!is_default(memory)).then(|| json!(memory));
}
