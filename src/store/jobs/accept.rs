//! Storing a file's tasks while it is being read, and then their job, all in one transaction.

use std::ops::Range;
use std::sync::Arc;

use mcp_actors::ToolError;
use uuid::Uuid;

use super::read::{audit, read_job};
use super::staging::{NewJob, Piece, Source, Staged};
use crate::domain::caller::Caller;
use crate::domain::graph::Node;
use crate::domain::job::Job;
use crate::domain::plan::Plan;
use crate::domain::task::TaskId;
use crate::store::bookkeeping::use_project;
use crate::store::changes::announce_jobs;
use crate::store::chunk::{Chunk, ChunkLinks, FORMAT};
use crate::store::db::Conn;
use crate::store::request_keys::{self, RequestKey};
use crate::store::source::reserve_ids;
use crate::store::sql::{JOB_COMPLETED, JOB_PENDING, sql};
use crate::store::writes::Writes;
use crate::store::{Result, Store};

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
            && let Some(first) = key.take(&tx).await?
        {
            let job = read_job(&tx, serde_json::from_str(key.repeat(&first)?).map_err(ToolError::internal)?).await?;
            tx.commit().await?;
            return Ok(Some(job));
        }
        let mut chunks = Chunks { job: Uuid::now_v7(), ends: vec![0] };
        // The slow part comes first, so that no lock is held through it.
        let job = loop {
            match piece {
                Piece::Chunk(chunk) => chunks.add(&tx, chunk).await?,
                Piece::Job(job) => break job,
            }
            let Some(next) = tx.idle_until(staged.0.recv()).await? else { return Ok(None) };
            piece = next;
        };
        chunks.link(&tx, &job.plan).await?;
        let mut writes = Writes::to(job.caller.project.key);
        use_project(&mut writes, &job.caller.project);
        let used = key.map(|key| (key.id, key.used_for(serde_json::json!(chunks.job).to_string())));
        request_keys::remember(&mut writes, Vec::from_iter(used));
        writes.send(&tx).await?;
        add_job(&tx, &chunks, *job).await?;
        announce_jobs(&tx).await?;
        let job = read_job(&tx, chunks.job).await?;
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

    async fn add(&mut self, tx: &Conn, chunk: Chunk) -> Result<()> {
        let sql = "INSERT INTO mcp_tasks.job_chunks (job, position, format, tasks) VALUES ($1, $2, $3, $4)";
        let end = self.total() + chunk.len() as Node;
        tx.execute(sql, &[&self.job, &i64::from(self.total()), &FORMAT, &chunk.pack()]).await?;
        self.ends.push(end);
        Ok(())
    }

    async fn link(&self, tx: &Conn, plan: &Plan) -> Result<()> {
        let sql = "UPDATE mcp_tasks.job_chunks SET links = $3 WHERE job = $1 AND position = $2";
        for [start, end] in self.ends.array_windows() {
            let links = ChunkLinks::of(plan, *start..*end);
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
    let first_id = reserve_ids(tx, total as usize).await?;
    if let Some(source) = source.filter(|_| total > 0) {
        add_range(tx, project.key, source, first_id..first_id + total).await?;
    }
    let late_links = Some(&plan.late_links).filter(|links| !links.is_empty());
    let late_links = late_links.map(serde_json::to_value).transpose().map_err(ToolError::internal)?;
    let sql = sql!("
        INSERT INTO mcp_tasks.jobs
            (id, project, agent, first_id, total, report, late_links, processed, created_at, status, completed_at, event)
        VALUES ($1, $2, $3, $4, $5, $6, $7, 0, clock_timestamp() - $8 * interval '1 second',
            CASE WHEN $5 = 0 THEN {JOB_COMPLETED} ELSE {JOB_PENDING} END,
            CASE WHEN $5 = 0 THEN clock_timestamp() END,
            CASE WHEN $5 = 0 THEN mcp_tasks.next_event() END)");
    let age = started.elapsed().as_secs_f64();
    tx.execute(sql, &[&chunks.job, &project.key, &agent, &first_id, &total, &report, &late_links, &age]).await?;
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
