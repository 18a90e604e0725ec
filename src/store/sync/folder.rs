//! What the files of `.tasks/` have said.

use std::collections::HashMap;

use itertools::Itertools;
use mcp_actors::ToolError;
use tokio_postgres::types::Type;

use crate::domain::merge::file::Summary;
use crate::domain::merge::{Edits, lines};
use crate::domain::project::Project;
use crate::domain::task::TaskId;
use crate::store::copy::Copy;
use crate::store::db::Conn;
use crate::store::sql::{found_by, sql};
use crate::store::{Result, Store};

/// What all copies know of one task.
#[derive(Debug, Default, PartialEq)]
pub struct Shared {
    pub edits: Edits,
    pub stored: Option<Stored>,
    /// The other ends of the links that the stored task lacks, as they are deleted or unknown.
    pub withheld: Vec<String>,
}

/// The task that equals those edits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stored {
    pub id: TaskId,
    pub version: i32,
    pub is_live: bool,
}

fn by_refs() -> String {
    format!("mcp_tasks.sync_tasks WHERE {}", found_by("sync_tasks", "ref = wanted", "$2::text[]"))
}

pub async fn shared(conn: &Conn, project: &Project, refs: &[&str]) -> Result<HashMap<String, Shared>> {
    let sql = sql!("SELECT ref, task, version, is_live, withheld, edits FROM {}", by_refs());
    let read = |row: &tokio_postgres::Row| {
        let stored = |id| Stored { id, version: row.get("version"), is_live: row.get("is_live") };
        let shared = Shared {
            edits: lines::read_all(row.get("edits")).map_err(ToolError::internal)?,
            stored: row.get::<_, Option<TaskId>>("task").map(stored),
            withheld: row.get::<_, Option<_>>("withheld").unwrap_or_default(),
        };
        Ok((row.get("ref"), shared))
    };
    conn.rows(sql, &[&project.key, &refs]).await?.iter().map(read).collect()
}

/// Takes each task's ref, and the lines of all its edits.
pub async fn save_shared(conn: &Conn, project: &Project, tasks: &[(&str, &Shared, String)]) -> Result<()> {
    // Deleting and copying is faster than `ON CONFLICT`.
    let sql = sql!("DELETE FROM {}", by_refs());
    for tasks in tasks.chunks(5_000) {
        conn.execute(sql, &[&project.key, &tasks.iter().map(|(reference, ..)| *reference).collect_vec()]).await?;
        let mut rows = Copy::new("sync_tasks (project, ref, task, version, is_live, withheld, edits)");
        for (reference, Shared { stored, withheld, .. }, lines) in tasks {
            rows.row().field(project.key, &Type::INT8).field(reference, &Type::TEXT);
            rows.field(stored.map(|stored| stored.id), &Type::INT8);
            rows.field(stored.map(|stored| stored.version), &Type::INT4);
            rows.field(stored.is_some_and(|stored| stored.is_live), &Type::BOOL);
            rows.field(Some(withheld).filter(|refs| !refs.is_empty()), &Type::TEXT_ARRAY).field(lines, &Type::TEXT);
        }
        rows.send(conn).await?;
    }
    Ok(())
}

/// A large merge works for longer between two statements than a transaction is usually allowed to be idle.
pub async fn allow_pauses(conn: &Conn) -> Result<()> {
    Ok(conn.batch("SET LOCAL idle_in_transaction_session_timeout = '5min'").await?)
}

/// The tasks that lack a link to one of `refs`.
pub async fn withholding(conn: &Conn, project: &Project, refs: &[&str]) -> Result<Vec<String>> {
    let sql = "SELECT DISTINCT ref FROM mcp_tasks.sync_tasks, unnest(withheld) AS target
               WHERE project = $1 AND withheld IS NOT NULL AND target IN (SELECT unnest($2::text[]))";
    Ok(conn.rows(sql, &[&project.key, &refs]).await?.iter().map(|row| row.get("ref")).collect())
}

/// The tasks that have left the project without being deleted: moved, or taken out with their import. It reads all.
pub async fn vanished(conn: &Conn, project: &Project) -> Result<Vec<String>> {
    let sql = "SELECT ref FROM mcp_tasks.sync_tasks s WHERE project = $1 AND is_live
               AND NOT EXISTS (SELECT FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.id = s.task OFFSET 0)";
    Ok(conn.rows(sql, &[&project.key]).await?.iter().map(|row| row.get("ref")).collect())
}

pub async fn save_file(conn: &Conn, project: &Project, file: &Summary, refs: &[&str]) -> Result<()> {
    let sql =
        "INSERT INTO mcp_tasks.sync_files (project, name, bytes, lines, repeats, refs) VALUES ($1, $2, $3, $4, $5, $6)
               ON CONFLICT DO NOTHING";
    Ok(conn
        .execute(sql, &[&project.key, &file.name, &file.bytes, &file.lines, &file.repeats, &refs])
        .await
        .map(drop)?)
}

/// The tasks in these files. For one that was never seen itself, those in the files that repeat it.
pub async fn refs_in(conn: &Conn, project: &Project, names: &[String]) -> Result<Vec<String>> {
    let sql = "SELECT DISTINCT unnest(refs) AS ref FROM mcp_tasks.sync_files
               WHERE project = $1 AND (name = ANY($2) OR repeats && ARRAY(
                   SELECT unnest($2::text[]) EXCEPT SELECT name FROM mcp_tasks.sync_files WHERE project = $1))";
    Ok(conn.rows(sql, &[&project.key, &names]).await?.iter().map(|row| row.get("ref")).collect())
}

impl Store {
    pub async fn sync_files(&self, project: &Project) -> Result<Vec<Summary>> {
        let sql = "SELECT name, bytes, lines, repeats FROM mcp_tasks.sync_files WHERE project = $1";
        let summary = |row: &tokio_postgres::Row| Summary {
            name: row.get("name"),
            bytes: row.get("bytes"),
            lines: row.get("lines"),
            repeats: row.get("repeats"),
        };
        Ok(self.db.conn().await?.rows(sql, &[&project.key]).await?.iter().map(summary).collect())
    }

    pub async fn other_project_of_files(&self, project: &Project, names: &[&str]) -> Result<Option<String>> {
        if names.is_empty() {
            return Ok(None);
        }
        let sql = "SELECT p.name FROM mcp_tasks.sync_files f JOIN mcp_tasks.projects p ON p.id = f.project
                   WHERE f.project <> $1 AND f.name = ANY($2) LIMIT 1";
        Ok(self.db.conn().await?.opt(sql, &[&project.key, &names]).await?.map(|row| row.get("name")))
    }
}
