//! Tool calls, over any transport.

use serde_json::{Value, json};

pub trait Tools: Sync {
    /// Sends a request, and returns the whole JSON-RPC reply.
    fn request(&self, method: &str, params: Value) -> impl Future<Output = Value> + Send;

    /// The `result` of a request that must not get a JSON-RPC error.
    fn result(&self, method: &str, params: Value) -> impl Future<Output = Value> + Send {
        async move {
            let mut reply = self.request(method, params).await;
            assert!(reply.get("result").is_some(), "{method} failed: {reply}");
            reply["result"].take()
        }
    }

    /// The tool's text as JSON, or as a string where it is no JSON. `Err` holds `{"error", "code"}`.
    fn try_call(&self, tool: &str, arguments: Value) -> impl Future<Output = Result<Value, Value>> + Send {
        async move { outcome(&self.result("tools/call", json!({"name": tool, "arguments": arguments})).await) }
    }

    /// The answer to a call that must succeed.
    fn call(&self, tool: &str, arguments: Value) -> impl Future<Output = Value> + Send {
        async move { self.try_call(tool, arguments).await.unwrap_or_else(|error| panic!("{tool} failed: {error}")) }
    }

    /// The message of a call that must fail with `code`.
    fn refused(&self, tool: &str, arguments: Value, code: &str) -> impl Future<Output = String> + Send {
        async move {
            match self.try_call(tool, arguments).await {
                Err(error) if error["code"] == code => error["error"].as_str().unwrap().to_owned(),
                other => panic!("expected {code} from {tool}: {other:?}"),
            }
        }
    }

    /// Creates up to 200 tasks, and returns their ids.
    fn create(&self, tasks: Value) -> impl Future<Output = Vec<i64>> + Send {
        async move { serde_json::from_value(self.call("mcp-tasks", json!({"tasks": tasks})).await["ids"].take()).unwrap() }
    }
}

pub(super) fn outcome(result: &Value) -> Result<Value, Value> {
    let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("a result with no text: {result}"));
    let answer = serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    if result["isError"] == true { Err(answer) } else { Ok(answer) }
}
