//! Writing what a batch of edits has changed.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Result;
use super::bookkeeping::Bookkeeping;
use super::db::Conn;
use super::new_rows::NewRows;
use super::row::{self, Column};
use super::search::dropped_words;
use super::sql::{found_by, sql};
use super::timestamp::Timestamp;
use super::values::RowWriter;
use super::writes::Writes;
use crate::domain::claim::{Claim, Wanted};
use crate::domain::record::Record;
use crate::domain::task::{Event, Note, TaskId};
use crate::domain::workspace::{Change, Changeset};

/// A stored task, before and after.
type Edited<'a> = (&'a Record, &'a Record);

/// Stores the new tasks, as `COPY` cannot travel with other statements, and returns the rest.
pub async fn prepare(tx: &Conn, project: i64, changes: &Changeset, books: &mut Bookkeeping) -> Result<Writes> {
    let new = changes.tasks.iter().filter(|change| change.before.is_none()).collect_vec();
    if !new.is_empty() {
        let mut rows = NewRows::default();
        new.into_iter().for_each(|change| rows.add_task(project, &change.after));
        rows.send(tx).await?;
    }
    keep_books(changes, books);

    let edits =
        changes.tasks.iter().filter_map(|Change { before, after }| Some((before.as_deref()?, &**after))).collect_vec();
    let mut writes = Writes::to(project);
    put_in_lanes(&mut writes, &changes.lanes);
    relocate(&mut writes, &edits, "deleted_tasks", "tasks");
    update(&mut writes, &edits);
    relocate(&mut writes, &edits, "tasks", "deleted_tasks");
    link(&mut writes, &edits);
    claim(&mut writes, &changes.tasks);
    writes.insert("notes", &changes.notes, put_note);
    writes.insert("history", &changes.history, put_event);
    Ok(writes)
}

/// A task keeps its first lane, or two paths that are held in turn would rewrite it each time.
fn put_in_lanes(writes: &mut Writes, lanes: &[(TaskId, String)]) {
    if lanes.is_empty() {
        return;
    }
    let rows = writes.values(lanes, |row, (id, lane)| _ = row.put("id", id).put("lane", lane));
    writes.add(&format!("{} AND t.lane IS NULL", updating("tasks", "lane = r.lane", &rows.from)));
    writes.end_statement();
}

/// Moves the tasks that have left the table `from`.
fn relocate(writes: &mut Writes, edits: &[Edited], from: &str, to: &str) {
    let is_deletion = from == "tasks";
    let moved =
        edits.iter().filter(|(before, after)| before.is_deleted != is_deletion && after.is_deleted == is_deletion);
    let ids = moved.map(|(_, after)| after.id).collect_vec();
    if ids.is_empty() {
        return;
    }
    writes.end_statement();
    let (ids, columns) = (writes.bind(ids), sql!("project, in_bulk, {}", row::names(row::all_columns())));
    let moved = found_by(from, "id = wanted", &ids);
    let gone = writes.add(&format!("DELETE FROM mcp_tasks.{from} WHERE {moved} RETURNING {columns}"));
    writes.add(&format!("INSERT INTO mcp_tasks.{to} ({columns}) SELECT {columns} FROM {gone}"));
    writes.end_statement();
}

/// An `UPDATE` of the task `t` for each row `r`. A join could be planned to read the whole project.
fn updating(table: &str, sets: &str, rows: &str) -> String {
    let place = format!("(SELECT ctid FROM mcp_tasks.{table} WHERE project = $1 AND id = r.id)");
    format!(
        "UPDATE mcp_tasks.{table} t SET {sets} FROM (SELECT *, {place} AS place FROM {rows} OFFSET 0) r WHERE t.ctid = r.place"
    )
}

/// One `UPDATE` writes each column that any of its tasks has changed. Long text that is not changed stays
/// where it is, and may not even have been read, so the tasks that change such a column get their own.
fn update(writes: &mut Writes, edits: &[Edited]) {
    const APART: [&str; 5] = ["details", "description", "acceptance", "paths", "assignee"];
    let mut groups = BTreeMap::<(bool, Vec<&str>), (u64, Vec<&Record>)>::new();
    for (before, after) in edits {
        let changed = row::all_columns().zip(0..).filter(|(column, _)| (column.differs)(before, after)).collect_vec();
        if !changed.is_empty() {
            let apart = changed.iter().map(|(column, _)| column.name).filter(|name| APART.contains(name)).collect();
            let (mask, tasks) = groups.entry((before.is_deleted && after.is_deleted, apart)).or_default();
            changed.iter().for_each(|(_, at): &(_, u32)| *mask |= 1 << at);
            tasks.push(after);
        }
    }
    for ((is_deleted, apart), (mask, tasks)) in groups {
        let columns = row::all_columns().zip(0..).filter(|(column, at)| mask & (1 << at) != 0 || column.name == "id");
        let columns: Vec<&Column> = columns.map(|(column, _): (_, u32)| column).collect();
        let rows = writes.values(&tasks, |row, task| columns.iter().for_each(|column| (column.put)(task, row)));
        let sets =
            columns.iter().filter(|column| column.name != "id").map(|Column { name, .. }| format!("{name} = r.{name}"));
        // The reason for its lane may be gone.
        let lane = apart.iter().any(|name| matches!(*name, "paths" | "assignee")).then(|| "lane = NULL".to_owned());
        // A new title is found at once in `tasks_by_title`, and the search index would lag behind.
        let in_bulk = columns.iter().any(|column| column.name == "title").then(|| "in_bulk = false".to_owned());
        let sets = sets.chain(lane).chain(in_bulk).join(", ");
        let table = if is_deleted { "deleted_tasks" } else { "tasks" };
        writes.add(&updating(table, &sets, &rows.from));
    }
}

fn link(writes: &mut Writes, edits: &[Edited]) {
    let only_in = |these: &Record, those: &Record| {
        let blockers = these.blocked_by.iter().filter(|id| those.blocked_by.binary_search(id).is_err());
        blockers.map(|blocker| (*blocker, these.id)).collect_vec()
    };
    fn put_link(row: &mut RowWriter, (blocker, task): &(TaskId, TaskId)) {
        row.put("blocker", blocker).put("task", task);
    }
    let gone = edits.iter().flat_map(|(before, after)| only_in(before, after)).collect_vec();
    if !gone.is_empty() {
        let gone = writes.values(&gone, put_link).from;
        writes.add(&format!(
            "DELETE FROM mcp_tasks.links WHERE ctid = ANY(ARRAY(
                 SELECT (SELECT ctid FROM mcp_tasks.links WHERE project = $1 AND blocker = r.blocker AND task = r.task)
                 FROM {gone}))"
        ));
    }
    let added = edits.iter().flat_map(|(before, after)| only_in(after, before)).collect_vec();
    writes.insert("links", &added, put_link);
}

fn claim(writes: &mut Writes, changes: &[Change]) {
    fn claim_before(change: &Change) -> Option<&Claim> {
        change.before.as_ref().and_then(|task| task.claim.as_ref())
    }
    let changed = changes.iter().filter(|change| claim_before(change) != change.after.claim.as_ref());
    let ended = changed.clone().filter(|change| claim_before(change).is_some()).collect_vec();
    if !ended.is_empty() {
        // Not by `ctid`, as a heartbeat may move the row meanwhile.
        let tasks = writes.values(&ended, |row, change| _ = row.put("task", change.after.id)).from;
        writes.add(&format!("DELETE FROM mcp_tasks.claims c USING {tasks} WHERE c.project = $1 AND c.task = r.task"));
        if ended.iter().any(|change| change.after.claim.is_some()) {
            writes.end_statement();
        }
    }
    let made = changed.filter_map(|Change { after, .. }| Some((after.id, after.claim.as_ref()?))).collect_vec();
    writes.insert("claims", &made, put_claim);
}

fn put_claim(row: &mut RowWriter, (task, claim): &(TaskId, &Claim)) {
    // Taken apart, so that leaving out a member does not compile.
    let Claim {
        id,
        agent,
        principal,
        wanted: Wanted { labels, parent, assignee },
        worktree,
        branch,
        claimed_at,
        heard_at,
        expires_at,
        process,
        is_leased,
        resume_seconds,
        lapsed,
        changes,
        is_outdated,
    } = claim;
    row.put("task", task).put("id", id).put("agent", agent).put("principal", principal);
    row.put("labels", labels).put("parent", parent).put("assignee", assignee);
    row.put("worktree", worktree).put("branch", branch);
    row.put("claimed_at", claimed_at).put("heard_at", heard_at).put("expires_at", expires_at);
    row.put("process", process).put("is_leased", is_leased).put("resume_seconds", resume_seconds);
    row.put("lapsed", lapsed).put("changes", changes).put("is_outdated", is_outdated);
}

fn put_note(row: &mut RowWriter, (task, Note { at, author, kind, text }): &(TaskId, Note)) {
    row.put("task", task).put("at", Timestamp(*at)).put("kind", kind.code()).put("author", author).put("text", text);
}

fn put_event(row: &mut RowWriter, (task, Event { at, agent, action, field, before, after }): &(TaskId, Event)) {
    row.put("task", task).put("at", at).put("agent", agent).put("action", action);
    row.put("field", field).put("before", before).put("after", after);
}

fn keep_books(changes: &Changeset, books: &mut Bookkeeping) {
    let noted: std::collections::HashSet<TaskId> = changes.notes.iter().map(|(task, _)| *task).collect();
    for Change { before, after } in &changes.tasks {
        let before = before.as_deref().filter(|task| !task.is_deleted);
        before.into_iter().for_each(|task| books.counts.add(task.status, -1));
        if after.is_deleted {
            continue;
        }
        books.counts.add(after.status, 1);
        // The indexer may have passed a task while it was deleted.
        match before.map(|before| dropped_words(before, after)) {
            Some(Some(dropped)) => books.reindex(after.id, dropped),
            Some(None) if !noted.contains(&after.id) => {}
            _ => books.index(after.id..after.id + 1),
        }
    }
}
