//! Our own JSON and JSON Lines. Strict: a bad field is a fault, and nothing is mended.

use mcp_actors::ToolError;
use serde::Deserialize;
use serde_json::Value;

use super::json::Json;
use crate::domain::draft::{Draft, Read};
use crate::domain::fields;
use crate::domain::task::{NewNote, NewTask, NoteKind, Time};

pub fn read(
    mut json: Json,
    wrapper: Option<&str>,
    sink: &mut dyn FnMut(Read<Draft>) -> Result<(), ToolError>,
) -> Result<(), ToolError> {
    json.records(wrapper, |json| {
        let mut read: Read<Draft> = json.value()?;
        for (name, value) in read.value.read_only.drain(..) {
            if let Err(reason) = carry_over(&mut read.value.task, name, value) {
                read.faults.push(format!("{name}: {reason}"));
            }
        }
        sink(read)
    })
}

/// What tools ignore, a file keeps: it is how tasks move between databases.
fn carry_over(task: &mut NewTask, name: &str, value: Value) -> Result<(), String> {
    match name {
        "externalId" => task.external_id = Some(fields::name(value)?),
        "createdAt" => task.created_at = Some(time(value)?),
        "updatedAt" => task.updated_at = Some(time(value)?),
        "completedAt" => task.completed_at = Some(time(value)?),
        "needsInput" => task.needs_input = fields::flag(value)?,
        "notes" => task.notes = notes(value)?,
        _ => {}
    }
    Ok(())
}

fn time(value: Value) -> Result<Time, String> {
    let text = fields::text(value)?;
    // The Java server lists its times without a zone.
    text.parse()
        .or_else(|_| format!("{text}Z").parse())
        .map_err(|_| format!("{} is not a time such as 2027-01-31T09:30:00Z", crate::domain::text::quoted(&text)))
}

fn notes(value: Value) -> Result<Vec<NewNote>, String> {
    #[derive(Deserialize)]
    struct Written {
        #[serde(default)]
        kind: NoteKind,
        author: Option<Value>,
        at: Option<Value>,
        text: Value,
    }
    let written: Vec<Written> =
        serde_json::from_value(value).or(Err("expected a list of objects with text, and maybe author, at and kind"))?;
    let checked = |Written { kind, author, at, text }| {
        let (author, at) = (author.map(fields::name).transpose()?, at.map(time).transpose()?);
        Ok(NewNote { kind, author, at, text: fields::note(text)? })
    };
    written.into_iter().map(checked).collect()
}
