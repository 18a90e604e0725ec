//! Storing the tasks of one call.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use mcp_actors::group::GroupWork;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::batch::{Batch, BatchLinks, Load, Placement, begin_with_ids, reserve_ids};
use super::changes::{Tally, announce_jobs};
use super::db::{Conn, Db};
use super::edit::{Edit, Operation};
use super::request_keys::{Once, RequestKey};
use super::{Caller, Result, Store};
use crate::domain::draft::Draft;
use crate::domain::graph::Node;
use crate::domain::job::{JobStatus, per_second};
use crate::domain::plan::{LateLink, Planner, Policy};
use crate::domain::project::Project;
use crate::domain::task::{TaskId, Time};
use crate::domain::warnings::Warnings;

const LISTED_IDS: usize = 200;
/// Larger calls gain nothing from company, and would keep small ones waiting.
const GROUPED_BYTES: usize = 32 * 1024;

/// One call's tasks, checked and encoded.
pub struct NewTasks {
    caller: Caller,
    job_id: Uuid,
    batch: Batch,
    links: BatchLinks,
    late_links: Vec<LateLink>,
    warnings: Vec<String>,
    started: Instant,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Created {
    pub success: bool,
    pub inserted_count: usize,
    pub duration_ms: i64,
    pub tasks_per_second: i64,
    pub job_id: Uuid,
    pub status: JobStatus,
    pub total_tasks: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<TaskId>,
    /// In place of `ids` when there are many: they are consecutive from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_id: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl NewTasks {
    pub fn new(caller: Caller, drafts: impl IntoIterator<Item = Draft>, mut warnings: Warnings) -> Result<Self> {
        let (started, mut planner, mut batch) = (Instant::now(), Planner::default(), Batch::default());
        for Draft { task, links, .. } in drafts {
            planner.add(&links, task.status.is_open());
            batch.push(task);
        }
        let plan = planner.resolve(Policy::Call, &mut warnings)?;
        let (links, warnings) = (BatchLinks::of(&plan, 0..batch.len() as Node), warnings.into_lines());
        Ok(Self { caller, job_id: Uuid::now_v7(), batch, links, late_links: plan.late_links, warnings, started })
    }

    fn load(&self, load: &mut Load, tally: &mut Tally, first_id: TaskId, now: Time) -> Range<TaskId> {
        let Caller { project, agent, .. } = &self.caller;
        let place = Placement { project, agent, first_id, position: 0, created_at: now, completed_at: Some(now), now };
        load.add(&self.batch, &self.links, &place);
        let ids = first_id..first_id + self.batch.len() as TaskId;
        tally.action = "created";
        tally.created(ids.clone(), now, self.batch.counts);
        ids
    }

    fn receipt(&self, ids: Range<TaskId>) -> Created {
        let (count, microseconds) = (self.batch.len(), self.started.elapsed().as_micros() as i64);
        Created {
            success: true,
            inserted_count: count,
            duration_ms: (microseconds + 999) / 1000,
            tasks_per_second: per_second(count as i64, microseconds),
            job_id: self.job_id,
            status: JobStatus::Completed,
            total_tasks: count,
            first_id: (count > LISTED_IDS).then_some(ids.start),
            ids: if count > LISTED_IDS { Vec::new() } else { ids.collect() },
            warnings: self.warnings.clone(),
        }
    }
}

impl Store {
    pub async fn create(self: &Arc<Self>, tasks: NewTasks, key: Option<RequestKey>) -> Result<Once<Created>> {
        // The rarer ways are boxed, so that they do not add to the size of each call's future.
        if key.is_some() || !tasks.late_links.is_empty() {
            return Box::pin(self.edit(tasks.caller.clone(), key, tasks)).await;
        }
        if tasks.batch.bytes() <= GROUPED_BYTES {
            return self.inserts.submit(tasks).await.map(Once::First);
        }
        let alone = PlainInserts(self.db.clone());
        Box::pin(self.writers.run(async move { Ok(Once::First(alone.run(&[tasks]).await?.remove(0))) })).await
    }
}

/// Calls that touch no stored task, and so need no project's lock.
pub struct PlainInserts(pub Db);

impl GroupWork for PlainInserts {
    type Item = NewTasks;
    type Receipt = Created;

    async fn run(&self, calls: &[NewTasks]) -> Result<Vec<Created>> {
        let count = calls.iter().map(|call| call.batch.len()).sum();
        let (tx, mut next_id, now) = begin_with_ids(self.0.conn().await?, count).await?;
        let (mut load, mut tallies) = (Load::default(), BTreeMap::<&Project, (Tally, &str)>::new());
        let mut placed = Vec::with_capacity(calls.len());
        for call in calls {
            let Caller { project, agent, .. } = &call.caller;
            let (tally, only_agent) = tallies.entry(project).or_insert((Tally::default(), agent));
            if only_agent != agent {
                *only_agent = "";
            }
            let ids = call.load(&mut load, tally, next_id, now);
            next_id = ids.end;
            placed.push((call, ids));
        }
        let count = async {
            for (project, (tally, agent)) in tallies {
                tally.record(&tx, project, agent, false).await?;
            }
            Ok(())
        };
        // An event is numbered under a lock that must be taken last; without one, all can be sent at once.
        if calls.iter().all(|call| call.batch.len() == 1) {
            tokio::try_join!(biased; load.send(&tx), count, record_jobs(&tx, &placed, now))?;
        } else {
            load.send(&tx).await?;
            count.await?;
            record_jobs(&tx, &placed, now).await?;
        }
        tx.commit().await?;
        Ok(placed.into_iter().map(|(call, ids)| call.receipt(ids)).collect())
    }
}

impl Operation for NewTasks {
    type Output = Created;

    async fn apply(self, edit: &mut Edit) -> Result<Created> {
        let (first_id, now) = reserve_ids(&edit.tx, self.batch.len()).await?;
        let mut load = Load::default();
        let ids = self.load(&mut load, &mut edit.tally, first_id, now);
        load.send(&edit.tx).await?;
        edit.link_new_tasks(ids.clone(), &self.late_links).await?;
        edit.record_tally().await?;
        record_jobs(&edit.tx, &[(&self, ids.clone())], now).await?;
        Ok(self.receipt(ids))
    }
}

/// A single task's job gets no event: the feed says only `tasks-changed`.
async fn record_jobs(tx: &Conn, placed: &[(&NewTasks, Range<TaskId>)], now: Time) -> Result<()> {
    let (jobs, (projects, agents)): (Vec<Uuid>, (Vec<i64>, Vec<&str>)) =
        placed.iter().map(|(call, _)| (call.job_id, (call.caller.project.key, &*call.caller.agent))).unzip();
    let (first_ids, totals): (Vec<TaskId>, Vec<i64>) =
        placed.iter().map(|(_, ids)| (ids.start, ids.end - ids.start)).unzip();
    let sql = "
        INSERT INTO mcp_tasks.jobs (id, project, agent, first_id, total, processed, status, created_at, completed_at, event)
        SELECT j.*, j.total, 2, $6, clock_timestamp(), CASE WHEN j.total > 1 THEN mcp_tasks.next_event() END
        FROM unnest($1::uuid[], $2::bigint[], $3::text[], $4::bigint[], $5::bigint[]) j (id, project, agent, first_id, total)";
    tx.execute(sql, &[&jobs, &projects, &agents, &first_ids, &totals, &now]).await?;
    if totals.iter().any(|total| *total > 1) {
        announce_jobs(tx).await?;
    }
    Ok(())
}
