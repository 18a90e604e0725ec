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
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::bounded::{Bounded, KEPT_ENTRIES};
use super::content::{FIELDS, Field};
use super::enums::is_same_name;
use super::task::{Links, NewTask};
use super::text::{counted, head, nearest};
use super::{fields, limits};

/// What a reply shows besides the writable fields. Accepted, so that a task can be sent back.
pub const READ_ONLY: &[&str] = &[
    "project",
    "ref",
    "externalId",
    "version",
    "createdAt",
    "updatedAt",
    "completedAt",
    "needsInput",
    "question",
    "author",
    "approved",
    "work",
    "notes",
    "children",
    "childCount",
    "blocks",
    "blocksCount",
    "claim",
    "claimedBy",
    "changes",
    "ready",
    "notReady",
    "history",
    "listTruncated",
];
const LINKS: &[&str] = &["parent", "blockedBy"];

/// Other trackers' words that have one plain meaning here.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("id", &["taskId", "issueId"]),
    ("title", &["name", "subject", "content"]),
    ("details", &["body"]),
    ("status", &["state"]),
    ("dueDate", &["due", "deadline", "dueOn"]),
    ("deferUntil", &["defer", "snoozeUntil", "waitUntil"]),
    ("labels", &["label", "tags", "tag"]),
    ("paths", &["path", "files", "file"]),
    ("assignee", &["owner", "assignedTo"]),
    ("acceptance", &["acceptanceCriteria", "criteria"]),
    ("parent", &["parentId", "parentTaskId", "epic"]),
    ("blockedBy", &["dependsOn", "dependencies", "deps", "blockers", "requires"]),
    ("addBlockedBy", &["addDependencies", "addBlockers"]),
    ("addLabels", &["addLabel", "addTags"]),
    ("removeLabels", &["removeLabel", "removeTags"]),
    ("note", &["comment"]),
];

/// An object that is read field by field.
pub trait Fields: Default {
    /// Its own names, besides the fields of [`Content`](super::content::Content), its links and [`READ_ONLY`].
    const EXTRA: &[&str];
    /// Those whose values may have any number of entries.
    const UNBOUNDED: &[&str] = &[];

    /// Takes a given value. `Ok(false)` means that there is no such field.
    fn set(&mut self, name: &str, value: Value) -> Result<bool, String>;

    /// The required field that is still missing.
    fn missing(&self) -> Option<&'static str>;

    /// Whether the other trackers' words and naming styles that models write are accepted.
    const IS_LENIENT: bool = false;

    /// Why `name`, which is ignored in a task that was read and sent back, is refused when written by hand.
    fn unwritable(_name: &str) -> Option<&'static str> {
        None
    }

    /// Forgets what only counts when it is written by hand.
    fn was_read_back(&mut self) {}
}

/// What could be read of an object, and what was wrong with it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Read<T> {
    pub value: T,
    /// Each is `field: reason`.
    pub faults: Vec<String>,
    pub had_nul: bool,
}

/// The fields that `T` can be given.
fn writable<T: Fields>() -> impl Iterator<Item = &'static str> {
    FIELDS.iter().map(|field| field.name).chain(LINKS.iter().chain(T::EXTRA).copied())
}

/// The field that `name` is another naming style of, or another tracker's word for.
fn synonym<T: Fields>(name: &str) -> Option<&'static str> {
    let word = SYNONYMS.iter().find(|(_, words)| words.iter().any(|word| is_same_name(word, name)));
    let name = word.map_or(name, |(field, _)| field);
    writable::<T>().chain(READ_ONLY.iter().copied()).find(|field| is_same_name(field, name))
}

fn is_known<T: Fields>(name: &str) -> bool {
    writable::<T>().chain(READ_ONLY.iter().copied()).any(|field| field == name)
}

impl<T: Fields> Read<T> {
    fn take(&mut self, name: &str, mut value: Value) {
        self.had_nul |= fields::drop_nul(&mut value);
        let outcome = match name {
            "truncated" if value == Value::Bool(true) => {
                Err("this copy was cut to fit a reply; read the whole task with mcp-tasks-get".into())
            }
            "truncated" => Ok(true),
            _ if fields::is_given(&value) => self.value.set(name, value),
            _ => Ok(is_known::<T>(name)),
        };
        match outcome {
            Ok(true) => {}
            Ok(false) if self.faults.len() >= limits::REPORTED => {}
            Ok(false) => match synonym::<T>(name).or_else(|| nearest(name, &writable::<T>().collect_vec())) {
                Some(meant) => self.refuse(name, &format!("unknown field; did you mean {meant}?")),
                None => self.refuse(name, &format!("unknown field; there are {}", writable::<T>().format(", "))),
            },
            Err(reason) => self.refuse(name, &reason),
        }
    }

    fn refuse(&mut self, name: &str, reason: &str) {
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
        let mut renamed = Vec::new();
        let mut given = Vec::with_capacity(if T::IS_LENIENT { 8 } else { 0 });
        while let Some(Name(name)) = object.next_key()? {
            let value: Value =
                if T::UNBOUNDED.contains(&&*name) { object.next_value()? } else { object.next_value::<Bounded>()?.0 };
            let is_given = fields::is_given(&value) && !value.as_array().is_some_and(Vec::is_empty);
            let meant = (T::IS_LENIENT && !is_known::<T>(&name)).then(|| synonym::<T>(&name)).flatten();
            let field = meant.unwrap_or(&name);
            was_read_back |= field == "version";
            ignored = ignored.or(T::unwritable(field).filter(|_| is_given));
            read.take(field, value);
            if T::IS_LENIENT && is_given && given.len() < KEPT_ENTRIES {
                given.push(meant.map_or(name.clone(), Cow::Borrowed));
                renamed.extend(meant.map(|meant| (name, meant)));
            }
        }
        for (name, meant) in renamed.iter().filter(|(_, meant)| given.iter().filter(|name| *name == meant).count() > 1)
        {
            read.refuse(name, &format!("means {meant}, which is given too; give only one"));
        }
        match was_read_back {
            true => read.value.was_read_back(),
            false => read.faults.extend(ignored.map(str::to_owned)),
        }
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
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Draft {
    pub task: NewTask,
    pub links: Links,
}

impl Fields for Draft {
    const EXTRA: &[&str] = &["key", "id", "blocks"];
    const IS_LENIENT: bool = true;

    fn set(&mut self, name: &str, value: Value) -> Result<bool, String> {
        let Self { task, links } = self;
        match name {
            "key" => links.key = Some(fields::name(value)?),
            "id" => links.id = Some(fields::name(value)?),
            "parent" => links.parent = Some(fields::name(value)?),
            "blockedBy" => links.blocked_by = fields::references(value)?,
            "blocks" => links.blocks = fields::references(value)?,
            _ => match Field::named(name) {
                Some(field) => field.parse(&mut task.content, value)?,
                None => return Ok(READ_ONLY.contains(&name)),
            },
        }
        Ok(true)
    }

    fn missing(&self) -> Option<&'static str> {
        self.task.title.is_empty().then_some("title")
    }

    fn unwritable(name: &str) -> Option<&'static str> {
        match name {
            "notes" => {
                Some("notes: read-only; put the text in details, or append it with the note of mcp-tasks-update")
            }
            "children" => Some("children: read-only; make each a task of its own that names this one as parent"),
            "project" => Some("project: give it beside tasks, for the whole call"),
            _ => None,
        }
    }

    fn was_read_back(&mut self) {
        self.links.blocks.clear();
    }
}

impl JsonSchema for Draft {
    fn schema_name() -> Cow<'static, str> {
        "Task".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut properties: Value = FIELDS.iter().map(|field| (field.name, field.schema())).collect();
        let names = |description| json!({"type": "array", "items": {"type": "string"}, "description": description});
        properties["key"] = json!({"type": "string", "description": "Names this task for links in this call"});
        properties["parent"] = json!({"type": "string", "description": "A key, or a stored task's id"});
        properties["blockedBy"] = names("Keys or ids of tasks to finish first");
        properties["blocks"] = names("Those that wait for this one");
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
            "{}{unlisted}\nNothing was stored; correct that and send it all again.",
            listed.format("\n")
        )))
    }
}
