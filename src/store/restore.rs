//! Storing tasks under the ids that they had elsewhere, all in one transaction.

use std::collections::BTreeMap;

use mcp_actors::ToolError;
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::changes::Tally;
use super::copy::Copy;
use super::db::Tx;
use super::rows::or_null;
use super::{Result, Store};
use crate::domain::graph::Hold;
use crate::domain::project::Project;
use crate::domain::task::{NewTask, TaskId, Time};
use crate::formats::own::Backup;

macro_rules! rows_of {
    ($table:literal) => {
        concat!(
            $table,
            " (project, id, created_at, updated_at, changed_at, completed_at, parent, version, due_date, status, priority,
            failures, blocked, waiting, needs_input, recurred, title, description, details, labels, paths, blocked_by,
            assignee, recurrence, external_id, created_by, origin)"
        )
    };
}

/// A task with everything that its row holds.
pub struct Placed {
    pub project: Project,
    pub id: TaskId,
    pub task: NewTask,
    pub parent: Option<TaskId>,
    pub blocked_by: Vec<TaskId>,
    pub hold: Hold,
    pub version: i32,
    pub is_deleted: bool,
    pub backup: Backup,
}

/// Other writers wait until it is committed or dropped.
pub struct Restoration {
    pub(super) tx: Tx,
    agent: String,
    now: Time,
    tallies: BTreeMap<Project, Tally>,
    /// Runs of tasks from one source, in the order in which they came.
    sources: Vec<(i64, Uuid, TaskId, TaskId)>,
}

impl Store {
    /// Gives no new task an id below `next_id` from now on.
    pub async fn begin_restoring(&self, agent: &str, next_id: TaskId, must_be_empty: bool) -> Result<Restoration> {
        let tx = self.db.conn().await?.begin_with("LOCK TABLE mcp_tasks.tasks IN SHARE ROW EXCLUSIVE MODE").await?;
        let sql = "SELECT EXISTS (SELECT FROM mcp_tasks.tasks) OR EXISTS (SELECT FROM mcp_tasks.deleted_tasks)
                       OR EXISTS (SELECT FROM mcp_tasks.jobs WHERE status < 2), clock_timestamp()";
        let row = tx.one(sql, &[]).await?;
        if must_be_empty && row.get(0) {
            return Err(ToolError::conflict(
                "A restore needs a database without tasks, and this one has some. Name an empty one with --data-dir or \
                 --database-url, or drop --restore to add the tasks under new ids.",
            ));
        }
        let sql = "SELECT mcp_tasks.reserve_ids($1 - last_value - is_called::int) FROM mcp_tasks.task_ids
                   WHERE $1 > last_value + is_called::int";
        tx.execute(sql, &[&next_id]).await?;
        Ok(Restoration { tx, agent: agent.into(), now: row.get(1), tallies: BTreeMap::new(), sources: Vec::new() })
    }
}

impl Restoration {
    pub async fn add(&mut self, tasks: &[Placed]) -> Result<()> {
        let (mut live, mut deleted) = (Copy::new(rows_of!("tasks")), Copy::new(rows_of!("deleted_tasks")));
        let mut links = Copy::new("links (project, blocker, task)");
        let mut notes = Copy::new("notes (project, task, at, kind, author, text)");
        let mut history = Copy::new("history (project, task, at, agent, action, field, before, after)");
        for placed in tasks {
            self.write_row(if placed.is_deleted { &mut deleted } else { &mut live }, placed);
            let (project, id) = (placed.project.key, placed.id);
            for blocker in &placed.blocked_by {
                links.row().field(project, &Type::INT8).field(blocker, &Type::INT8).field(id, &Type::INT8);
            }
            for note in &placed.task.notes {
                notes.row().field(project, &Type::INT8).field(id, &Type::INT8);
                notes.field(note.at.unwrap_or(self.now), &Type::TIMESTAMPTZ).field(note.kind.code(), &Type::INT2);
                notes.field(note.author.as_ref().unwrap_or(&self.agent), &Type::TEXT).field(&note.text, &Type::TEXT);
            }
            for event in &placed.backup.history {
                history.row().field(project, &Type::INT8).field(id, &Type::INT8).field(event.at, &Type::TIMESTAMPTZ);
                history
                    .field(&event.agent, &Type::TEXT)
                    .field(&event.action, &Type::TEXT)
                    .field(&event.field, &Type::TEXT);
                history.field(&event.before, &Type::TEXT).field(&event.after, &Type::TEXT);
            }
            match (placed.backup.source, self.sources.last_mut()) {
                (Some(source), Some(run)) if (run.0, run.1, run.3 + 1) == (project, source, id) => run.3 = id,
                (source, _) => self.sources.extend(source.map(|source| (project, source, id, id))),
            }
        }
        for run in tasks.chunk_by(|one, next| one.project == next.project && one.id < next.id) {
            let tally = self.tallies.entry(run[0].project.clone()).or_default();
            tally.arrived(run[0].id..run[run.len() - 1].id + 1, self.now);
            for placed in run.iter().filter(|placed| !placed.is_deleted) {
                tally.counts.add(placed.task.status, 1);
                tally.touch(placed.id..placed.id + 1);
            }
        }
        for rows in [live, deleted, links, notes, history] {
            rows.send(&self.tx).await?;
        }
        Ok(())
    }

    fn write_row(&self, rows: &mut Copy, placed: &Placed) {
        let Placed { task, backup, .. } = placed;
        let created_at = task.created_at.unwrap_or(self.now);
        rows.row()
            .field(placed.project.key, &Type::INT8)
            .field(placed.id, &Type::INT8)
            .field(created_at, &Type::TIMESTAMPTZ)
            .field(task.updated_at.unwrap_or(created_at), &Type::TIMESTAMPTZ)
            .field(self.now, &Type::TIMESTAMPTZ)
            .field(task.completed_at, &Type::TIMESTAMPTZ)
            .field(placed.parent, &Type::INT8)
            .field(placed.version, &Type::INT4)
            .field(task.due_date, &Type::DATE)
            .field(task.status.code(), &Type::INT2)
            .field(task.priority.code(), &Type::INT2)
            .field(backup.failures, &Type::INT2)
            .field(placed.hold.blocked, &Type::BOOL)
            .field(placed.hold.waiting, &Type::BOOL)
            .field(task.needs_input, &Type::BOOL)
            .field(backup.recurred, &Type::BOOL)
            .field(&task.title, &Type::TEXT)
            .field(&task.description, &Type::TEXT)
            .field(&task.details, &Type::TEXT)
            .field(or_null(&task.labels), &Type::TEXT_ARRAY)
            .field(or_null(&task.paths), &Type::TEXT_ARRAY)
            .field(or_null(&placed.blocked_by), &Type::INT8_ARRAY)
            .field(&task.assignee, &Type::TEXT)
            .field(&task.recurrence, &Type::TEXT)
            .field(&task.external_id, &Type::TEXT)
            .field(if backup.created_by.is_empty() { &self.agent } else { &backup.created_by }, &Type::TEXT)
            .field(backup.origin, &Type::UUID);
    }

    /// Returns the number of projects.
    pub async fn commit(self) -> Result<usize> {
        let (projects, sources, firsts, lasts): (Vec<i64>, Vec<Uuid>, Vec<TaskId>, Vec<TaskId>) =
            self.sources.into_iter().collect();
        let sql = "INSERT INTO mcp_tasks.source_ranges SELECT * FROM unnest($1::bigint[], $2::uuid[], $3::bigint[], $4::bigint[])
                   ON CONFLICT DO NOTHING";
        self.tx.execute(sql, &[&projects, &sources, &firsts, &lasts]).await?;
        let count = self.tallies.len();
        for (project, mut tally) in self.tallies {
            tally.action = "created";
            tally.record(&self.tx, &project, &self.agent, false).await?;
        }
        self.tx.commit().await?;
        Ok(count)
    }
}
