//! Renewing the claims of living agents, and offering a dead agent's task again.
//!
//! A stdio process lives as long as its agent, so its claims carry a heartbeat. Silence alone is no death, as
//! the database may have been away or the machine asleep: whoever notices it leaves a mark, and the claim
//! lapses only if the holder does not clear that mark in time. Other claims last until their lease ends.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Once};
use std::time::Duration;

use mcp_actors::ToolError;
use parking_lot::Mutex;
use uuid::Uuid;

use crate::domain::project::Project;
use crate::domain::task::{Status, TaskId, Time};
use crate::store::db::Conn;
use crate::store::edit::{Edit, Operation};
use crate::store::rows::firsts;
use crate::store::{Caller, Result, Store};

const TICK: Duration = Duration::from_secs(2);
/// From noticing a silent holder until its claim has lapsed or been confirmed.
pub const VERDICT: Duration = Duration::from_secs(7);
/// How long holders without a heartbeat get to report in after an outage.
const GRACE: Duration = Duration::from_mins(2);
/// Callers between two ticks; agents' names come from clients.
const MOST_CALLERS: usize = 50_000;

const IS_SILENT: &str = "c.process IS NOT NULL AND c.heard_at < clock_timestamp() - interval '5 seconds'";

/// `$1` is how long after the database's start no lease ends.
const IS_DUE: &str = "CASE WHEN c.process IS NULL
    THEN c.expires_at < clock_timestamp() AND clock_timestamp() > pg_postmaster_start_time() + $1 * interval '1 second'
    ELSE c.suspected_at BETWEEN pg_postmaster_start_time() AND clock_timestamp() - interval '4 seconds' END";

/// A credential, an agent's name and its session.
type Visitor = (String, String, Option<String>);

pub struct Leases {
    pub duration: Duration,
    pub process: Uuid,
    visitors: Mutex<HashSet<Visitor>>,
    /// On the database's clock, which goes on while this machine sleeps.
    last_tick: Mutex<Option<Time>>,
    ticking: Once,
}

impl Leases {
    pub fn new(duration: Duration) -> Self {
        Self {
            duration,
            process: Uuid::new_v4(),
            visitors: Mutex::default(),
            last_tick: Mutex::default(),
            ticking: Once::new(),
        }
    }

    /// Renews the caller's claims with the next tick.
    pub fn note_call(&self, principal: &str, agent: &str, session: Option<&str>) {
        let mut visitors = self.visitors.lock();
        if visitors.len() < MOST_CALLERS {
            visitors.insert((principal.into(), agent.into(), session.map(Into::into)));
        }
    }

    fn grace(&self) -> f64 {
        self.duration.min(GRACE).as_secs_f64()
    }
}

impl Store {
    /// From now on this process tends leases every few seconds.
    pub fn keep_leases(self: &Arc<Self>) {
        self.leases.ticking.call_once(|| {
            let store = self.clone();
            self.runtime.spawn(async move {
                let mut lapsing: Option<tokio::task::JoinHandle<()>> = None;
                loop {
                    // Lapsing waits for project locks, and must not hold up the next heartbeat.
                    if let Ok(due) = store.tick().await
                        && !due.is_empty()
                        && lapsing.as_ref().is_none_or(|task| task.is_finished())
                    {
                        let store = store.clone();
                        lapsing = Some(tokio::spawn(async move { _ = store.lapse(due, None).await }));
                    }
                    tokio::time::sleep(TICK.min(store.leases.duration / 4)).await;
                }
            });
        });
    }

    /// One round of what [`Store::keep_leases`] does, for a command that is soon over.
    pub async fn tend_leases(self: &Arc<Self>) -> Result<()> {
        let due = self.tick_on(self.db.conn().await?).await?;
        self.lapse(due, None).await
    }

    /// Offers this process's tasks again at once, as it is about to exit.
    pub async fn release_own_claims(self: &Arc<Self>) -> Result<()> {
        let sql = "SELECT (SELECT name FROM mcp_tasks.projects WHERE id = project), task FROM mcp_tasks.claims
                   WHERE NOT lapsed AND process = $1";
        let rows = self.db.conn().await?.rows(sql, &[&self.leases.process]).await?;
        self.lapse(rows.iter().map(|row| (row.get(0), row.get(1))).collect(), Some(self.leases.process)).await
    }

    pub(super) async fn has_silent_holder(&self, project: &Project) -> Result<bool> {
        let sql =
            format!("SELECT FROM mcp_tasks.claims c WHERE c.project = $1 AND NOT c.lapsed AND {IS_SILENT} LIMIT 1");
        Ok(self.db.conn().await?.opt(&sql, &[&project.key]).await?.is_some())
    }

    async fn tick(&self) -> Result<Vec<(String, TaskId)>> {
        self.tick_on(self.db.reserved().await?).await
    }

    /// Renews and marks claims. Returns those that are due to lapse, with their project's name.
    async fn tick_on(&self, conn: Conn) -> Result<Vec<(String, TaskId)>> {
        let row =
            conn.one("SELECT clock_timestamp(), EXISTS (SELECT FROM mcp_tasks.claims WHERE NOT lapsed)", &[]).await?;
        let (now, has_claims): (Time, bool) = (row.get(0), row.get(1));
        let leases = &self.leases;
        let visitors = leases.visitors.lock().clone();
        // If this process could not reach the database for a while, holders may not have either.
        let was_away = leases.last_tick.lock().is_some_and(|last| now - last > chrono::TimeDelta::seconds(10));
        let mut due = Vec::new();
        if has_claims {
            self.renew(&conn, &visitors, was_away).await?;
            let sql = format!(
                "SELECT (SELECT name FROM mcp_tasks.projects WHERE id = c.project), c.task FROM mcp_tasks.claims c
                 WHERE NOT c.lapsed AND {IS_DUE}"
            );
            due = conn.rows(&sql, &[&self.start_grace()]).await?.iter().map(|row| (row.get(0), row.get(1))).collect();
        }
        leases.visitors.lock().retain(|visitor| !visitors.contains(visitor));
        *leases.last_tick.lock() = Some(now);
        Ok(due)
    }

    async fn renew(&self, conn: &Conn, visitors: &HashSet<Visitor>, was_away: bool) -> Result<()> {
        // Rows that a transaction has locked are being finished or taken over, so skipping them loses nothing.
        let sql = format!(
            "WITH visitors AS MATERIALIZED (
                 SELECT * FROM unnest($2::text[], $3::text[], $4::text[]) v (principal, agent, session)
             ), judged AS (
                 SELECT c.ctid AS place, coalesce(c.process = $1, false) AS is_ours, coalesce({IS_SILENT}, false) AS is_silent,
                     coalesce(c.suspected_at < pg_postmaster_start_time(), true) OR $7 AS needs_mark,
                     (c.principal, c.agent) IN (SELECT principal, agent FROM visitors)
                         OR coalesce(c.session IN (SELECT session FROM visitors), false) AS has_called
                 FROM mcp_tasks.claims c WHERE NOT c.lapsed
             ), touched AS (
                 SELECT j.* FROM judged j, LATERAL (
                     SELECT FROM mcp_tasks.claims WHERE ctid = j.place FOR UPDATE SKIP LOCKED
                 ) locked WHERE is_ours OR has_called OR (is_silent AND needs_mark) OR $7
             )
             UPDATE mcp_tasks.claims c SET
                 heard_at = CASE WHEN is_ours THEN clock_timestamp() ELSE heard_at END,
                 suspected_at = CASE WHEN is_ours THEN NULL WHEN is_silent AND needs_mark THEN clock_timestamp() ELSE suspected_at END,
                 expires_at = greatest(expires_at,
                     clock_timestamp() + CASE WHEN is_ours OR has_called THEN $5 WHEN $7 THEN $6 END * interval '1 second')
             FROM touched t WHERE c.ctid = t.place"
        );
        let (principals, agents, sessions): (Vec<&str>, Vec<&str>, Vec<Option<&str>>) =
            visitors.iter().map(|(principal, agent, session)| (&**principal, &**agent, session.as_deref())).collect();
        let leases = &self.leases;
        let (duration, grace) = (leases.duration.as_secs_f64(), leases.grace());
        conn.execute(&sql, &[&leases.process, &principals, &agents, &sessions, &duration, &grace, &was_away]).await?;
        Ok(())
    }

    /// The private database starts whenever it is needed, so its start is no sign of an outage.
    fn start_grace(&self) -> f64 {
        if self.db.is_private() { 0.0 } else { self.leases.grace() }
    }

    async fn lapse(self: &Arc<Self>, claims: Vec<(String, TaskId)>, leaving: Option<Uuid>) -> Result<()> {
        let mut by_project = BTreeMap::<String, Vec<TaskId>>::new();
        claims.into_iter().for_each(|(project, task)| by_project.entry(project).or_default().push(task));
        for (project, tasks) in by_project {
            let caller = Caller::on_behalf_of("server", Project::named(&project).map_err(ToolError::internal)?);
            self.edit(caller, None, Lapse { tasks, leaving }).await?;
        }
        Ok(())
    }
}

/// Checks again under the project's lock, as the holder may have reported in.
struct Lapse {
    tasks: Vec<TaskId>,
    leaving: Option<Uuid>,
}

impl Operation for Lapse {
    type Output = ();

    async fn apply(self, edit: &mut Edit) -> Result<()> {
        let sql = format!(
            "UPDATE mcp_tasks.claims c SET lapsed = true
             WHERE c.project = $2 AND c.task = ANY($3) AND NOT c.lapsed AND (c.process = $4 OR {IS_DUE}) RETURNING c.task"
        );
        let rows =
            edit.tx.rows(&sql, &[&edit.store.start_grace(), &edit.project(), &self.tasks, &self.leaving]).await?;
        let lapsed: Vec<TaskId> = firsts(rows);
        edit.load(&lapsed, &[]).await?;
        lapsed.iter().for_each(|id| edit.record(*id).status = Status::Todo);
        edit.save("lapsed").await.map(drop)
    }
}
