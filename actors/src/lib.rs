//! An actor-based runtime for MCP servers.

mod arguments;
pub mod audit;
mod call;
mod client;
mod content;
mod correlation;
mod error;
mod events;
pub mod http;
mod load;
mod outbox;
mod principal;
mod prompt;
pub mod protocol;
mod rate_limits;
mod registry;
mod report;
mod resource;
mod router;
pub mod schema;
mod server;
mod session;
mod stdio;
pub mod supervisor;
mod task;
mod tool;
mod work;
pub mod writer;

pub use call::{Call, Transport};
pub use client::{CallOptions, Client};
pub use content::{Binary, Content, Contents, Document};
pub use correlation::CorrelationId;
pub use error::{ErrorCode, ToolError};
pub use events::{Delivery, Event, EventLog, Events, Published, Subscription, timestamp};
pub use load::{Limits, Permit};
pub use principal::{Access, Principal};
pub use prompt::{Arguments, Prompt, PromptArgument, PromptMessage};
pub use rate_limits::{BadRateLimit, RateLimits};
pub use report::{LogLevel, Progress};
pub use resource::Resource;
pub use server::{Server, ServerBuilder};
pub use task::{TaskSource, TaskState, TaskStatus};
pub use tool::{Hints, NoArguments, Reply, Text, Tool, ToolInfo, ToolOutput, WithText};

/// The newest MCP revision that is served.
pub const NEWEST_REVISION: &str = protocol::Revision::SUPPORTED[0].as_str();
