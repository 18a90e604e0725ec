//! How work on a project begins: its lock, and one statement for its state and the tasks that are known to be needed.

use super::db::{Conn, DbError, Row, Tx};
use super::row::{self, read_with_context};
use super::sql::{self, IS_ACTIVE_JOB, IS_FREE, READY_ORDER, TAG, TODO, list, sql};
use crate::domain::project::Project;
use crate::domain::record::Record;
use crate::domain::task::{TaskId, Time};
use crate::domain::workspace::Overview;

const NO_TASK: TaskId = 0;

pub struct Opening {
    pub overview: Overview,
    /// The earliest `held_until`.
    pub next_due: Option<Time>,
    /// The project has its row.
    pub is_stored: bool,
    /// Under the project's lock, the time for `changed_at`.
    pub now: Time,
    /// Those that were asked for by id, and exist.
    pub tasks: Vec<Record>,
    /// The first ready tasks that are in no lane, those of running imports included.
    pub first_ready: Vec<Record>,
}

impl Opening {
    /// Refuses a name that the project no longer has.
    pub async fn read(conn: &Conn, project: &Project) -> Result<Self, DbError> {
        Self::with_tasks(conn, project, &[], 0).await
    }

    /// Imports start without the lock, so only the snapshot that shows a task can say whether its import is running.
    pub async fn with_tasks(conn: &Conn, project: &Project, ids: &[TaskId], ready: usize) -> Result<Self, DbError> {
        // Each id gives a row, and the first row carries the project's state.
        let ids = if ids.is_empty() { &[NO_TASK] } else { ids };
        let sql = sql!(
            "SELECT {}, {}, clock_timestamp() AS now, {TAG} AS tag,
                 (SELECT review FROM mcp_tasks.projects WHERE id = $1
                     AND CASE WHEN renamed_to IS NULL THEN true ELSE mcp_tasks.use_project($1, $2) IS NULL END
                 ) AS project_review,
                 (SELECT t.held_until FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.held_until IS NOT NULL
                     AND NOT EXISTS (
                         SELECT FROM mcp_tasks.jobs j WHERE j.project = $1 AND {IS_ACTIVE_JOB}
                             AND t.id >= j.first_id AND t.id < j.first_id + j.total OFFSET 0
                     ) ORDER BY t.held_until LIMIT 1
                 ) AS next_due,
                 CASE wanted.place WHEN 1 THEN {} END AS lanes,
                 CASE wanted.place WHEN 1 THEN ARRAY(
                     SELECT t.id FROM mcp_tasks.tasks t
                     WHERE t.project = $1 AND t.author IS NOT NULL AND t.status + 0 = {TODO} LIMIT 1000
                 ) END AS rejected,
                 CASE wanted.place WHEN 1 THEN ARRAY(
                     SELECT unnest(ARRAY[j.first_id, j.first_id + j.total]) FROM mcp_tasks.jobs j
                     WHERE j.project = $1 AND {IS_ACTIVE_JOB}
                 ) END AS import_bounds
             FROM unnest($3::bigint[] || ARRAY(
                 SELECT t.id FROM mcp_tasks.tasks t
                 WHERE t.project = $1 AND {IS_FREE} AND t.lane IS NULL ORDER BY {READY_ORDER} LIMIT $4
             )) WITH ORDINALITY wanted (id, place)
             LEFT JOIN LATERAL (SELECT * FROM mcp_tasks.tasks WHERE project = $1 AND id = wanted.id OFFSET 0) t ON true
             ORDER BY wanted.place",
            row::select("NULL::text"),
            row::context(),
            sql::lanes()
        );
        let rows = conn.rows(sql, &[&project.key, &&*project.name, &ids, &(ready as i64)]).await?;
        let (named, ready) = rows.split_at(ids.len());
        let state = &named[0];
        let review: Option<bool> = state.get("project_review");
        let import_bounds: Vec<TaskId> = list(state, "import_bounds");
        Ok(Self {
            overview: Overview {
                tag: state.get("tag"),
                review: review.unwrap_or(false),
                importing: import_bounds.as_chunks().0.iter().map(|[first, end]| *first..*end).collect(),
                lanes: state.get("lanes"),
                rejected: state.get("rejected"),
            },
            next_due: state.get("next_due"),
            is_stored: review.is_some(),
            now: state.get("now"),
            tasks: records(named),
            first_ready: records(ready),
        })
    }
}

fn records(rows: &[Row]) -> Vec<Record> {
    rows.iter().filter(|row| row.get::<_, Option<TaskId>>("id").is_some()).map(read_with_context).collect()
}

/// Waits a moment for the project's lock, and stamps the transaction.
fn locking(project: &Project) -> String {
    format!("CALL mcp_tasks.lock_project('{}')", project.key)
}

pub async fn begin_with_lock(tx: &Tx, project: &Project) -> Result<(), DbError> {
    tx.begin(&locking(project)).await
}

pub async fn lock_project(tx: &Conn, project: &Project) -> Result<(), DbError> {
    tx.batch(&locking(project)).await
}
