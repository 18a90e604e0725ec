//! Reading jobs, and waiting for one.

use std::time::Duration;

use mcp_actors::{Call, ToolError};
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

use crate::domain::job::{Job, JobStatus, per_second};
use crate::domain::task::Time;
use crate::store::db::{Conn, Row};
use crate::store::rows::Columns;
use crate::store::{Result, Store};

/// What [`job_of_row`] reads from the table of jobs, which is `j`.
pub const JOB_COLUMNS: &str =
    "j.id, j.status, j.total, j.processed, j.created_at, j.completed_at, clock_timestamp(), j.error,
     (SELECT name FROM mcp_tasks.projects WHERE id = j.project), j.agent, j.first_id, j.report, j.event";

pub fn job_of_row(row: &Row) -> Job {
    let mut row = Columns::of(row);
    let (job_id, status, total, processed): (Uuid, JobStatus, i64, i64) =
        (row.take(), row.take(), row.take(), row.take());
    let (created_at, completed_at, now): (Time, Option<Time>, Time) = (row.take(), row.take(), row.take());
    let microseconds = (completed_at.unwrap_or(now) - created_at).num_microseconds().unwrap_or(i64::MAX).max(1);
    let microseconds = (status != JobStatus::Pending).then_some(microseconds);
    Job {
        job_id,
        status,
        total_tasks: total,
        processed_tasks: processed,
        progress_percent: (100 * processed).checked_div(total).unwrap_or(100),
        duration_ms: microseconds.map(|microseconds| (microseconds + 999) / 1000),
        tasks_per_second: microseconds
            .filter(|_| matches!(status, JobStatus::Running | JobStatus::Completed))
            .map(|microseconds| per_second(processed, microseconds)),
        error_message: row.take(),
        created_at,
        completed_at,
        project: row.take(),
        agent: row.take(),
        first_id: row.take(),
        report: row.take(),
        event: row.take(),
    }
}

async fn find_job(conn: &Conn, id: Uuid) -> Result<Option<Job>> {
    let sql = format!("SELECT {JOB_COLUMNS} FROM mcp_tasks.jobs j WHERE j.id = $1");
    Ok(conn.opt(&sql, &[&id]).await?.as_ref().map(job_of_row))
}

pub(super) async fn read_job(conn: &Conn, id: Uuid) -> Result<Job> {
    find_job(conn, id).await?.ok_or_else(|| ToolError::not_found(format!("Job not found: {id}. It has expired.")))
}

impl Store {
    pub async fn job(&self, id: Uuid) -> Result<Option<Job>> {
        find_job(&self.db.conn().await?, id).await
    }

    /// Returns `job` once it has ended or `seconds` have passed, and reports its progress to the caller meanwhile.
    pub async fn await_job(&self, mut job: Job, seconds: u64, call: &Call) -> Result<Job> {
        if seconds == 0 || job.status.is_final() {
            return Ok(job);
        }
        let deadline = Instant::now() + Duration::from_secs(seconds.min(u32::MAX.into()));
        let (mut changes, given_up) = (self.changes.subscribe(), call.begin_waiting());
        // The process that accepted it may be gone.
        self.wake_supervisor();
        loop {
            job = read_job(&self.db.conn().await?, job.job_id).await?;
            call.progress(job.processed_tasks as u64, Some(job.total_tasks as u64), &job.message());
            if job.status.is_final() || Instant::now() >= deadline {
                return Ok(job);
            }
            tokio::select! {
                () = changes.jobs_changed() => {}
                () = sleep_until(deadline) => {}
                () = given_up.cancelled() => return Ok(job),
            }
        }
    }
}
