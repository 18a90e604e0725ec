//! A task as the merge sees it: a value for each field, and one for each item of a list.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::de::{MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::domain::enums::named_enum;
use crate::domain::task::{NoteKind, Time, is_default};
use crate::domain::text::fold_case;

named_enum! {
    /// Files hold these names, and never the numbers.
    Field {
        Title = 0 "title",
        Description = 1 "description",
        Details = 2 "details",
        Status = 3 "status",
        Priority = 4 "priority",
        DueDate = 5 "dueDate",
        DeferUntil = 6 "deferUntil",
        Assignee = 7 "assignee",
        Recurrence = 8 "recurrence",
        Parent = 9 "parent",
        ExternalId = 10 "externalId",
        Review = 11 "review",
        NeedsInput = 12 "needsInput",
        Deleted = 13 "deleted",
        Author = 14 "author",
        Approved = 15 "approved",
        /// It became `DONE` through an approval.
        Reviewed = 16 "reviewed",
        Work = 17 "work",
        ResumesAs = 18 "resumesAs",
        Recurred = 19 "recurred",
        SeriesDay = 20 "seriesDay",
        CreatedBy = 21 "createdBy",
        CreatedAt = 22 "createdAt",
        CompletedAt = 23 "completedAt",
        Labels = 24 "labels",
        Paths = 25 "paths",
        Acceptance = 26 "acceptance",
        BlockedBy = 27 "blockedBy",
        Notes = 28 "notes",
    }
}

impl Field {
    pub fn is_list(self) -> bool {
        self >= Self::Labels
    }

    /// Lists merge by item, and nobody edits what the server snapshots by itself.
    pub fn can_conflict(self) -> bool {
        self <= Self::Deleted
    }
}

/// A field, or one item of a list.
#[derive(Clone, Debug, Eq)]
pub struct Key {
    pub field: Field,
    /// Empty for a field that is no list.
    pub item: String,
}

impl Key {
    pub fn item(field: Field, item: impl Into<String>) -> Self {
        Self { field, item: item.into() }
    }

    /// The ref of the task that it leads to, if it is a link.
    pub fn target<'a>(&'a self, value: &'a Value) -> Option<&'a str> {
        match self.field {
            Field::Parent => value.as_str(),
            Field::BlockedBy if !value.is_null() => Some(&self.item),
            _ => None,
        }
    }

    /// An item that has only moved within its list is the same.
    pub fn is_same(&self, one: &Value, other: &Value) -> bool {
        if self.field.is_list() { one.is_null() == other.is_null() } else { one == other }
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        // Comparing two empty strings is slow where `memcmp` reads through their dangling pointers with a mask.
        let by_item = || if self.field.is_list() { self.item.cmp(&other.item) } else { Ordering::Equal };
        self.field.cmp(&other.field).then_with(by_item)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl From<Field> for Key {
    fn from(field: Field) -> Self {
        Self { field, item: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SharedNote {
    pub at: Time,
    pub author: String,
    pub kind: NoteKind,
    pub text: String,
    /// Its place among the notes of the same moment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: usize,
}

impl SharedNote {
    pub fn read(value: &Value) -> Option<Self> {
        Self::deserialize(value).ok()
    }

    /// The same in every copy. `repeat` counts the equal notes before it on its task.
    pub fn id(&self, repeat: usize) -> String {
        let Self { at, author, kind, text, .. } = self;
        let hash = xxh3_64(format!("{}\0{author}\0{kind}\0{text}", at.timestamp_micros()).as_bytes());
        if repeat == 0 { format!("{hash:016x}") } else { format!("{hash:016x}-{repeat}") }
    }
}

/// Holds no null. An item's value is its rank in its list, and a note's is the note.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot(BTreeMap<Key, Value>);

impl Snapshot {
    pub fn get(&self, key: &Key) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }

    pub fn value(&self, field: Field) -> &Value {
        self.get(&field.into())
    }

    pub fn text(&self, field: Field) -> Option<&str> {
        self.value(field).as_str()
    }

    pub fn flag(&self, field: Field) -> bool {
        *self.value(field) == true
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Value)> {
        self.0.iter()
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Key, &Value) -> bool) {
        self.0.retain(|key, value| keep(key, value));
    }

    /// Null and false are absent.
    pub fn set(&mut self, key: impl Into<Key>, value: impl Into<Value>) {
        match value.into() {
            Value::Null | Value::Bool(false) => self.0.remove(&key.into()),
            value => self.0.insert(key.into(), value),
        };
    }

    pub fn items(&self, field: Field) -> impl Iterator<Item = (&Key, &Value)> {
        self.0.range(Key::from(field)..).take_while(move |(key, _)| key.field == field)
    }

    /// The refs of its parent and blockers.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.text(Field::Parent).into_iter().chain(self.items(Field::BlockedBy).map(|(key, _)| key.item.as_str()))
    }

    /// In the order of their ranks.
    pub fn list(&self, field: Field) -> Vec<&str> {
        self.items(field).sorted_by_key(|(_, rank)| rank.as_u64()).map(|(key, _)| key.item.as_str()).collect()
    }

    /// Appends those that it lacks.
    pub fn add_items(&mut self, field: Field, items: impl IntoIterator<Item = impl Into<String>>) {
        let last = self.items(field).filter_map(|(_, rank)| rank.as_u64()).max().unwrap_or(0);
        for (item, rank) in items.into_iter().zip(last + 1..) {
            self.0.entry(Key::item(field, item)).or_insert(rank.into());
        }
    }

    pub fn set_unranked(&mut self, field: Field, items: impl IntoIterator<Item = String>) {
        self.0.extend(items.into_iter().map(|item| (Key { field, item }, 1.into())));
    }

    pub fn add_note(&mut self, note: &SharedNote) {
        let mut keys = (0..).map(|repeat| Key::item(Field::Notes, note.id(repeat)));
        let key = keys.find(|key| !self.0.contains_key(key)).expect("the range has no end");
        self.set(key, serde_json::to_value(note).expect("a note is plain text"));
    }

    /// Makes changes that came from a snapshot with ranks of its own. New items go last.
    pub fn apply(&mut self, changes: &[(Key, Value)]) {
        for (key, value) in changes.iter().sorted_by_key(|(_, rank)| rank.as_u64()) {
            match (key.field, value) {
                (Field::Labels, Value::Null) => {
                    let label = fold_case(&key.item);
                    self.retain(|held, _| held.field != Field::Labels || fold_case(&held.item) != label);
                }
                (field, Value::Number(_)) if field.is_list() => self.add_items(key.field, [&key.item]),
                _ => self.set(key.clone(), value.clone()),
            }
        }
    }

    /// What differs from `base`, apart from the order of lists.
    pub fn changes_from(&self, base: &Self) -> Vec<(Key, Value)> {
        self.clone().into_differences_from(base).filter(|(key, value)| !key.is_same(value, base.get(key))).collect()
    }

    /// A note is never removed or edited.
    pub(super) fn into_differences_from(self, base: &Self) -> impl Iterator<Item = (Key, Value)> {
        let removed = base.0.keys().filter(|key| key.field != Field::Notes && !self.0.contains_key(key));
        let removed: Vec<_> = removed.map(|key| (key.clone(), Value::Null)).collect();
        let differs = |(key, value): &(Key, Value)| match key.field {
            Field::Notes | Field::BlockedBy => base.get(key).is_null(),
            _ => base.get(key) != value,
        };
        self.0.into_iter().filter(differs).chain(removed)
    }

    /// Keeps the ranks of `base` wherever the order allows, so that adding or removing an item edits no other.
    pub(super) fn ranked_like(mut self, base: &Self) -> Self {
        for field in [Field::Labels, Field::Paths, Field::Acceptance] {
            let keys: Vec<Key> = self.list(field).into_iter().map(|item| Key::item(field, item)).collect();
            let (mut last_rank, mut last_item) = (0, String::new());
            for key in keys {
                let kept = base.get(&key).as_u64().filter(|rank| (*rank, &key.item) > (last_rank, &last_item));
                last_rank = kept.unwrap_or(last_rank + 1);
                last_item.clone_from(&key.item);
                self.0.insert(key, last_rank.into());
            }
        }
        self
    }
}

impl FromIterator<(Key, Value)> for Snapshot {
    fn from_iter<I: IntoIterator<Item = (Key, Value)>>(values: I) -> Self {
        Self(values.into_iter().filter(|(_, value)| !value.is_null()).collect())
    }
}

impl Serialize for Snapshot {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Values(self.0.iter().collect()).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Snapshot {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Values::deserialize(input)?.0.into_iter().collect())
    }
}

/// In the order of their keys. As JSON, `{"title": "Ship", "labels": {"bug": 1, "ui": null}}`.
pub(super) struct Values<K = Key, V = Value>(pub Vec<(K, V)>);

impl Serialize for Values<&Key, &Value> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_map(None)?;
        for values in self.0.chunk_by(|(one, _), (next, _)| one.field == next.field) {
            let (Key { field, .. }, value) = values[0];
            if field.is_list() {
                let items: BTreeMap<_, _> = values.iter().map(|(key, value)| (&key.item, value)).collect();
                object.serialize_entry(field, &items)?;
            } else {
                object.serialize_entry(field, value)?;
            }
        }
        object.end()
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Values(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Values {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object of a task's fields")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(field) = object.next_key::<Field>()? {
            if field.is_list() {
                let items: BTreeMap<String, Value> = object.next_value()?;
                self.0.extend(items.into_iter().map(|(item, value)| (Key { field, item }, value)));
            } else {
                self.0.push((field.into(), object.next_value()?));
            }
        }
        Ok(self)
    }
}
