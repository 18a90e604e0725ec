//! The three-way merge behind `sync` and `import --update`.
//!
//! Each side's [`Snapshot`] is compared with the base, which gives its [`Edits`]. Of two edits to one key the later
//! wins. That rule does not depend on the order in which edits arrive, so copies that have seen the same ones are equal.

mod apply;
pub mod convert;
mod cycles;
pub mod file;
pub mod lines;
mod remote;
mod snapshot;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::Value;

pub use self::apply::{Merger, Target};
pub use self::cycles::{Link, cycles};
pub use self::remote::{Bases, Pulled};
pub use self::snapshot::{Field, Key, SharedNote, Snapshot};
use super::task::Time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// Null empties a field, or removes an item.
    pub value: Value,
    pub at: Time,
    /// The time of the latest edit to this key that its author had seen.
    pub replaces: Option<Time>,
}

impl Edit {
    /// Later than what it replaces, even if its author's clock is behind.
    pub fn new(value: Value, at: Time, replaces: Option<Time>) -> Self {
        let earliest = replaces.and_then(|replaced| replaced.checked_add_signed(TimeDelta::microseconds(1)));
        Self { value, at: earliest.map_or(at, |earliest| at.max(earliest)), replaces }
    }

    /// The values settle a tie, the same way in every copy.
    fn wins_over(&self, other: &Self) -> bool {
        let by_value = || self.value.to_string().cmp(&other.value.to_string());
        self.at.cmp(&other.at).then_with(by_value).then(self.replaces.cmp(&other.replaces)).is_gt()
    }
}

/// Two edits to one field, each made without knowing of the other.
#[derive(Clone, Debug, PartialEq)]
pub struct Conflict {
    pub field: Field,
    pub kept: Value,
    pub lost: Value,
}

/// The latest edit to each key of one task. Clones share them, as a first sync holds every task's edits twice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edits(Arc<BTreeMap<Key, Edit>>);

impl Edits {
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Edit)> {
        self.0.iter()
    }

    pub fn get(&self, key: &Key) -> Option<&Edit> {
        self.0.get(key)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The task that these edits make.
    pub fn snapshot(&self) -> Snapshot {
        self.0.iter().map(|(key, edit)| (key.clone(), edit.value.clone())).collect()
    }

    /// The edits that lead from these to `snapshot`. `time_of` says when a field was last changed.
    pub fn to_reach(&self, snapshot: Snapshot, time_of: impl Fn(Field) -> Time) -> Self {
        let base = self.snapshot();
        let edit = |(key, value): (Key, Value)| {
            let edit = Edit::new(value, time_of(key.field), self.0.get(&key).map(|replaced| replaced.at));
            (key, edit)
        };
        snapshot.ranked_like(&base).into_differences_from(&base).map(edit).collect()
    }

    /// Keeps the later edit to each key.
    pub fn merge(&mut self, other: Self) -> Vec<Conflict> {
        if self.is_empty() {
            *self = other;
            return Vec::new();
        }
        Arc::unwrap_or_clone(other.0).into_iter().filter_map(|(key, edit)| self.merge_one(key, edit)).collect()
    }

    fn merge_one(&mut self, key: Key, mut edit: Edit) -> Option<Conflict> {
        let field = key.field;
        let kept = match Arc::make_mut(&mut self.0).entry(key) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(edit);
                return None;
            }
        };
        if edit.wins_over(kept) {
            std::mem::swap(kept, &mut edit);
        }
        let is_conflict = field.can_conflict() && kept.replaces < Some(edit.at) && kept.value != edit.value;
        is_conflict.then(|| Conflict { field, kept: kept.value.clone(), lost: edit.value })
    }
}

impl FromIterator<(Key, Edit)> for Edits {
    fn from_iter<I: IntoIterator<Item = (Key, Edit)>>(edits: I) -> Self {
        Self(Arc::new(edits.into_iter().collect()))
    }
}
