//! Who holds a task.

use chrono::TimeDelta;
use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::project::Project;
use crate::domain::task::{TaskId, Time};
use crate::domain::text::{counted, head};
use crate::store::db::Conn;
use crate::store::edit::Edit;
use crate::store::rows::Columns;
use crate::store::{Caller, Result};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub agent: String,
    pub since: Time,
    pub lease_expires_at: Time,
    /// Shown only to the holder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_id: Option<String>,
    #[serde(skip)]
    left: TimeDelta,
}

impl Holder {
    pub async fn of(conn: &Conn, viewer: &Caller, task: TaskId) -> Result<Option<Self>> {
        let sql = "SELECT agent, claimed_at, expires_at, CASE WHEN agent = $3 AND principal = $4 THEN id END, clock_timestamp()
                   FROM mcp_tasks.claims WHERE project = $1 AND task = $2 AND NOT lapsed";
        let row = conn.opt(sql, &[&viewer.project.key, &task, &viewer.agent, &viewer.principal]).await?;
        Ok(row.as_ref().map(Columns::of).map(|mut row| {
            let (agent, since, lease_expires_at, claim_id) = (row.take(), row.take(), row.take::<Time>(), row.take());
            Self { agent, since, lease_expires_at, claim_id, left: lease_expires_at - row.take::<Time>() }
        }))
    }

    /// `held by agent-b for 9 more minutes`
    pub fn describe(&self) -> String {
        match &self.claim_id {
            Some(claim_id) => format!("held by you, with claimId {claim_id}"),
            None => {
                let minutes = (self.left.num_seconds() + 59) / 60;
                format!("held by {} for {}", head(&self.agent, 80), counted(minutes.max(1), "more minute"))
            }
        }
    }
}

/// The paths of each held task that has any.
pub(super) async fn held_paths(conn: &Conn, project: &Project) -> Result<Vec<(TaskId, Vec<String>)>> {
    let sql = "SELECT c.task, t.paths FROM mcp_tasks.claims c, LATERAL (
                   SELECT paths FROM mcp_tasks.tasks WHERE project = $1 AND id = c.task AND paths IS NOT NULL LIMIT 1
               ) t WHERE c.project = $1 AND NOT c.lapsed";
    Ok(conn.rows(sql, &[&project.key]).await?.iter().map(|row| (row.get(0), row.get(1))).collect())
}

impl Edit {
    /// Ends the claims on `ids`, lapsed ones too. Returns the tasks whose claim was live.
    pub async fn end_claims(&self, ids: &[TaskId]) -> Result<Vec<TaskId>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "DELETE FROM mcp_tasks.claims WHERE project = $1 AND task = ANY($2) RETURNING task, lapsed";
        let rows = self.tx.rows(sql, &[&self.project(), &ids]).await?;
        Ok(rows.iter().filter(|row| !row.get::<_, bool>(1)).map(|row| row.get(0)).collect())
    }
}
