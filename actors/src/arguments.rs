//! Decodes a tool's arguments, forgiving the ways in which clients and models bend them.
//!
//! Mending rewrites JSON text along the schema and builds no tree, so its memory stays in step with the input.

use std::fmt;

use serde::Deserializer as _;
use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::ToolError;
use crate::error::{describe, excerpt, suggestion};

/// Decoded, a list of short texts takes fifteen times its size.
const MAX_PLAIN_LIST_BYTES: usize = 1 << 20;

/// `json` is valid JSON text.
pub(crate) fn decode<T: DeserializeOwned>(json: &str, schema: &Value) -> Result<T, ToolError> {
    let unquoted = serde_json::from_str::<String>(if json.starts_with('"') { json } else { "" }).ok();
    let json = match unquoted.as_deref().unwrap_or(json).trim() {
        "" | "null" | "[]" => "{}",
        json => json,
    };
    let json = tidy(json, schema)?.map_or(std::borrow::Cow::Borrowed(json), Into::into);
    if let Ok(input) = serde_json::from_str(&json) {
        return Ok(input);
    }
    let mut mended = String::with_capacity(json.len());
    mend(&json, schema, &mut mended);
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&mended)).map_err(|error| {
        let (path, problem) = (excerpt(&error.path().to_string()), describe(error.inner()));
        ToolError::validation(match (path.as_str(), problem.strip_prefix("missing field ")) {
            (".", Some(name)) => format!("Missing required parameter: {}.", name.trim_matches('`')),
            (".", None) => format!("Invalid arguments: {problem}."),
            _ => format!("Invalid `{path}`: {problem}."),
        })
    })
}

/// Refuses an unknown or oversized argument. Returns new text if some argument means "not given".
fn tidy(json: &str, schema: &Value) -> Result<Option<String>, ToolError> {
    let is_closed = schema["additionalProperties"] == false;
    let (mut unknown, mut oversized, mut has_blank) = (None, None, false);
    let is_object = each_member(json, |name, value| {
        has_blank |= is_blank(name, value, schema);
        let item_type = || schema["properties"][name]["items"]["type"].as_str();
        if value.len() > MAX_PLAIN_LIST_BYTES && matches!(item_type(), Some("string" | "integer")) {
            oversized = Some(excerpt(name));
        }
        if is_closed && unknown.is_none() && schema["properties"].get(name).is_none() {
            unknown = Some(excerpt(name));
        }
    });
    if !is_object {
        return Err(ToolError::validation(format!("The arguments must be a JSON object, not {}.", excerpt(json))));
    }
    if let Some(name) = oversized {
        return Err(ToolError::validation(format!("`{name}` is over the limit of 1 MiB for such a list. Send fewer.")));
    }
    if let Some(name) = unknown {
        let known: Vec<_> = schema["properties"].as_object().into_iter().flatten().map(|(key, _)| &**key).collect();
        let choices = if known.is_empty() { "no arguments".to_owned() } else { known.join(", ") };
        let nearest = suggestion(&name, known);
        return Err(ToolError::validation(format!("Unknown argument `{name}`.{nearest} This tool takes {choices}.")));
    }
    Ok(has_blank.then(|| {
        let mut tidied = String::new();
        copy_object(json, schema, &mut tidied, |value, _, out| out.push_str(value));
        tidied
    }))
}

fn is_blank(name: &str, value: &str, schema: &Value) -> bool {
    let is_required = || schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
    schema["properties"].get(name).is_some() && (value == "null" || (value == r#""""# && !is_required()))
}

/// Writes `json` in the type that `schema` asks for, or unchanged if it cannot be read as that.
fn mend(json: &str, schema: &Value, out: &mut String) {
    let text = json.starts_with('"').then(|| serde_json::from_str::<String>(json).ok()).flatten();
    let inner = text.as_deref().map_or(json, str::trim);
    let holds = |opening| inner.starts_with(opening) && serde_json::from_str::<&RawValue>(inner).is_ok();
    match schema["type"].as_str() {
        Some("object") if holds('{') => copy_object(inner, schema, out, mend),
        Some("array") if json != "null" => {
            out.push('[');
            let mut add = |item: &str| {
                separate(out, '[');
                mend(item, &schema["items"], out);
            };
            if holds('[') {
                let _checked_above = serde_json::Deserializer::from_str(inner).deserialize_seq(Items(add));
            } else if text.is_some() && schema["items"]["type"] == "integer" {
                inner.split(',').for_each(|number| add(&Value::from(number).to_string()));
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
            match choices.find(|choice| choice.as_str().is_some_and(|choice| choice.eq_ignore_ascii_case(inner))) {
                Some(choice) => out.push_str(&choice.to_string()),
                None => out.push_str(json),
            }
        }
        _ => out.push_str(json),
    }
}

/// Copies the members that are not blank, each through `write`.
fn copy_object(json: &str, schema: &Value, out: &mut String, write: fn(&str, &Value, &mut String)) {
    out.push('{');
    each_member(json, |name, value| {
        if !is_blank(name, value, schema) {
            separate(out, '{');
            out.extend([&Value::from(name).to_string(), ":"]);
            write(value, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]), out);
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
fn each_member(json: &str, visit: impl FnMut(&str, &str)) -> bool {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    deserializer.deserialize_map(Members(visit)).and_then(|()| deserializer.end()).is_ok()
}

struct Members<F>(F);

impl<'de, F: FnMut(&str, &str)> Visitor<'de> for Members<F> {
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
mod tests {
    use schemars::JsonSchema;
    use serde::{Deserialize, Serialize};
    use serde_json::json;

    use super::*;

    #[derive(Debug, Deserialize, Serialize, JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct Input {
        title: String,
        #[serde(default)]
        labels: Vec<String>,
        #[serde(default)]
        ids: Vec<i64>,
        limit: Option<u32>,
        dry_run: Option<bool>,
        #[serde(default)]
        children: Vec<Child>,
    }

    #[derive(Debug, Deserialize, Serialize, JsonSchema)]
    struct Child {
        size: Option<u8>,
    }

    fn decoded(arguments: Value) -> Result<Value, String> {
        let input = decode::<Input>(&arguments.to_string(), &crate::schema::for_input::<Input>());
        input.map(|input| json!(input)).map_err(|error| error.message)
    }

    #[test]
    fn values_are_taken_out_of_strings_but_text_stays_text() {
        let sent = json!({
            "title": "[1]", "labels": "[\"a\",\"b\"]", "ids": "1, #2", "limit": "5", "dryRun": "False",
            "children": [{ "size": 3.0 }, "{\"size\":\"\"}"],
        });
        let meant = json!({
            "title": "[1]", "labels": ["a", "b"], "ids": [1, 2], "limit": 5, "dryRun": false,
            "children": [{ "size": 3 }, { "size": null }],
        });
        assert_eq!(decoded(sent.clone()), Ok(meant.clone()));
        assert_eq!(decoded(sent.to_string().into()), Ok(meant));
    }

    #[test]
    fn a_lone_value_is_a_list_and_a_blank_is_absent() {
        let input = decoded(json!({ "title": "", "labels": "a, b", "ids": 7, "limit": "", "children": null })).unwrap();
        let meant =
            json!({ "title": "", "labels": ["a, b"], "ids": [7], "limit": null, "dryRun": null, "children": [] });
        assert_eq!(input, meant);
    }

    #[test]
    fn a_refusal_names_the_argument() {
        for (arguments, expected) in [
            (json!({ "title": "a", "dry_run": true }), "Unknown argument `dry_run`. Did you mean `dryRun`?"),
            (json!({ "title": null }), "Missing required parameter: title."),
            (
                json!({ "title": "a", "children": [{}, { "size": 900 }] }),
                "Invalid `children[1].size`: expected a whole number from 0 to 255, not `900`.",
            ),
            (json!({ "title": "a", "ids": ["many"] }), "Invalid `ids[0]`: expected a whole number, not \"many\"."),
            (json!({ "title": [] }), "Invalid `title`: expected a string, not a list."),
            (json!({ "title": "a", "labels": vec!["a"; 300_000] }), "`labels` is over the limit of 1 MiB"),
            (json!([1]), "The arguments must be a JSON object"),
        ] {
            let message = decoded(arguments).unwrap_err();
            assert!(message.starts_with(expected) && !message.contains("column"), "{message}");
        }
        assert!(decoded(json!({ "title": "a", "limit": "9".repeat(9000) + "x" })).unwrap_err().len() < 600);
    }
}
