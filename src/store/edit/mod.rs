//! Changing stored tasks: one transaction under the project's lock.
//!
//! Row locks cannot stop two links from closing a cycle, two blockers from finishing unseen by each
//! other, or two claims from taking one path. The project's lock does.
//!
//! An operation loads records, changes them, and calls [`Edit::save`], which derives everything else.

mod links;
mod readiness;
pub mod record;
mod recur;
mod save;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use mcp_actors::ToolError;
use serde::Serialize;

use self::record::Record;
use super::changes::Tally;
use super::db::Tx;
use super::get::explain_missing;
use super::request_keys::{Once, RequestKey};
use super::{Caller, Result, Store};
use crate::domain::task::{NoteKind, TaskId, Time};

/// Something done to a project while holding its lock.
pub trait Operation: Send + 'static {
    type Output: Serialize + Send + Sync + 'static;

    fn apply(self, edit: &mut Edit) -> impl Future<Output = Result<Self::Output>> + Send;
}

pub struct Edit {
    pub store: Arc<Store>,
    pub tx: Tx,
    pub caller: Caller,
    pub now: Time,
    pub tally: Tally,
    /// Each loaded task as it is stored, and as it is to be.
    records: BTreeMap<TaskId, (Record, Record)>,
    notes: Vec<(TaskId, NoteKind, String)>,
    /// Tasks that are still being created: changing them is no edit, and leaves no history.
    unborn: Range<TaskId>,
    has_written: bool,
    /// The next occurrences that finishing has made.
    pub occurrences: Vec<TaskId>,
}

impl Store {
    /// Runs `operation` on a writer, all or nothing.
    pub async fn edit<O: Operation>(
        self: &Arc<Self>,
        caller: Caller,
        key: Option<RequestKey>,
        operation: O,
    ) -> Result<Once<O::Output>> {
        let store = self.clone();
        self.writers.run(async move { store.edit_here(caller, key, operation).await }).await
    }

    /// For work that is on a writer already.
    pub async fn edit_here<O: Operation>(
        self: Arc<Self>,
        caller: Caller,
        key: Option<RequestKey>,
        operation: O,
    ) -> Result<Once<O::Output>> {
        let lock = format!("SELECT pg_advisory_xact_lock('{}'::bigint)", caller.project.key);
        let tx = self.db.conn().await?.begin_with(&lock).await?;
        if let Some(key) = &key
            && let Some(first) = key.recall(&tx).await?
        {
            tx.commit().await?;
            return Ok(Once::Repeat(first));
        }
        let now = tx.one("SELECT clock_timestamp()", &[]).await?.get(0);
        let mut edit = Edit {
            store: self,
            tx,
            caller,
            now,
            tally: Tally::default(),
            records: BTreeMap::new(),
            notes: Vec::new(),
            unborn: 0..0,
            has_written: false,
            occurrences: Vec::new(),
        };
        let output = operation.apply(&mut edit).await?;
        edit.record_tally().await?;
        // What changed nothing, such as a claim that found no task, does not use up its key.
        if edit.has_written {
            if let Some(key) = &key {
                key.remember(&edit.tx, &output).await?;
            }
            edit.tx.commit().await?;
        }
        Ok(Once::First(output))
    }
}

impl Edit {
    pub fn project(&self) -> i64 {
        self.caller.project.key
    }

    /// Loads tasks for [`Edit::record`]. `details` can be large, so it is loaded only for `with_details`.
    pub async fn load(&mut self, ids: &[TaskId], with_details: &[TaskId]) -> Result<()> {
        for (id, record) in Record::load(&self.tx, self.project(), ids, with_details).await? {
            if record.is_importing && !self.unborn.contains(&id) {
                return Err(still_importing(id));
            }
            self.records.entry(id).or_insert_with(|| (record.clone(), record));
        }
        match ids.iter().find(|id| !self.records.contains_key(id)) {
            Some(id) => Err(explain_missing(&self.tx, &self.caller.project, *id).await),
            None => Ok(()),
        }
    }

    pub fn record(&mut self, id: TaskId) -> &mut Record {
        &mut self.records.get_mut(&id).expect("a task is loaded before it is changed").1
    }

    /// Appends a note to a loaded task.
    pub fn note(&mut self, id: TaskId, kind: NoteKind, text: String) {
        self.notes.push((id, kind, text));
    }

    /// Commits even if no task has changed.
    pub fn mark_written(&mut self) {
        self.has_written = true;
    }

    /// Done by itself at the end. An operation that numbers a job's event calls it first, to keep the order of locks.
    pub async fn record_tally(&mut self) -> Result<()> {
        let tally = std::mem::take(&mut self.tally);
        if !tally.is_empty() {
            self.has_written = true;
            tally.record(&self.tx, &self.caller.project, &self.caller.agent, true).await?;
        }
        Ok(())
    }
}

pub fn still_importing(id: TaskId) -> ToolError {
    ToolError::conflict(format!(
        "Task {id} belongs to an import that is still running; wait for it with mcp-job-status."
    ))
}
