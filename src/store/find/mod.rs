//! Finding tasks by their fields.

mod filter;
mod order;

pub use self::filter::Filter;
pub use self::order::Position;
use super::Result;
use super::db::{Conn, Row};
use super::sql::{IN_PROGRESS, IS_OPEN, Params, STAMPS, list, only_column, open_blockers, sql};
use crate::domain::brief::Brief;
use crate::domain::limits;
pub use crate::domain::order::{Key, Order};
use crate::domain::project::Project;
use crate::domain::task::{TaskId, Time};

/// What [`read_brief`] reads.
pub fn brief_columns() -> &'static str {
    sql!(
        "t.id, t.title, t.status, t.priority, t.due_date, t.defer_until, t.labels, t.assignee, t.parent,
         {} AS blocked_by, t.needs_input AND {IS_OPEN} AS needs_input, t.approved, t.completed_at,
         CASE t.status WHEN {IN_PROGRESS} THEN (
             SELECT agent FROM mcp_tasks.claims c WHERE c.project = t.project AND c.task = t.id AND c.lapsed IS NOT TRUE
         ) END AS claimed_by",
        open_blockers()
    )
}

pub fn read_brief(row: &Row) -> Brief {
    let brief = Brief {
        id: row.get("id"),
        title: row.get("title"),
        status: row.get("status"),
        priority: row.get("priority"),
        due_date: row.get("due_date"),
        defer_until: row.get("defer_until"),
        labels: list(row, "labels"),
        assignee: row.get("assignee"),
        parent: row.get("parent"),
        blocked_by: list(row, "blocked_by"),
        needs_input: row.get("needs_input"),
        approved: row.get("approved"),
        claimed_by: row.get("claimed_by"),
        completed_at: None,
        truncated: false,
    };
    brief.with_short_lists()
}

/// The first `limit` tasks after `after`, each with its place in the filter's order.
pub async fn page(
    conn: &Conn,
    project: &Project,
    filter: &Filter,
    after: Option<Position>,
    limit: usize,
) -> Result<Vec<(Brief, Position)>> {
    let (mut params, key) = (Params::of(project.key), filter.order().key);
    let sql =
        format!("SELECT {}, {} FROM {}", brief_columns(), Position::COLUMNS, filter.page(&mut params, after, limit));
    let shows_completion = key == Key::CompletedAt || filter.is_about_finishing();
    let read = |row: &Row| {
        let completed_at = shows_completion.then(|| row.get("completed_at")).flatten();
        (Brief { completed_at, ..read_brief(row) }, Position::read(row, key))
    };
    Ok(conn.rows(&sql, &params.all()).await?.iter().map(read).collect())
}

/// The ids of the first `limit` tasks after `after`, in the filter's order.
pub async fn ids(
    conn: &Conn,
    project: &Project,
    filter: &Filter,
    after: Option<Position>,
    limit: usize,
) -> Result<Vec<TaskId>> {
    let mut params = Params::of(project.key);
    let sql = format!("SELECT t.id FROM {}", filter.page(&mut params, after, limit));
    Ok(only_column(conn.rows(&sql, &params.all()).await?))
}

/// Stops at [`limits::COUNTED`].
pub async fn count(conn: &Conn, project: &Project, filter: &Filter) -> Result<i64> {
    let mut params = Params::of(project.key);
    let unsorted = Filter { sort: None, ..filter.clone() };
    let sql = format!("SELECT count(*) FROM {}", unsorted.page(&mut params, None, limits::COUNTED as usize));
    Ok(conn.one(&sql, &params.all()).await?.get("count"))
}

/// Whether a task's `held_until` has passed, so that it must be judged again before readiness is read.
pub async fn has_due(conn: &Conn, project: &Project) -> Result<bool> {
    let sql = sql!(
        "SELECT FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.held_until <= now() AND NOT {} ORDER BY t.held_until LIMIT 1",
        super::sql::IS_IMPORTING
    );
    Ok(conn.opt(sql, &[&project.key]).await?.is_some())
}

/// No transaction that commits later can have stamped a row with an earlier time. Ours say so through
/// `mcp_tasks.stamp`; one made by hand counts from its start, once it has written to the tasks.
pub async fn watermark(conn: &Conn) -> Result<Time> {
    let sql = sql!(
        "WITH locks AS MATERIALIZED (
             SELECT * FROM pg_locks WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
         ), clock (ms) AS (SELECT floor(extract(epoch FROM now()) * 1000)::bigint + 60000)
         SELECT least(now(),
             (SELECT to_timestamp(0) + min(ms - (ms - objid::bigint) % 2147483648) * interval '1 millisecond'
              FROM locks, clock WHERE locktype = 'advisory' AND classid = {STAMPS} AND objsubid = 2),
             (SELECT min(xact_start) FROM locks JOIN pg_stat_activity USING (pid)
              WHERE relation = 'mcp_tasks.tasks'::regclass AND mode = 'RowExclusiveLock' AND backend_type = 'client backend')
         ) AS watermark"
    );
    Ok(conn.one(sql, &[]).await?.get("watermark"))
}

pub async fn deleted_since(
    conn: &Conn,
    project: &Project,
    since: Time,
    after: TaskId,
    limit: usize,
) -> Result<Vec<TaskId>> {
    let sql = "SELECT id FROM mcp_tasks.deleted_tasks WHERE project = $1 AND changed_at >= $2 AND id > $3 ORDER BY id LIMIT $4";
    Ok(only_column(conn.rows(sql, &[&project.key, &since, &after, &(limit as i64)]).await?))
}
