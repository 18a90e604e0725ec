//! Storing a file's tasks while it is being read, and then their job, all in one transaction.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use mcp_actors::ToolError;
use serde_json::Value;
use uuid::Uuid;

use super::audit;
use super::read::read_job;
use super::staging::{Piece, Staged};
use crate::domain::graph::Node;
use crate::domain::job::Job;
use crate::domain::plan::Plan;
use crate::domain::task::TaskId;
use crate::store::batch::{Batch, BatchLinks, FORMAT, reserve_ids};
use crate::store::changes::announce_jobs;
use crate::store::db::Conn;
use crate::store::request_keys::RequestKey;
use crate::store::{Caller, Result, Store};

/// Where a file comes from, so that importing it again finds the rows that it brought.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub id: Uuid,
    /// How many imports of it there were when its known rows were read.
    pub ranges_seen: i64,
}

pub struct NewJob {
    pub caller: Caller,
    pub plan: Plan,
    /// The file's name, format, `warnings` and what was skipped.
    pub report: Value,
    pub source: Option<Source>,
    /// When the request came.
    pub started: Instant,
}

impl Store {
    /// Once this returns a job, it no longer needs its file or this process. `None` if the reader gave up.
    pub async fn accept_job(self: &Arc<Self>, mut staged: Staged, key: Option<RequestKey>) -> Result<Option<Job>> {
        let Some(first) = staged.0.recv().await else { return Ok(None) };
        let store = self.clone();
        let job = self.writers.run_bulk(async move { store.store_job(first, staged, key).await }).await?;
        self.wake_supervisor();
        Ok(job)
    }

    async fn store_job(&self, mut piece: Piece, mut staged: Staged, key: Option<RequestKey>) -> Result<Option<Job>> {
        let tx = self.db.conn().await?.begin().await?;
        if let Some(key) = &key
            && let Some(first) = key.recall(&tx).await?
        {
            let conn = tx.commit_and_keep().await?;
            let id = serde_json::from_str(first.get()).map_err(ToolError::internal)?;
            return read_job(&conn, id).await.map(Some);
        }
        let mut chunks = Chunks { job: Uuid::now_v7(), ends: vec![0] };
        // The slow part comes first, so that no lock is held through it.
        let job = loop {
            match piece {
                Piece::Chunk(batch) => chunks.add(&tx, batch).await?,
                Piece::Job(job) => break job,
            }
            let Some(next) = tx.idle_until(staged.0.recv()).await? else { return Ok(None) };
            piece = next;
        };
        chunks.link(&tx, &job.plan).await?;
        add_job(&tx, &chunks, *job).await?;
        if let Some(key) = &key {
            key.remember(&tx, &chunks.job).await?;
        }
        let (job, ()) = tokio::try_join!(read_job(&tx, chunks.job), announce_jobs(&tx))?;
        tx.commit().await?;
        audit(&job, "job_accepted");
        Ok(Some(job))
    }
}

/// Those that are stored so far.
struct Chunks {
    job: Uuid,
    /// Zero, and then where the tasks of each end.
    ends: Vec<Node>,
}

impl Chunks {
    fn total(&self) -> Node {
        self.ends[self.ends.len() - 1]
    }

    async fn add(&mut self, tx: &Conn, batch: Batch) -> Result<()> {
        let sql = "INSERT INTO mcp_tasks.job_chunks (job, position, format, tasks) VALUES ($1, $2, $3, $4)";
        tx.execute(sql, &[&self.job, &i64::from(self.total()), &FORMAT, &batch.pack()]).await?;
        self.ends.push(self.total() + batch.len() as Node);
        Ok(())
    }

    async fn link(&self, tx: &Conn, plan: &Plan) -> Result<()> {
        let sql = "UPDATE mcp_tasks.job_chunks SET links = $3 WHERE job = $1 AND position = $2";
        for [start, end] in self.ends.array_windows() {
            let links = BatchLinks::of(plan, *start..*end);
            if !links.is_empty() {
                tx.execute(sql, &[&self.job, &i64::from(*start), &links.pack()]).await?;
            }
        }
        Ok(())
    }
}

async fn add_job(tx: &Conn, chunks: &Chunks, job: NewJob) -> Result<()> {
    let NewJob { caller: Caller { project, agent, .. }, plan, report, source, started } = job;
    let total = i64::from(chunks.total());
    let (first_id, _) = reserve_ids(tx, total as usize).await?;
    if let Some(source) = source.filter(|_| total > 0) {
        add_range(tx, project.key, source, first_id..first_id + total).await?;
    }
    let late_links = Some(&plan.late_links).filter(|links| !links.is_empty());
    let late_links = late_links.map(serde_json::to_value).transpose().map_err(ToolError::internal)?;
    let sql = "
        WITH named AS (INSERT INTO mcp_tasks.projects VALUES ($2, $3) ON CONFLICT DO NOTHING)
        INSERT INTO mcp_tasks.jobs
            (id, project, agent, first_id, total, report, late_links, processed, created_at, status, completed_at, event)
        VALUES ($1, $2, $4, $5, $6, $7, $8, 0, clock_timestamp() - $9 * interval '1 second',
            CASE WHEN $6 = 0 THEN 2 ELSE 0 END,
            CASE WHEN $6 = 0 THEN clock_timestamp() END,
            CASE WHEN $6 = 0 THEN mcp_tasks.next_event() END)";
    let (id, name, age) = (chunks.job, &*project.name, started.elapsed().as_secs_f64());
    tx.execute(sql, &[&id, &project.key, &name, &agent, &first_id, &total, &report, &late_links, &age]).await?;
    Ok(())
}

/// Two imports of one file at once would each find none of its rows, and both add them all.
async fn add_range(tx: &Conn, project: i64, source: Source, ids: Range<TaskId>) -> Result<()> {
    tx.execute("SELECT pg_advisory_xact_lock($1)", &[&(source.id.as_u64_pair().1 as i64)]).await?;
    let sql = "INSERT INTO mcp_tasks.source_ranges SELECT $1, $2, $3, $4
               WHERE (SELECT count(*) FROM mcp_tasks.source_ranges WHERE project = $1 AND source = $2) = $5";
    if tx.execute(sql, &[&project, &source.id, &ids.start, &(ids.end - 1), &source.ranges_seen]).await? == 0 {
        return Err(ToolError::conflict(
            "The same file was imported while this copy was being read, so nothing was stored. \
             Import it again to add whatever is still missing.",
        ));
    }
    Ok(())
}
