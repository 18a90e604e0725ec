//! An actor-based runtime for MCP servers.
//!
//! A type with a name, a description and a handler is a [`Tool`]; its schemas are derived from its input and output
//! types. A [`ServerBuilder`] collects tools, [prompts](Prompt) and [resources](Resource), and the [`Server`] speaks
//! the five revisions from 2024-11-05 to 2026-07-28 on [stdio](Server::serve_stdio) and over [`http`].
//!
//! ```no_run
#![doc = include_str!("../examples/greeter.rs")]
//! ```
//!
//! To serve the same tools over HTTP:
//!
//! ```no_run
//! use mcp_actors::http::{ApiKey, Http};
//!
//! # async fn serve(server: mcp_actors::Server, key: &str) -> std::io::Result<()> {
//! Http::new(&server, ApiKey::new(key)).bind("127.0.0.1", 8070)?.run().await
//! # }
//! ```
//!
//! # The path of a call
//!
//! A transport decodes the envelope, and hands it to the session actor of its stream or connection, which orders
//! calls and handles cancellation. The router actor checks the caller's [`Access`] and [`RateLimits`], and starts the
//! handler in a task of its own. Only then are the arguments parsed. A panic ends that call and nothing else. Each call
//! is written to the [`audit`] log under a [`CorrelationId`].
//!
//! # What a handler can do
//!
//! | To | Use |
//! |---|---|
//! | Fail in a way that a model can act on | [`ToolError`] |
//! | Report progress, or log to the client | [`Call::progress`], [`Call::log`] |
//! | Stop when the client gives up | [`Call::cancelled`] |
//! | Wait without holding up other calls | [`Call::begin_waiting`] |
//! | Read a file, or compute for long | [`blocking`] |
//! | Go on working after the answer | [`Call::offer_task`], [`TaskSource`], [`supervisor`] |
//! | Tell subscribers of a change | [`Events`] |
//! | Write through a bounded pool of actors | [`writer`] |
//!
//! A handler cannot send requests to the client, so there is no sampling, elicitation or listing of roots.
#![warn(missing_docs)]

mod arguments;
pub mod audit;
mod blocking;
mod call;
mod client;
mod content;
mod correlation;
mod error;
mod events;
pub mod group;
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
mod turns;
mod work;
pub mod writer;

pub use blocking::blocking;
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
