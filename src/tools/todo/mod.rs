//! The `todo` toolset: the project's tasks, in the words and layouts of two simple todo servers.

mod add;
mod complete;
mod list;

use mcp_actors::{ServerBuilder, WithText};
use schemars::JsonSchema;
use serde::Serialize;

use super::Context;

pub fn register(builder: ServerBuilder, context: &Context) -> ServerBuilder {
    builder
        .tool(add::AddTask(context.clone()))
        .tool(list::ListTasks(context.clone()))
        .tool(complete::CompleteTask(context.clone()))
        .tool(add::AddTodo(context.clone()))
        .tool(list::ListTodos(context.clone()))
}

/// The Python server's text, which its clients may also read as the structured `result`.
#[derive(Serialize, JsonSchema)]
pub struct Lines {
    result: String,
}

fn lines(text: String) -> WithText<Lines> {
    WithText { data: Lines { result: text.clone() }, text }
}
