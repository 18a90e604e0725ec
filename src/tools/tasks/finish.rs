//! `mcp-tasks-finish`

use mcp_actors::{Access, Call, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::checked;
use crate::domain::fields;
use crate::domain::task::TaskId;
use crate::store::claims::{Finish, Finished, Outcome, Subject};
use crate::store::request_keys::{Once, RequestKey};
use crate::tools::Context;

pub struct FinishTask(pub Context);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    claim_id: Option<String>,
    /// For a task that nobody has claimed
    id: Option<TaskId>,
    /// Default DONE. FAILED and RELEASED offer it again; NEEDS_INPUT asks a person
    outcome: Option<Outcome>,
    /// What the next agent should know, or your question
    result: Option<String>,
    /// Also claim the next task
    claim_next: Option<bool>,
    project: Option<String>,
    agent: Option<String>,
    request_key: Option<String>,
}

impl Tool for FinishTask {
    type Input = Input;
    type Output = Once<Finished>;

    const NAME: &str = "mcp-tasks-finish";
    const DESCRIPTION: &str =
        "End your work on a task. Returns the tasks that this unblocked, and next with claimNext.";
    const ACCESS: Access = Access::Write;

    async fn call(&self, input: Input, call: Call) -> Result<Self::Output, ToolError> {
        let claim_id = checked("claimId", input.claim_id, fields::name)?;
        let mut project = input.project;
        let subject = match (claim_id, input.id.filter(|id| *id != 0)) {
            (Some(claim_id), Some(id)) if !claim_id.starts_with(&format!("{id}-")) => {
                return Err(ToolError::validation(format!(
                    "That claimId is not a claim on task {id}; pass only one of them."
                )));
            }
            (Some(claim_id), _) => {
                if project.is_none() {
                    let own = self.0.store.project_of_claim(&claim_id).await?;
                    project = own.filter(|project| call.principal().may_see(project));
                }
                Subject::Claim(claim_id)
            }
            (None, Some(id)) => Subject::Unclaimed(id),
            (None, None) => {
                return Err(ToolError::validation("Pass claimId, or id for a task that nobody has claimed."));
            }
        };
        let caller = self.0.caller(&call, project.as_deref(), input.agent.as_deref())?;
        let had_nul = input.result.as_ref().is_some_and(|result| result.contains('\0'));
        let finish = Finish {
            subject,
            outcome: input.outcome.unwrap_or_default(),
            result: checked("result", input.result, fields::note)?,
            claim_next: input.claim_next == Some(true),
            warnings: had_nul.then(|| "Dropped a NUL character from the result".to_owned()).into_iter().collect(),
        };
        let key = RequestKey::new(input.request_key.as_deref(), &caller, Self::NAME, &finish);
        self.0.store.edit(caller, key, finish).await
    }
}
