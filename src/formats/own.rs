//! Our own JSON and JSON Lines. Strict: a bad field is a fault, and nothing is mended.

use mcp_actors::ToolError;
use serde::Deserialize;
use serde_json::Value;

use super::json::Json;
use super::{Options, Report, Sink, Skip, Source};
use crate::domain::backup::Backup;
use crate::domain::draft::{Draft, Fields, Read};
use crate::domain::fields;
use crate::domain::reference::TaskRef;
use crate::domain::task::{NewNote, NoteKind, Time};
use crate::domain::work::Work;

/// A task in a file. What tools ignore, a file keeps: it is how tasks move between databases.
#[derive(Debug, Default)]
pub struct Filed {
    pub draft: Draft,
    pub project: Option<String>,
    pub version: Option<i32>,
    pub is_deleted: bool,
    pub backup: Option<Box<Backup>>,
    /// In the first task of a backup.
    pub backup_format: Option<u32>,
    /// In the last task of a backup: how many it has.
    pub backup_total: Option<usize>,
}

/// Boxed, as the parser would otherwise copy it at each of its levels.
impl Fields for Box<Filed> {
    const EXTRA: &[&str] = &["key", "id", "blocks", "notes", "deleted", "backup"];
    const UNBOUNDED: &[&str] = &["notes", "backup"];

    fn set(&mut self, name: &str, value: Value) -> Result<bool, String> {
        let task = &mut self.draft.task;
        match name {
            "externalId" => task.external_id = Some(fields::name(value)?),
            "ref" => match fields::word(value)? {
                TaskRef::Ref(reference) => task.reference = Some(reference),
                TaskRef::Id(id) => return Err(format!("{id} is not a ref such as k3f9x-12")),
            },
            "author" => task.submission.author = Some(fields::name(value)?),
            "approved" => task.submission.approved = fields::flag(value)?,
            "work" => task.submission.work = Work::parse(value)?.map(Box::new),
            "createdAt" => task.created_at = Some(time(value)?),
            "updatedAt" => task.updated_at = Some(time(value)?),
            "completedAt" => task.completed_at = Some(time(value)?),
            "needsInput" => task.needs_input = fields::flag(value)?,
            "notes" => task.notes = notes(value)?,
            "project" => self.project = Some(fields::name(value)?),
            "version" => self.version = Some(fields::whole_number(value)?),
            "deleted" => self.is_deleted = fields::flag(value)?,
            "backup" => self.backup = serde_json::from_value(value).or(Err("is not as the export wrote it"))?,
            "backupFormat" => self.backup_format = Some(fields::whole_number(value)?),
            "backupTotal" => self.backup_total = Some(fields::whole_number(value)?),
            _ => return self.draft.set(name, value),
        }
        Ok(true)
    }

    fn missing(&self) -> Option<&'static str> {
        self.draft.missing()
    }

    fn was_read_back(&mut self) {
        self.draft.was_read_back();
    }
}

/// Gives `each` every task, deleted ones too.
pub fn records(
    source: &Source,
    options: &Options,
    mut each: impl FnMut(Read<Box<Filed>>) -> Result<(), ToolError>,
) -> Result<(), ToolError> {
    Json::records(source, options, |json| each(json.value()?))
}

pub(super) fn read(source: &Source, options: &Options, sink: &mut Sink) -> Result<Report, ToolError> {
    let mut report = Report::default();
    records(source, options, |Read { value, faults, had_nul }| {
        if value.is_deleted {
            report.skip(Skip::Deleted);
            return Ok(());
        }
        sink(Read { value: value.draft, faults, had_nul })
    })?;
    Ok(report)
}

fn time(value: Value) -> Result<Time, String> {
    let text = fields::text(value)?;
    let exact = chrono::DateTime::parse_from_rfc3339(&text).map(|time| time.to_utc());
    // The Java server lists its times without a zone.
    let time = exact.or_else(|_| text.parse()).or_else(|_| format!("{text}Z").parse());
    time.ok()
        .filter(|time| (1..=9999).contains(&chrono::Datelike::year(time)))
        .ok_or_else(|| format!("{} is not a time such as 2027-01-31T09:30:00Z", crate::domain::text::quoted(&text)))
}

pub(super) fn notes(mut value: Value) -> Result<Vec<NewNote>, String> {
    #[derive(Deserialize)]
    struct Written {
        #[serde(default)]
        kind: NoteKind,
        author: Option<Value>,
        at: Option<Value>,
        text: Value,
    }
    fields::drop_nul(&mut value);
    let written: Vec<Written> =
        serde_json::from_value(value).or(Err("expected a list of objects with text, and maybe author, at and kind"))?;
    let checked = |Written { kind, author, at, text }| {
        let (author, at) = (author.map(fields::name).transpose()?, at.map(time).transpose()?);
        Ok(NewNote { kind, author, at, text: fields::note(text)? })
    };
    written.into_iter().map(checked).collect()
}
