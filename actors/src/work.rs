//! The kinds of work that run a handler.

use serde_json::{Value, json};

use crate::protocol::Json;
use crate::server::Shared;
use crate::task::AnyTaskSource;
use crate::{Access, Arguments, Call, Document, Reply, ToolError};

const MAX_COMPLETIONS: usize = 100;

/// Each index is a position in the registry.
pub(crate) enum Work {
    CallTool { index: usize, arguments: Json },
    GetPrompt { index: usize, arguments: Arguments },
    ReadResource { index: usize, uri: String, variables: Arguments },
    CompletePrompt { index: usize, argument: String, typed: String },
    CompleteResource { index: usize, variable: String, typed: String },
    GetTask(String),
    CancelTask(String),
}

pub(crate) enum Answer {
    Reply(Reply),
    /// A task in place of a tool's reply.
    Task(Value),
    Result(Value),
}

impl Work {
    /// The name that limits, logs and metrics know it by, and the access that it needs.
    pub fn identity(&self, server: &Shared) -> (&'static str, Access) {
        match self {
            Self::CallTool { index, .. } => {
                let tool = &server.registry.catalogue[*index];
                (tool.name, tool.access)
            }
            Self::GetPrompt { .. } => ("prompts/get", Access::Read),
            Self::ReadResource { .. } => ("resources/read", Access::Read),
            Self::CompletePrompt { .. } | Self::CompleteResource { .. } => ("completion/complete", Access::Read),
            Self::GetTask(_) => ("tasks/get", Access::Read),
            Self::CancelTask(_) => ("tasks/cancel", Access::Write),
        }
    }

    pub async fn run(self, server: &Shared, call: Call) -> Result<Answer, ToolError> {
        let registry = &server.registry;
        Ok(Answer::Result(match self {
            Self::CallTool { index, arguments } => {
                let reply = registry.tools[index].call(index, arguments, call.clone()).await?;
                let Some(id) = call.offered_task() else { return Ok(Answer::Reply(reply)) };
                // The work has begun, so if its state cannot be read now, the reply is better than an error.
                let state = tasks(server)?.get(id, call.clone()).await;
                return Ok(state.map_or(Answer::Reply(reply), |state| Answer::Task(state.summary(id))));
            }
            Self::GetPrompt { index, arguments } => registry.prompts[index].handler.get(arguments, call).await?,
            Self::ReadResource { index, uri, variables } => {
                let resource = &registry.resources[index];
                let contents = resource.handler.read(variables, call).await?;
                let (mime_type, meta) = (resource.mime_type.to_owned(), resource.meta.clone());
                json!({ "contents": [Document { uri, mime_type, contents, meta }] })
            }
            Self::CompletePrompt { index, argument, typed } => {
                completion(registry.prompts[index].handler.complete(&argument, &typed, call).await?)
            }
            Self::CompleteResource { index, variable, typed } => {
                completion(registry.resources[index].handler.complete(&variable, &typed, call).await?)
            }
            Self::GetTask(id) => tasks(server)?.get(&id, call).await?.details(&id),
            Self::CancelTask(id) => tasks(server)?.cancel(&id, call).await.map(|()| json!({}))?,
        }))
    }
}

fn tasks(server: &Shared) -> Result<&dyn AnyTaskSource, ToolError> {
    server.tasks.as_deref().ok_or_else(|| ToolError::not_found("This server has no tasks."))
}

fn completion(mut values: Vec<String>) -> Value {
    let has_more = values.len() > MAX_COMPLETIONS;
    values.truncate(MAX_COMPLETIONS);
    json!({ "completion": { "values": values, "hasMore": has_more } })
}
