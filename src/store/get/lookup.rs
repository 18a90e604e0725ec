//! The first statement of a read. Most tasks have no notes or relatives, and then it is the only one.

use std::collections::HashMap;
use std::sync::LazyLock;

use futures_util::future::try_join_all;
use itertools::Itertools;
use mcp_actors::group::GroupWork;
use tokio::sync::OnceCell;

use super::{LISTED_BLOCKED, PAGE_BYTES};
use crate::domain::task::TaskId;
use crate::store::Result;
use crate::store::db::{Conn, Db, Row};
use crate::store::rows::{IMPORTING, TASK_COLUMNS};

/// The links `l` from tasks that are not deleted to `blocker`.
pub fn blocked_by(blocker: &str) -> String {
    format!(
        "FROM mcp_tasks.links l WHERE l.project = $1 AND l.blocker = {blocker}
             AND (SELECT true FROM mcp_tasks.deleted_tasks d WHERE d.project = $1 AND d.id = l.task) IS NULL"
    )
}

/// The details of the first of `ids` are read from the character `details_from`.
pub async fn look_up(conn: &Conn, project: i64, ids: &[TaskId], details_from: i32) -> Result<Vec<Row>> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        format!(
            "SELECT {}, substr(t.details, CASE t.id WHEN $2[1] THEN $3 ELSE 0 END + 1, {PAGE_BYTES}),
                 t.blocked, t.waiting, {IMPORTING},
                 t.status = 1 AND EXISTS (SELECT FROM mcp_tasks.claims WHERE project = $1 AND task = t.id OFFSET 0),
                 EXISTS (SELECT FROM mcp_tasks.tasks WHERE parent = t.id AND project + 0 = $1 OFFSET 0),
                 EXISTS (SELECT FROM mcp_tasks.notes WHERE project = $1 AND task = t.id OFFSET 0),
                 ARRAY(SELECT l.task {} ORDER BY l.task LIMIT {LISTED_BLOCKED})
             FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.id = ANY($2)",
            *TASK_COLUMNS,
            blocked_by("t.id")
        )
    });
    Ok(conn.rows(&SQL, &[&project, &ids, &details_from]).await?)
}

/// Single tasks, each by its project and id.
pub struct Lookups(pub Db);

impl GroupWork for Lookups {
    type Item = (i64, TaskId);
    type Receipt = Option<Row>;

    async fn run(&self, wanted: &[(i64, TaskId)]) -> Result<Vec<Option<Row>>> {
        let (conn, projects) = (self.0.nearby().await?, wanted.iter().copied().into_group_map());
        let reads: Vec<_> = projects.iter().map(|(project, ids)| look_up(&conn, *project, ids, 0)).collect();
        let found = projects.keys().zip(try_join_all(reads).await?);
        let found: HashMap<(i64, TaskId), Row> =
            found.flat_map(|(project, rows)| rows.into_iter().map(|row| ((*project, row.get(0)), row))).collect();
        Ok(wanted.iter().map(|key| found.get(key).cloned()).collect())
    }
}

/// A connection that is taken only if a further statement is needed.
pub struct OnDemand<'a>(&'a Db, OnceCell<Conn>);

impl<'a> OnDemand<'a> {
    pub fn new(db: &'a Db) -> Self {
        Self(db, OnceCell::new())
    }

    pub async fn conn(&self) -> Result<&Conn> {
        Ok(self.1.get_or_try_init(|| self.0.conn()).await?)
    }
}
