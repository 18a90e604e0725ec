//! Task Master: `tasks.json`, with or without tags.

use std::collections::HashSet;

use itertools::Itertools;
use mcp_actors::ToolError;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::convert::names::{COMMON, Field, Mapping, Names};
use super::convert::{Converter, Parsed};
use super::json::Json;
use super::objects::{self, items};
use super::{Hold, Options, Source};
use crate::domain::task::{Priority, Status};
use crate::domain::text::quoted;

const KEYS: Mapping = &[(Field::Ignored, "id|dependencies|subtasks|parentTaskId|parentId")];
/// What Task Master itself calls the tasks of a file that has no tags.
const DEFAULT_TAG: &str = "master";

/// A task's ids as they are written: read as a number, 12.10 would be 12.1.
#[derive(Deserialize)]
struct Ids<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    status: Option<Value>,
    dependencies: Option<Vec<&'a RawValue>>,
    subtasks: Option<Vec<Ids<'a>>>,
}

/// Without quotes, and the number 12.0 as 12.
fn plain(id: &RawValue) -> &str {
    id.get().strip_suffix(".0").unwrap_or(id.get()).trim_matches('"').trim()
}

/// Where a task's ids count. They start again in every tag, and in every parent.
struct Scope<'a> {
    tag: Option<&'a str>,
    parent: Option<&'a str>,
    siblings: HashSet<&'a str>,
}

impl<'a> Scope<'a> {
    fn of_tag(tag: Option<&'a str>) -> Self {
        Self { tag, parent: None, siblings: HashSet::new() }
    }

    fn below(&self, parent: &'a str, subtasks: &'a [Ids]) -> Self {
        let siblings = subtasks.iter().filter_map(|subtask| subtask.id.map(plain)).collect();
        Self { tag: self.tag, parent: Some(parent), siblings }
    }

    fn in_full(&self, id: &RawValue) -> String {
        match (plain(id), self.parent) {
            (id, Some(parent)) if self.siblings.contains(id) && !id.starts_with(&format!("{parent}.")) => {
                format!("{parent}.{id}")
            }
            (id, _) => id.to_owned(),
        }
    }

    fn key(&self, full_id: &str) -> String {
        format!("{}:{full_id}", self.tag.unwrap_or(DEFAULT_TAG))
    }
}

struct Parent {
    priority: Option<Priority>,
    is_closed: bool,
}

struct Reader {
    names: Names,
    /// The keys of the tasks that are done or may be. Task Master waits for any other for ever.
    finishable: HashSet<String>,
}

pub fn read(converter: &mut Converter) -> Parsed {
    let (source, options) = (converter.source, converter.options);
    let mut finishable = HashSet::new();
    each_task(source, options, |scope, written| {
        add_finishable(&mut finishable, converter, scope, &parse(written)?);
        Ok(())
    })?;
    let reader = Reader { names: converter.names(&[KEYS, COMMON]), finishable };
    each_task(source, options, |scope, written| reader.task(converter, scope, &parse(written)?, &parse(written)?, None))
}

/// Calls `each` with every task that is no subtask.
fn each_task(source: &Source, options: &Options, mut each: impl FnMut(&Scope, &RawValue) -> Parsed) -> Parsed {
    let mut list = |json: &mut Json, tag: Option<&str>| {
        let scope = Scope::of_tag(tag);
        json.items(|json| each(&scope, &json.value::<Box<RawValue>>()?))
    };
    let mut json = Json::open(source, options)?;
    if json.peek()? == Some(b'[') {
        return list(&mut json, None);
    }
    json.fields(|json, name| match (name, json.peek()?) {
        ("tasks", Some(b'[')) => list(json, None),
        (_, Some(b'{')) => json.fields(|json, part| match (part, json.peek()?) {
            ("tasks", Some(b'[')) => list(json, Some(name)),
            _ => json.skip(),
        }),
        _ => json.skip(),
    })
}

fn parse<'a, T: Deserialize<'a>>(written: &'a RawValue) -> Parsed<T> {
    serde_json::from_str(written.get()).map_err(|_| {
        let start = quoted(written.get());
        ToolError::validation(format!("{start} is no Task Master task: its dependencies and subtasks must be lists"))
    })
}

fn add_finishable(keys: &mut HashSet<String>, converter: &Converter, scope: &Scope, task: &Ids) {
    let Some(id) = task.id.map(|id| scope.in_full(id)) else { return };
    let state = task.status.as_ref().and_then(|status| converter.read_status(status.as_str()?));
    if state.is_none_or(|state| state.status().is_some_and(|status| status != Status::Cancelled)) {
        keys.insert(scope.key(&id));
    }
    let subtasks = task.subtasks.as_deref().unwrap_or_default();
    let below = scope.below(&id, subtasks);
    subtasks.iter().for_each(|subtask| add_finishable(keys, converter, &below, subtask));
}

impl Reader {
    fn task(
        &self,
        converter: &mut Converter,
        scope: &Scope,
        task: &Value,
        ids: &Ids,
        parent: Option<&Parent>,
    ) -> Parsed {
        converter.begin_item();
        let id = ids.id.map_or_else(|| converter.location().to_string(), |id| scope.in_full(id));
        match ids.id {
            Some(_) => converter.put(Field::Id, "id", &scope.key(&id))?,
            None => converter.entry.links.id = Some(scope.key(&id)),
        }
        converter.put(Field::Label, "tag", scope.tag.unwrap_or_default())?;
        objects::put_all(converter, &self.names, task)?;
        converter.hold_unknown_status();
        // Task Master offers no subtask of a task that has left its hands, and people rarely tick them all.
        if parent.is_some_and(|parent| parent.is_closed) {
            converter.hold(Hold::ParentClosed);
        }
        let blockers = ids.dependencies.iter().flatten().map(|id| scope.key(&scope.in_full(id))).collect_vec();
        if matches!(converter.entry.settled_status(), Status::Todo | Status::InProgress) {
            let lost = blockers.iter().filter(|key| !self.finishable.contains(*key));
            lost.for_each(|key| converter.warn_of_missing_blocker(key));
        }
        let entry = &mut converter.entry;
        entry.links.parent = scope.parent.map(|parent| scope.key(parent));
        entry.links.blocked_by = blockers;
        entry.priority = entry.priority.or(parent.and_then(|parent| parent.priority));

        let is_closed = matches!(entry.settled_status(), Status::Done | Status::Review);
        let this = Parent { priority: entry.priority, is_closed };
        converter.finish()?;
        let subtasks = ids.subtasks.as_deref().unwrap_or_default();
        let below = scope.below(&id, subtasks);
        let mut written = items(&task["subtasks"]).iter().zip(subtasks);
        written.try_for_each(|(task, ids)| self.task(converter, &below, task, ids, Some(&this)))
    }
}
