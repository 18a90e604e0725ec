//! What a merge needs to know of tasks, beyond their rows.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;
use uuid::Uuid;

use crate::domain::merge::Conflict;
use crate::domain::project::Project;
use crate::domain::task::{Event, Note, TaskId, Time};
use crate::store::db::Conn;
use crate::store::row::{read_event, read_note};
use crate::store::sql::{IS_IMPORTING, IS_SINGLE, TAG, each_task, found_by, sql};
use crate::store::{Result, Store};

/// The action of the history's entry for an edit that lost to a later one.
const OVERRULED: &str = "overruled";

fn reference() -> String {
    format!("coalesce(t.reference, {TAG} || '-' || t.id)")
}

/// The `id`, `version` and `ref` of the tasks that were written or deleted from `$2` on.
fn changed_since() -> String {
    format!(
        "SELECT t.id, t.version, {} AS ref FROM (
             SELECT id, version, reference FROM mcp_tasks.tasks t WHERE project = $1 AND changed_at >= $2 AND {IS_SINGLE}
             UNION ALL
             SELECT t.* FROM mcp_tasks.arrivals a, LATERAL (
                 SELECT id, version, reference FROM mcp_tasks.tasks t
                 WHERE project = $1 AND id BETWEEN a.first_id AND a.last_id AND NOT {IS_SINGLE} AND changed_at = a.at OFFSET 0
             ) t WHERE a.project = $1 AND a.at >= $2
             UNION ALL
             SELECT id, version, reference FROM mcp_tasks.deleted_tasks WHERE project = $1 AND changed_at >= $2
         ) t WHERE NOT {IS_IMPORTING}",
        reference()
    )
}

/// Those of them that `.tasks/` does not have as they are.
fn unshared_since() -> String {
    format!(
        "SELECT id, ref FROM ({} OFFSET 0) t WHERE NOT EXISTS (
             SELECT FROM mcp_tasks.sync_tasks s
             WHERE s.project = $1 AND s.ref = t.ref AND s.task = t.id AND s.version = t.version OFFSET 0)",
        changed_since()
    )
}

fn or_ever(since: Option<Time>) -> Time {
    since.unwrap_or(Time::UNIX_EPOCH)
}

/// Their refs, by id.
pub async fn changed(conn: &Conn, project: &Project, since: Option<Time>) -> Result<Vec<String>> {
    let rows = conn
        .rows(sql!("SELECT ref FROM ({}) t ORDER BY id", changed_since()), &[&project.key, &or_ever(since)])
        .await?;
    Ok(rows.iter().map(|row| row.get("ref")).dedup().collect())
}

pub async fn unshared(conn: &Conn, project: &Project, since: Option<Time>) -> Result<Vec<(String, TaskId)>> {
    let rows = conn.rows(sql!("{} ORDER BY id", unshared_since()), &[&project.key, &or_ever(since)]).await?;
    Ok(rows.iter().map(|row| (row.get("ref"), row.get("id"))).dedup().collect())
}

pub async fn count_unshared(conn: &Conn, project: &Project, since: Option<Time>) -> Result<i64> {
    let sql = sql!("SELECT count(*) FROM ({}) t", unshared_since());
    Ok(conn.one(sql, &[&project.key, &or_ever(since)]).await?.get("count"))
}

/// Of those that are not deleted.
pub async fn refs(conn: &Conn, project: &Project, ids: &[TaskId]) -> Result<HashMap<TaskId, String>> {
    let sql = sql!("SELECT t.id, {} AS ref FROM {}", reference(), each_task("tasks", "$2::bigint[]"));
    Ok(conn.rows(sql, &[&project.key, &ids]).await?.iter().map(|row| (row.get("id"), row.get("ref"))).collect())
}

impl Store {
    /// By the first half of their origins, which names the row. Deleted tasks count too. It reads all tasks of the project.
    pub async fn refs_by_origin(&self, project: &Project, origins: &[u64]) -> Result<HashMap<u64, String>> {
        if origins.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = sql!(
            "SELECT t.origin, {} AS ref FROM (
                 SELECT id, reference, origin FROM mcp_tasks.deleted_tasks WHERE project = $1
                 UNION ALL SELECT id, reference, origin FROM mcp_tasks.tasks WHERE project = $1
             ) t WHERE substr(uuid_send(t.origin), 1, 8) IN (SELECT int8send(unnest($2::bigint[])))",
            reference()
        );
        let origins = origins.iter().map(|origin| origin.cast_signed()).collect_vec();
        let rows = self.db.conn().await?.rows(sql, &[&project.key, &origins]).await?;
        Ok(rows.iter().map(|row| (row.get::<_, Uuid>("origin").as_u64_pair().0, row.get("ref"))).collect())
    }
}

/// The rows of `table` about the tasks `$2`.
fn of_tasks(table: &str) -> String {
    format!("mcp_tasks.{table} WHERE {}", found_by(table, "task = wanted", "$2::bigint[]"))
}

pub async fn notes(conn: &Conn, project: &Project, ids: &[TaskId]) -> Result<HashMap<TaskId, Vec<Note>>> {
    let sql = sql!("SELECT task, at, author, kind, text FROM {} ORDER BY task, id", of_tasks("notes"));
    let rows = conn.rows(sql, &[&project.key, &ids]).await?;
    Ok(rows.iter().filter_map(|row| Some((row.get("task"), read_note(row)?))).into_group_map())
}

#[derive(Clone, Copy)]
pub enum Which {
    First,
    Last,
}

/// One entry of the history for each field that was edited. Deleting and restoring have no field.
pub async fn edits(
    conn: &Conn,
    project: &Project,
    ids: &[TaskId],
    which: Which,
) -> Result<HashMap<TaskId, Vec<Event>>> {
    let sql = sql!(
        "SELECT task, at, agent, action, field, CASE WHEN $3 THEN before ELSE left(before, 20) END AS before, NULL AS after
         FROM (
             SELECT DISTINCT ON (task, field) * FROM (
                 SELECT * FROM {} AND action <> '{OVERRULED}' OFFSET 0
             ) h WHERE field IS NOT NULL OR action IN ('deleted', 'restored')
             ORDER BY task, field, CASE WHEN $3 THEN id ELSE -id END
         ) h",
        of_tasks("history")
    );
    let rows = conn.rows(sql, &[&project.key, &ids, &matches!(which, Which::First)]).await?;
    Ok(rows.iter().map(|row| (row.get("task"), read_event(row))).into_group_map())
}

pub async fn record_overruled(
    conn: &Conn,
    project: &Project,
    agent: &str,
    conflicts: &[(TaskId, Conflict)],
) -> Result<()> {
    let sql = sql!(
        "INSERT INTO mcp_tasks.history (project, at, agent, action, task, field, before, after)
         SELECT $1, now(), $2, '{OVERRULED}', task, field, lost, left(kept, 1000)
         FROM unnest($3::bigint[], $4::text[], $5::text[], $6::text[]) AS c (task, field, lost, kept)"
    );
    let text =
        |value: &Value| (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    let rows =
        conflicts.iter().map(|(task, Conflict { field, kept, lost })| (*task, field.as_str(), text(lost), text(kept)));
    let (tasks, fields, lost, kept): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.multiunzip();
    Ok(conn.execute(sql, &[&project.key, &agent, &tasks, &fields, &lost, &kept]).await.map(drop)?)
}

/// Puts notes into the order of their times, so that every copy takes the same one for a task's result.
pub async fn sort_notes(conn: &Conn, project: &Project, ids: &[TaskId]) -> Result<()> {
    let sql = sql!(
        "WITH placed AS (
            SELECT ctid, *, row_number() OVER (PARTITION BY task ORDER BY id) AS place,
                row_number() OVER (PARTITION BY task ORDER BY at, id) AS right_place
            FROM {}
        ), moves AS MATERIALIZED (
            SELECT slot.ctid AS slot, note.at, note.kind, note.author, note.text
            FROM placed slot JOIN placed note ON (note.task, note.right_place) = (slot.task, slot.place) AND note.id <> slot.id
        )
        UPDATE mcp_tasks.notes n SET at = m.at, kind = m.kind, author = m.author, text = m.text
        FROM moves m WHERE n.ctid = m.slot",
        of_tasks("notes")
    );
    Ok(conn.execute(sql, &[&project.key, &ids]).await.map(drop)?)
}
