//! An actor-based runtime for MCP servers.
#![allow(dead_code)]

pub mod audit;
mod call;
mod content;
mod correlation;
mod error;
mod events;
mod outbox;
mod principal;
mod prompt;
mod rate_limits;
mod report;
mod resource;
pub mod schema;
pub mod supervisor;
mod tool;
pub mod writer;

pub use call::{Call, Transport};
pub use content::{Binary, Content, Contents, Document};
pub use correlation::CorrelationId;
pub use error::{ErrorCode, ToolError};
pub use events::{Delivery, Event, EventLog, Events, Published, Subscription};
pub use principal::{Access, Principal};
pub use prompt::{Arguments, Prompt, PromptArgument, PromptMessage};
pub use rate_limits::{BadRateLimit, RateLimits};
pub use report::{LogLevel, Progress};
pub use resource::Resource;
pub use tool::{Hints, NoArguments, Reply, Text, Tool, ToolInfo, ToolOutput, WithText};
