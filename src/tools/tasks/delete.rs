//! `mcp-tasks-delete`

use mcp_actors::{Access, Call, Hints, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{self, Limited};
use crate::domain::task::TaskId;
use crate::store::delete::{Deleted, Deletion};
use crate::store::request_keys::{Once, RequestKey};
use crate::tools::Context;

pub struct Delete(pub Context);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    ids: Limited<TaskId>,
    project: Option<String>,
    agent: Option<String>,
    request_key: Option<String>,
}

impl Tool for Delete {
    type Input = Input;
    type Output = Once<Deleted>;

    const NAME: &str = "mcp-tasks-delete";
    const DESCRIPTION: &str = "Delete tasks; a parent only with its subtasks. mcp-tasks-update can restore them.";
    const ACCESS: Access = Access::Write;
    const HINTS: Hints = Hints { destructive: true, ..Hints::NONE };

    async fn call(&self, input: Input, call: Call) -> Result<Self::Output, ToolError> {
        let caller = self.0.caller(&call, input.project.as_deref(), input.agent.as_deref())?;
        let ids = arguments::ids(input.ids)?;
        let key = RequestKey::new(input.request_key.as_deref(), &caller, Self::NAME, &ids);
        self.0.store.edit(caller, key, Deletion(ids)).await
    }
}
