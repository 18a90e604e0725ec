//! The blocks that tool results, prompts and resources are made of.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Serialize, Serializer};
use serde_json::Value;

/// One block of a tool's result or of a prompt.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
#[allow(missing_docs, reason = "the fields are the protocol's")]
pub enum Content {
    Text { text: String },
    Image { data: Binary, mime_type: String },
    Audio { data: Binary, mime_type: String },
    Resource { resource: Document },
}

impl Content {
    /// A block of text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }
}

/// Bytes that travel as Base64.
#[derive(Clone, Debug)]
pub struct Binary(pub Vec<u8>);

impl Serialize for Binary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(&self.0))
    }
}

/// What a resource holds.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Contents {
    /// Text of any media type.
    Text(String),
    /// Anything else.
    Blob(Binary),
}

impl Contents {
    /// `value` as JSON text.
    pub fn json(value: &impl Serialize) -> Result<Self, crate::ToolError> {
        serde_json::to_string(value).map(Self::Text).map_err(crate::ToolError::internal)
    }
}

/// A resource's contents, with its address.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    /// Where it can be read.
    pub uri: String,
    /// Its media type.
    pub mime_type: String,
    /// What it holds.
    #[serde(flatten)]
    pub contents: Contents,
    /// Data for the host rather than the model.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Value>,
}
