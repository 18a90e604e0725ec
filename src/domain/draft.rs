//! A task as a call or our own JSON writes it.
//!
//! Reading never stops at a bad field, so that one refusal can name every fault of a batch.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use itertools::Itertools;
use mcp_actors::ToolError;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::bounded::Bounded;
use super::task::{Links, NewTask, Priority, Status};
use super::text::{counted, head, nearest};
use super::{fields, limits};

/// What a reply shows besides the writable fields. Accepted, so that a task can be sent back.
pub const READ_ONLY: &[&str] = &[
    "project",
    "externalId",
    "version",
    "createdAt",
    "updatedAt",
    "completedAt",
    "needsInput",
    "notes",
    "children",
    "childCount",
    "blocks",
    "blocksCount",
    "claim",
    "claimedBy",
    "ready",
    "notReady",
    "history",
    "listTruncated",
];
pub const WRITABLE: &[&str] = &[
    "title",
    "description",
    "details",
    "status",
    "priority",
    "dueDate",
    "labels",
    "paths",
    "assignee",
    "parent",
    "blockedBy",
    "recurrence",
];

/// An object that is read field by field.
pub trait Fields: Default {
    /// Its own names, besides [`WRITABLE`] and [`READ_ONLY`].
    const EXTRA: &[&str];
    /// Those whose values may have any number of entries.
    const UNBOUNDED: &[&str] = &[];

    /// Takes a given value. `Ok(false)` means that there is no such field.
    fn set(&mut self, name: &str, value: Value) -> Result<bool, String>;

    /// The required field that is still missing.
    fn missing(&self) -> Option<&'static str>;
}

/// What could be read of an object, and what was wrong with it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Read<T> {
    pub value: T,
    /// Each is `field: reason`.
    pub faults: Vec<String>,
    pub had_nul: bool,
}

fn unwritable(name: &str) -> Option<&'static str> {
    match name {
        "notes" => Some("notes: read-only; put the text in details, or append it with the note of mcp-tasks-update"),
        "children" => Some("children: read-only; make each a task of its own that names this one as parent"),
        "blocks" => Some("blocks: read-only; name this task in the blockedBy of the others"),
        _ => None,
    }
}

/// The field that `name` is another tracker's word for, or a misspelling of.
fn meant<'a>(name: &str, fields: &[&'a str]) -> &'a str {
    match head(name, 40).to_lowercase().replace(['_', '-'], "").as_str() {
        "dependson" | "dependencies" | "deps" | "blockers" | "requires" | "after" => "blockedBy",
        "tags" | "tag" => "labels",
        "subtasks" | "epic" => "parent",
        "name" | "summary" | "subject" | "text" => "title",
        "body" | "content" => "details",
        "files" | "file" => "paths",
        "deadline" => "dueDate",
        "owner" => "assignee",
        _ => nearest(name, fields).unwrap_or("title"),
    }
}

impl<T: Fields> Read<T> {
    fn take(&mut self, name: &str, mut value: Value) {
        self.had_nul |= fields::drop_nul(&mut value);
        let known = || [WRITABLE, T::EXTRA, READ_ONLY].concat();
        let outcome = match name {
            "truncated" if value == Value::Bool(true) => {
                Err("this copy was cut to fit a reply; read the whole task with mcp-tasks-get".into())
            }
            "truncated" => Ok(true),
            _ if fields::is_given(&value) => self.value.set(name, value),
            _ => Ok(WRITABLE.contains(&name) || known().contains(&name)),
        };
        let reason = match outcome {
            Ok(true) => return,
            Ok(false) if self.faults.len() >= limits::REPORTED => return,
            Ok(false) => format!("unknown field; did you mean {}?", meant(name, &[WRITABLE, T::EXTRA].concat())),
            Err(reason) => reason,
        };
        if self.faults.len() < limits::REPORTED {
            self.faults.push(format!("{}: {reason}", head(name, 40).escape_debug()));
        }
    }

    fn not_an_object(found: &str) -> Self {
        Self { faults: vec![format!("expected an object, got {found}")], ..Self::default() }
    }
}

impl<'de, T: Fields> Deserialize<'de> for Read<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ObjectVisitor(PhantomData))
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, T: Fields> Visitor<'de> for ObjectVisitor<T> {
    type Value = Read<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Read<T>, A::Error> {
        let mut read = Read::<T>::default();
        let (mut was_read_back, mut ignored) = (false, None);
        while let Some(Name(name)) = object.next_key()? {
            let value: Value =
                if T::UNBOUNDED.contains(&&*name) { object.next_value()? } else { object.next_value::<Bounded>()?.0 };
            was_read_back |= name == "version";
            let is_lost = |_: &&str| fields::is_given(&value) && value != json!([]) && !T::EXTRA.contains(&&*name);
            ignored = ignored.or(unwritable(&name).filter(is_lost));
            read.take(&name, value);
        }
        // In a task that was read and is sent back they are harmless; filled in by hand, they would be lost.
        read.faults.extend(ignored.filter(|_| !was_read_back).map(str::to_owned));
        if let Some(name) = read.value.missing()
            && !read.faults.iter().any(|fault| fault.split(':').next() == Some(name))
        {
            read.faults.insert(0, format!("{name}: required"));
        }
        Ok(read)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Read<T>, E> {
        let sent_as_text = text.trim_start().starts_with('{').then(|| serde_json::from_str(text).ok());
        Ok(sent_as_text.flatten().unwrap_or_else(|| Read::not_an_object("text")))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Read<T>, A::Error> {
        IgnoredAny.visit_seq(items).map(|_| Read::not_an_object("a list"))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Read<T>, E> {
        Ok(Read::not_an_object("null"))
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<Read<T>, E> {
        Ok(Read::not_an_object("a boolean"))
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Read<T>, E> {
        Ok(Read::not_an_object("a number"))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Read<T>, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Read<T>, E> {
        self.visit_f64(number as f64)
    }
}

impl<T: JsonSchema> JsonSchema for Read<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// A new task with the names of its links.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Draft {
    pub task: NewTask,
    pub links: Links,
}

impl Fields for Draft {
    const EXTRA: &[&str] = &["key", "id"];

    fn set(&mut self, name: &str, value: Value) -> Result<bool, String> {
        let Self { task, links } = self;
        match name {
            "title" => task.title = fields::title(value)?,
            "description" => task.description = Some(fields::description(value)?),
            "details" => task.details = Some(fields::details(value)?),
            "status" => task.status = fields::word(value)?,
            "priority" => task.priority = fields::word(value)?,
            "dueDate" => task.due_date = Some(fields::date(value)?),
            "labels" => task.labels = fields::labels(value)?,
            "paths" => task.paths = fields::paths(value)?,
            "assignee" => task.assignee = Some(fields::name(value)?),
            "recurrence" => task.recurrence = Some(fields::recurrence(value)?),
            "key" => links.key = Some(fields::name(value)?),
            "id" => links.id = Some(fields::name(value)?),
            "parent" => links.parent = Some(fields::name(value)?),
            "blockedBy" => links.blocked_by = fields::references(value)?,
            _ => return Ok(READ_ONLY.contains(&name)),
        }
        Ok(true)
    }

    fn missing(&self) -> Option<&'static str> {
        self.task.title.is_empty().then_some("title")
    }
}

/// The schema of each of [`WRITABLE`]; `reference` is that of a link to another task.
pub fn writable_properties(generator: &mut SchemaGenerator, reference: &Value) -> Value {
    let texts = json!({"type": "array", "items": {"type": "string"}});
    json!({
        "title": {"type": "string", "maxLength": limits::TITLE_CHARS},
        "description": {"type": "string", "maxLength": limits::DESCRIPTION_CHARS},
        "details": {"type": "string", "description": "Long Markdown"},
        "status": Status::json_schema(generator),
        "priority": Priority::json_schema(generator),
        "dueDate": {"type": "string", "description": "YYYY-MM-DD"},
        "labels": texts,
        "paths": {"type": "array", "items": {"type": "string"}, "description": "Files or folders it touches; claims never overlap"},
        "assignee": {"type": "string"},
        "parent": reference,
        "blockedBy": {"type": "array", "items": reference},
        "recurrence": {"type": "string", "description": "daily, weekly, monthly, yearly or an RRULE"},
    })
}

impl JsonSchema for Draft {
    fn schema_name() -> Cow<'static, str> {
        "Task".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut properties = writable_properties(generator, &json!({"type": "string"}));
        properties["key"] =
            json!({"type": "string", "description": "Names this task for parent and blockedBy in this call"});
        properties["parent"]["description"] = "A key, or a stored task's id".into();
        properties["blockedBy"]["description"] = "Keys or ids of tasks to finish first".into();
        json_schema!({"type": "object", "properties": properties, "required": ["title"]})
    }
}

/// Collects the faults of a batch or file, for one refusal.
#[derive(Debug, Default)]
pub struct Faults {
    listed: Vec<(usize, String)>,
    count: usize,
}

impl Faults {
    pub fn add(&mut self, index: usize, faults: &[String]) {
        if faults.is_empty() {
            return;
        }
        self.count += 1;
        if self.listed.len() < limits::REPORTED {
            self.listed.push((index, faults.iter().take(5).join("; ")));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Reading on would add nothing to the refusal.
    pub fn is_full(&self) -> bool {
        self.count > limits::REPORTED
    }

    /// Refuses if any `noun` (task, update) had a fault.
    pub fn check(&self, noun: &str) -> Result<(), ToolError> {
        if self.is_empty() {
            return Ok(());
        }
        let listed = self.listed.iter().map(|(index, faults)| format!("Invalid {noun} at index {index}: {faults}"));
        let unlisted = match self.count - self.listed.len() {
            0 => String::new(),
            more => format!("\nAt least {} too.", counted(more, &format!("more bad {noun}"))),
        };
        Err(ToolError::validation(format!(
            "{}{unlisted}\nNothing was stored; mend that and send it all again.",
            listed.format("\n")
        )))
    }
}
