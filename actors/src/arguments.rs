//! Decodes a tool's arguments, forgiving the ways in which clients and models bend them.
//!
//! It rewrites JSON text along the schema and builds no tree, so its memory stays in step with the input.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer as _;
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::ToolError;
use crate::error::{describe, excerpt, folded, suggestion};

/// Decoded, a list of short texts takes fifteen times its size.
const MAX_PLAIN_LIST_BYTES: usize = 1 << 20;
const MAX_ARGUMENTS: usize = 1_000;

/// Pairs of an alias and the name that it stands for.
type Aliases<'a> = &'a [(&'a str, &'a str)];

/// `json` is valid JSON text.
pub(crate) fn decode<T: DeserializeOwned>(json: &str, schema: &Value, aliases: Aliases) -> Result<T, ToolError> {
    let unquoted = serde_json::from_str::<String>(if json.starts_with('"') { json } else { "" }).ok();
    let json = match unquoted.as_deref().unwrap_or(json).trim() {
        "" | "null" | "[]" => "{}",
        json => json,
    };
    let json = normalize(json, schema, aliases)?;
    // One deserializer for both tries, as each is compiled for every tool.
    let parse = |json: &str| serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json));
    if let Ok(input) = parse(&json) {
        return Ok(input);
    }
    let mut coerced = String::with_capacity(json.len());
    coerce(&json, schema, &mut coerced);
    parse(&coerced).map_err(|error| {
        let (path, problem) = (excerpt(&error.path().to_string()), describe(error.inner()));
        ToolError::validation(match (path.as_str(), problem.strip_prefix("missing field ")) {
            (".", Some(name)) => format!("Missing required parameter: {}.", name.trim_matches('`')),
            (".", None) => format!("Invalid arguments: {problem}."),
            _ => format!("Invalid `{path}`: {problem}."),
        })
    })
}

/// A member of the arguments.
struct Argument<'a> {
    given_as: String,
    /// Its name in the schema, if it has one.
    name: Option<&'a str>,
    value: &'a str,
}

/// Gives each argument its name in the schema, and drops those that mean "not given".
/// Refuses one that is unknown, oversized, or given twice.
fn normalize<'a>(json: &'a str, schema: &'a Value, aliases: Aliases) -> Result<Cow<'a, str>, ToolError> {
    let is_closed = schema["additionalProperties"] == false;
    let (mut arguments, mut is_changed) = (Vec::new(), false);
    let is_object = each_member(json, |given_as, value| {
        let name = if is_closed {
            resolve(given_as, schema, aliases)
        } else {
            property_names(schema).find(|name| *name == given_as)
        };
        if name.is_some_and(|name| is_blank(name, value, schema)) {
            is_changed = true;
        } else if arguments.len() <= MAX_ARGUMENTS {
            is_changed |= name != Some(given_as);
            arguments.push(Argument { given_as: given_as.to_owned(), name, value });
        }
    });
    if !is_object {
        return Err(ToolError::validation(format!("The arguments must be a JSON object, not {}.", excerpt(json))));
    }
    let list = list_given_flat(&arguments, schema, aliases);
    if let Some(unknown) =
        arguments.iter().find(|argument| argument.name.is_none()).filter(|_| is_closed && list.is_none())
    {
        return Err(unknown_argument(&unknown.given_as, schema));
    }
    if arguments.len() > MAX_ARGUMENTS {
        return Err(ToolError::validation(format!("A call takes at most {MAX_ARGUMENTS} arguments.")));
    }

    let (mut members, mut item_members) = (Vec::new(), Vec::new());
    for (index, Argument { given_as, name, value }) in arguments.iter().enumerate() {
        let Some(name) = name else {
            if list.is_some() { &mut item_members } else { &mut members }.push((given_as.as_str(), *value));
            continue;
        };
        let item_type = schema["properties"][name]["items"]["type"].as_str();
        if value.len() > MAX_PLAIN_LIST_BYTES && matches!(item_type, Some("string" | "integer")) {
            return Err(ToolError::validation(format!(
                "`{name}` is over the limit of 1 MiB for such a list. Send fewer."
            )));
        }
        match arguments[..index].iter().find(|earlier| earlier.name == Some(name)) {
            None => members.push((name, *value)),
            Some(earlier) if earlier.value == *value => {}
            Some(earlier) => {
                let (first, second) = (excerpt(&earlier.given_as), excerpt(given_as));
                return Err(ToolError::validation(format!(
                    "`{first}` and `{second}` both give `{name}`. Send only one."
                )));
            }
        }
    }
    if !is_changed {
        return Ok(json.into());
    }
    let item = format!("[{}]", object(&item_members));
    members.extend(list.map(|list| (list, item.as_str())));
    Ok(object(&members).into())
}

fn object(members: &[(&str, &str)]) -> String {
    let mut out = String::from('{');
    for (name, value) in members {
        separate(&mut out, '{');
        out.extend([&Value::from(*name).to_string(), ":", *value]);
    }
    out + "}"
}

fn property_names(schema: &Value) -> impl Iterator<Item = &str> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}

/// The property that `given` means: by its own name, else by an alias, else as the singular or plural of either.
fn resolve<'a>(given: &str, schema: &'a Value, aliases: Aliases) -> Option<&'a str> {
    if let Some(exact) = property_names(schema).find(|name| *name == given) {
        return Some(exact);
    }
    let is_same: fn(&str, &str) -> bool = |one, other| one == other;
    let is_same_noun: fn(&str, &str) -> bool =
        |one, other| one == other || one.strip_suffix('s') == Some(other) || other.strip_suffix('s') == Some(one);
    let given = folded(&excerpt(given));
    [is_same, is_same_noun].into_iter().find_map(|matches| {
        let property = |word: &str| property_names(schema).find(|name| matches(&folded(name), word));
        let mut targets = aliases.iter().filter(|(alias, _)| matches(&folded(alias), &given));
        property(&given).or_else(|| targets.find_map(|(_, name)| property(&folded(name))))
    })
}

/// The tool's one required argument, if that is a list of objects and the call gives one item's fields in its place.
fn list_given_flat<'a>(arguments: &[Argument], schema: &'a Value, aliases: Aliases) -> Option<&'a str> {
    let [list] = schema["required"].as_array()?.as_slice() else { return None };
    let list = list.as_str().filter(|list| arguments.iter().all(|argument| argument.name != Some(list)))?;
    let item = &schema["properties"][list]["items"];
    let mut unknown = arguments.iter().filter(|argument| argument.name.is_none());
    unknown.any(|argument| resolve(&argument.given_as, item, aliases).is_some()).then_some(list)
}

fn unknown_argument(name: &str, schema: &Value) -> ToolError {
    let known: Vec<_> = property_names(schema).collect();
    let choices = if known.is_empty() { "no arguments".to_owned() } else { known.join(", ") };
    let hint = suggestion(name, known);
    ToolError::validation(format!("Unknown argument `{}`.{hint} This tool takes {choices}.", excerpt(name)))
}

fn is_blank(name: &str, value: &str, schema: &Value) -> bool {
    let is_required = || schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
    schema["properties"].get(name).is_some() && (value == "null" || (value == r#""""# && !is_required()))
}

/// Writes `json` in the type that `schema` asks for, or unchanged if it cannot be read as that.
fn coerce(json: &str, schema: &Value, out: &mut String) {
    let wants_one = schema["type"].as_str().is_some_and(|wanted| wanted != "array");
    let only_item = (wants_one && json.starts_with('[')).then(|| serde_json::from_str::<[&RawValue; 1]>(json).ok());
    let json = only_item.flatten().map_or(json, |[item]| item.get());
    let text = json.starts_with('"').then(|| serde_json::from_str::<String>(json).ok()).flatten();
    let inner = text.as_deref().map_or(json, str::trim);
    let holds = |opening| inner.starts_with(opening) && serde_json::from_str::<&RawValue>(inner).is_ok();
    match schema["type"].as_str() {
        Some("object") if holds('{') => coerce_members(inner, schema, out),
        Some("array") if json != "null" => {
            out.push('[');
            let mut add = |item: &str| {
                separate(out, '[');
                coerce(item, &schema["items"], out);
            };
            if holds('[') {
                let _checked_above = serde_json::Deserializer::from_str(inner).deserialize_seq(Items(add));
            } else if text.is_some() && schema["items"]["type"] == "integer" {
                inner.split(',').for_each(|number| add(&Value::from(number.trim()).to_string()));
            } else {
                add(json);
            }
            out.push(']');
        }
        Some("integer" | "number") => {
            // Ids are often written as `#8`.
            let number = inner.strip_prefix('#').unwrap_or(inner);
            let is_number = number.parse::<serde_json::Number>().is_ok();
            out.push_str(if is_number { number.strip_suffix(".0").unwrap_or(number) } else { json });
        }
        Some("boolean") => {
            out.push_str(["true", "false"].into_iter().find(|word| inner.eq_ignore_ascii_case(word)).unwrap_or(json));
        }
        Some("string") if !json.starts_with(['"', '{', '[', 'n']) => out.extend(["\"", json, "\""]),
        Some("string") => {
            let mut choices = schema["enum"].as_array().into_iter().flatten();
            // A minus in front is no naming style: it reverses an order.
            let is_meant = |choice: &str| {
                choice.starts_with('-') == inner.starts_with('-') && folded(choice) == folded(&excerpt(inner))
            };
            match choices.find(|choice| choice.as_str().is_some_and(is_meant)) {
                Some(choice) => out.push_str(&choice.to_string()),
                None => out.push_str(json),
            }
        }
        _ => out.push_str(json),
    }
}

/// Leaves out the members that are blank.
fn coerce_members(json: &str, schema: &Value, out: &mut String) {
    out.push('{');
    each_member(json, |name, value| {
        if !is_blank(name, value, schema) {
            separate(out, '{');
            out.extend([&Value::from(name).to_string(), ":"]);
            coerce(value, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]), out);
        }
    });
    out.push('}');
}

fn separate(out: &mut String, opening: char) {
    if !out.ends_with(opening) {
        out.push(',');
    }
}

/// Returns whether `json` is an object.
fn each_member<'a>(json: &'a str, visit: impl FnMut(&str, &'a str)) -> bool {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.deserialize_map(Members(visit)).and_then(|()| deserializer.end()).is_ok()
}

struct Members<F>(F);

impl<'de, F: FnMut(&str, &'de str)> Visitor<'de> for Members<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        while let Some((name, value)) = members.next_entry::<String, &RawValue>()? {
            self.0(&name, value.get());
        }
        Ok(())
    }
}

struct Items<F>(F);

impl<'de, F: FnMut(&str)> Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            self.0(item.get());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
