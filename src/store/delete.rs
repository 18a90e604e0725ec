//! Deleting tasks and restoring them. A deleted task keeps its notes, history and links.

use std::collections::BTreeSet;

use itertools::Itertools;
use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::Serialize;

use super::Result;
use super::edit::{Edit, Operation};
use super::rows::firsts;
use crate::domain::task::{Status, TaskId};

pub struct Deletion(pub Vec<TaskId>);

#[derive(Debug, Serialize, JsonSchema)]
pub struct Deleted {
    /// How many.
    pub deleted: usize,
}

impl Operation for Deletion {
    type Output = Deleted;

    async fn apply(self, edit: &mut Edit) -> Result<Deleted> {
        let ids: Vec<TaskId> = self.0.into_iter().unique().collect();
        edit.load(&ids, &[]).await?;
        refuse_orphans(edit, &ids).await?;
        // A restored task must not come back as in progress with nobody holding it.
        for id in edit.end_claims(&ids).await? {
            edit.record(id).status = Status::Todo;
        }
        edit.save("deleted").await?;
        let stale = edit.awaiting(&ids).await?;
        edit.relocate(&ids, "deleted").await?;
        edit.refresh(stale.into_iter().collect()).await?;
        Ok(Deleted { deleted: ids.len() })
    }
}

async fn refuse_orphans(edit: &Edit, ids: &[TaskId]) -> Result<()> {
    const LISTED: usize = 100;
    let sql = format!(
        "WITH RECURSIVE below (id) AS (
             SELECT unnest($2::bigint[])
             UNION
             SELECT c.id FROM below, LATERAL (SELECT id FROM mcp_tasks.tasks WHERE parent = below.id AND project + 0 = $1 OFFSET 0) c
         )
         SELECT id FROM below OFFSET cardinality($2) LIMIT {LISTED} + 1"
    );
    let orphans: Vec<TaskId> = firsts(edit.tx.rows(&sql, &[&edit.project(), &ids]).await?);
    if orphans.is_empty() {
        return Ok(());
    }
    Err(ToolError::conflict(format!(
        "That would leave subtasks without their parent: {}{}. Delete them too, or move them first. Nothing was deleted.",
        orphans.iter().take(LISTED).sorted().format(", "),
        if orphans.len() > LISTED { " and more" } else { "" },
    )))
}

impl Edit {
    /// Brings back those of `ids` that are deleted, and returns them.
    pub(super) async fn restore(&mut self, ids: &[TaskId]) -> Result<Vec<TaskId>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let restored = self.relocate(ids, "restored").await?;
        let sql = "SELECT t.id, t.parent FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.id = ANY($2)
                   AND (SELECT true FROM mcp_tasks.deleted_tasks p WHERE p.project = $1 AND p.id = t.parent) LIMIT 1";
        if let Some(row) = self.tx.opt(sql, &[&self.project(), &restored]).await? {
            let (id, parent): (TaskId, TaskId) = (row.get(0), row.get(1));
            return Err(ToolError::conflict(format!(
                "The parent of task {id}, task {parent}, is deleted; restore it too."
            )));
        }
        self.refuse_cycles(&restored).await?;
        let mut stale: BTreeSet<TaskId> = self.awaiting(&restored).await?.into_iter().collect();
        stale.extend(&restored);
        self.refresh(stale).await?;
        Ok(restored)
    }

    /// Moves tasks out of or back into the table of tasks, and returns those that were there to move.
    async fn relocate(&mut self, ids: &[TaskId], action: &'static str) -> Result<Vec<TaskId>> {
        let (from, to, sign) =
            if action == "deleted" { ("tasks", "deleted_tasks", -1) } else { ("deleted_tasks", "tasks", 1) };
        let stamp = format!(
            "UPDATE mcp_tasks.{from} SET version = version + 1, updated_at = $3, changed_at = $3
             WHERE project = $1 AND id = ANY($2) RETURNING id"
        );
        let moved: Vec<TaskId> = firsts(self.tx.rows(&stamp, &[&self.project(), &ids, &self.now]).await?);
        let shift = format!(
            "WITH gone AS (DELETE FROM mcp_tasks.{from} WHERE project = $1 AND id = ANY($2) RETURNING *)
             INSERT INTO mcp_tasks.{to} SELECT * FROM gone RETURNING id, status"
        );
        for row in self.tx.rows(&shift, &[&self.project(), &moved]).await? {
            let id: TaskId = row.get(0);
            self.tally.action = action;
            self.tally.counts.add(row.get(1), sign);
            self.tally.touch(id..id + 1);
            if sign > 0 {
                // The indexer may have passed it while it was away.
                self.tally.index_later(id..id + 1);
            }
        }
        self.append_history(action, moved.iter().map(|id| (*id, None)).collect()).await?;
        Ok(moved)
    }
}
