//! `mcp-tasks`

use mcp_actors::{Access, Call, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{Limited, faultless};
use crate::domain::draft::{Draft, Read};
use crate::store::create::{Created, NewTasks};
use crate::store::request_keys::{Once, RequestKey};
use crate::tools::Context;

/// Encoding more than this would hold up the other calls on the thread.
const ENCODED_IN_PLACE: usize = 200;

pub struct Create(pub Context);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    tasks: Limited<Read<Draft>>,
    project: Option<String>,
    agent: Option<String>,
    /// Any unique text; a repeat returns the first result
    request_key: Option<String>,
}

impl Tool for Create {
    type Input = Input;
    type Output = Once<Created>;

    const NAME: &str = "mcp-tasks";
    const DESCRIPTION: &str = "Create 1 to 5000 tasks, all or nothing. A whole plan goes in one call: link tasks by key. Returns ids in order.";
    const ACCESS: Access = Access::Write;

    async fn call(&self, input: Input, call: Call) -> Result<Self::Output, ToolError> {
        let caller = self.0.caller(&call, input.project.as_deref(), input.agent.as_deref())?;
        let is_large = input.tasks.len() > ENCODED_IN_PLACE;
        let prepare = move || {
            let tasks = input.tasks.checked("tasks", "split it, or use mcp-tasks-from-file")?;
            let (drafts, warnings) = faultless(tasks, "task")?;
            let key = RequestKey::new(input.request_key.as_deref(), &caller, Self::NAME, &drafts);
            Ok::<_, ToolError>((NewTasks::new(caller, drafts, warnings)?, key))
        };
        let (tasks, key) = if is_large {
            tokio::task::spawn_blocking(prepare).await.map_err(ToolError::internal)??
        } else {
            prepare()?
        };
        self.0.store.create(tasks, key).await
    }
}
