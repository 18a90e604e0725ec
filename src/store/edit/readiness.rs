//! Keeping each task's `blocked` and `waiting` equal to what its neighbours imply.

use std::collections::{BTreeMap, BTreeSet};

use super::Edit;
use crate::domain::task::TaskId;
use crate::store::Result;
use crate::store::rows::{Columns, firsts};

/// Judges the tasks `$2` from their parents, children and blockers, and returns those that changed.
const JUDGE: &str = "
    WITH judged AS MATERIALIZED (
        SELECT t.ctid AS place, t.blocked AS was_blocked, t.waiting AS was_waiting,
            coalesce((SELECT p.blocked FROM mcp_tasks.tasks p WHERE p.project = $1 AND p.id = t.parent), false)
                OR coalesce(open_blockers.outside, false) AS blocked,
            coalesce(child.status < 2, false) OR coalesce(open_blockers.inside, false) AS waiting
        FROM mcp_tasks.tasks t,
        LATERAL (
            SELECT (SELECT c.status FROM mcp_tasks.tasks c WHERE c.parent = t.id AND c.project = $1
                    ORDER BY c.status LIMIT 1) AS status OFFSET 0
        ) child,
        LATERAL (
            SELECT bool_or(is_below) AS inside, bool_or(NOT is_below) AS outside FROM (
                SELECT CASE WHEN child.status IS NULL THEN false ELSE EXISTS (
                    WITH RECURSIVE above (id) AS (
                        SELECT b.parent
                        UNION ALL
                        SELECT (SELECT a.parent FROM mcp_tasks.tasks a WHERE a.project = $1 AND a.id = above.id)
                        FROM above WHERE above.id IS NOT NULL
                    )
                    SELECT FROM above WHERE above.id = t.id
                ) END AS is_below
                FROM mcp_tasks.tasks b WHERE b.project = $1 AND b.id = ANY(t.blocked_by) AND b.status < 2 OFFSET 0
            ) each
        ) open_blockers
        WHERE t.project = $1 AND t.id = ANY($2)
    )
    UPDATE mcp_tasks.tasks t SET blocked = j.blocked, waiting = j.waiting FROM judged j
    WHERE t.ctid = j.place AND (j.blocked, j.waiting) <> (j.was_blocked, j.was_waiting)
    RETURNING t.id, j.was_blocked OR j.was_waiting, NOT (j.blocked OR j.waiting OR t.needs_input) AND t.status = 0,
        CASE WHEN j.blocked <> j.was_blocked THEN
            ARRAY(SELECT c.id FROM mcp_tasks.tasks c WHERE c.parent = t.id AND c.project = $1) END";

impl Edit {
    /// The tasks that wait for any of `ids`: their parents, and those that they block.
    pub async fn awaiting(&self, ids: &[TaskId]) -> Result<Vec<TaskId>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT task FROM mcp_tasks.links WHERE project = $1 AND blocker = ANY($2)
                   UNION ALL
                   SELECT parent FROM mcp_tasks.tasks WHERE project = $1 AND id = ANY($2)";
        let awaiting: Vec<Option<TaskId>> = firsts(self.tx.rows(sql, &[&self.project(), &ids]).await?);
        Ok(awaiting.into_iter().flatten().collect())
    }

    /// Judges `stale` again, then the children of whatever changed, level by level. Returns those now ready.
    pub async fn refresh(&self, stale: BTreeSet<TaskId>) -> Result<Vec<TaskId>> {
        let mut level: Vec<TaskId> = stale.into_iter().collect();
        let mut outcomes = BTreeMap::<TaskId, (bool, bool)>::new();
        while !level.is_empty() {
            let rows = self.tx.rows(JUDGE, &[&self.project(), &level]).await?;
            level.clear();
            for mut row in rows.iter().map(Columns::of) {
                let (id, was_held, is_ready) = (row.take(), row.take(), row.take());
                outcomes.entry(id).or_insert((was_held, is_ready)).1 = is_ready;
                level.extend(row.list::<TaskId>());
            }
        }
        Ok(outcomes.into_iter().filter(|(_, outcome)| *outcome == (true, true)).map(|(id, _)| id).collect())
    }
}
