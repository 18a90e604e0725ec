//! Handing a task to exactly one agent.

mod finish;
mod handoff;
mod holders;
pub mod leases;
mod pick;

use std::sync::Arc;
use std::time::Duration;

use mcp_actors::{Call, ErrorCode};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

pub use self::finish::{Finish, Finished, Outcome, Subject};
use self::handoff::Handoff;
pub use self::holders::Holder;
use super::edit::{Edit, Operation};
use super::request_keys::{Once, RequestKey};
use super::{Caller, Result, Store};
use crate::domain::fit::fit;
use crate::domain::task::{Status, Task, TaskId, Time};

/// With the handoff, a claim stays within the size of a reply to `mcp-tasks-get`.
const TASK_BYTES: usize = 28_000;

#[derive(Clone, Debug)]
pub enum Wanted {
    Task(TaskId),
    /// The first ready task that has all of these labels.
    Next(Vec<String>),
}

/// A task, or the reason why there is none.
#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff: Option<Handoff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease_expires_at: Option<Time>,
    /// `all done`, `all blocked` or `all taken`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl Operation for Wanted {
    type Output = Claim;

    async fn apply(self, edit: &mut Edit) -> Result<Claim> {
        match self {
            Self::Task(id) => {
                edit.load(&[id], &[]).await?;
                edit.check_claimable(id).await?;
                edit.take(id, &[]).await
            }
            Self::Next(labels) => edit.claim_next(labels, None).await,
        }
    }
}

impl Edit {
    /// Takes the first task that can be claimed. `last_resort` is taken only if there is no other.
    async fn claim_next(&mut self, labels: Vec<String>, last_resort: Option<TaskId>) -> Result<Claim> {
        let wanted = self.labelled(&labels).await?;
        let mut found = self.first_claimable(&wanted, None).await?;
        if found.is_some() && found == last_resort {
            found = self.first_claimable(&wanted, last_resort).await?.or(found);
        }
        let Some(id) = found else { return self.explain_no_task(&wanted).await };
        self.load(&[id], &[]).await?;
        self.take(id, &labels).await
    }

    async fn take(&mut self, id: TaskId, labels: &[String]) -> Result<Claim> {
        self.record(id).status = Status::InProgress;
        self.save("claimed").await?;
        let claim_id = format!("{id}-{:08x}", Uuid::new_v4().as_fields().0);
        let (leases, Caller { project, agent, principal, session, is_on_stdio }) = (&self.store.leases, &self.caller);
        let (expires_at, process) = (self.now + leases.duration, is_on_stdio.then_some(leases.process));
        let hold = async {
            let sql = "
                INSERT INTO mcp_tasks.claims
                    (project, task, id, agent, principal, session, labels, claimed_at, heard_at, expires_at, process)
                VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8, $9, $10)
                ON CONFLICT (project, task) DO UPDATE SET
                    id = $3, agent = $4, principal = $5, session = $6, labels = $7, claimed_at = $8, heard_at = $8,
                    expires_at = $9, process = $10, suspected_at = NULL, lapsed = false";
            #[rustfmt::skip]
            let held = self.tx.execute(sql, &[
                &project.key, &id, &claim_id, agent, principal, session, &labels, &self.now, &expires_at, &process,
            ]).await?;
            Ok(held)
        };
        let (_, task) = tokio::try_join!(hold, super::get::read_task(&self.tx, project, id))?;
        Ok(Claim {
            handoff: Some(Handoff::read(&self.tx, project, &task).await?),
            task: Some(fit(task, TASK_BYTES, Task::cut)),
            claim_id: Some(claim_id),
            lease_expires_at: Some(expires_at),
            ..Claim::default()
        })
    }
}

impl Store {
    /// Claims a task, waiting up to `seconds` for one.
    pub async fn claim(
        self: &Arc<Self>,
        caller: Caller,
        wanted: Wanted,
        seconds: u64,
        key: Option<RequestKey>,
        call: &Call,
    ) -> Result<Once<Claim>> {
        let (started, mut changes) = (Instant::now(), None);
        let mut deadline = started + Duration::from_secs(seconds);
        loop {
            let outcome = self.edit(caller.clone(), key.clone(), wanted.clone()).await;
            match &outcome {
                Ok(Once::First(Claim { task: None, .. })) => {}
                Err(refusal) if refusal.code == ErrorCode::Conflict => {}
                _ => return outcome,
            }
            // The holder may have died before any other process was there to notice.
            if changes.is_none()
                && seconds < leases::VERDICT.as_secs()
                && self.has_silent_holder(&caller.project).await?
            {
                deadline = started + leases::VERDICT;
            }
            if Instant::now() >= deadline {
                return outcome;
            }
            let Some(changes) = &mut changes else {
                // Look once more after subscribing, so that no change falls between the two.
                changes = Some(self.changes.subscribe());
                self.keep_leases();
                continue;
            };
            let given_up = call.begin_waiting();
            tokio::select! {
                biased;
                () = given_up.cancelled() => return outcome,
                () = sleep_until(deadline) => return outcome,
                () = changes.tasks_changed(&caller.project) => {}
            }
        }
    }
}
