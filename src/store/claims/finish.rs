//! Ending an attempt at a task.

use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Claim, Holder};
use crate::domain::limits::FAILURES_BEFORE_ASKING;
use crate::domain::task::{NoteKind, Status, TaskId};
use crate::domain::text::{head, quoted};
use crate::domain::words::words;
use crate::store::edit::{Edit, Operation};
use crate::store::get::why_not_ready;
use crate::store::update::Effects;
use crate::store::{Result, Store};

words! {
    #[derive(Default)]
    Outcome {
        #[default]
        Done = 1 "DONE",
        Failed = 2 "FAILED",
        Released = 3 "RELEASED",
        NeedsInput = 4 "NEEDS_INPUT",
    }
}

#[derive(Debug)]
pub enum Subject {
    Claim(String),
    Unclaimed(TaskId),
}

#[derive(Debug)]
pub struct Finish {
    pub subject: Subject,
    pub outcome: Outcome,
    pub result: Option<String>,
    pub claim_next: bool,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finished {
    pub id: TaskId,
    pub status: Status,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_input: bool,
    #[serde(flatten)]
    pub effects: Effects,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<Claim>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl Store {
    /// The project of a claim, so that finishing need not name it again.
    pub async fn project_of_claim(&self, claim_id: &str) -> Result<Option<String>> {
        let sql = "SELECT (SELECT name FROM mcp_tasks.projects WHERE id = project) FROM mcp_tasks.claims WHERE id = $1";
        Ok(self.db.conn().await?.opt(sql, &[&claim_id]).await?.map(|row| row.get(0)))
    }
}

impl Operation for Finish {
    type Output = Finished;

    async fn apply(self, edit: &mut Edit) -> Result<Finished> {
        let (id, labels) = match self.subject {
            Subject::Claim(claim_id) => end_claim(edit, &claim_id).await?,
            Subject::Unclaimed(id) => (check_unclaimed(edit, id, self.outcome).await?, Vec::new()),
        };
        let record = edit.record(id);
        record.status = if self.outcome == Outcome::Done { Status::Done } else { Status::Todo };
        record.failures = record.failures.saturating_add((self.outcome == Outcome::Failed).into());
        record.needs_input |= self.outcome == Outcome::NeedsInput || record.failures >= FAILURES_BEFORE_ASKING;
        let (status, needs_input) = (record.status, record.needs_input && record.status == Status::Todo);
        let (action, kind) = match self.outcome {
            Outcome::Done => ("finished", NoteKind::Done),
            Outcome::Failed => ("failed", NoteKind::Failed),
            Outcome::Released => ("released", NoteKind::Released),
            Outcome::NeedsInput => ("asked", NoteKind::NeedsInput),
        };
        // A person who is asked to step in must see why, even if the agent said nothing.
        let unexplained = match self.outcome {
            Outcome::Failed => Some("Failed, with no reason given.".to_owned()),
            Outcome::NeedsInput => Some("Needs a person, with no question given.".to_owned()),
            Outcome::Done | Outcome::Released => None,
        };
        if let Some(text) = self.result.or(unexplained) {
            edit.note(id, kind, text);
        }
        let unblocked = edit.save(action).await?;
        edit.mark_written();
        let effects = Effects::of(edit, unblocked);
        // Other work comes before another attempt at the same task.
        let next = if self.claim_next { Some(edit.claim_next(labels, Some(id)).await?) } else { None };
        Ok(Finished { id, status, needs_input, effects, next, warnings: self.warnings })
    }
}

/// Loads the claim's task, and goes on under the holder's name. Returns the labels that the claim asked for.
async fn end_claim(edit: &mut Edit, claim_id: &str) -> Result<(TaskId, Vec<String>)> {
    let sql = "DELETE FROM mcp_tasks.claims WHERE id = $2 AND project + 0 = $1 RETURNING task, agent, labels";
    if let Some(row) = edit.tx.opt(sql, &[&edit.project(), &claim_id]).await? {
        edit.caller.agent = row.get(1);
        edit.load(&[row.get(0)], &[]).await?;
        return Ok((row.get(0), row.get(2)));
    }
    let Some(id) = claim_id.split_once('-').and_then(|(id, _)| id.parse().ok()) else {
        return Err(ToolError::not_found(format!(
            "There is no claim {}. Pass the claimId that mcp-tasks-claim gave; mcp-tasks-summary lists yours.",
            quoted(claim_id)
        )));
    };
    edit.load(&[id], &[]).await?;
    let state = match Holder::of(&edit.tx, &edit.caller, id).await? {
        Some(holder) => holder.describe(),
        None => edit.record(id).status.to_string(),
    };
    Err(ToolError::conflict(format!(
        "Claim {} has ended: task {id} is now {state}. Nothing was stored; to keep your result, add it as a note.",
        head(claim_id, 40).escape_debug()
    )))
}

async fn check_unclaimed(edit: &mut Edit, id: TaskId, outcome: Outcome) -> Result<TaskId> {
    edit.load(&[id], &[]).await?;
    if let Some(holder) = Holder::of(&edit.tx, &edit.caller, id).await? {
        return Err(ToolError::conflict(format!(
            "Task {id} is {}. Only its holder can finish it, by claimId.",
            holder.describe()
        )));
    }
    let record = edit.record(id);
    if !record.status.is_open() {
        return Err(ToolError::conflict(format!("Task {id} is {} already.", record.status)));
    }
    let obstacles = record.obstacles().of_other_tasks();
    if outcome == Outcome::Done
        && let Some(reason) = why_not_ready(&edit.tx, edit.project(), id, obstacles).await?
    {
        return Err(ToolError::conflict(format!(
            "Task {id} cannot be finished yet: {reason}. To close it all the same, set its status with mcp-tasks-update."
        )));
    }
    edit.end_claims(&[id]).await?;
    Ok(id)
}
