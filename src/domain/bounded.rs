//! Reads a field's value without building all of a huge one, which as a tree takes fifty times its size.

use std::fmt;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::limits;

/// More than any field accepts, so a value that was cut is always refused.
pub const KEPT_ENTRIES: usize = 2 * limits::BLOCKERS;

/// A value with its first [`KEPT_ENTRIES`] entries, counted over all levels.
pub struct Bounded(pub Value);

impl<'de> Deserialize<'de> for Bounded {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut room = KEPT_ENTRIES;
        Room(&mut room).deserialize(input).map(Self)
    }
}

/// How many more entries are kept.
struct Room<'a>(&'a mut usize);

impl Room<'_> {
    fn for_entry(&mut self) -> Option<Room<'_>> {
        *self.0 = self.0.checked_sub(1)?;
        Some(Room(self.0))
    }
}

impl<'de> DeserializeSeed<'de> for Room<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        input.deserialize_any(self)
    }
}

macro_rules! keep_scalars {
    ($($visit:ident: $kind:ty),*) => {$(
        fn $visit<E: Error>(self, value: $kind) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Room<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    keep_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str, visit_string: String);

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(room) = self.for_entry() {
            let Some(item) = items.next_element_seed(room)? else { return Ok(Value::Array(kept)) };
            kept.push(item);
        }
        IgnoredAny.visit_seq(items).map(|_| Value::Array(kept))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(room) = self.for_entry() {
            let Some(name) = members.next_key()? else { return Ok(Value::Object(kept)) };
            kept.insert(name, members.next_value_seed(room)?);
        }
        IgnoredAny.visit_map(members).map(|_| Value::Object(kept))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::draft::{Draft, Read};

    fn bounded(value: &Value) -> Value {
        serde_json::from_str::<Bounded>(&value.to_string()).unwrap().0
    }

    #[test]
    fn a_small_value_is_whole_and_a_huge_one_is_cut() {
        let small = json!([null, true, -1, 2, 0.5, "a\n", {"b": [[], {}]}]);
        assert_eq!(bounded(&small), small);
        assert_eq!(bounded(&json!(vec![1; 9_000])), json!(vec![1; KEPT_ENTRIES]));
        assert!(
            bounded(&json!({"a": vec![vec![1; 100]; 100], "b": 1})).to_string().matches('1').count() < KEPT_ENTRIES
        );
    }

    #[test]
    fn a_list_that_was_cut_is_refused_however_it_is_written() {
        let repeats = json!(vec!["a"; 9_000]);
        for labels in [repeats.clone(), repeats.to_string().into(), json!([repeats])] {
            let read: Read<Draft> = serde_json::from_str(&json!({"labels": labels, "title": "t"}).to_string()).unwrap();
            assert!(read.faults[0].starts_with("labels: ") && read.value.task.title == "t", "{:?}", read.faults);
        }
    }
}
