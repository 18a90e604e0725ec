//! Taking a job's tasks out again.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::audit;
use super::read::read_job;
use crate::domain::job::JobStatus;
use crate::domain::task::TaskId;
use crate::store::changes::announce_jobs;
use crate::store::edit::{Edit, Operation};
use crate::store::request_keys::{Once, RequestKey};
use crate::store::rows::firsts;
use crate::store::{Caller, Result, Store};

pub struct Cancellation {
    job: Uuid,
    /// A job that has completed is meant too.
    undo: bool,
    ends_as: JobStatus,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cancelled {
    pub job_id: Uuid,
    pub status: JobStatus,
    pub removed: i64,
    /// Edited, claimed or linked to since, with their ancestors and blockers.
    pub kept: i64,
}

impl Cancellation {
    pub fn new(job: Uuid, undo: bool) -> Self {
        Self { job, undo, ends_as: JobStatus::Cancelled }
    }

    pub(super) fn of_failed(job: Uuid) -> Self {
        Self { job, undo: false, ends_as: JobStatus::Failed }
    }
}

impl Store {
    pub async fn cancel_job(
        self: &Arc<Self>,
        caller: Caller,
        key: Option<RequestKey>,
        cancellation: Cancellation,
    ) -> Result<Once<Cancelled>> {
        self.writers.run_bulk(self.clone().edit_here(caller, key, cancellation)).await
    }
}

impl Operation for Cancellation {
    type Output = Cancelled;

    async fn apply(self, edit: &mut Edit) -> Result<Cancelled> {
        // This waits for the chunks that are being loaded.
        edit.tx.execute("DELETE FROM mcp_tasks.job_chunks WHERE job = $1", &[&self.job]).await?;
        edit.tx.execute("SELECT FROM mcp_tasks.jobs WHERE id = $1 FOR UPDATE", &[&self.job]).await?;
        let job = read_job(&edit.tx, self.job).await?;
        if job.status == JobStatus::Completed && !self.undo {
            return Err(ToolError::conflict(format!(
                "Job {} has completed. To take its tasks out all the same, call again with undo: true.",
                self.job
            )));
        }
        let kept = kept_tasks(edit, job.ids()).await?;
        if job.status > JobStatus::Completed {
            return Ok(Cancelled { job_id: self.job, status: job.status, removed: 0, kept: kept.len() as i64 });
        }
        let removed = take_out(edit, job.ids(), &kept).await?;
        edit.record_tally().await?;
        let sql = "
            UPDATE mcp_tasks.jobs SET status = $2, completed_at = clock_timestamp(), event = mcp_tasks.next_event(),
                late_links = NULL, error = CASE $2 WHEN 3 THEN 'The import failed, and its tasks were taken out. ' || error END
            WHERE id = $1";
        edit.tx.execute(sql, &[&self.job, &self.ends_as.code()]).await?;
        let (job, ()) = tokio::try_join!(read_job(&edit.tx, self.job), announce_jobs(&edit.tx))?;
        edit.mark_written();
        audit(&job, if self.ends_as == JobStatus::Failed { "job_failed" } else { "job_cancelled" });
        Ok(Cancelled { job_id: self.job, status: job.status, removed, kept: kept.len() as i64 })
    }
}

/// Those of `ids` that someone has worked on or built on, with their ancestors and blockers among `ids`.
async fn kept_tasks(edit: &Edit, ids: Range<TaskId>) -> Result<Vec<TaskId>> {
    let sql = "
        WITH RECURSIVE kept (id) AS (
            SELECT id FROM mcp_tasks.tasks WHERE project = $1 AND id >= $2 AND id < $3 AND version > 1
            UNION
            SELECT parent FROM mcp_tasks.tasks WHERE parent >= $2 AND parent < $3 AND project + 0 = $1 AND (id < $2 OR id >= $3)
            UNION
            SELECT blocker FROM mcp_tasks.links WHERE project = $1 AND blocker >= $2 AND blocker < $3 AND (task < $2 OR task >= $3)
            UNION
            SELECT needed FROM kept, LATERAL (
                SELECT unnest(blocked_by || parent) FROM mcp_tasks.tasks WHERE project = $1 AND id = kept.id
            ) t (needed) WHERE needed >= $2 AND needed < $3
        )
        SELECT id FROM kept WHERE (SELECT true FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.id = kept.id)";
    Ok(firsts(edit.tx.rows(sql, &[&edit.project(), &ids.start, &ids.end]).await?))
}

/// Removes `ids` for good, but for `kept`. Returns how many there were.
async fn take_out(edit: &mut Edit, ids: Range<TaskId>, kept: &[TaskId]) -> Result<i64> {
    let sql = "
        WITH kept AS MATERIALIZED (SELECT unnest($4::bigint[])), gone AS (
            DELETE FROM mcp_tasks.tasks WHERE project = $1 AND id >= $2 AND id < $3 AND id NOT IN (TABLE kept)
            RETURNING id, status, parent, blocked_by
        ), unlinked AS (
            DELETE FROM mcp_tasks.links WHERE ctid = ANY(ARRAY(
                SELECT (SELECT ctid FROM mcp_tasks.links WHERE project = $1 AND blocker = other AND task = gone.id)
                FROM gone, unnest(gone.blocked_by) other))
        ), unnoted AS (
            DELETE FROM mcp_tasks.notes n WHERE project = $1 AND task >= $2 AND task < $3 AND task NOT IN (TABLE kept)
                AND (SELECT true FROM mcp_tasks.deleted_tasks d WHERE d.project = $1 AND d.id = n.task) IS NULL
        ), orphaned AS (
            UPDATE mcp_tasks.deleted_tasks t SET parent = NULL
            WHERE project = $1 AND parent >= $2 AND parent < $3 AND parent NOT IN (TABLE kept)
                AND (SELECT true FROM mcp_tasks.deleted_tasks d WHERE d.project = $1 AND d.id = t.parent) IS NULL
        )
        SELECT status, count(*), array_agg(DISTINCT parent) FILTER (WHERE parent < $2 OR parent >= $3)
        FROM gone GROUP BY status";
    let (mut removed, mut stale) = (0, BTreeSet::from_iter(kept.iter().copied()));
    for row in edit.tx.rows(sql, &[&edit.project(), &ids.start, &ids.end, &kept]).await? {
        let count: i64 = row.get(1);
        removed += count;
        edit.tally.counts.add(row.get(0), -count);
        stale.extend(row.get::<_, Option<Vec<TaskId>>>(2).unwrap_or_default());
    }
    edit.tally.action = "removed";
    edit.tally.touch(ids);
    edit.refresh(stale).await?;
    Ok(removed)
}
