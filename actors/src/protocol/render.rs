//! Writes results and errors in the shape that each revision expects.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Id, Revision, RpcError};
use crate::{Content, Reply, ToolError, ToolInfo};

/// The members of a result object, without its braces, so that a revision can add its own.
pub(crate) struct Members {
    text: String,
    result_type: &'static str,
    meta: Option<(&'static str, Value)>,
}

/// How long, and for whom, a result may be kept.
#[derive(Clone, Copy)]
pub(crate) enum Cache {
    /// The same for everyone while the process runs.
    Public,
    /// Depends on the caller's access.
    PerCaller,
    /// Live data.
    Never,
}

impl Members {
    pub fn new(text: String) -> Self {
        Self { text, result_type: "complete", meta: None }
    }

    pub fn empty() -> Self {
        Self::new(String::new())
    }

    pub fn of(object: &Value) -> Self {
        let text = object.to_string();
        Self::new(text[1..text.len() - 1].to_owned())
    }

    pub fn into_task(self) -> Self {
        Self { result_type: "task", ..self }
    }

    pub fn with_meta(self, key: &'static str, value: Value) -> Self {
        Self { meta: Some((key, value)), ..self }
    }

    pub fn cached(mut self, cache: Cache, revision: Revision) -> Self {
        if revision.is_stateless() {
            self.text.push_str(match cache {
                Cache::Public => r#","ttlMs":300000,"cacheScope":"public""#,
                Cache::PerCaller => r#","ttlMs":300000,"cacheScope":"private""#,
                Cache::Never => r#","ttlMs":0,"cacheScope":"private""#,
            });
        }
        self
    }

    /// The whole result, as a finished task holds it.
    pub fn into_value(self) -> Value {
        let object = format!(r#"{{"resultType":"{}",{}}}"#, self.result_type, self.text);
        serde_json::from_str(&object).unwrap_or_default()
    }
}

fn to_json(value: &(impl Serialize + ?Sized)) -> String {
    serde_json::to_string(value).expect("these types have only text keys")
}

/// `server_info` is the server's name and version, as JSON.
pub(crate) fn success(id: &Id, result: &Members, revision: Revision, server_info: &str) -> String {
    let (start, members) = (r#"{"jsonrpc":"2.0","id":"#, result.text.as_str());
    if !revision.is_stateless() {
        return [start, id.as_str(), r#","result":{"#, members, "}}"].concat();
    }
    let meta = result.meta.as_ref().map(|(key, value)| format!(r#""{key}":{value},"#)).unwrap_or_default();
    [
        start,
        id.as_str(),
        r#","result":{"resultType":""#,
        result.result_type,
        if members.is_empty() { "\"" } else { "\"," },
        members,
        r#","_meta":{"#,
        &meta,
        r#""io.modelcontextprotocol/serverInfo":"#,
        server_info,
        "}}}",
    ]
    .concat()
}

pub(crate) fn failure(id: Option<&Id>, error: &RpcError, revision: Revision) -> String {
    let id = id.filter(|id| !id.is_null()).map(Id::as_str).or(revision.has_null_ids().then_some("null"));
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    format!(r#"{{"jsonrpc":"2.0",{id}"error":{}}}"#, to_json(error))
}

/// A failure has no `structuredContent`, which clients would check against the output schema.
pub(crate) fn tool_result(outcome: &Result<Reply, ToolError>, revision: Revision) -> Members {
    let text_block = |text: &str| [r#"[{"type":"text","text":"#, &to_json(text), "}]"].concat();
    let reply = match outcome {
        Ok(reply) => reply,
        Err(error) => return Members::new(format!(r#""content":{},"isError":true"#, text_block(&to_json(error)))),
    };
    let content = match reply.json() {
        Some(json) if reply.content.is_empty() => text_block(json),
        _ => to_json(&reply.content.iter().map(|block| portable(block, revision)).collect::<Vec<_>>()),
    };
    let structured = reply.json().filter(|_| revision.has_structured_output());
    let (key, structured) = structured.map_or(("", ""), |json| (r#","structuredContent":"#, json));
    Members::new([r#""content":"#, &content, key, structured, r#","isError":false"#].concat())
}

fn portable(block: &Content, revision: Revision) -> Cow<'_, Content> {
    match block {
        Content::Audio { .. } if !revision.has_annotations() => {
            Cow::Owned(Content::text("[Audio, which this protocol revision cannot carry]"))
        }
        _ => Cow::Borrowed(block),
    }
}

/// A tool's entry in `tools/list`.
pub(crate) fn tool_listing(tool: &ToolInfo, revision: Revision) -> Value {
    let mut entry = json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema() });
    if revision.has_annotations() {
        entry["annotations"] = json!({
            "readOnlyHint": tool.is_read_only(),
            "destructiveHint": tool.hints.destructive,
            "idempotentHint": tool.hints.idempotent || tool.is_read_only(),
            "openWorldHint": tool.hints.open_world,
        });
    }
    if revision.has_structured_output() {
        for (key, value) in [("outputSchema", tool.output_schema()), ("_meta", tool.meta.as_ref())] {
            if let Some(value) = value {
                entry[key] = value.clone();
            }
        }
    }
    entry
}
