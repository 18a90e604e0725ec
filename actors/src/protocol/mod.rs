//! JSON-RPC and the MCP revisions. Nothing here waits or does I/O.

mod error;
mod message;
mod params;
pub(crate) mod render;
mod revision;

pub(crate) use error::RpcError;
pub use message::decodes;
pub(crate) use message::{Entry, Id, Json, Message, Request};
pub(crate) use params::Params;
pub(crate) use revision::Revision;

/// The most bytes in one message.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// The deepest nesting of arrays and objects in a message.
pub const MAX_NESTING: usize = 128;
/// The most entries in a JSON-RPC batch.
pub const MAX_BATCH: usize = 1000;

pub(crate) const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
pub(crate) const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
