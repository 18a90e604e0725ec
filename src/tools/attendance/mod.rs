//! The `attendance` toolset: who was present, absent or late on each day.

mod get;
mod mark;

use mcp_actors::{ServerBuilder, ToolError};
use serde_json::Value;

use super::Context;
use crate::domain::fields;
use crate::domain::text::quoted;

pub fn register(builder: ServerBuilder, context: &Context) -> ServerBuilder {
    builder.tool(mark::MarkAttendance(context.clone())).tool(get::GetAttendance(context.clone()))
}

/// Text or a number, without the spaces around it, so that one student never has two records of a day.
fn student_id(given: Value) -> Result<String, ToolError> {
    let checked = fields::name(given).and_then(|id| match id.trim() {
        trimmed if trimmed.is_empty() || trimmed.contains(char::is_control) => {
            Err(format!("{} is blank or has a control character; give an id such as S001", quoted(&id)))
        }
        trimmed => Ok(trimmed.to_owned()),
    });
    checked.map_err(super::refuse("studentId"))
}

fn day(argument: &str, given: Option<&str>) -> Result<Option<chrono::NaiveDate>, ToolError> {
    given.map(fields::parse_date).transpose().map_err(super::refuse(argument))
}
