//! Checking and storing links between stored tasks.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::LazyLock;

use mcp_actors::{ErrorCode, ToolError};

use super::save::Changed;
use super::{Edit, still_importing};
use crate::domain::graph::{Graph, Node};
use crate::domain::limits;
use crate::domain::plan::{LateLink, Relation};
use crate::domain::task::TaskId;
use crate::store::Result;
use crate::store::get::explain_missing;
use crate::store::rows::{Columns, IMPORTING, firsts};

impl Edit {
    /// Makes the links between the tasks `ids`, which are being created, and stored ones.
    pub async fn link_new_tasks(&mut self, ids: Range<TaskId>, links: &[LateLink]) -> Result<()> {
        let first_id = ids.start;
        self.unborn = ids;
        let tasks: Vec<TaskId> = links.iter().map(|link| link.task.id(first_id)).collect();
        self.load(&tasks, &[]).await?;
        for (link, task) in links.iter().zip(tasks) {
            let (record, other) = (self.record(task), link.other.id(first_id));
            match link.relation {
                Relation::Parent => record.parent = record.parent.or(Some(other)),
                Relation::BlockedBy => record.blocked_by.push(other),
            }
        }
        self.save("linked").await.map(drop)
    }

    /// Like [`Edit::link_new_tasks`], but returns the reasons for the links that cannot be made, and makes the rest.
    pub async fn link_new_tasks_where_possible(
        &mut self,
        ids: Range<TaskId>,
        links: &[LateLink],
    ) -> Result<Vec<String>> {
        let (mut pending, mut refusals): (Vec<_>, _) = (links.chunks(10_000).rev().collect(), Vec::new());
        while let Some(links) = pending.pop() {
            self.tx.batch("SAVEPOINT linking").await?;
            match self.link_new_tasks(ids.clone(), links).await {
                Ok(()) => self.tx.batch("RELEASE linking").await?,
                Err(error) if matches!(error.code, ErrorCode::Unavailable | ErrorCode::Internal) => return Err(error),
                Err(refusal) => {
                    self.records.clear();
                    self.tx.batch("ROLLBACK TO linking; RELEASE linking").await?;
                    match links.split_at(links.len() / 2) {
                        ([], _) => refusals.push(refusal.message),
                        (first, second) => pending.extend([second, first]),
                    }
                }
            }
        }
        Ok(refusals)
    }

    /// Follows records that are already written. Returns the tasks whose readiness may have changed.
    pub(super) async fn save_links(&self, changes: &[Changed]) -> Result<BTreeSet<TaskId>> {
        let (mut added, mut removed, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        let (mut stale, mut suspects, mut parents) = (BTreeSet::new(), Vec::new(), Vec::new());
        for Changed { id, before, after } in changes {
            let is_moved = before.parent != after.parent;
            if !is_moved && before.blocked_by == after.blocked_by {
                continue;
            }
            if after.blocked_by.len() > limits::BLOCKERS {
                let limit = limits::BLOCKERS;
                return Err(ToolError::validation(format!("Task {id} would have over {limit} blockers, the limit.")));
            }
            let only_in = |these: &[TaskId], those: &[TaskId]| -> Vec<(TaskId, TaskId)> {
                these
                    .iter()
                    .filter(|blocker| those.binary_search(blocker).is_err())
                    .map(|blocker| (*blocker, *id))
                    .collect()
            };
            added.extend(only_in(&after.blocked_by, &before.blocked_by));
            removed.extend(only_in(&before.blocked_by, &after.blocked_by));
            if is_moved {
                targets.extend(after.parent.map(|parent| ("parent", parent)));
                parents.extend(before.parent.into_iter().chain(after.parent));
            }
            // Nothing stored waits for a new task, unless it is put under a stored parent.
            if is_moved || !self.unborn.contains(id) {
                suspects.push(*id);
            }
            stale.insert(*id);
        }
        targets.extend(added.iter().map(|(blocker, _)| ("blockedBy", *blocker)));
        self.check_targets(&targets).await?;
        self.write_links("INSERT INTO mcp_tasks.links SELECT $1, * FROM unnest($2::bigint[], $3::bigint[])", added)
            .await?;
        let delete = "DELETE FROM mcp_tasks.links WHERE ctid = ANY(ARRAY(
            SELECT (SELECT ctid FROM mcp_tasks.links WHERE project = $1 AND blocker = gone.blocker AND task = gone.task)
            FROM unnest($2::bigint[], $3::bigint[]) gone (blocker, task)))";
        self.write_links(delete, removed).await?;
        self.refuse_cycles(&suspects).await?;
        // A move can take a blocker into or out of an ancestor's own subtree.
        stale.extend(self.with_ancestors(&parents).await?);
        Ok(stale)
    }

    async fn write_links(&self, sql: &str, links: Vec<(TaskId, TaskId)>) -> Result<()> {
        let (blockers, tasks): (Vec<TaskId>, Vec<TaskId>) = links.into_iter().unzip();
        if !tasks.is_empty() {
            self.tx.execute(sql, &[&self.project(), &blockers, &tasks]).await?;
        }
        Ok(())
    }

    async fn check_targets(&self, targets: &[(&str, TaskId)]) -> Result<()> {
        if targets.is_empty() {
            return Ok(());
        }
        static SQL: LazyLock<String> = LazyLock::new(|| {
            format!("SELECT id, {IMPORTING} FROM mcp_tasks.tasks t WHERE project = $1 AND id = ANY($2)")
        });
        let ids: Vec<TaskId> = targets.iter().map(|(_, id)| *id).collect();
        let rows = self.tx.rows(&SQL, &[&self.project(), &ids]).await?;
        let importing: HashMap<TaskId, bool> = rows.iter().map(|row| (row.get(0), row.get(1))).collect();
        for (field, id) in targets {
            match importing.get(id) {
                Some(true) if !self.unborn.contains(id) => return Err(still_importing(*id)),
                Some(_) => {}
                None => {
                    let missing = explain_missing(&self.tx, &self.caller.project, *id).await;
                    return Err(ToolError { message: format!("{field}: {}", missing.message), ..missing });
                }
            }
        }
        Ok(())
    }

    /// Reads all that the tasks wait for, in the terms of [`Graph`], and looks for a cycle in it.
    pub async fn refuse_cycles(&self, ids: &[TaskId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let sql = "
            WITH RECURSIVE reached (id, is_end) AS (
                SELECT unnest($2::bigint[]), true
                UNION
                SELECT awaited.* FROM reached r, LATERAL (
                    SELECT r.id, false WHERE r.is_end
                    UNION ALL
                    SELECT id, true FROM mcp_tasks.tasks WHERE r.is_end AND project = $1 AND parent = r.id
                    UNION ALL
                    SELECT parent, false FROM mcp_tasks.tasks WHERE NOT r.is_end AND project = $1 AND id = r.id
                    UNION ALL
                    SELECT unnest(blocked_by), true FROM mcp_tasks.tasks WHERE NOT r.is_end AND project = $1 AND id = r.id
                ) awaited
            )
            SELECT t.* FROM reached r, LATERAL (
                SELECT id, parent, blocked_by FROM mcp_tasks.tasks WHERE project = $1 AND id = r.id LIMIT 1
            ) t WHERE NOT r.is_end";
        let rows = self.tx.rows(sql, &[&self.project(), &ids]).await?;
        let nodes: HashMap<TaskId, Node> = rows.iter().map(|row| row.get(0)).zip(0..).collect();
        let (mut parents, mut blockers) = (Vec::new(), Vec::new());
        for mut row in rows.iter().map(Columns::of) {
            let node = nodes[&row.take()];
            let link = |other: TaskId| Some((node, *nodes.get(&other)?));
            parents.extend(row.take::<Option<TaskId>>().and_then(link));
            blockers.extend(row.list().into_iter().filter_map(link));
        }
        let mut first = None;
        Graph::new(rows.len(), &parents, blockers, |cycle| _ = first.get_or_insert(cycle));
        let Some(cycle) = first else { return Ok(()) };
        let path = cycle.describe(|node| match rows[node as usize].get(0) {
            id if self.unborn.contains(&id) => format!("the new task at index {}", id - self.unborn.start),
            id => id.to_string(),
        });
        Err(ToolError::validation(format!(
            "That would make a cycle through blockers or parents, in which each waits for the next: {path}. Remove one of those links first."
        )))
    }

    pub async fn with_ancestors(&self, ids: &[TaskId]) -> Result<Vec<TaskId>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "
            WITH RECURSIVE above (id) AS (
                SELECT unnest($2::bigint[])
                UNION
                SELECT (SELECT parent FROM mcp_tasks.tasks WHERE project = $1 AND id = above.id) FROM above
            )
            SELECT id FROM above WHERE id IS NOT NULL";
        Ok(firsts(self.tx.rows(sql, &[&self.project(), &ids]).await?))
    }
}
