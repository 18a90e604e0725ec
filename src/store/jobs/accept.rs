//! Gathering a file's tasks, and storing them with their job in one transaction.

use std::io::{Read, Seek, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use mcp_actors::ToolError;
use serde_json::Value;
use tempfile::SpooledTempFile;
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::audit;
use super::read::read_job;
use crate::domain::graph::Node;
use crate::domain::job::Job;
use crate::domain::plan::Plan;
use crate::domain::task::{NewTask, TaskId};
use crate::store::batch::{Batch, BatchLinks, FORMAT, reserve_ids};
use crate::store::changes::announce_jobs;
use crate::store::copy::Copy;
use crate::store::db::Conn;
use crate::store::request_keys::RequestKey;
use crate::store::{Caller, Result, Store};

const CHUNK_TASKS: usize = 5_000;
const CHUNK_BYTES: usize = 4 << 20;
const KEPT_IN_MEMORY: usize = 16 << 20;
const CHUNKS: &str = "job_chunks (job, position, format, tasks, links)";

/// Checked tasks that are not accepted yet, as compressed chunks.
pub struct Staging {
    spool: SpooledTempFile,
    /// The tasks of each chunk in the spool, and its size.
    chunks: Vec<(Range<Node>, usize)>,
    open: Batch,
    count: usize,
}

fn no_room(error: std::io::Error) -> ToolError {
    ToolError::unavailable(format!("Cannot keep the import in the data folder: {error}. Nothing was stored."))
}

impl Staging {
    /// What does not fit in memory goes to a nameless file in `folder`.
    pub fn new(folder: &Path) -> Self {
        // If this fails, so does the first write that needs the folder, with the reason.
        _ = std::fs::create_dir_all(folder);
        Self {
            spool: SpooledTempFile::new_in(KEPT_IN_MEMORY, folder),
            chunks: Vec::new(),
            open: Batch::default(),
            count: 0,
        }
    }

    /// Blocks.
    pub fn push(&mut self, task: NewTask) -> Result<()> {
        self.open.push(task);
        self.count += 1;
        if self.open.len() >= CHUNK_TASKS || self.open.bytes() >= CHUNK_BYTES {
            self.close_chunk()?;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn close_chunk(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.open);
        if !batch.is_empty() {
            let packed = batch.pack();
            self.spool.write_all(&packed).map_err(no_room)?;
            self.chunks.push(((self.count - batch.len()) as Node..self.count as Node, packed.len()));
        }
        Ok(())
    }

    async fn send(mut self, tx: &Conn, job: Uuid, plan: &Plan) -> Result<()> {
        self.close_chunk()?;
        self.spool.rewind().map_err(no_room)?;
        let (mut copy, mut packed) = (Copy::new(CHUNKS), Vec::new());
        for (nodes, size) in self.chunks {
            packed.resize(size, 0);
            self.spool.read_exact(&mut packed).map_err(no_room)?;
            copy.row().field(job, &Type::UUID).field(i64::from(nodes.start), &Type::INT8).field(FORMAT, &Type::INT2);
            copy.field(&packed, &Type::BYTEA).field(BatchLinks::of(plan, nodes).pack(), &Type::BYTEA);
            if copy.bytes() >= CHUNK_BYTES {
                std::mem::replace(&mut copy, Copy::new(CHUNKS)).send(tx).await?;
            }
        }
        copy.send(tx).await
    }
}

/// Where a file comes from, so that importing it again finds the rows that it brought.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub id: Uuid,
    /// How many imports of it there were when its known rows were read.
    pub ranges_seen: i64,
}

pub struct NewJob {
    pub caller: Caller,
    pub staging: Staging,
    pub plan: Plan,
    /// The file's name, format, `warnings` and what was skipped.
    pub report: Value,
    pub source: Option<Source>,
    /// When the request came.
    pub started: Instant,
}

impl Store {
    /// Once this returns, the job no longer needs its file or this process.
    pub async fn accept_job(self: &Arc<Self>, job: NewJob, key: Option<RequestKey>) -> Result<Job> {
        let store = self.clone();
        let job = self.writers.run_bulk(async move { store.store_job(job, key).await }).await?;
        self.wake_supervisor();
        Ok(job)
    }

    async fn store_job(&self, job: NewJob, key: Option<RequestKey>) -> Result<Job> {
        let NewJob { caller: Caller { project, agent, .. }, staging, plan, report, source, started } = job;
        let tx = self.db.conn().await?.begin().await?;
        if let Some(key) = &key
            && let Some(first) = key.recall(&tx).await?
        {
            let conn = tx.commit_and_keep().await?;
            return read_job(&conn, serde_json::from_str(first.get()).map_err(ToolError::internal)?).await;
        }
        let (id, total) = (Uuid::now_v7(), staging.len() as i64);
        // The slow part comes first, so that no lock is held through it.
        staging.send(&tx, id, &plan).await?;
        let (first_id, _) = reserve_ids(&tx, total as usize).await?;
        if let Some(source) = source.filter(|_| total > 0) {
            add_range(&tx, project.key, source, first_id..first_id + total).await?;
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
        let (name, age) = (&*project.name, started.elapsed().as_secs_f64());
        tx.execute(sql, &[&id, &project.key, &name, &agent, &first_id, &total, &report, &late_links, &age]).await?;
        if let Some(key) = &key {
            key.remember(&tx, &id).await?;
        }
        let (job, ()) = tokio::try_join!(read_job(&tx, id), announce_jobs(&tx))?;
        tx.commit().await?;
        audit(&job, "job_accepted");
        Ok(job)
    }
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
