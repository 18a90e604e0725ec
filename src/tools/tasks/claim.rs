//! `mcp-tasks-claim`

use mcp_actors::{Access, Call, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{checked, wait_seconds};
use crate::domain::fields;
use crate::domain::task::TaskId;
use crate::store::claims::{Claim, Wanted};
use crate::store::request_keys::{Once, RequestKey};
use crate::tools::Context;

pub struct ClaimTask(pub Context);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// Without it: the best ready task
    id: Option<TaskId>,
    /// Only a task with all of these
    labels: Option<Vec<String>>,
    /// Wait up to 45 s for work
    wait_seconds: Option<u64>,
    project: Option<String>,
    agent: Option<String>,
    request_key: Option<String>,
}

impl Tool for ClaimTask {
    type Input = Input;
    type Output = Once<Claim>;

    const NAME: &str = "mcp-tasks-claim";
    const DESCRIPTION: &str = "Take a task so that no other agent gets it. Returns claimId, the task and a handoff from \
                               earlier work, or the reason why there is none.";
    const ACCESS: Access = Access::Write;

    async fn call(&self, input: Input, call: Call) -> Result<Self::Output, ToolError> {
        let caller = self.0.caller(&call, input.project.as_deref(), input.agent.as_deref())?;
        let wanted = match input.id.filter(|id| *id != 0) {
            Some(id) => Wanted::Task(id),
            None => Wanted::Next(checked("labels", input.labels, fields::labels)?.unwrap_or_default()),
        };
        // Two agents that pick the same key must not be given the same claim.
        let key = RequestKey::new(input.request_key.as_deref(), &caller, (Self::NAME, &caller.agent), &wanted);
        self.0.store.claim(caller, wanted, wait_seconds(input.wait_seconds), key, &call).await
    }
}
