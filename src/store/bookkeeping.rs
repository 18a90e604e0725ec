//! What every write to a project records as its last step: counts, work for the indexer, and word to other processes.

use std::ops::Range;

use super::Result;
use super::changes::CHANNEL;
use super::db::Conn;
use super::writes::{Statement, Writes};
use crate::domain::counts::Counts;
use crate::domain::project::Project;
use crate::domain::task::{Status, TaskId, Time};

#[derive(Debug, Default)]
struct Backlog {
    first_id: TaskId,
    last_id: TaskId,
    dropped: Vec<String>,
    rebuild: bool,
}

#[derive(Debug)]
struct Arrival {
    first_id: TaskId,
    last_id: TaskId,
    at: Time,
    updated_at: Time,
}

#[derive(Debug, Default)]
pub struct Bookkeeping {
    pub counts: Counts,
    backlog: Vec<Backlog>,
    arrivals: Vec<Arrival>,
}

/// Which of a project's rows of counts a writer adds to.
#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    OfLockHolder,
    /// The other writers spread over several, so that they do not queue on one.
    Any,
}

impl Bookkeeping {
    /// They have new text, so a search must read it until the indexer has.
    pub fn index(&mut self, ids: Range<TaskId>) {
        match self.backlog.last_mut() {
            Some(last) if last.last_id + 1 == ids.start && last.dropped.is_empty() && !last.rebuild => {
                last.last_id = ids.end - 1
            }
            _ => self.backlog.push(Backlog { first_id: ids.start, last_id: ids.end - 1, ..Backlog::default() }),
        }
    }

    /// The task may no longer have the words `dropped`.
    pub fn reindex(&mut self, id: TaskId, dropped: Vec<String>) {
        self.backlog.push(Backlog { first_id: id, last_id: id, dropped, rebuild: false });
    }

    /// Tasks among `ids` have left the project for good.
    pub fn unindex(&mut self, ids: Range<TaskId>) {
        self.backlog.push(Backlog { first_id: ids.start, last_id: ids.end - 1, dropped: Vec::new(), rebuild: true });
    }

    pub fn has_work_for_indexer(&self) -> bool {
        !self.backlog.is_empty()
    }

    /// Those of `ids` that are `in_bulk` have these times.
    pub fn arrived(&mut self, ids: Range<TaskId>, changed_at: Time, updated_at: Time) {
        self.arrivals.push(Arrival { first_id: ids.start, last_id: ids.end - 1, at: changed_at, updated_at });
    }

    /// Locks a row of counts until commit. Take other row locks before it, and projects in order.
    pub fn add_to(&self, writes: &mut Writes, slot: Slot, notification: Option<&str>) {
        let slot = if slot == Slot::OfLockHolder { "0" } else { "1 + pg_backend_pid() % 15" };
        let counts = [Status::Todo, Status::InProgress, Status::Review, Status::Done, Status::Cancelled]
            .map(|status| writes.bind(self.counts.of(status)))
            .join(", ");
        writes.add(&format!(
            "INSERT INTO mcp_tasks.counts AS c (project, slot, todo, in_progress, review, done, cancelled)
             VALUES ($1, {slot}, {counts})
             ON CONFLICT (project, slot) DO UPDATE SET
                 todo = c.todo + excluded.todo, in_progress = c.in_progress + excluded.in_progress,
                 review = c.review + excluded.review, done = c.done + excluded.done,
                 cancelled = c.cancelled + excluded.cancelled, revision = c.revision + 1"
        ));
        writes.insert("search_backlog", &self.backlog, |row, Backlog { first_id, last_id, dropped, rebuild }| {
            row.put("first_id", first_id).put("last_id", last_id).put("dropped", dropped).put("rebuild", rebuild);
        });
        writes.insert("arrivals", &self.arrivals, |row, Arrival { first_id, last_id, at, updated_at }| {
            row.put("first_id", first_id).put("last_id", last_id).put("at", at).put("updated_at", updated_at);
        });
        if let Some(payload) = notification {
            let payload = writes.bind(payload.to_owned());
            writes.call(format!("pg_notify('{CHANNEL}', {payload})"));
        }
    }

    /// The same in a statement of its own, for a writer that does not hold the project's lock.
    pub fn record<'a>(&self, tx: &'a Conn, project: &Project, notification: Option<&str>) -> Statement<'a> {
        let mut writes = Writes::to(project.key);
        use_project(&mut writes, project);
        self.add_to(&mut writes, Slot::Any, notification);
        writes.send(tx)
    }
}

/// Stores the project if it is new, and refuses a name that it no longer has.
pub fn use_project(writes: &mut Writes, project: &Project) {
    let name = writes.bind(project.name.to_string());
    writes.call(format!("mcp_tasks.use_project($1, {name})"));
}

/// What [`counts_of`] reads from the table of counts.
pub const COUNTS: &str =
    "sum(todo)::bigint AS todo, sum(in_progress)::bigint AS in_progress, sum(review)::bigint AS review,
    sum(done)::bigint AS done, sum(cancelled)::bigint AS cancelled";

pub fn counts_of(row: &tokio_postgres::Row) -> Counts {
    let count = |status: &Status| row.get::<_, Option<i64>>(&*status.as_str().to_lowercase()).unwrap_or(0);
    Status::ALL.iter().map(|status| (*status, count(status))).collect()
}

pub async fn read_counts(conn: &Conn, project: &Project) -> Result<Counts> {
    let sql = super::sql::sql!("SELECT {COUNTS} FROM mcp_tasks.counts WHERE project = $1");
    Ok(counts_of(&conn.one(sql, &[&project.key]).await?))
}
