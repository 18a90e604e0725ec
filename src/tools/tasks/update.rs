//! `mcp-tasks-update`

use mcp_actors::{Access, Call, Hints, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::{Limited, faultless};
use crate::domain::draft::Read;
use crate::domain::update::Update;
use crate::store::request_keys::{Once, RequestKey};
use crate::store::update::{Updated, Updates};
use crate::tools::Context;

pub struct UpdateTasks(pub Context);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    updates: Limited<Read<Update>>,
    project: Option<String>,
    agent: Option<String>,
    request_key: Option<String>,
}

impl Tool for UpdateTasks {
    type Input = Input;
    type Output = Once<Updated>;

    const NAME: &str = "mcp-tasks-update";
    const DESCRIPTION: &str = "Change tasks or add notes, all or nothing. Only given fields change, and only clear \
                               empties one. A new status ends a claim.";
    const ACCESS: Access = Access::Write;
    const HINTS: Hints = Hints { destructive: true, ..Hints::NONE };

    async fn call(&self, input: Input, call: Call) -> Result<Self::Output, ToolError> {
        let caller = self.0.caller(&call, input.project.as_deref(), input.agent.as_deref())?;
        let (updates, mut warnings) = faultless(input.updates.checked("updates", "split the call")?, "update")?;
        for id in updates
            .iter()
            .filter_map(|update| update.id.filter(|_| *update == Update { id: update.id, ..Update::default() }))
        {
            warnings.add_with(|| {
                format!("Nothing was given for task {id}. Null and empty values change nothing; use clear.")
            });
        }
        let key = RequestKey::new(input.request_key.as_deref(), &caller, Self::NAME, &updates);
        let updates = updates.into_iter().filter_map(|update| Some((update.id?, update))).collect();
        self.0.store.edit(caller, key, Updates { updates, warnings: warnings.into_lines() }).await
    }
}
