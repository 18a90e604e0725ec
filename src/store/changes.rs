//! What every write records as its last step, and how other processes learn of it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Once;

use serde::{Deserialize, Serialize};
use tokio::sync::{broadcast, mpsc};

use super::Result;
use super::db::{Conn, Db, Signal};
use crate::domain::project::Project;
use crate::domain::task::{Status, TaskId, Time};

const CHANNEL: &str = "mcp_tasks";
const JOBS_PAYLOAD: &str = "jobs";
/// A notification holds 8,000 bytes.
const LISTED_IDS: usize = 100;

/// Tasks by status, or a change in them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts(pub [i64; 4]);

impl Counts {
    pub fn add(&mut self, status: Status, count: i64) {
        self.0[status as usize] += count;
    }

    pub fn add_all(&mut self, other: Counts) {
        Status::ALL.iter().for_each(|status| self.add(*status, other.of(*status)));
    }

    pub fn of(&self, status: Status) -> i64 {
        self.0[status as usize]
    }

    pub fn total(&self) -> i64 {
        self.0.iter().sum()
    }

    /// `CANCELLED` is left out when there are none.
    pub fn by_status(&self) -> BTreeMap<Status, i64> {
        let counts = Status::ALL.iter().map(|status| (*status, self.of(*status)));
        counts.filter(|count| *count != (Status::Cancelled, 0)).collect()
    }

    pub async fn read(conn: &Conn, project: &Project) -> Result<Self> {
        let sql = "SELECT sum(todo)::bigint, sum(in_progress)::bigint, sum(done)::bigint, sum(cancelled)::bigint
                   FROM mcp_tasks.counts WHERE project = $1";
        let row = conn.one(sql, &[&project.key]).await?;
        Ok(Self(std::array::from_fn(|status| row.get::<_, Option<i64>>(status).unwrap_or(0))))
    }
}

/// The data of a `tasks-changed` event.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TasksChanged {
    pub project: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub action: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// Left out when there are many, or they are unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<TaskId>,
}

/// What one transaction did to one project.
#[derive(Debug, Default)]
pub struct Tally {
    pub action: &'static str,
    pub counts: Counts,
    touched: Vec<TaskId>,
    touched_count: usize,
    unindexed: Vec<Range<TaskId>>,
    arrived: Option<(Time, Range<TaskId>)>,
}

impl Tally {
    pub fn touch(&mut self, ids: Range<TaskId>) {
        if ids.end - ids.start == 1 && self.touched.contains(&ids.start) {
            return;
        }
        self.touched_count += (ids.end - ids.start) as usize;
        self.touched.extend(ids.take(LISTED_IDS - self.touched.len()));
    }

    /// Their text is new, so a search must read it until the indexer has.
    pub fn index_later(&mut self, ids: Range<TaskId>) {
        match self.unindexed.last_mut() {
            Some(last) if last.end == ids.start => last.end = ids.end,
            _ => self.unindexed.push(ids),
        }
    }

    /// New tasks lie among `ids`. All that one transaction creates have the same `changed_at`.
    pub fn arrived(&mut self, ids: Range<TaskId>, changed_at: Time) {
        let (_, all) = self.arrived.get_or_insert((changed_at, ids.clone()));
        *all = all.start.min(ids.start)..all.end.max(ids.end);
        self.index_later(ids);
    }

    pub fn created(&mut self, ids: Range<TaskId>, changed_at: Time, counts: Counts) {
        self.counts.add_all(counts);
        self.touch(ids.clone());
        self.arrived(ids, changed_at);
    }

    pub fn is_empty(&self) -> bool {
        self.touched_count == 0
    }

    /// Locks a row of counts until commit. Take other row locks before it, and projects in order.
    pub async fn record(self, tx: &Conn, project: &Project, agent: &str, holds_project_lock: bool) -> Result<()> {
        let news = TasksChanged {
            project: project.name.to_string(),
            action: self.action.into(),
            agent: agent.into(),
            count: Some(self.touched_count),
            ids: if self.touched_count > LISTED_IDS { Vec::new() } else { self.touched },
        };
        let (firsts, lasts): (Vec<TaskId>, Vec<TaskId>) =
            self.unindexed.iter().map(|ids| (ids.start, ids.end - 1)).unzip();
        let sql = "
            WITH named AS (
                INSERT INTO mcp_tasks.projects VALUES ($1, $2) ON CONFLICT DO NOTHING
            ), counted AS (
                INSERT INTO mcp_tasks.counts AS c (project, slot, todo, in_progress, done, cancelled)
                VALUES ($1, CASE WHEN $3 THEN 0 ELSE 1 + pg_backend_pid() % 15 END, $4, $5, $6, $7)
                ON CONFLICT (project, slot) DO UPDATE SET
                    todo = c.todo + $4, in_progress = c.in_progress + $5, done = c.done + $6,
                    cancelled = c.cancelled + $7, revision = c.revision + 1
            ), queued AS (
                INSERT INTO mcp_tasks.search_backlog SELECT $1, * FROM unnest($8::bigint[], $9::bigint[])
            ), arrived AS (
                INSERT INTO mcp_tasks.arrivals SELECT $1, $12, $13, $14 - 1 WHERE $12 IS NOT NULL
            )
            SELECT pg_notify($10, $11)";
        let ([todo, in_progress, done, cancelled], name) = (self.counts.0, &*project.name);
        let news = serde_json::to_string(&news).expect("plain data");
        let (arrived_at, arrived) = self.arrived.map_or((None, 0..0), |(at, ids)| (Some(at), ids));
        #[rustfmt::skip]
        tx.execute(sql, &[
            &project.key, &name, &holds_project_lock, &todo, &in_progress, &done, &cancelled, &firsts, &lasts,
            &CHANNEL, &news, &arrived_at, &arrived.start, &arrived.end,
        ]).await?;
        Ok(())
    }
}

/// Wakes every job supervisor once `tx` commits.
pub async fn announce_jobs(tx: &Conn) -> Result<()> {
    tx.execute("SELECT pg_notify($1, $2)", &[&CHANNEL, &JOBS_PAYLOAD]).await?;
    Ok(())
}

/// A reason to read the tables again; never the truth itself.
#[derive(Clone, Debug)]
pub enum Change {
    Tasks(TasksChanged),
    Jobs,
    /// Notifications may have been missed.
    Unknown,
}

/// The changes made by every process, this one included.
pub struct Changes {
    db: Db,
    sender: broadcast::Sender<Change>,
    listening: Once,
    runtime: tokio::runtime::Handle,
}

pub struct Subscription(broadcast::Receiver<Change>);

impl Changes {
    pub fn new(db: Db) -> Self {
        let (sender, runtime) = (broadcast::Sender::new(1024), tokio::runtime::Handle::current());
        Self { db, sender, listening: Once::new(), runtime }
    }

    /// Subscribe before reading, so that no change can fall between the two.
    pub fn subscribe(&self) -> Subscription {
        let subscription = Subscription(self.sender.subscribe());
        // Most commands never wait, and are spared the connection.
        self.listening.call_once(|| {
            self.runtime.spawn(relay(self.db.clone(), self.db.listen(CHANNEL), self.sender.clone()));
        });
        subscription
    }
}

impl Subscription {
    pub async fn next(&mut self) -> Change {
        match self.0.recv().await {
            Ok(change) => change,
            Err(broadcast::error::RecvError::Lagged(_)) => Change::Unknown,
            Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
        }
    }

    pub async fn tasks_changed(&mut self, project: &Project) {
        self.until(|change| matches!(change, Change::Tasks(news) if *news.project == *project.name)).await;
    }

    pub async fn jobs_changed(&mut self) {
        self.until(|change| matches!(change, Change::Jobs)).await;
    }

    /// For a caller that is about to read the tables, which covers whatever is queued.
    pub fn skip_queued(&mut self) {
        self.0 = self.0.resubscribe();
    }

    async fn until(&mut self, matters: impl Fn(&Change) -> bool) {
        loop {
            let change = self.next().await;
            if matches!(change, Change::Unknown) || matters(&change) {
                return self.skip_queued();
            }
        }
    }
}

async fn relay(db: Db, mut signals: mpsc::Receiver<Signal>, sender: broadcast::Sender<Change>) {
    let mut seen: Option<HashMap<String, i64>> = None;
    while let Some(signal) = signals.recv().await {
        let changes = match signal {
            Signal::Payload(payload) if payload == JOBS_PAYLOAD => vec![Change::Jobs],
            Signal::Payload(payload) => vec![serde_json::from_str(&payload).map_or(Change::Unknown, Change::Tasks)],
            Signal::Resync => vec![Change::Unknown],
            Signal::Poll => poll(&db, &mut seen).await.unwrap_or_default(),
        };
        changes.into_iter().for_each(|change| _ = sender.send(change));
    }
}

/// Finds the projects whose revision has moved, where notifications do not arrive.
async fn poll(db: &Db, seen: &mut Option<HashMap<String, i64>>) -> Result<Vec<Change>> {
    let sql = "SELECT p.name, (SELECT sum(revision)::bigint FROM mcp_tasks.counts WHERE project = p.id)
               FROM mcp_tasks.projects p";
    let rows = db.conn().await?.rows(sql, &[]).await?;
    let revisions = rows.iter().map(|row| (row.get(0), row.get::<_, Option<i64>>(1).unwrap_or(0))).collect();
    let Some(before) = seen.replace(revisions) else { return Ok(vec![Change::Unknown]) };
    let moved = seen.iter().flatten().filter(|(project, revision)| before.get(*project) != Some(revision));
    let moved =
        moved.map(|(project, _)| Change::Tasks(TasksChanged { project: project.clone(), ..Default::default() }));
    Ok(moved.chain([Change::Jobs]).collect())
}
