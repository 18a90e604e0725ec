//! The official Rust SDK's client, on the real binary's stdio.

use std::collections::HashMap;

use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::harness::{App, Tools, within};

pub struct Sdk {
    client: RunningService<RoleClient, ()>,
    output_schemas: HashMap<String, Value>,
}

impl Sdk {
    pub async fn start(app: &App, toolsets: &str) -> Self {
        let server = TokioChildProcess::new(app.with_env("MCP_TOOLSETS", toolsets).command()).unwrap();
        let client = within("the handshake", ().serve(server)).await.unwrap();
        let tools = within("the tools", client.list_all_tools()).await.unwrap();
        let schemas = tools.into_iter().filter_map(|tool| Some((tool.name.into_owned(), json!(*tool.output_schema?))));
        Self { client, output_schemas: schemas.collect() }
    }

    /// The whole result of a call that must succeed.
    pub async fn reply(&self, tool: &str, arguments: Value) -> Value {
        let result = self.result("tools/call", json!({"name": tool, "arguments": arguments})).await;
        assert_ne!(result["isError"], true, "{tool} failed: {result}");
        result
    }

    pub async fn text(&self, tool: &str, arguments: Value) -> String {
        self.reply(tool, arguments).await["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

impl Tools for Sdk {
    /// Holds each result to its tool's output schema, as the TypeScript and Python clients do.
    async fn request(&self, method: &str, params: Value) -> Value {
        assert_eq!(method, "tools/call");
        let schema = self.output_schemas.get(params["name"].as_str().unwrap());
        let result = within("a result", self.client.call_tool(serde_json::from_value(params).unwrap())).await.unwrap();
        let result = json!(result);
        if let Some(schema) = schema.filter(|_| result["isError"] != true) {
            jsonschema::validate(schema, &result["structuredContent"]).unwrap();
        }
        json!({"result": result})
    }
}
