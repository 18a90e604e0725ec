//! The tools' replies in words and tables.

use chrono::{DateTime, Local};
use itertools::Itertools;
use serde_json::Value;

use crate::cli::output::{cell, lines, table};
use crate::cli::shell::in_shell_terms;
use crate::domain::text::counted;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn count(number: &Value) -> String {
    counted(number.as_i64().unwrap_or(0), "task")
}

fn time(value: &Value) -> String {
    let time = value.as_str().and_then(|text| DateTime::parse_from_rfc3339(text).ok());
    time.map(|time| time.with_timezone(&Local).format("%Y-%m-%d %H:%M").to_string()).unwrap_or_default()
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).join("\n")
}

fn long_text(value: &Value) -> String {
    lines(value.as_str().unwrap_or_default())
}

/// Nothing if `body` is empty.
fn section(title: &str, body: String) -> String {
    if body.is_empty() { body } else { format!("{title}:\n{}", indented(&body)) }
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).join("\n\n")
}

fn briefs(tasks: &Value) -> String {
    let rows = items(tasks).map(|task| {
        let status = if task["needsInput"] == true { "NEEDS_INPUT" } else { task["status"].as_str().unwrap_or("TODO") };
        let [id, priority, title, due, labels, assignee, holder, parent, blockers] =
            ["id", "priority", "title", "dueDate", "labels", "assignee", "claimedBy", "parent", "blockedBy"]
                .map(|name| cell(&task[name]));
        [id, status.to_owned(), priority, title, due, labels, assignee, holder, parent, blockers]
    });
    let header = ["ID", "STATUS", "PRIORITY", "TITLE", "DUE", "LABELS", "ASSIGNEE", "HELD BY", "PARENT", "BLOCKED BY"];
    if items(tasks).next().is_none() { String::new() } else { table(header, rows) }
}

pub fn created(reply: &Value) -> String {
    format!("Created task {}", cell(&reply["ids"]))
}

fn with_effects(first_line: String, reply: &Value) -> String {
    let effects =
        [("Now ready", "unblocked"), ("Recurs as", "recursAs")].map(|(title, name)| (title, cell(&reply[name])));
    let effects = effects.into_iter().filter(|(_, ids)| !ids.is_empty()).map(|(title, ids)| format!("{title}: {ids}"));
    std::iter::once(first_line).chain(effects).join("\n")
}

pub fn updated(reply: &Value) -> String {
    with_effects(format!("Updated {}", count(&reply["updated"])), reply)
}

pub fn deleted(reply: &Value) -> String {
    format!("Deleted {}; `update ID --restore` undoes it", count(&reply["deleted"]))
}

pub fn found(reply: &Value) -> String {
    let near =
        (reply["nearSpellings"] == true).then(|| "Nothing matches as typed; these are near spellings.".to_owned());
    let tasks =
        Some(briefs(&reply["tasks"])).filter(|table| !table.is_empty()).unwrap_or_else(|| "No tasks found".into());
    let deleted = reply.get("deleted").map(|ids| format!("Deleted: {}", cell(ids)));
    let more = reply
        .get("nextCursor")
        .map(|cursor| format!("There are more: raise --limit, or add --cursor {}", cell(cursor)));
    paragraphs([near, Some(tasks), deleted, more].into_iter().flatten())
}

fn notes(notes: &Value) -> String {
    items(notes)
        .map(|note| {
            let kind = note.get("kind").map(|kind| format!(" ({})", cell(kind))).unwrap_or_default();
            format!("{}  {}{kind}\n{}", time(&note["at"]), cell(&note["author"]), indented(&long_text(&note["text"])))
        })
        .join("\n")
}

fn history(entries: &Value) -> String {
    items(entries)
        .map(|entry| {
            let [agent, action, field, before, after] =
                ["agent", "action", "field", "before", "after"].map(|name| cell(&entry[name]));
            let change = match (field.as_str(), before.as_str(), after.as_str()) {
                ("", ..) => String::new(),
                (_, "", "") => format!(": {field}"),
                (_, "", _) => format!(": {field} {after}"),
                (_, _, "") => format!(": {field} was {before}"),
                _ => format!(": {field} {before} → {after}"),
            };
            format!("{}  {agent} {action}{change}", time(&entry["at"]))
        })
        .join("\n")
}

fn task(task: &Value) -> String {
    let holder = task.get("claim").map(|claim| {
        let id = claim.get("claimId").map(|id| format!(", claim {}", cell(id))).unwrap_or_default();
        format!("{} since {}{id}", cell(&claim["agent"]), time(&claim["since"]))
    });
    let named = |title, name: &str| (title, cell(&task[name]));
    let facts = [
        ("Status", format!("{}{}", cell(&task["status"]), if task["ready"] == true { ", ready" } else { "" })),
        named("Not ready", "notReady"),
        ("Held by", holder.unwrap_or_default()),
        named("Priority", "priority"),
        named("Due", "dueDate"),
        named("Recurs", "recurrence"),
        named("Labels", "labels"),
        named("Paths", "paths"),
        named("Assignee", "assignee"),
        named("Parent", "parent"),
        named("Blocked by", "blockedBy"),
        named("Blocks", "blocks"),
        named("External id", "externalId"),
        ("Created", time(&task["createdAt"])),
        ("Completed", time(&task["completedAt"])),
        named("Version", "version"),
    ];
    let facts =
        facts.iter().filter(|(_, value)| !value.is_empty()).map(|(title, value)| format!("  {title:<12}{value}"));
    let children = match task["childCount"].as_u64().filter(|all| *all > items(&task["children"]).count() as u64) {
        Some(all) => format!("Subtasks (`find --parent {}` lists all {all})", task["id"]),
        None => "Subtasks".to_owned(),
    };
    paragraphs([
        format!("#{} {}\n{}", task["id"], cell(&task["title"]), facts.format("\n")),
        long_text(&task["description"]),
        long_text(&task["details"]),
        section(&children, briefs(&task["children"])),
        section("Notes", notes(&task["notes"])),
        section("History", history(&task["history"])),
    ])
}

pub fn tasks(reply: &Value) -> String {
    paragraphs(
        items(&reply["tasks"]).map(task).chain(reply.get("notFound").map(|ids| format!("Not found: {}", cell(ids)))),
    )
}

pub fn claim(reply: &Value) -> String {
    if reply.get("task").is_none() {
        return format!("No task, {}. {}", cell(&reply["reason"]), in_shell_terms(cell(&reply["message"])));
    }
    let others = |list: &str, text: &str| {
        let entry = |other: &Value| {
            format!("#{} {}\n{}", other["id"], cell(&other["title"]), indented(&long_text(&other[text])))
        };
        items(&reply["handoff"][list]).map(|other| entry(other).trim_end().to_owned()).join("\n")
    };
    paragraphs([
        format!("Claim {}, until {}", cell(&reply["claimId"]), time(&reply["leaseExpiresAt"])),
        task(&reply["task"]),
        section("Part of", others("goals", "description")),
        section("Builds on", others("results", "result")),
        section("Notes", notes(&reply["handoff"]["notes"])),
        format!("When it is done: finish {} --result TEXT", reply["task"]["id"]),
    ])
}

pub fn finished(reply: &Value) -> String {
    let state = if reply["needsInput"] == true {
        "waits for a person".to_owned()
    } else {
        format!("is {}", cell(&reply["status"]))
    };
    paragraphs([
        with_effects(format!("Task {} {state}", reply["id"]), reply),
        reply.get("next").map(claim).unwrap_or_default(),
    ])
}

pub fn summary(reply: &Value) -> String {
    let counts =
        reply["countByStatus"].as_object().into_iter().flatten().map(|(status, count)| format!("{count} {status}"));
    let mut overview =
        format!("Project {}: {} ({})", cell(&reply["project"]), count(&reply["totalCount"]), counts.format(", "));
    if !reply["earliestDueDate"].is_null() {
        overview += &format!("\nDue from {} to {}", cell(&reply["earliestDueDate"]), cell(&reply["latestDueDate"]));
    }
    if let Some(others) = reply.get("otherProjects") {
        overview += &format!("\nOther projects (choose with --project): {}", cell(others));
    }
    let list = |title: &str, name: &str, body: String| {
        let more = if items(&reply["more"]).any(|list| list == name) { "\n… and more" } else { "" };
        section(title, body + more)
    };
    let rows = |name: &str, last: &str| {
        items(&reply[name])
            .map(|task| format!("#{} {}: {}", task["id"], cell(&task["title"]), cell(&task[last])))
            .join("\n")
    };
    paragraphs([
        overview,
        list("Your claims", "myClaims", rows("myClaims", "claimId")),
        list("Ready", "nextReady", briefs(&reply["nextReady"])),
        list("Waiting for a person (answer with `update ID --note`)", "needsInput", rows("needsInput", "question")),
    ])
}
