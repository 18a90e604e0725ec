//! Storing tasks under the ids that they had elsewhere, all in one transaction.

use std::collections::BTreeMap;

use itertools::Itertools;
use mcp_actors::ToolError;
use uuid::Uuid;

use super::bookkeeping::Bookkeeping;
use super::db::Tx;
use super::new_rows::NewRows;
use super::sql::{IS_ACTIVE_JOB, sql};
use super::{Result, Store, projects};
use crate::domain::announcement::Announcement;
use crate::domain::backup::Backup;
use crate::domain::project::Project;
use crate::domain::readiness::Readiness;
use crate::domain::record::Record;
use crate::domain::task::{NewTask, TaskId, Time};

/// A task with everything that its row holds.
pub struct Placed {
    pub project: Project,
    pub id: TaskId,
    pub task: NewTask,
    pub parent: Option<TaskId>,
    pub blocked_by: Vec<TaskId>,
    pub readiness: Readiness,
    pub version: i32,
    pub is_deleted: bool,
    pub backup: Backup,
}

impl Placed {
    /// One that has no links, and was never edited.
    pub fn new(project: Project, id: TaskId, task: NewTask, backup: Backup) -> Self {
        let readiness = Readiness::default();
        Self {
            project,
            id,
            task,
            parent: None,
            blocked_by: Vec::new(),
            readiness,
            version: 1,
            is_deleted: false,
            backup,
        }
    }
}

/// Consecutive tasks from one source.
struct SourceRange {
    project: i64,
    source: Uuid,
    first_id: TaskId,
    last_id: TaskId,
}

/// Other writers wait until it is committed or dropped.
pub struct Restoration {
    pub(super) tx: Tx,
    agent: String,
    now: Time,
    books: BTreeMap<Project, Bookkeeping>,
    sources: Vec<SourceRange>,
}

impl Store {
    /// Gives no new task an id below `next_id` from now on.
    pub async fn begin_restoring(&self, agent: &str, next_id: TaskId, must_be_empty: bool) -> Result<Restoration> {
        let tx = self.db.conn().await?.begin_with("LOCK TABLE mcp_tasks.tasks IN SHARE ROW EXCLUSIVE MODE").await?;
        let sql = sql!(
            "SELECT EXISTS (SELECT FROM mcp_tasks.tasks) OR EXISTS (SELECT FROM mcp_tasks.deleted_tasks)
                 OR EXISTS (SELECT FROM mcp_tasks.jobs j WHERE {IS_ACTIVE_JOB}) AS has_tasks, mcp_tasks.stamp() AS now"
        );
        let row = tx.one(sql, &[]).await?;
        if must_be_empty && row.get("has_tasks") {
            return Err(ToolError::conflict(
                "A restore needs a database without tasks, and this one has some. Name an empty one with --data-dir or \
                 --database-url, or drop --restore to add the tasks under new ids.",
            ));
        }
        let sql = "SELECT mcp_tasks.reserve_ids($1 - last_value - is_called::int) FROM mcp_tasks.task_ids
                   WHERE $1 > last_value + is_called::int";
        tx.execute(sql, &[&next_id]).await?;
        Ok(Restoration { tx, agent: agent.into(), now: row.get("now"), books: BTreeMap::new(), sources: Vec::new() })
    }
}

impl Restoration {
    pub async fn add(&mut self, tasks: Vec<Placed>) -> Result<()> {
        let mut rows = NewRows::default();
        for Placed { project, id, task, parent, blocked_by, readiness, version, is_deleted, backup } in tasks {
            let Backup { project_review, created_by, failures, recurred, memory, source, origin, history, .. } = backup;
            if project_review {
                projects::set_review(&self.tx, &project, true).await?;
            }
            let needs_input = task.needs_input;
            let (new, notes) =
                Record::new(task, if created_by.is_empty() { &self.agent } else { &created_by }, self.now);
            let record = Record {
                id,
                parent,
                blocked_by,
                readiness,
                version,
                is_deleted,
                needs_input,
                failures,
                recurred,
                memory,
                origin,
                ..new
            };
            rows.add_task(project.key, &record);
            for note in &notes {
                let (at, author) = (note.at.unwrap_or(self.now), note.author.as_ref().unwrap_or(&self.agent));
                rows.add_note(project.key, id, at, note.kind, author, &note.text);
            }
            history.iter().for_each(|event| rows.add_event(project.key, id, event));
            match (source, self.sources.last_mut()) {
                (Some(source), Some(run))
                    if (run.project, run.source, run.last_id + 1) == (project.key, source, id) =>
                {
                    run.last_id = id
                }
                _ => self.sources.extend(source.map(|source| SourceRange {
                    project: project.key,
                    source,
                    first_id: id,
                    last_id: id,
                })),
            }
            let books = self.books.entry(project).or_default();
            books.index(id..id + 1);
            books.counts.add(record.status, (!is_deleted).into());
        }
        rows.send(&self.tx).await
    }

    /// Returns the number of projects.
    pub async fn commit(self) -> Result<usize> {
        let (projects, sources, firsts, lasts): (Vec<i64>, Vec<Uuid>, Vec<TaskId>, Vec<TaskId>) =
            self.sources.iter().map(|run| (run.project, run.source, run.first_id, run.last_id)).multiunzip();
        let sql = "INSERT INTO mcp_tasks.source_ranges SELECT * FROM unnest($1::bigint[], $2::uuid[], $3::bigint[], $4::bigint[])
                   ON CONFLICT DO NOTHING";
        self.tx.execute(sql, &[&projects, &sources, &firsts, &lasts]).await?;
        for (project, books) in &self.books {
            let announcement =
                serde_json::to_string(&Announcement::of_anything(&project.name)).map_err(ToolError::internal)?;
            books.record(&self.tx, project, Some(&announcement)).await?;
        }
        self.tx.commit().await?;
        Ok(self.books.len())
    }
}
