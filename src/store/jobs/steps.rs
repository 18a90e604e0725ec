//! The steps that the supervisor takes: loading a chunk, completing a job, giving one up.

use std::sync::Arc;

use chrono::Utc;
use mcp_actors::supervisor::{JobStore, Step};
use mcp_actors::writer::contained;
use mcp_actors::{Delivery, ErrorCode, Event, EventLog, ToolError};
use serde_json::{Value, json};
use uuid::Uuid;

use super::cancel::Cancellation;
use super::read::read_job;
use super::{JOB_COLUMNS, audit, job_of_row};
use crate::domain::graph::Node;
use crate::domain::job::{Job, JobStatus};
use crate::domain::plan::LateLink;
use crate::domain::project::Project;
use crate::domain::task::TaskId;
use crate::domain::warnings::Warnings;
use crate::store::batch::{Batch, BatchLinks, FORMAT, Load, Placement};
use crate::store::changes::{Tally, announce_jobs};
use crate::store::db::{Row, Tx};
use crate::store::edit::{Edit, Operation};
use crate::store::request_keys::Once;
use crate::store::rows::Columns;
use crate::store::{Caller, Result, Store};

const FAILURES_BEFORE_GIVING_UP: i16 = 3;

/// The store, as the supervisor sees it.
#[derive(Clone)]
pub struct Jobs(pub Arc<Store>);

impl JobStore for Jobs {
    async fn step(&self) -> Result<Step> {
        // The job that is nearest its end goes first, so that a small import never waits for a large one.
        let sql = "
            SELECT j.id, (SELECT name FROM mcp_tasks.projects WHERE id = j.project), j.agent, j.failures >= $2,
                j.first_id, j.created_at, clock_timestamp(), c.position, c.tasks, c.links
            FROM (SELECT * FROM mcp_tasks.jobs WHERE status < 2 ORDER BY total - processed, id) j
            LEFT JOIN LATERAL (
                SELECT * FROM mcp_tasks.job_chunks WHERE job = j.id AND format <= $1 AND j.failures < $2
                ORDER BY position LIMIT 1 FOR UPDATE SKIP LOCKED
            ) c ON true
            WHERE c.position IS NOT NULL OR j.processed = j.total OR j.failures >= $2
            LIMIT 1";
        if !self.0.has_unfinished_jobs().await? {
            return Ok(Step::Idle);
        }
        let tx = self.0.db.conn().await?.begin().await?;
        let Some(row) = tx.opt(sql, &[&FORMAT, &FAILURES_BEFORE_GIVING_UP]).await? else { return Ok(Step::Held) };
        let id: Uuid = row.get(0);
        match contained(self.take_step(tx, row)).await {
            Ok(()) => Ok(Step::Taken),
            Err(error) if error.code == ErrorCode::Unavailable => Err(error),
            Err(error) => {
                let sql = "UPDATE mcp_tasks.jobs SET failures = least(failures + 1, $3), error = $2 WHERE id = $1 AND status < 2";
                self.0.db.conn().await?.execute(sql, &[&id, &error.message, &FAILURES_BEFORE_GIVING_UP]).await?;
                Err(error)
            }
        }
    }

    async fn progress(&self) -> Result<Vec<Event>> {
        let sql = format!("SELECT {JOB_COLUMNS} FROM mcp_tasks.jobs j WHERE j.status < 2");
        Ok(self.0.db.conn().await?.rows(&sql, &[]).await?.iter().map(job_of_row).map(event).collect())
    }
}

impl EventLog for Jobs {
    async fn latest(&self) -> Result<i64> {
        Ok(self.0.db.conn().await?.one("SELECT coalesce(max(event), 0) FROM mcp_tasks.jobs", &[]).await?.get(0))
    }

    async fn after(&self, sequence: i64, limit: usize) -> Result<Vec<Event>> {
        let sql =
            format!("SELECT {JOB_COLUMNS} FROM mcp_tasks.jobs j WHERE j.event > $1 ORDER BY j.event LIMIT {limit}");
        Ok(self.0.db.conn().await?.rows(&sql, &[&sequence]).await?.iter().map(job_of_row).map(event).collect())
    }
}

fn event(job: Job) -> Event {
    Event {
        name: match job.status {
            JobStatus::Pending | JobStatus::Running => "job-progress",
            JobStatus::Completed => "job-completed",
            JobStatus::Failed | JobStatus::Cancelled => "job-failed",
        },
        data: json!({
            "jobId": job.job_id,
            "status": job.status,
            "totalTasks": job.total_tasks,
            "processedTasks": job.processed_tasks,
            "progressPercent": job.progress_percent,
            "tasksPerSecond": job.tasks_per_second,
            "message": job.message(),
            "timestamp": job.completed_at.unwrap_or_else(Utc::now),
            "project": job.project,
        }),
        delivery: job.event.map_or_else(|| Delivery::Merged(job.job_id.to_string()), Delivery::Durable),
        scope: Some(job.project),
    }
}

impl Store {
    pub async fn has_unfinished_jobs(&self) -> Result<bool> {
        Ok(self.db.conn().await?.opt("SELECT FROM mcp_tasks.jobs WHERE status < 2 LIMIT 1", &[]).await?.is_some())
    }
}

impl Jobs {
    async fn take_step(&self, tx: Tx, row: Row) -> Result<()> {
        let mut row = Columns::of(&row);
        let (id, project) = (row.take(), Project::named(row.take()).map_err(ToolError::internal)?);
        let (agent, has_failed, first_id, created_at, now) =
            (row.take(), row.take(), row.take(), row.take(), row.take());
        if let Some(position) = row.take::<Option<i64>>() {
            let position = position as Node;
            let place = Placement { project: &project, agent, first_id, position, created_at, completed_at: None, now };
            let (batch, links) = (Batch::unpack(row.take())?, row.take::<Option<&[u8]>>().map(BatchLinks::unpack));
            return load_chunk(tx, id, &place, batch, links.transpose()?.unwrap_or_default()).await;
        }
        drop(tx);
        let (store, caller) = (self.0.clone(), Caller::on_behalf_of(agent, project));
        if has_failed {
            store.edit_here(caller, None, Cancellation::of_failed(id)).await?;
        } else if let Once::First(Some(job)) = store.edit_here(caller, None, Completion(id)).await? {
            audit(&job, "job_completed");
        }
        Ok(())
    }
}

async fn load_chunk(tx: Tx, job: Uuid, place: &Placement<'_>, batch: Batch, links: BatchLinks) -> Result<()> {
    let (position, count) = (i64::from(place.position), batch.len() as i64);
    let (mut load, mut tally) = (Load::default(), Tally::default());
    load.add(&batch, &links, place);
    tally.action = "imported";
    tally.created(place.first_id + position..place.first_id + position + count, place.now, batch.counts);
    drop((batch, links));
    load.send(&tx).await?;
    // Cancelling deletes the chunks first, so it waits for this one, and the job is still active here.
    let advance = async {
        let sql = "WITH loaded AS (DELETE FROM mcp_tasks.job_chunks WHERE job = $1 AND position = $2)
                   UPDATE mcp_tasks.jobs SET processed = processed + $3, status = 1 WHERE id = $1";
        Ok(tx.execute(sql, &[&job, &position, &count]).await?)
    };
    tokio::try_join!(biased; advance, tally.record(&tx, place.project, place.agent, false), announce_jobs(&tx))?;
    Ok(tx.commit().await?)
}

/// Makes a loaded job's links to stored tasks, and lets claims see its tasks.
struct Completion(Uuid);

impl Operation for Completion {
    /// `None` if another process has done it.
    type Output = Option<Job>;

    async fn apply(self, edit: &mut Edit) -> Result<Option<Job>> {
        let sql = "SELECT first_id, total, late_links FROM mcp_tasks.jobs WHERE id = $1 AND status < 2 FOR UPDATE";
        let Some(row) = edit.tx.opt(sql, &[&self.0]).await? else { return Ok(None) };
        let ids = row.get(0)..row.get::<_, TaskId>(0) + row.get::<_, i64>(1);
        let mut warnings = Warnings::default();
        if let Some(links) = row.get::<_, Option<Value>>(2) {
            let links: Vec<LateLink> = serde_json::from_value(links).map_err(ToolError::internal)?;
            for refusal in edit.link_new_tasks_where_possible(ids.clone(), &links).await? {
                warnings.add_with(|| format!("Left out a link to a stored task. {refusal}"));
            }
        }
        // Waiting claims must hear that the tasks can be taken.
        edit.tally.action = "imported";
        edit.tally.touch(ids);
        edit.record_tally().await?;
        let sql = "
            UPDATE mcp_tasks.jobs SET status = 2, completed_at = clock_timestamp(), event = mcp_tasks.next_event(),
                error = NULL, late_links = NULL,
                report = report || jsonb_build_object('warnings', coalesce(report -> 'warnings', '[]') || $2)
            WHERE id = $1";
        edit.tx.execute(sql, &[&self.0, &json!(warnings.into_lines())]).await?;
        let (job, ()) = tokio::try_join!(read_job(&edit.tx, self.0), announce_jobs(&edit.tx))?;
        Ok(Some(job))
    }
}
