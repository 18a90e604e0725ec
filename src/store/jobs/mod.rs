//! Imports as durable jobs.
//!
//! Accepting a job stores all of its tasks as chunks. A writer in any process then loads a chunk and
//! deletes it in one transaction, so each task is stored exactly once, whoever dies when.

mod accept;
mod cancel;
mod read;
mod staging;
mod steps;

pub use self::accept::{NewJob, Source};
pub use self::cancel::{Cancellation, Cancelled};
pub use self::read::{JOB_COLUMNS, job_of_row};
pub use self::staging::Staging;
pub use self::steps::Jobs;
use crate::domain::job::Job;

fn audit(job: &Job, event: &str) {
    tracing::info!(
        target: mcp_actors::audit::TARGET,
        event,
        job_id = %job.job_id,
        project = job.project,
        agent = job.agent,
        status = job.status.as_str(),
        total_tasks = job.total_tasks,
        duration_ms = job.duration_ms,
    );
}
