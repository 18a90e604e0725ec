//! Tells a file's format from its content, and where that has no signature, from its name.

use std::io::Read;

use mcp_actors::ToolError;
use serde_json::Value;

use super::json::Json;
use super::source::unreadable;
use super::{Format, Options, Source, backlog, markdown, table, todotxt};

type Recognised<T = Format> = Result<T, ToolError>;

/// Blocks.
pub fn recognise(source: &Source, options: &Options) -> Recognised {
    if matches!(source, Source::Folder { .. }) {
        return Ok(Format::Backlog);
    }
    if is_workbook(source)? {
        return table::recognise(source, options);
    }
    let (head, extension) = (source.head(options)?, source.extension());
    let start = head.trim_start();
    if start.is_empty() {
        return Err(ToolError::validation(format!("{} is empty; export it again", source.quoted_name())));
    }
    if head.bytes().take(200).filter(|byte| *byte == 0).count() * 4 > head.len().min(200) {
        return Err(ToolError::validation(
            "The file is not UTF-8 text. If it is UTF-16, give the argument encoding (--encoding): utf-16le or utf-16be",
        ));
    }
    if looks_like_json(start) || ["json", "jsonl", "ndjson"].contains(&extension.as_str()) {
        return json_format(source, options);
    }
    if start.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("BEGIN:V")) {
        return Ok(Format::ICal);
    }
    if backlog::is_task(start) {
        return Ok(Format::Backlog);
    }
    let is_in_kiro = std::path::Path::new(source.name()).components().any(|part| part.as_os_str() == ".kiro");
    let checklist = if is_in_kiro { Format::Kiro } else { Format::Markdown };
    match (table::recognise(source, options), extension.as_str()) {
        (table, "csv" | "tsv" | "tab") => table,
        (_, "md" | "markdown") if markdown::has_checkbox(&head) => Ok(checklist),
        (table, "md" | "markdown") => table.or(Ok(checklist)),
        (Ok(table), _) => Ok(table),
        _ if markdown::has_checkbox(&head) => Ok(checklist),
        (Err(refusal), _) if table::has_even_columns(&head) => Err(refusal),
        _ if extension == "txt" || todotxt::has_signs(&head) => Ok(Format::TodoTxt),
        (Err(refusal), _) => Err(ToolError::validation(format!(
            "{}. If it is no table, give the argument format (--format): {}",
            refusal.message,
            Format::WORDS.join(", ")
        ))),
    }
}

/// Also refuses the binary files that people mistake for one that we read.
pub(super) fn is_workbook(source: &Source) -> Recognised<bool> {
    let mut magic = Vec::new();
    source.bytes()?.take(4).read_to_end(&mut magic).map_err(unreadable)?;
    let advice = match magic[..] {
        [b'P', b'K', 3, 4] => return Ok(true),
        [0xd0, 0xcf, 0x11, 0xe0] => "an old or password-protected Excel workbook; save it as xlsx or CSV",
        [0x1f, 0x8b, ..] => "compressed; unpack it first",
        [b'%', b'P', b'D', b'F'] => "a PDF; export the tasks as CSV or JSON",
        [b'S', b'Q', b'L', b'i'] => "an SQLite database; export the tasks as CSV or JSON",
        _ => return Ok(false),
    };
    Err(ToolError::validation(format!("{} is {advice}", source.quoted_name())))
}

fn looks_like_json(start: &str) -> bool {
    let in_list = start.strip_prefix('[').map(str::trim_start);
    start.starts_with('{') || in_list.is_some_and(|rest| rest.starts_with(['{', '[', '"']) || rest.trim_end() == "]")
}

fn json_format(source: &Source, options: &Options) -> Recognised {
    let open = || Json::open(source, options);
    let mut json = open()?;
    let is_object = json.peek()? == Some(b'{');
    if is_object && let Some(format) = container_format(&mut json)? {
        return Ok(format);
    }
    let mut json = open()?;
    let is_wrapped = json.enter_wrapper()?.is_some();
    if !is_wrapped {
        json = open()?;
    }
    let own = if is_object && !is_wrapped { Format::JsonLines } else { Format::Json };
    while json.peek()? == Some(b'[') && json.first_item()? {}
    if json.peek()? != Some(b'{') {
        return Ok(own);
    }
    Ok(record_format(&json.value()?, is_wrapped).unwrap_or(own))
}

/// Formats that are one object with several lists.
fn container_format(json: &mut Json) -> Recognised<Option<Format>> {
    let found = json.find_field(|json, name| match (name, json.peek()?) {
        ("cards", Some(b'[')) => Ok(Some(Some(Format::Trello))),
        ("tasks", Some(b'[')) => Ok(Some(None)),
        (_, Some(b'{')) => json.find_field(|json, name| match (name, json.peek()?) {
            ("tasks", Some(b'[')) => Ok(Some(Some(Format::TaskMaster))),
            _ => json.skip().map(|()| None),
        }),
        _ => json.skip().map(|()| None),
    });
    found.map(Option::flatten)
}

fn record_format(record: &Value, is_wrapped: bool) -> Option<Format> {
    let has = |name: &str| record.get(name).is_some();
    let has_any = |names: &[&str]| names.iter().any(|name| has(name));
    let is_issue_link = |name: &str| record[name].as_str().is_some_and(|url| url.contains("/issues/"));
    let has_only = |names: &[&str]| record.as_object().is_some_and(|all| all.keys().all(|key| names.contains(&&**key)));
    let is_pending = record["status"] == "pending";
    Some(match () {
        () if has("uuid") && has("description") && has_any(&["entry", "status"]) && !has("title") => {
            Format::Taskwarrior
        }
        () if has("idList") => Format::Trello,
        () if has_any(&["issue_type", "_type", "_schema", "content_hash"]) => Format::Beads,
        () if has("title") && (has("number") || is_issue_link("url") || is_issue_link("html_url")) => Format::GitHub,
        () if has("id") && (has("testStrategy") || is_wrapped && has_any(&["subtasks", "dependencies"])) => {
            Format::TaskMaster
        }
        () if record["id"].is_string() && record["priority"].is_u64() && has("created_at") => Format::Beads,
        // The tasks.json of the Python to-do server.
        () if has("id")
            && (has("created_at") || is_pending)
            && has_only(&["id", "title", "priority", "status", "created_at", "completed_at"]) =>
        {
            Format::AnyJson
        }
        () if is_wrapped && has("id") && is_pending => Format::TaskMaster,
        () => return None,
    })
}
