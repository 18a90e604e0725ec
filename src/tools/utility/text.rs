//! Counting, encoding and decoding text.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use mcp_actors::ToolError;
use percent_encoding::percent_decode_str;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Answer;
use crate::domain::text::{head, quoted};
use crate::settings::Settings;

const TEXT_CHARS: usize = 1_000_000;
const BASE64_CHARS: usize = 10_000_000;

#[derive(Deserialize, JsonSchema)]
pub struct Plain {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Encoded {
    /// Padding and line breaks are optional
    encoded: String,
}

pub fn count(_: &Settings, Plain { text }: Plain) -> Answer {
    at_most(&text, TEXT_CHARS)?;
    if text.trim().is_empty() {
        return Ok("Characters: 0\nWords: 0\nLines: 0".to_owned());
    }
    let (characters, words, lines) = (text.chars().count(), text.split_whitespace().count(), text.split('\n').count());
    Ok(format!("Characters: {characters}\nWords:      {words}\nLines:      {lines}"))
}

pub fn to_base64(_: &Settings, Plain { text }: Plain) -> Answer {
    at_most(&text, BASE64_CHARS)?;
    Ok(if text.is_empty() { "(empty)".to_owned() } else { STANDARD.encode(text) })
}

pub fn from_base64(_: &Settings, Encoded { mut encoded }: Encoded) -> Answer {
    encoded.retain(|character| !character.is_ascii_whitespace());
    let bytes = STANDARD_PAD_INDIFFERENT.decode(&encoded).map_err(|error| {
        ToolError::validation(format!("{} is not standard Base64 (A-Z, a-z, 0-9, + and /): {error}", quoted(&encoded)))
    })?;
    decoded_text(bytes, &encoded)
}

pub fn to_form(_: &Settings, Plain { text }: Plain) -> Answer {
    at_most(&text, TEXT_CHARS)?;
    Ok(url::form_urlencoded::byte_serialize(text.as_bytes()).collect())
}

pub fn from_form(_: &Settings, Plain { text }: Plain) -> Answer {
    let is_escape = |rest: &str| rest.as_bytes().get(1..3).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit));
    if let Some(bad) = text.match_indices('%').map(|(at, _)| &text[at..]).find(|rest| !is_escape(rest)) {
        return Err(ToolError::validation(format!(
            "{} is not a % with two hexadecimal digits. Write a percent sign as %25.",
            quoted(head(bad, 3))
        )));
    }
    decoded_text(percent_decode_str(&text.replace('+', " ")).collect(), &text)
}

fn decoded_text(bytes: Vec<u8>, given: &str) -> Answer {
    String::from_utf8(bytes).map_err(|_| {
        ToolError::validation(format!(
            "{} decodes to bytes that are not UTF-8, and this tool gives only text.",
            quoted(given)
        ))
    })
}

fn at_most(text: &str, limit: usize) -> Result<(), ToolError> {
    if head(text, limit).len() < text.len() {
        return Err(ToolError::validation(format!("text is over the limit of {limit} characters. Send it in parts.")));
    }
    Ok(())
}
