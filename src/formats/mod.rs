//! Files to tasks and back. Knows no SQL or transport.

mod json;
mod own;
mod source;
mod window;

use std::collections::BTreeMap;

use mcp_actors::ToolError;

pub use self::source::{Source, check_size};
use crate::domain::draft::{Draft, Read};
use crate::domain::warnings::Warnings;
use crate::domain::words::words;

words! {
    Format {
        Json = 0 "json",
        JsonLines = 1 "jsonl",
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Recognised from the content when not given.
    pub format: Option<Format>,
    /// For a file that is not UTF-8 and has no byte order mark.
    pub encoding: Option<String>,
}

#[derive(Debug)]
pub struct Report {
    pub format: Format,
    /// Its links are checked strictly, and not mended.
    pub is_own: bool,
    /// How many rows were left out, by reason.
    pub skipped: BTreeMap<&'static str, u64>,
    pub warnings: Warnings,
}

pub type Sink<'a> = dyn FnMut(Read<Draft>) -> Result<(), ToolError> + 'a;

/// Gives `sink` each task of `source`, in the file's order. Blocks.
pub fn read(source: &Source, options: &Options, sink: &mut Sink) -> Result<Report, ToolError> {
    let mut json = json::Json::open(source, options)?;
    let is_list = json.peek()? == Some(b'[') || source.extension() == "json";
    let format = options.format.unwrap_or(if is_list { Format::Json } else { Format::JsonLines });
    own::read(json, None, sink)?;
    Ok(Report { format, is_own: true, skipped: BTreeMap::new(), warnings: Warnings::default() })
}
