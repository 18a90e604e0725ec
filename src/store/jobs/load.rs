//! Finding a job's next step, and loading a chunk.

use futures_util::FutureExt;
use uuid::Uuid;

use crate::domain::announcement::{Announcement, TasksChanged};
use crate::domain::graph::Node;
use crate::domain::project::Project;
use crate::store::bookkeeping::Bookkeeping;
use crate::store::changes::announce_jobs;
use crate::store::chunk::{Chunk, ChunkLinks, FORMAT, Placement};
use crate::store::db::{Row, Tx};
use crate::store::new_rows::NewRows;
use crate::store::sql::{IS_ACTIVE_JOB, JOB_RUNNING, sql};
use crate::store::writes::pipeline;
use crate::store::{Result, Store};

const FAILURES_BEFORE_GIVING_UP: i16 = 3;

/// A job that has something to do. If that is a chunk, it is locked.
pub struct NextStep {
    pub job: Uuid,
    pub project: Project,
    pub agent: String,
    pub has_failed: bool,
    tx: Tx,
    row: Row,
}

impl Store {
    /// The job that is nearest its end goes first, so that a small import never waits for a large one.
    pub async fn next_job_step(&self) -> Result<Option<NextStep>> {
        let sql = sql!(
            "SELECT j.id, j.project, (SELECT name FROM mcp_tasks.projects WHERE id = j.project), j.agent,
                 j.failures >= $2 AS has_failed, j.first_id, j.created_at, mcp_tasks.stamp() AS now, c.position, c.format, c.tasks, c.links
             FROM (SELECT * FROM mcp_tasks.jobs j WHERE {IS_ACTIVE_JOB} ORDER BY total - processed, id) j
             LEFT JOIN LATERAL (
                 SELECT * FROM mcp_tasks.job_chunks WHERE job = j.id AND format <= $1 AND j.failures < $2
                 ORDER BY position LIMIT 1 FOR UPDATE SKIP LOCKED
             ) c ON true
             WHERE c.position IS NOT NULL OR j.processed = j.total OR j.failures >= $2
             LIMIT 1"
        );
        let tx = self.db.conn().await?.begin().await?;
        Ok(tx.opt(sql, &[&FORMAT, &FAILURES_BEFORE_GIVING_UP]).await?.map(|row| NextStep {
            job: row.get("id"),
            project: Project { key: row.get("project"), name: row.get::<_, &str>("name").into() },
            agent: row.get("agent"),
            has_failed: row.get("has_failed"),
            tx,
            row,
        }))
    }

    pub async fn count_job_failure(&self, job: Uuid, reason: &str) -> Result<()> {
        let sql = sql!(
            "UPDATE mcp_tasks.jobs j SET failures = least(failures + 1, $3), error = $2 WHERE id = $1 AND {IS_ACTIVE_JOB}"
        );
        self.db.conn().await?.execute(sql, &[&job, &reason, &FAILURES_BEFORE_GIVING_UP]).await?;
        Ok(())
    }

    pub async fn load_chunk(&self, NextStep { job, project, agent, tx, row, .. }: NextStep) -> Result<()> {
        let (position, format): (i64, i16) = (row.get("position"), row.get("format"));
        let chunk = Chunk::unpack(format, row.get("tasks"))?;
        let links = row.get::<_, Option<&[u8]>>("links").map(|links| ChunkLinks::unpack(format, links)).transpose()?;
        let place = Placement {
            project: &project,
            agent: &agent,
            first_id: row.get("first_id"),
            position: position as Node,
            created_at: row.get("created_at"),
            completed_at: None,
            now: row.get("now"),
        };
        let (mut rows, mut books) = (NewRows::default(), Bookkeeping::default());
        let ids = chunk.load(&links.unwrap_or_default(), &place, &mut rows, &mut books);
        drop((chunk, row));
        rows.send(&tx).await?;

        let mut announcement = Announcement::new(&project.name);
        announcement.add(TasksChanged::new("imported", &agent, ids.clone()));
        let notice = self.throttle.prepare(announcement);
        // Cancelling deletes the chunks first, so it waits for this one, and the job is still active here.
        let advance = sql!(
            "WITH loaded AS (DELETE FROM mcp_tasks.job_chunks WHERE job = $1 AND position = $2)
             UPDATE mcp_tasks.jobs SET processed = processed + $3, status = {JOB_RUNNING} WHERE id = $1"
        );
        let statements = vec![
            async { tx.execute(advance, &[&job, &position, &(ids.end - ids.start)]).await.map(drop) }.boxed(),
            books.record(&tx, &project, notice.payload.as_deref()),
            announce_jobs(&tx).boxed(),
        ];
        tx.commit_behind(pipeline(statements)).await?;
        self.throttle.committed(notice);
        Ok(())
    }
}

impl NextStep {
    pub fn has_chunk(&self) -> bool {
        self.row.get::<_, Option<i64>>("position").is_some()
    }
}
