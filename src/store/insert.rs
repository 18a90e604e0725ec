//! Calls that create tasks and touch no stored one, and so need no project's lock.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use futures_util::FutureExt;
use mcp_actors::group::GroupWork;
use tokio::sync::Notify;
use uuid::Uuid;

use super::Result;
use super::bookkeeping::Bookkeeping;
use super::changes::Throttle;
use super::chunk::{Chunk, ChunkLinks, Placement};
use super::db::{Db, despite_deadlocks};
use super::jobs::{CallJob, record_calls};
use super::new_rows::NewRows;
use super::search::open_namesakes;
use super::writes::pipeline;
use crate::domain::announcement::{Announcement, Offers, TasksChanged};
use crate::domain::caller::Caller;
use crate::domain::project::Project;
use crate::domain::task::TaskId;

/// One call's tasks, encoded.
pub struct Insert {
    pub caller: Caller,
    pub job_id: Uuid,
    pub chunk: Chunk,
    pub links: ChunkLinks,
    /// To look for among the open tasks.
    pub titles: Vec<String>,
}

pub struct Inserted {
    pub ids: Range<TaskId>,
    /// For each of the titles, an open task that had it already.
    pub namesakes: Vec<Option<TaskId>>,
}

#[derive(Clone)]
pub struct Inserts {
    pub(super) db: Db,
    pub(super) throttle: Throttle,
    pub(super) indexer: Arc<Notify>,
}

impl GroupWork for Inserts {
    type Item = Insert;
    type Receipt = Inserted;

    async fn run(&self, calls: &[Insert]) -> Result<Vec<Inserted>> {
        despite_deadlocks(|| self.store(calls)).await
    }
}

impl Inserts {
    async fn store(&self, calls: &[Insert]) -> Result<Vec<Inserted>> {
        let count: usize = calls.iter().map(|call| call.chunk.len()).sum();
        let titles = calls.iter().flat_map(|call| call.titles.iter().map(|title| (call.caller.project.key, &**title)));
        let titles: Vec<(i64, &str)> = titles.collect();
        let tx = self.db.conn().await?.into_transaction();
        let start = async {
            tx.one("SELECT mcp_tasks.reserve_ids($1) AS first_id, mcp_tasks.stamp() AS now", &[&(count as i64)]).await
        };
        let ((), start, namesakes) = tokio::try_join!(biased; tx.begin(""), start, open_namesakes(&tx, &titles))?;
        let (mut next_id, now) = (start.get("first_id"), start.get("now"));

        let mut rows = NewRows::default();
        let mut projects = BTreeMap::<&Project, (Bookkeeping, Announcement)>::new();
        let (mut jobs, mut receipts, mut namesakes) = (Vec::new(), Vec::new(), namesakes.into_iter());
        for call in calls {
            let Caller { project, agent, .. } = &call.caller;
            let (books, announcement) =
                projects.entry(project).or_insert_with(|| (Bookkeeping::default(), Announcement::new(&project.name)));
            let place = Placement {
                project,
                agent,
                first_id: next_id,
                position: 0,
                created_at: now,
                completed_at: Some(now),
                now,
            };
            let ids = call.chunk.load(&call.links, &place, &mut rows, books);
            announcement.add(TasksChanged::new("created", agent, ids.clone()));
            announcement.offers.add(Offers::of(ids.clone()));
            next_id = ids.end;
            jobs.push(CallJob { id: call.job_id, project: project.key, agent: agent.clone(), ids: ids.clone() });
            receipts.push(Inserted { ids, namesakes: namesakes.by_ref().take(call.titles.len()).collect() });
        }
        rows.send(&tx).await?;

        let projects: Vec<_> = projects
            .into_iter()
            .map(|(project, (books, announcement))| (project, books, self.throttle.prepare(announcement)))
            .collect();
        let mut statements = Vec::new();
        for (project, books, notice) in &projects {
            statements.push(books.record(&tx, project, notice.payload.as_deref()));
        }
        statements.push(record_calls(&tx, &jobs, now).boxed());
        tx.commit_behind(pipeline(statements)).await?;
        projects.into_iter().for_each(|(.., notice)| self.throttle.committed(notice));
        self.indexer.notify_one();
        Ok(receipts)
    }
}
