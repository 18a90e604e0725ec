//! JSON-RPC errors, each with the HTTP status that it travels with.

use serde::Serialize;
use serde_json::{Value, json};

use super::{MAX_MESSAGE_BYTES, Revision};
use crate::error::excerpt;
use crate::{ErrorCode, ToolError};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
    #[serde(skip)]
    pub status: u16,
}

impl RpcError {
    pub fn new(code: i32, status: u16, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None, status }
    }

    pub fn with_data(self, data: Value) -> Self {
        Self { data: Some(Box::new(data)), ..self }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn parse(cause: impl std::fmt::Display) -> Self {
        Self::new(-32700, 400, format!("Parse error: {cause}"))
    }

    pub fn invalid_request(reason: impl std::fmt::Display) -> Self {
        Self::new(-32600, 400, format!("Invalid Request: {reason}"))
    }

    pub fn too_large() -> Self {
        let reason = format!("a message may have at most {} MiB. Send it in parts.", MAX_MESSAGE_BYTES >> 20);
        Self::invalid_request(reason).with_status(413)
    }

    /// In a session, the status 404 would mean that the session is gone.
    pub fn unknown_method(method: &str, revision: Revision) -> Self {
        let status = if revision.is_stateless() { 404 } else { 200 };
        Self::new(-32601, status, format!("Method not found: {}", excerpt(method)))
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(-32602, 200, message)
    }

    pub fn unknown_resource(uri: &str, message: &str, revision: Revision) -> Self {
        let message = format!("Resource not found: {}. {message}", excerpt(uri));
        Self::new(revision.resource_not_found_code(), 200, message).with_data(json!({ "uri": uri }))
    }

    pub fn header_mismatch(message: impl Into<String>) -> Self {
        Self::new(-32020, 400, message)
    }

    pub fn missing_capabilities(required: &Value) -> Self {
        Self::new(-32021, 400, format!("This request needs the client capabilities {required}."))
            .with_data(json!({ "requiredCapabilities": required }))
    }

    pub fn unsupported_version(requested: &str) -> Self {
        let (requested, supported) = (excerpt(requested), Revision::SUPPORTED.map(Revision::as_str));
        let message = format!("Unsupported protocol version `{requested}`. Use one of {}.", supported.join(", "));
        Self::new(-32022, 400, message).with_data(json!({ "supported": supported, "requested": requested }))
    }
}

/// Kinds that JSON-RPC has no code for use their HTTP status, which lies outside its reserved range.
impl From<ToolError> for RpcError {
    fn from(error: ToolError) -> Self {
        let code = match error.code {
            ErrorCode::Validation | ErrorCode::NotFound => -32602,
            ErrorCode::Internal => -32603,
            other => other.http_status().into(),
        };
        let mut data = json!({ "code": error.code });
        if let Some(seconds) = error.retry_after_seconds {
            data["retryAfterSeconds"] = seconds.into();
        }
        Self::new(code, 200, error.message).with_data(data)
    }
}
