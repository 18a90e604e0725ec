//! `docs/tools.md` is what `tools/list` says. `UPDATE_DOCS=1 cargo test reference` writes it anew.

use std::fmt::Write;

use itertools::Itertools;
use serde_json::{Value, json};

use super::items;
use crate::harness::{App, Tools};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tools.md");
const INTRODUCTION: &str = "# Tool reference

Generated from the server's own list by `UPDATE_DOCS=1 cargo test reference`. [tasks.md](tasks.md) explains the task
tools, and [toolsets.md](toolsets.md) the others, which are off by default. In a result, `?` marks a field that may be
absent.
";

fn properties(schema: &Value) -> impl Iterator<Item = (&String, &Value, bool)> {
    let is_required = |name: &str| items(&schema["required"]).iter().any(|required| required == name);
    schema["properties"].as_object().into_iter().flatten().map(move |(name, field)| (name, field, is_required(name)))
}

fn kind(schema: &Value) -> String {
    match (&schema["enum"], schema["type"].as_str()) {
        (Value::Array(words), _) => words.iter().map(|word| format!("`{}`", word.as_str().unwrap())).join(", "),
        (_, Some("array")) => format!("list of {}", kind(&schema["items"])),
        (_, name) => name.unwrap_or("any").to_owned(),
    }
}

fn argument_rows(page: &mut String, prefix: &str, schema: &Value) {
    for (name, field, is_required) in properties(schema) {
        let (required, note) =
            (if is_required { ", required" } else { "" }, field["description"].as_str().unwrap_or(""));
        writeln!(page, "| `{prefix}{name}` | {}{required} | {} |", kind(field), note.replace('|', "\\|")).unwrap();
        argument_rows(page, &format!("{name}[]."), &field["items"]);
    }
}

#[tokio::test]
async fn the_tool_reference_is_current() {
    let server = App::new().await.with_env("MCP_TOOLSETS", "tasks,todo,utility,attendance,github").stdio().await;
    let mut page = INTRODUCTION.to_owned();
    for tool in items(&server.result("tools/list", json!({})).await["tools"]) {
        writeln!(page, "\n## `{}`\n\n{}", tool["name"].as_str().unwrap(), tool["description"].as_str().unwrap())
            .unwrap();
        if properties(&tool["inputSchema"]).next().is_some() {
            page += "\n| Argument | Type | Note |\n|---|---|---|\n";
            argument_rows(&mut page, "", &tool["inputSchema"]);
        }
        let result = properties(&tool["outputSchema"])
            .map(|(name, _, always)| format!("`{name}`{}", if always { "" } else { "?" }));
        if let Some(fields) = Some(result.collect_vec().join(", ")).filter(|fields| !fields.is_empty()) {
            writeln!(page, "\nResult: {fields}.").unwrap();
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(FILE, &page).unwrap();
    }
    let is_current = std::fs::read_to_string(FILE).is_ok_and(|written| written == page);
    assert!(is_current, "docs/tools.md is stale; run UPDATE_DOCS=1 cargo test reference");
}
