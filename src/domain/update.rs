//! One entry of `mcp-tasks-update`.

use std::borrow::Cow;

use chrono::NaiveDate;
use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::draft::{Fields, READ_ONLY, writable_properties};
use super::fields;
use super::task::{Priority, Status, TaskId};
use super::words::words;

words! {
    /// A field that `clear` can empty.
    Clearable {
        Description = 0 "description",
        Details = 1 "details",
        DueDate = 2 "dueDate",
        Labels = 3 "labels",
        Paths = 4 "paths",
        Assignee = 5 "assignee",
        Parent = 6 "parent",
        BlockedBy = 7 "blockedBy",
        Recurrence = 8 "recurrence",
        NeedsInput = 9 "needsInput",
    }
}

/// `None` and an empty list mean "not given": only `clear` empties a field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Update {
    pub id: Option<TaskId>,
    pub title: Option<String>,
    pub description: Option<String>,
    pub details: Option<String>,
    pub status: Option<Status>,
    pub priority: Option<Priority>,
    pub due_date: Option<NaiveDate>,
    pub labels: Vec<String>,
    pub paths: Vec<String>,
    pub assignee: Option<String>,
    pub parent: Option<TaskId>,
    pub blocked_by: Vec<TaskId>,
    pub recurrence: Option<String>,
    pub add_labels: Vec<String>,
    pub remove_labels: Vec<String>,
    pub add_blocked_by: Vec<TaskId>,
    pub remove_blocked_by: Vec<TaskId>,
    pub note: Option<String>,
    pub clear: Vec<Clearable>,
    pub expected_version: Option<i32>,
    pub restore: bool,
}

fn ids(value: Value) -> Result<Vec<TaskId>, String> {
    fields::references(value)?.into_iter().map(|id| fields::whole_number(id.into())).try_collect()
}

impl Fields for Update {
    const EXTRA: &[&str] = &[
        "id",
        "addLabels",
        "removeLabels",
        "addBlockedBy",
        "removeBlockedBy",
        "note",
        "clear",
        "expectedVersion",
        "restore",
    ];

    fn set(&mut self, name: &str, value: Value) -> Result<bool, String> {
        match name {
            "id" => self.id = Some(fields::whole_number(value)?),
            "title" => self.title = Some(fields::title(value)?),
            "description" => self.description = Some(fields::description(value)?),
            "details" => self.details = Some(fields::details(value)?),
            "status" => self.status = Some(fields::word(value)?),
            "priority" => self.priority = Some(fields::word(value)?),
            "dueDate" => self.due_date = Some(fields::date(value)?),
            "labels" => self.labels = fields::labels(value)?,
            "paths" => self.paths = fields::paths(value)?,
            "assignee" => self.assignee = Some(fields::name(value)?),
            // No id or version is 0, but models fill it in for numbers that they do not want.
            "parent" => self.parent = Some(fields::whole_number(value)?).filter(|id| *id != 0),
            "expectedVersion" => {
                self.expected_version = Some(fields::whole_number(value)?).filter(|version| *version != 0)
            }
            "blockedBy" => self.blocked_by = ids(value)?,
            "recurrence" => self.recurrence = Some(fields::recurrence(value)?),
            "addLabels" => self.add_labels = fields::labels(value)?,
            "removeLabels" => self.remove_labels = fields::labels(value)?,
            "addBlockedBy" => self.add_blocked_by = ids(value)?,
            "removeBlockedBy" => self.remove_blocked_by = ids(value)?,
            "note" => self.note = Some(fields::note(value)?),
            "clear" => self.clear = fields::labels(value)?.iter().map(|field| field.parse()).try_collect()?,
            "restore" => self.restore = fields::flag(value)?,
            // A note that was added to a task as it was read would be confirmed and lost.
            "notes" if value.as_array().is_some_and(|notes| notes.iter().any(|note| note.get("at").is_none())) => {
                return Err("read-only; append one with note".into());
            }
            _ => return Ok(READ_ONLY.contains(&name)),
        }
        Ok(true)
    }

    fn missing(&self) -> Option<&'static str> {
        self.id.is_none().then_some("id")
    }
}

impl JsonSchema for Update {
    fn schema_name() -> Cow<'static, str> {
        "Update".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let id = json!({"type": "integer"});
        let (ids, texts) =
            (json!({"type": "array", "items": id}), json!({"type": "array", "items": {"type": "string"}}));
        let mut properties = json!({"id": id});
        for (name, mut schema) in writable_properties(generator, &id).as_object().cloned().unwrap_or_default() {
            // `mcp-tasks` has described them already, and every word costs each session tokens.
            schema.as_object_mut().map(|schema| schema.shift_remove("description"));
            properties[name] = schema;
        }
        for (name, schema) in [
            ("addLabels", texts.clone()),
            ("removeLabels", texts),
            ("addBlockedBy", ids.clone()),
            ("removeBlockedBy", ids),
            (
                "note",
                json!({"type": "string", "description": "Appended. On a task that needs input, it is the answer"}),
            ),
            ("clear", json!({"type": "array", "items": Clearable::json_schema(generator)})),
            ("expectedVersion", id.clone()),
            ("restore", json!({"type": "boolean", "description": "Undo its deletion"})),
        ] {
            properties[name] = schema;
        }
        json_schema!({"type": "object", "properties": properties, "required": ["id"]})
    }
}
