//! The names and conditions that statements share. The table of tasks is always `t`, and `$1` the project.
//!
//! A statement must have one index that fits, as its plan may be made while the table is empty and kept while it
//! grows. So `+ 0` on a column hides it from the indexes that are not meant, and `OFFSET 0` keeps a subquery from
//! being merged with its surroundings. `tests/it/tasks/plans.rs` counts the rows that the plans read.

use std::error::Error;

use itertools::Itertools;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type, accepts};

use super::db::Param;
use crate::domain::attendance::Attendance;
use crate::domain::job::JobStatus;
use crate::domain::task::{NoteKind, Priority, Status};

/// A statement that is put together once, from constants.
macro_rules! sql {
    ($($format:tt)+) => {{
        static SQL: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| format!($($format)+));
        SQL.as_str()
    }};
}
pub(crate) use sql;

/// The parameters of a statement that is being put together. `$1` is the project.
pub struct Params(Vec<Box<dyn Param + Send>>);

impl Params {
    pub fn of(project: i64) -> Self {
        Self(vec![Box::new(project)])
    }

    /// Returns its placeholder.
    pub fn bind(&mut self, value: impl Param + Send + 'static) -> String {
        format!("${}", self.push(value))
    }

    /// Returns its number.
    pub fn push(&mut self, value: impl Param + Send + 'static) -> usize {
        self.0.push(Box::new(value));
        self.0.len()
    }

    pub fn all(&self) -> Vec<&dyn Param> {
        self.0.iter().map(|param| &**param as &dyn Param).collect()
    }
}

pub const TODO: i16 = Status::Todo.code();
pub const IN_PROGRESS: i16 = Status::InProgress.code();
pub const REVIEW: i16 = Status::Review.code();
pub const DONE: i16 = Status::Done.code();
pub const CANCELLED: i16 = Status::Cancelled.code();
pub const HIGH: i16 = Priority::High.code();
pub const MEDIUM: i16 = Priority::Medium.code();

pub const JOB_PENDING: i16 = JobStatus::Pending.code();
pub const JOB_RUNNING: i16 = JobStatus::Running.code();
pub const JOB_COMPLETED: i16 = JobStatus::Completed.code();
pub const JOB_FAILED: i16 = JobStatus::Failed.code();
pub const JOB_CANCELLED: i16 = JobStatus::Cancelled.code();

/// The first key of our advisory locks. Migrations have 0 as their second, ids 1 and events 2.
pub const LOCKS: i32 = 1_835_233_396;
pub const INDEXER_LOCK: i32 = 3;
pub const REPOSITORIES_LOCK: i32 = 4;
/// The first key of the locks that `mcp_tasks.stamp` takes.
pub const STAMPS: i32 = LOCKS + 1;

// These are spelled as the conditions of their indexes are.
/// `TODO`, `IN_PROGRESS` or `REVIEW`.
pub const IS_OPEN: &str = "t.status + 0 IN (0, 1, 4)";
/// Of the job `j`: `PENDING` or `RUNNING`.
pub const IS_ACTIVE_JOB: &str = "j.status < 2";
/// With `NOT` [`IS_IMPORTING`], this is `Record::is_ready`.
pub const IS_FREE: &str =
    "(t.status = 0 OR t.unclaimed_parent) AND NOT t.blocked AND NOT t.waiting AND NOT t.needs_input
    AND NOT t.abandoned AND t.held_until IS NULL";
/// `Rank`
pub const READY_ORDER: &str = "coalesce(t.urgency, t.priority), t.priority, coalesce(t.due_date, 'infinity'), t.id";
/// It is in the indexes by time and title, and no row of `arrivals` stands for it.
pub const IS_SINGLE: &str = "(t.version > 1 OR NOT t.in_bulk)";

/// The task belongs to an import that is still running.
pub const IS_IMPORTING: &str = "coalesce(t.id <@ (
    SELECT range_agg(int8range(j.first_id, j.first_id + j.total)) FROM mcp_tasks.jobs j
    WHERE j.project = $1 AND j.status < 2), false)";

pub const TAG: &str = "coalesce((SELECT tag FROM mcp_tasks.identity WHERE is_only), '')";

/// Selects the index that has the tasks of one status in the order of their ids.
pub fn has_status(status: Status) -> String {
    format!("t.status = {} AND t.id > 0", status.code())
}

/// The task's blockers that are not deleted, and for which `condition` on `b` holds.
pub fn blockers(condition: &str) -> String {
    format!(
        "CASE WHEN t.blocked_by IS NOT NULL THEN ARRAY(
             SELECT b.id FROM unnest(t.blocked_by) wanted (id),
                 LATERAL (SELECT id, status FROM mcp_tasks.tasks WHERE project = t.project AND id = wanted.id LIMIT 1) b
             WHERE {condition} ORDER BY b.id) END"
    )
}

pub fn open_blockers() -> String {
    blockers(&IS_OPEN.replace("t.", "b."))
}

/// The lanes that hold a ready task. Each step skips the other tasks of a lane.
pub fn lanes() -> String {
    format!(
        r#"ARRAY(WITH RECURSIVE lanes (name) AS (
               SELECT '' COLLATE "C"
               UNION ALL
               SELECT (SELECT t.lane FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.lane > lanes.name AND {IS_FREE}
                       ORDER BY t.lane LIMIT 1)
               FROM lanes WHERE name IS NOT NULL
           ) SELECT name FROM lanes WHERE name > '')"#
    )
}

/// The children of the task `parent`, as the subquery `c`.
pub fn children_of(parent: &str, columns: &str) -> String {
    format!("(SELECT {columns} FROM mcp_tasks.tasks t WHERE t.parent = {parent} AND t.project + 0 = $1 OFFSET 0) c")
}

/// A query for the ids of the tasks under `ancestor`.
pub fn descendants_of(ancestor: &str) -> String {
    format!(
        "WITH RECURSIVE below (id) AS (SELECT c.id FROM {} UNION ALL SELECT c.id FROM below, LATERAL {}) SELECT id FROM below",
        children_of(ancestor, "t.id"),
        children_of("below.id", "t.id")
    )
}

/// A subquery for the newest note of the task `task`, among the first of the `preferred` groups that it has any of.
pub fn newest_note(task: &str, preferred: &[&[NoteKind]], chars: &str) -> String {
    let groups =
        preferred.iter().map(|kinds| format!("kind IN ({}) DESC, ", kinds.iter().map(|kind| kind.code()).join(", ")));
    format!(
        "(SELECT at, author, kind, left(text, {chars}) || CASE WHEN substr(text, {chars} + 1, 1) <> '' THEN '…' ELSE '' END AS text
          FROM (SELECT * FROM mcp_tasks.notes WHERE project = $1 AND task = {task} ORDER BY {} id DESC LIMIT 1) newest)",
        groups.format("")
    )
}

/// The task `t` for each id of the array `ids`, in its order.
///
/// With `id = ANY(...)`, a plan made without statistics reads the whole project and filters it.
pub fn each_task(table: &str, ids: &str) -> String {
    format!(
        "unnest({ids}) WITH ORDINALITY wanted (id, place)
         CROSS JOIN LATERAL (SELECT * FROM mcp_tasks.{table} WHERE project = $1 AND id = wanted.id LIMIT 1) t"
    )
}

/// The whole `WHERE` for the project's rows of `table` that meet `condition` for some `wanted` in the array `values`.
///
/// It looks each one up, as [`each_task`] does. A statement with it misses a row that another is changing meanwhile.
pub fn found_by(table: &str, condition: &str, values: &str) -> String {
    format!(
        "ctid = ANY(ARRAY(SELECT found.ctid FROM unnest({values}) wanted,
             LATERAL (SELECT ctid FROM mcp_tasks.{table} WHERE project = $1 AND {condition} OFFSET 0) found))"
    )
}

macro_rules! stored_as_code {
    ($($name:ty),+) => {$(
        impl<'a> FromSql<'a> for $name {
            fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
                Self::from_code(i16::from_sql(kind, raw)?).ok_or_else(|| concat!("unknown ", stringify!($name)).into())
            }

            accepts!(INT2);
        }
    )+};
}
stored_as_code!(Status, Priority, NoteKind, JobStatus, Attendance);

/// An empty list is stored as NULL.
pub fn list<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Vec<T> {
    row.get::<_, Option<Vec<T>>>(name).unwrap_or_default()
}

/// The values of a result that has one column.
pub fn only_column<T: for<'a> FromSql<'a>>(rows: Vec<Row>) -> Vec<T> {
    rows.iter().map(|row| row.get(0)).collect()
}
