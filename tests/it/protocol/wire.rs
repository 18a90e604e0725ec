//! Messages and requests in the form of each revision.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::{HttpClient, Sse, Tools, eventually, within};

pub const STATELESS: &str = "2026-07-28";
pub const WITH_HANDSHAKE: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];

pub fn request(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": method, "params": params})
}

pub fn tool(name: &str, arguments: Value) -> Value {
    json!({"name": name, "arguments": arguments})
}

/// Adds what a request of the stateless revision must carry.
pub fn with_meta(mut params: Value, capabilities: Value) -> Value {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = capabilities;
    params
}

/// The status and the JSON body, which is null if there is none.
pub async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let (status, body) = (response.status().as_u16(), within("the body", response.text()).await.unwrap());
    (status, if body.is_empty() { Value::Null } else { serde_json::from_str(&body).unwrap() })
}

/// A client of the stateless revision.
pub struct Stateless<'a> {
    pub http: &'a HttpClient,
    pub capabilities: Value,
}

impl<'a> Stateless<'a> {
    pub fn new(http: &'a HttpClient) -> Self {
        Self { http, capabilities: json!({}) }
    }

    pub fn post(&self, method: &str, params: Value) -> RequestBuilder {
        let post = self.http.post("/mcp").header("mcp-protocol-version", STATELESS).header("mcp-method", method);
        let name = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str());
        let post = name.into_iter().fold(post, |post, name| post.header("mcp-name", name));
        post.json(&request(1, method, with_meta(params, self.capabilities.clone())))
    }
}

impl Tools for Stateless<'_> {
    async fn request(&self, method: &str, params: Value) -> Value {
        answer(self.post(method, params)).await.1
    }
}

/// A client in an HTTP session.
#[derive(Clone)]
pub struct Session {
    pub http: HttpClient,
    pub id: String,
}

impl Session {
    pub async fn open(http: &HttpClient, revision: &str) -> Self {
        let response = http.rpc("initialize", json!({"protocolVersion": revision})).send().await.unwrap();
        let id = response.headers()["mcp-session-id"].to_str().unwrap().to_owned();
        assert_eq!(response.json::<Value>().await.unwrap()["result"]["protocolVersion"], revision);
        Self { http: http.clone(), id }
    }

    /// The same session, through another replica or with another key.
    pub fn at(&self, http: &HttpClient) -> Self {
        Self { http: http.clone(), id: self.id.clone() }
    }

    pub fn route(&self, method: Method) -> RequestBuilder {
        self.http.route(method, "/mcp").header("mcp-session-id", &self.id)
    }

    pub fn post(&self, message: &Value) -> RequestBuilder {
        self.route(Method::POST).json(message)
    }

    pub async fn notifications(&self) -> Sse {
        Sse::open(self.route(Method::GET)).await
    }
}

impl Tools for Session {
    async fn request(&self, method: &str, params: Value) -> Value {
        answer(self.post(&request("session", method, params))).await.1
    }
}

/// The value of a metric that has no labels.
pub async fn metric(http: &HttpClient, name: &str) -> i64 {
    let text = http.get("/metrics").send().await.unwrap().text().await.unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok());
    value.unwrap_or_else(|| panic!("no {name} in {text}"))
}

pub async fn metric_becomes(http: &HttpClient, name: &str, value: i64) {
    let what = format!("{name} to be {value}");
    eventually(&what, async || (metric(http, name).await == value).then_some(())).await;
}
