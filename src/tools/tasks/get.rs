//! `mcp-tasks-get`

use mcp_actors::{Access, Call, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{self, Limited};
use crate::domain::task::TaskId;
use crate::store::get::Gotten;
use crate::tools::Context;

pub struct Get(pub Context);

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    ids: Limited<TaskId>,
    /// Also who changed what
    history: Option<bool>,
    cursor: Option<String>,
    project: Option<String>,
    agent: Option<String>,
}

impl Tool for Get {
    type Input = Input;
    type Output = Gotten;

    const NAME: &str = "mcp-tasks-get";
    const DESCRIPTION: &str = "Read tasks in full: details, notes, subtasks, who holds each and why it is not ready.";
    const ACCESS: Access = Access::Read;

    async fn call(&self, input: Input, call: Call) -> Result<Gotten, ToolError> {
        let caller = self.0.caller(&call, input.project.as_deref(), input.agent.as_deref())?;
        let ids = arguments::ids(input.ids)?;
        self.0.store.get(&caller, &ids, input.history == Some(true), input.cursor.as_deref()).await
    }
}
