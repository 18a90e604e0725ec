//! A folder per toolset.

mod attendance;
mod context;
mod github;
pub mod tasks;
mod todo;
mod utility;

use mcp_actors::ServerBuilder;

pub use self::context::Context;
use crate::settings::Toolset;

/// Adds the toolsets that the settings name.
pub fn register(builder: ServerBuilder, context: &Context) -> ServerBuilder {
    context.settings.toolsets.iter().fold(builder, |builder, toolset| match toolset {
        Toolset::Tasks => tasks::register(builder, context),
        _ => builder,
    })
}
