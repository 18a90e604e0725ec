//! A claim: one agent's hold on one task.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::caller::{Caller, Presence};
use super::task::{TaskId, Time};
use super::text::{counted, head};

/// What a claim for the next task asks for. `claimNext` asks for the same again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Wanted {
    pub labels: Vec<String>,
    pub parent: Option<TaskId>,
    /// A name besides the agent's own, or `*` for any.
    pub assignee: Option<String>,
}

/// How long this process's claims last.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub process: Uuid,
    pub lease: Duration,
    /// After a stdio holder has ended.
    pub resume: Duration,
}

/// A lapsed claim stays until someone else takes the task, so that its holder can still finish.
/// Its members are named as its columns are.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Claim {
    pub id: String,
    pub agent: String,
    pub principal: String,
    #[serde(flatten)]
    pub wanted: Wanted,
    pub worktree: Option<String>,
    pub branch: Option<String>,
    pub claimed_at: Time,
    pub heard_at: Time,
    pub expires_at: Time,
    /// The holder's stdio process.
    pub process: Option<Uuid>,
    /// It ends at `expires_at`, even while its process lives.
    pub is_leased: bool,
    pub resume_seconds: i32,
    pub lapsed: bool,
    /// What others have done to the task since the holder was last told.
    pub changes: Vec<String>,
    /// They changed what the work is, so the next `DONE` is refused.
    pub is_outdated: bool,
}

impl Claim {
    pub fn new(task: TaskId, caller: &Caller, wanted: Wanted, terms: Terms, now: Time) -> Self {
        Self {
            id: format!("{task}-{:08x}", Uuid::new_v4().as_fields().0),
            agent: caller.agent.clone(),
            principal: caller.principal.clone(),
            wanted,
            worktree: caller.worktree.clone(),
            branch: caller.branch.clone(),
            claimed_at: now,
            heard_at: now,
            expires_at: now + terms.lease,
            process: matches!(caller.presence, Presence::Process | Presence::SubAgent).then_some(terms.process),
            is_leased: caller.presence != Presence::Process,
            resume_seconds: terms.resume.as_secs().try_into().unwrap_or(i32::MAX),
            ..Self::default()
        }
    }

    /// The task that a claim's id begins with.
    pub fn task_of(claim_id: &str) -> Option<TaskId> {
        claim_id.split_once('-')?.0.parse().ok()
    }

    pub fn is_held_by(&self, caller: &Caller) -> bool {
        caller.presence != Presence::Onlooker && self.agent == caller.agent && self.principal == caller.principal
    }

    /// Whoever has a claim's id acts as its holder, and a next claim is kept alive in the same way.
    pub fn holder(&self, caller: &Caller) -> Caller {
        let presence = match caller.presence {
            Presence::Process if self.agent != caller.agent && self.is_leased => Presence::SubAgent,
            Presence::Onlooker => Presence::Anonymous,
            presence => presence,
        };
        Caller { agent: self.agent.clone(), principal: self.principal.clone(), presence, ..caller.clone() }
    }

    /// `held by agent-b for 9 more minutes`
    pub fn describe(&self, viewer: &Caller, now: Time) -> String {
        if self.is_held_by(viewer) && viewer.is_identified() {
            return format!("held by you, with claimId {}", self.id);
        }
        let minutes = ((self.expires_at - now).num_seconds() + 59) / 60;
        format!("held by {} for {}", head(&self.agent, 80), counted(minutes.max(1), "more minute"))
    }
}
