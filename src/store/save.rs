//! Writing what a batch of edits has changed.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::Result;
use super::bookkeeping::Bookkeeping;
use super::db::Conn;
use super::new_rows::NewRows;
use super::row::{self, Column};
use super::search::dropped_words;
use super::sql::sql;
use super::writes::Writes;
use crate::domain::claim::Claim;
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
    add_notes(&mut writes, &changes.notes);
    add_history(&mut writes, &changes.history);
    Ok(writes)
}

/// A task keeps its first lane, or two paths that are held in turn would rewrite it each time.
fn put_in_lanes(writes: &mut Writes, lanes: &[(TaskId, String)]) {
    if lanes.is_empty() {
        return;
    }
    let pairs = writes.bind_json(&lanes);
    writes.add(&format!(
        "UPDATE mcp_tasks.tasks t SET lane = r.lane FROM (
             SELECT pair ->> 1 AS lane, (SELECT ctid FROM mcp_tasks.tasks WHERE project = $1 AND id = (pair ->> 0)::bigint) AS place
             FROM json_array_elements({pairs}) pair OFFSET 0
         ) r WHERE t.ctid = r.place AND t.lane IS NULL"
    ));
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
    let gone =
        writes.add(&format!("DELETE FROM mcp_tasks.{from} WHERE project = $1 AND id = ANY({ids}) RETURNING {columns}"));
    writes.add(&format!("INSERT INTO mcp_tasks.{to} ({columns}) SELECT {columns} FROM {gone}"));
    writes.end_statement();
}

struct Values<'a> {
    task: &'a Record,
    columns: &'a [&'a Column],
}

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.columns.iter().map(|column| (column.name, (column.json)(self.task))))
    }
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
        let rows = writes.bind_json(&tasks.into_iter().map(|task| Values { task, columns: &columns }).collect_vec());
        let sets =
            columns.iter().filter(|column| column.name != "id").map(|Column { name, .. }| format!("{name} = r.{name}"));
        // The reason for its lane may be gone.
        let lane = apart.iter().any(|name| matches!(*name, "paths" | "assignee")).then(|| "lane = NULL".to_owned());
        // A new title is found at once in `tasks_by_title`, and the search index would lag behind.
        let in_bulk = columns.iter().any(|column| column.name == "title").then(|| "in_bulk = false".to_owned());
        let sets = sets.chain(lane).chain(in_bulk).join(", ");
        let table = if is_deleted { "deleted_tasks" } else { "tasks" };
        writes.add(&format!(
            "UPDATE mcp_tasks.{table} t SET {sets} FROM (
                 SELECT *, (SELECT ctid FROM mcp_tasks.{table} WHERE project = $1 AND id = r.id) AS place
                 FROM json_to_recordset({rows}) r ({}) OFFSET 0
             ) r WHERE t.ctid = r.place",
            columns.iter().map(|column| column.definition()).format(", ")
        ));
    }
}

fn link(writes: &mut Writes, edits: &[Edited]) {
    #[derive(Serialize)]
    struct Link {
        blocker: TaskId,
        task: TaskId,
    }
    let only_in = |these: &Record, those: &Record| {
        let blockers = these.blocked_by.iter().filter(|id| those.blocked_by.binary_search(id).is_err());
        blockers.map(|blocker| Link { blocker: *blocker, task: these.id }).collect_vec()
    };
    let gone = edits.iter().flat_map(|(before, after)| only_in(before, after)).collect_vec();
    if !gone.is_empty() {
        let gone = writes.bind_json(&gone);
        writes.add(&format!(
            "DELETE FROM mcp_tasks.links WHERE ctid = ANY(ARRAY(
                 SELECT (SELECT ctid FROM mcp_tasks.links WHERE project = $1 AND blocker = gone.blocker AND task = gone.task)
                 FROM json_to_recordset({gone}) AS gone (blocker bigint, task bigint)))"
        ));
    }
    let added = edits.iter().flat_map(|(before, after)| only_in(after, before)).collect_vec();
    if !added.is_empty() {
        let added = writes.bind_json(&added);
        writes.add(&format!(
            "INSERT INTO mcp_tasks.links (project, blocker, task)
             SELECT $1, * FROM json_to_recordset({added}) AS added (blocker bigint, task bigint)"
        ));
    }
}

fn claim(writes: &mut Writes, changes: &[Change]) {
    #[derive(Serialize)]
    struct ClaimRow<'a> {
        project: i64,
        task: TaskId,
        #[serde(flatten)]
        claim: &'a Claim,
    }
    fn claim_before(change: &Change) -> Option<&Claim> {
        change.before.as_ref().and_then(|task| task.claim.as_ref())
    }
    let changed = changes.iter().filter(|change| claim_before(change) != change.after.claim.as_ref());
    let ended = changed.clone().filter(|change| claim_before(change).is_some()).collect_vec();
    if !ended.is_empty() {
        let tasks = writes.bind(ended.iter().map(|change| change.after.id).collect_vec());
        writes.add(&format!("DELETE FROM mcp_tasks.claims WHERE project = $1 AND task = ANY({tasks})"));
        if ended.iter().any(|change| change.after.claim.is_some()) {
            writes.end_statement();
        }
    }
    let project = writes.project;
    let made = changed
        .filter_map(|Change { after, .. }| Some(ClaimRow { project, task: after.id, claim: after.claim.as_ref()? }))
        .collect_vec();
    if !made.is_empty() {
        let made = writes.bind_json(&made);
        writes.add(&format!(
            "INSERT INTO mcp_tasks.claims SELECT * FROM json_populate_recordset(NULL::mcp_tasks.claims, {made})"
        ));
    }
}

fn add_notes(writes: &mut Writes, notes: &[(TaskId, Note)]) {
    if notes.is_empty() {
        return;
    }
    let rows =
        notes.iter().map(|(task, note)| (*task, note.at, note.kind.code(), note.author.clone(), note.text.clone()));
    let (tasks, times, kinds, authors, texts): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.multiunzip();
    let arrays = [writes.bind(tasks), writes.bind(times), writes.bind(kinds), writes.bind(authors), writes.bind(texts)]
        .join(", ");
    writes.add(&format!(
        "INSERT INTO mcp_tasks.notes (project, task, at, kind, author, text) SELECT $1, * FROM unnest({arrays})"
    ));
}

fn add_history(writes: &mut Writes, history: &[(TaskId, Event)]) {
    #[derive(Serialize)]
    struct EventRow<'a> {
        task: TaskId,
        #[serde(flatten)]
        event: &'a Event,
    }
    if history.is_empty() {
        return;
    }
    let events = writes.bind_json(&history.iter().map(|(task, event)| EventRow { task: *task, event }).collect_vec());
    writes.add(&format!(
        "INSERT INTO mcp_tasks.history (project, task, at, agent, action, field, before, after)
         SELECT $1, * FROM json_to_recordset({events})
         AS e (task bigint, at timestamptz, agent text, action text, field text, before text, after text)"
    ));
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
