//! Columns and conditions that several statements share. The table of tasks is always `t`.

use std::error::Error;
use std::sync::LazyLock;

use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type, accepts};

use crate::domain::job::JobStatus;
use crate::domain::project::Project;
use crate::domain::task::{Note, NoteKind, Priority, Status, Task};

macro_rules! stored_as_code {
    ($($word:ty),+) => {$(
        impl<'a> FromSql<'a> for $word {
            fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
                Self::from_code(i16::from_sql(kind, raw)?).ok_or_else(|| concat!("unknown ", stringify!($word)).into())
            }

            accepts!(INT2);
        }
    )+};
}
stored_as_code!(Status, Priority, NoteKind, JobStatus, super::attendance::Presence);

/// The task belongs to an import that is still running. `$1` is the project.
pub const IMPORTING: &str = "coalesce(t.id <@ (
    SELECT range_agg(int8range(j.first_id, j.first_id + j.total)) FROM mcp_tasks.jobs j
    WHERE j.project = $1 AND j.status < 2), false)";

/// With `NOT` [`IMPORTING`], this is "ready". A claimed task is `IN_PROGRESS`.
pub const FREE: &str = "t.status = 0 AND NOT t.blocked AND NOT t.waiting AND NOT t.needs_input";

/// Selects the index that has the tasks of one status in the order of their ids.
pub fn has_status(status: Status) -> String {
    format!("t.status = {} AND t.id > 0", status.code())
}

/// The creator of each next occurrence of a recurring task.
pub const RECURRENCE: &str = "recurrence";

/// The order of ready tasks, as their index has it.
pub const READY_ORDER: &str = "t.priority, coalesce(t.due_date, 'infinity'), t.id";

/// The blockers that have not been deleted.
pub const BLOCKERS: &str = "CASE WHEN t.blocked_by IS NOT NULL THEN ARRAY(
    SELECT b.id FROM mcp_tasks.tasks b WHERE b.project = t.project AND b.id = ANY(t.blocked_by) ORDER BY b.id + 0) END";

/// What [`Columns::task`] reads: everything but `details`.
pub static TASK_COLUMNS: LazyLock<String> = LazyLock::new(|| {
    format!(
        "t.id, t.title, t.description, t.status, t.priority, t.due_date, t.labels, t.paths, t.assignee, t.parent,
         {BLOCKERS}, t.recurrence, t.needs_input, t.external_id, t.version, t.created_at, t.updated_at, t.completed_at"
    )
});

/// Reads a row from left to right.
pub struct Columns<'a> {
    row: &'a Row,
    at: usize,
}

impl<'a> Columns<'a> {
    pub fn of(row: &'a Row) -> Self {
        Self { row, at: 0 }
    }

    pub fn take<T: FromSql<'a>>(&mut self) -> T {
        self.at += 1;
        self.row.get(self.at - 1)
    }

    pub fn list<T: FromSql<'a>>(&mut self) -> Vec<T> {
        self.take::<Option<Vec<T>>>().unwrap_or_default()
    }

    pub fn note(&mut self) -> Note {
        Note { at: self.take(), author: self.take(), kind: self.take(), text: self.take() }
    }

    /// [`TASK_COLUMNS`], followed by `details`.
    pub fn task_with_details(&mut self, project: &Project) -> Task {
        let task = self.task(project);
        Task { details: self.take(), ..task }
    }

    pub fn task(&mut self, project: &Project) -> Task {
        Task {
            id: self.take(),
            title: self.take(),
            description: self.take(),
            details: None,
            status: self.take(),
            priority: self.take(),
            due_date: self.take(),
            labels: self.list(),
            paths: self.list(),
            assignee: self.take(),
            parent: self.take(),
            blocked_by: self.list(),
            recurrence: self.take(),
            needs_input: self.take(),
            project: project.name.to_string(),
            external_id: self.take(),
            version: self.take(),
            created_at: self.take(),
            updated_at: self.take(),
            completed_at: self.take(),
            truncated: false,
        }
    }
}

/// An empty list is stored as NULL.
pub fn or_null<T>(list: &[T]) -> Option<&[T]> {
    (!list.is_empty()).then_some(list)
}

/// The first column of each row.
pub fn firsts<T: for<'a> FromSql<'a>>(rows: Vec<Row>) -> Vec<T> {
    rows.iter().map(|row| row.get(0)).collect()
}
