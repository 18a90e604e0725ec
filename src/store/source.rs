//! A project in PostgreSQL, as a workspace reads it.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio_postgres::Row;

use super::Result;
use super::db::{Conn, DbError};
use super::find::{Filter, Position};
use super::row::{self, read_note, read_with_context};
use super::sql::{
    self, CANCELLED, DONE, HIGH, IN_PROGRESS, IS_IMPORTING, IS_OPEN, Params, REVIEW, TODO, each_task, list, sql,
};
use crate::domain::readiness::Rank;
use crate::domain::record::Record;
use crate::domain::task::{Note, NoteKind, Status, TaskId};
use crate::domain::workspace::{Answer, Candidate, NoteQuery, Query, Scope, Source};

pub struct StoredProject {
    pub conn: Arc<Conn>,
    pub project: i64,
}

/// `from` names the tasks `t`.
fn select_from(from: &str) -> String {
    format!("SELECT {}, {} FROM {from}", row::select("NULL::text"), row::context())
}

/// `ids` is a query for them.
fn select_each(ids: &str) -> String {
    select_from(&each_task("tasks", &format!("ARRAY({ids})")))
}

fn records(rows: Vec<Row>) -> Vec<Record> {
    rows.iter().map(read_with_context).collect()
}

impl StoredProject {
    async fn read_tasks(&self, query: Query<'_>) -> Result<Vec<Record>> {
        let (conn, project) = (&self.conn, &self.project);
        let with_ids = async |sql: &str, ids: &[TaskId]| conn.rows(sql, &[project, &ids]).await;
        let rows = match query {
            Query::Tasks(ids) => with_ids(sql!("{}", select_from(&each_task("tasks", "$2::bigint[]"))), ids).await,
            Query::Deleted(ids) => {
                let rows = with_ids(sql!("{}", select_from(&each_task("deleted_tasks", "$2::bigint[]"))), ids).await?;
                return Ok(rows.iter().map(|row| Record { is_deleted: true, ..read_with_context(row) }).collect());
            }
            Query::Ancestry(ids) => with_ids(sql!("{}", select_each(ANCESTRY)), ids).await,
            Query::Awaited(ids) => with_ids(sql!("{}", select_each(AWAITED)), ids).await,
            Query::Children(parents) => with_ids(sql!("{}", select_from(CHILDREN)), parents).await,
            Query::SomeChildren { parents, are_open, limit } => {
                let sql = sql!(
                    "{}",
                    select_from(
                        "unnest($2::bigint[]) parents (id), LATERAL (
                             SELECT * FROM mcp_tasks.tasks WHERE parent = parents.id AND status = ANY($3) AND project + 0 = $1 LIMIT $4
                         ) t"
                    )
                );
                let statuses = if are_open { &[TODO, IN_PROGRESS, REVIEW][..] } else { &[DONE, CANCELLED] };
                conn.rows(sql, &[project, &parents, &statuses, &(limit as i64)]).await
            }
            Query::Dependents(ids) => with_ids(sql!("{}", select_each(DEPENDENTS)), ids).await,
            Query::UrgentDependents(ids) => {
                let sql =
                    sql!("{} WHERE {IS_OPEN} AND coalesce(t.urgency, t.priority) <= {HIGH}", select_each(DEPENDENTS));
                with_ids(sql, ids).await
            }
            Query::HoldingPaths => {
                let sql = sql!(
                    "{} WHERE t.paths IS NOT NULL",
                    select_each(&format!(
                        "SELECT task FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed
                         UNION ALL SELECT t.id FROM mcp_tasks.tasks t WHERE t.project = $1 AND {}",
                        sql::has_status(Status::Review)
                    ))
                );
                conn.rows(sql, &[project]).await
            }
            Query::Due(now) => {
                let sql = sql!(
                    "{} WHERE t.project = $1 AND t.held_until <= $2 AND NOT {IS_IMPORTING} ORDER BY t.held_until",
                    select_from("mcp_tasks.tasks t")
                );
                conn.rows(sql, &[project, &now]).await
            }
            Query::Unavailable { scope, limit } => return self.unavailable(scope, limit).await,
        };
        Ok(records(rows?))
    }

    async fn in_scope(&self, scope: &Scope) -> Result<Filter> {
        Filter { labels: scope.labels.clone(), under: scope.under, ..Filter::default() }
            .narrowed(&self.conn, self.project)
            .await
    }

    async fn unavailable(&self, scope: &Scope, limit: usize) -> Result<Vec<Record>> {
        let (scope, mut params) = (self.in_scope(scope).await?, Params::of(self.project));
        let of = |status| Filter { statuses: vec![status], ..scope.clone() };
        let current = |status| Filter { is_current: true, ..of(status) };
        let kinds = [of(Status::Todo), current(Status::Todo), current(Status::InProgress), current(Status::Review)];
        let ids = kinds.map(|kind| format!("(SELECT t.id FROM {})", kind.page(&mut params, None, limit)));
        Ok(records(self.conn.rows(&select_each(&ids.join(" UNION ")), &params.all()).await?))
    }

    async fn read_ready(
        &self,
        scope: &Scope,
        lanes: &[String],
        after: Option<Rank>,
        limit: usize,
    ) -> Result<Vec<Candidate>> {
        let filter = Filter { ready: true, lanes: Some(lanes.to_vec()), ..self.in_scope(scope).await? };
        let mut params = Params::of(self.project);
        let page = filter.page(&mut params, after.map(Position::of_rank), limit);
        let sql = format!("SELECT t.id, t.urgency, t.priority, t.due_date, t.paths, t.assignee, t.author FROM {page}");
        let candidate = |row: &Row| Candidate {
            rank: Rank::new(row.get("id"), row.get("urgency"), row.get("priority"), row.get("due_date")),
            paths: list(row, "paths"),
            assignee: row.get("assignee"),
            author: row.get("author"),
        };
        Ok(self.conn.rows(&sql, &params.all()).await?.iter().map(candidate).collect())
    }

    async fn read_notes(&self, query: NoteQuery<'_>) -> Result<Vec<(TaskId, Note)>> {
        let rows = match query {
            NoteQuery::Latest { task, limit, chars } => {
                let sql = "SELECT task, at, author, kind, left(text, $4) AS text FROM (
                               SELECT * FROM mcp_tasks.notes WHERE project = $1 AND task = $2 ORDER BY id DESC LIMIT $3
                           ) latest ORDER BY id";
                self.conn.rows(sql, &[&self.project, &task, &(limit as i64), &(chars as i32)]).await?
            }
            NoteQuery::Results { tasks, chars } => {
                let sql = sql!(
                    "SELECT wanted.id AS task, n.* FROM unnest($2::bigint[]) wanted (id), LATERAL {} n",
                    sql::newest_note("wanted.id", &NoteKind::RESULTS, "$3")
                );
                self.conn.rows(sql, &[&self.project, &tasks, &(chars as i32)]).await?
            }
        };
        Ok(rows.iter().filter_map(|row| Some((row.get("task"), read_note(row)?))).collect())
    }
}

const CHILDREN: &str = "mcp_tasks.tasks t WHERE t.parent = ANY($2) AND t.project + 0 = $1";
const DEPENDENTS: &str = "
    SELECT DISTINCT l.task FROM unnest($2::bigint[]) blockers (id),
        LATERAL (SELECT task FROM mcp_tasks.links WHERE project = $1 AND blocker = blockers.id OFFSET 0) l";

const ANCESTRY: &str = "
    WITH RECURSIVE above (id) AS (
        SELECT unnest($2::bigint[])
        UNION
        SELECT (SELECT parent FROM mcp_tasks.tasks WHERE project = $1 AND id = above.id) FROM above
    )
    SELECT id FROM above WHERE id IS NOT NULL";

/// Follows starts and ends as `domain::graph` has them.
const AWAITED: &str = "
    WITH RECURSIVE reached (id, is_end) AS (
        SELECT unnest($2::bigint[]), true
        UNION
        SELECT awaited.* FROM reached r, LATERAL (
            SELECT r.id, false WHERE r.is_end
            UNION ALL
            SELECT id, true FROM mcp_tasks.tasks WHERE r.is_end AND parent = r.id AND project + 0 = $1
            UNION ALL
            SELECT parent, false FROM mcp_tasks.tasks WHERE NOT r.is_end AND project = $1 AND id = r.id
            UNION ALL
            SELECT unnest(blocked_by), true FROM mcp_tasks.tasks WHERE NOT r.is_end AND project = $1 AND id = r.id
        ) awaited
    )
    SELECT id FROM reached WHERE NOT is_end AND id IS NOT NULL";

impl Source for StoredProject {
    fn tasks<'a>(&'a self, query: Query<'a>) -> Answer<'a, Vec<Record>> {
        self.read_tasks(query).boxed()
    }

    fn ready<'a>(
        &'a self,
        scope: &'a Scope,
        lanes: &'a [String],
        after: Option<Rank>,
        limit: usize,
    ) -> Answer<'a, Vec<Candidate>> {
        self.read_ready(scope, lanes, after, limit).boxed()
    }

    fn details<'a>(&'a self, ids: &'a [TaskId]) -> Answer<'a, Vec<(TaskId, String)>> {
        // A task that the batch has restored is still among the deleted.
        let sql = sql!(
            "SELECT t.id, t.details FROM {} UNION ALL SELECT t.id, t.details FROM {}",
            each_task("tasks", "$2::bigint[]"),
            each_task("deleted_tasks", "$2::bigint[]")
        );
        Box::pin(async move {
            let rows = self.conn.rows(sql, &[&self.project, &ids]).await?;
            Ok(rows.iter().filter_map(|row| Some((row.get("id"), row.get::<_, Option<String>>("details")?))).collect())
        })
    }

    fn notes<'a>(&'a self, query: NoteQuery<'a>) -> Answer<'a, Vec<(TaskId, Note)>> {
        self.read_notes(query).boxed()
    }

    fn reserve_ids(&self, count: usize) -> Answer<'_, TaskId> {
        Box::pin(async move { Ok(reserve_ids(&self.conn, count).await?) })
    }
}

/// Returns the first of `count` consecutive ids.
pub async fn reserve_ids(tx: &Conn, count: usize) -> Result<TaskId, DbError> {
    Ok(tx.one("SELECT mcp_tasks.reserve_ids($1) AS first_id", &[&(count as i64)]).await?.get("first_id"))
}
