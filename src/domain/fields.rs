//! The rule for each field of a task, shared by creating, updating and importing.
//!
//! Each function takes a JSON value that is neither null nor `""`, and its error is the reason.

use chrono::NaiveDate;
use itertools::Itertools;
use serde_json::Value;

use super::bounded::{Bounded, KEPT_ENTRIES};
use super::text::{fold_case, head, quoted};
use super::{limits, recurrence};

type Checked<T> = Result<T, String>;

/// Null and `""` mean "not given", as models fill them in for fields that they do not want.
pub fn is_given(value: &Value) -> bool {
    !value.is_null() && value.as_str() != Some("")
}

/// PostgreSQL cannot store a NUL. Says whether there was one.
pub fn drop_nul(value: &mut Value) -> bool {
    match value {
        Value::String(text) => drop_nul_from(text),
        Value::Array(items) => items.iter_mut().fold(false, |found, item| drop_nul(item) | found),
        Value::Object(fields) => fields.values_mut().fold(false, |found, item| drop_nul(item) | found),
        _ => false,
    }
}

pub fn drop_nul_from(text: &mut String) -> bool {
    let found = memchr::memchr(0, text.as_bytes()).is_some();
    if found {
        text.retain(|character| character != '\0');
    }
    found
}

pub fn text(value: Value) -> Checked<String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Number(number) => Ok(number.to_string()),
        other => Err(format!("expected text, got {}", head(&other.to_string(), 60))),
    }
}

fn at_most(text: String, limit: usize, advice: &str) -> Checked<String> {
    if head(&text, limit).len() < text.len() {
        return Err(format!("{} characters, over the limit of {limit}{advice}", text.chars().count()));
    }
    Ok(text)
}

pub fn title(value: Value) -> Checked<String> {
    let title = text(value)?;
    if title.trim().is_empty() {
        return Err("must not be blank".into());
    }
    at_most(title, limits::TITLE_CHARS, "; move the rest to description")
}

pub fn description(value: Value) -> Checked<String> {
    at_most(text(value)?, limits::DESCRIPTION_CHARS, "; put long text in details")
}

fn long_text(value: Value, limit: usize) -> Checked<String> {
    let text = text(value)?;
    if text.len() > limit {
        return Err(format!("{} bytes, over the limit of {} KiB; split it up", text.len(), limit / 1024));
    }
    Ok(text)
}

pub fn details(value: Value) -> Checked<String> {
    long_text(value, limits::DETAILS_BYTES)
}

pub fn note(value: Value) -> Checked<String> {
    long_text(value, limits::NOTE_BYTES)
}

/// An assignee, key, id or reference.
pub fn name(value: Value) -> Checked<String> {
    at_most(text(value)?, limits::NAME_CHARS, "")
}

pub fn word<T: std::str::FromStr<Err = String>>(value: Value) -> Checked<T> {
    text(value)?.parse()
}

pub fn date(value: Value) -> Checked<NaiveDate> {
    parse_date(&text(value)?)
}

pub fn parse_date(text: &str) -> Checked<NaiveDate> {
    let day = || {
        // chrono's parser would take a two-digit year as the first century.
        let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2] = *text.trim().as_bytes() else { return None };
        let number =
            |digits: &[u8]| digits.iter().try_fold(0, |sum, digit| Some(sum * 10 + char::from(*digit).to_digit(10)?));
        let year = number(&[y1, y2, y3, y4]).filter(|year| *year > 0)?;
        NaiveDate::from_ymd_opt(year.cast_signed(), number(&[m1, m2])?, number(&[d1, d2])?)
    };
    day().ok_or_else(|| format!("{} is not a real date written YYYY-MM-DD", quoted(text)))
}

pub fn recurrence(value: Value) -> Checked<String> {
    recurrence::normalise(&name(value)?)
}

pub fn flag(value: Value) -> Checked<bool> {
    match &value {
        Value::Bool(flag) => Some(*flag),
        Value::String(text) => text.trim().to_lowercase().parse().ok(),
        _ => None,
    }
    .ok_or_else(|| format!("expected true or false, got {}", head(&value.to_string(), 60)))
}

pub fn whole_number<T: std::str::FromStr>(value: Value) -> Checked<T> {
    let digits = text(value)?;
    digits.trim().trim_start_matches('#').parse().map_err(|_| format!("{} is not a whole number", quoted(&digits)))
}

/// A list without blanks or repeats. Some clients send it as JSON text, or send its only item.
pub fn list(value: Value, most: usize, chars: usize) -> Checked<Vec<String>> {
    let items = match value {
        Value::Array(items) => items,
        Value::String(text) => match serde_json::from_str(&text) {
            Ok(Bounded(Value::Array(mut items))) => {
                items.iter_mut().for_each(|item| _ = drop_nul(item));
                items
            }
            _ => vec![Value::String(text)],
        },
        only => vec![only],
    };
    if items.len() > most {
        let or_more = if items.len() == KEPT_ENTRIES { " or more" } else { "" };
        return Err(format!("{}{or_more} entries, over the limit of {most}", items.len()));
    }
    let mut texts: Vec<String> =
        items.into_iter().filter(is_given).map(|item| at_most(text(item)?, chars, "")).try_collect()?;
    texts.retain(|text| !text.trim().is_empty());
    // Sets cost more than they save on the usual one to three entries.
    let distinct = texts.len() <= 8 && texts.iter().enumerate().all(|(at, text)| !texts[..at].contains(text));
    Ok(if distinct { texts } else { texts.into_iter().unique().collect() })
}

pub fn labels(value: Value) -> Checked<Vec<String>> {
    let labels = list(value, limits::LABELS, limits::NAME_CHARS)?;
    Ok(if labels.len() < 2 { labels } else { labels.into_iter().unique_by(|label| fold_case(label)).collect() })
}

pub fn acceptance(value: Value) -> Checked<Vec<String>> {
    list(value, limits::CRITERIA, limits::DESCRIPTION_CHARS)
}

pub fn paths(value: Value) -> Checked<Vec<String>> {
    list(value, limits::PATHS, limits::PATH_CHARS)
}

pub fn references(value: Value) -> Checked<Vec<String>> {
    list(value, limits::BLOCKERS, limits::NAME_CHARS)
}
