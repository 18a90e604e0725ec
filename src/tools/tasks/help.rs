//! `mcp-help`, and the work loop that the server's instructions teach.

use mcp_actors::{Access, Call, NoArguments, Tool, ToolError, ToolInfo};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub const WORKFLOW: &[&str] = &[
    "A task list that agents and people share. mcp-tasks-summary shows where things stand.",
    "Plan: one mcp-tasks call with all tasks. Give each a key; order them with blockedBy, group them with parent, \
     and list the files that each touches in paths.",
    "Work: mcp-tasks-claim gives you the next ready task. Read its handoff, do it, then mcp-tasks-finish with the claimId, \
     a result for whoever comes next, and claimNext: true. Repeat until the reason is \"all done\".",
    "If others are still working, claim with waitSeconds: 45. A parent is offered after its subtasks, to be checked and closed.",
    "Stuck: finish with outcome NEEDS_INPUT and your question, or FAILED and what you tried.",
    "Record progress as a note with mcp-tasks-update, and new work as new tasks.",
];

const TIPS: &[&str] = &[
    "mcp-tasks-find is the cheap way to look; mcp-tasks-get has details and notes.",
    "Load a backlog with mcp-tasks-from-file; dryRun shows what it would do, and mcp-job-cancel with undo takes it back.",
    "Any call renews your claims. If you stop, they are offered to others again.",
    "Give a write a requestKey, and it is safe to send again after a timeout.",
    "Pass expectedVersion to change a task only if nobody else has since you read it.",
    "Agents that share one connection each pass their own name as agent.",
];

pub struct Help;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guide {
    server_name: String,
    version: String,
    mcp_spec_version: &'static str,
    tools: Vec<ToolGuide>,
    workflow: &'static [&'static str],
    tips: &'static [&'static str],
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ToolGuide {
    name: &'static str,
    description: &'static str,
    /// Its arguments; `?` marks an optional one.
    usage: String,
    /// The least that it can be called with.
    example: String,
    /// The fields of its result.
    return_type: String,
}

fn fields(schema: &Value) -> String {
    let is_required =
        |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
    let names = schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys());
    names.map(|name| format!("{name}{}", if is_required(name) { "" } else { "?" })).collect::<Vec<_>>().join(", ")
}

fn example(name: &str, schema: &Value) -> Value {
    match schema["type"].as_str() {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        Some("object") => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            required.map(|name| (name, example(name, &schema["properties"][name]))).collect()
        }
        Some("array") => vec![example(name, &schema["items"])].into(),
        Some("integer" | "number") => 1.into(),
        _ => format!("<{name}>").into(),
    }
}

fn guide(tool: &ToolInfo) -> ToolGuide {
    ToolGuide {
        name: tool.name,
        description: tool.description,
        usage: format!("{}({})", tool.name, fields(tool.input_schema())),
        example: example("arguments", tool.input_schema()).to_string(),
        return_type: tool.output_schema().map_or_else(|| "text".to_owned(), |schema| format!("{{{}}}", fields(schema))),
    }
}

impl Tool for Help {
    type Input = NoArguments;
    type Output = Guide;

    const NAME: &str = "mcp-help";
    const DESCRIPTION: &str = "How to work with this server.";
    const ACCESS: Access = Access::Read;

    async fn call(&self, _: NoArguments, call: Call) -> Result<Guide, ToolError> {
        Ok(Guide {
            server_name: call.server_name().to_owned(),
            version: call.server_version().to_owned(),
            mcp_spec_version: mcp_actors::NEWEST_REVISION,
            tools: call.catalogue().iter().filter(|tool| tool.access <= call.principal().access).map(guide).collect(),
            workflow: WORKFLOW,
            tips: TIPS,
        })
    }
}
