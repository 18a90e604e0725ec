//! Reading whole projects page by page, all from one snapshot.

use std::collections::VecDeque;

use super::db::{Row, Tx};
use super::projects::check_name;
use super::row::{self, read_event, read_note};
use super::sql::{self, IS_IMPORTING, TAG, list};
use super::{Result, Store};
use crate::domain::backup::{Backup, Exported};
use crate::domain::project::Project;
use crate::domain::task::{Task, TaskId};

/// The last id of a page of about 4 MiB. As a row counts for 2 KiB, the limits never cut a page short.
const PAGE_END: &str = "
    SELECT max(id) AS id FROM (
        SELECT id, sum(bytes + 2048) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) - bytes - 2048 AS before FROM (
            (SELECT id, coalesce(octet_length(details), 0) FROM mcp_tasks.tasks
             WHERE project = $1 AND id > $2 ORDER BY id LIMIT 2048)
            UNION ALL (SELECT id, coalesce(octet_length(details), 0) FROM mcp_tasks.deleted_tasks
             WHERE project = $1 AND id > $2 ORDER BY id LIMIT 2048)
            UNION ALL (SELECT task, octet_length(text) FROM mcp_tasks.notes
             WHERE project = $1 AND task > $2 ORDER BY task LIMIT 2048)
            UNION ALL (SELECT task, coalesce(octet_length(before), 0) + coalesce(octet_length(after), 0)
             FROM mcp_tasks.history WHERE project = $1 AND task > $2 ORDER BY task LIMIT 2048)
        ) sizes (id, bytes)
    ) running WHERE before < 2048 * 2048";

pub struct Export {
    tx: Tx,
    is_backup: bool,
    projects: VecDeque<Project>,
    /// The last id read of the first of `projects`.
    after: TaskId,
    next_id: Option<TaskId>,
    /// The projects that need reviews, until their first task is read.
    reviewed: Vec<i64>,
}

impl Store {
    /// Covers the projects that are `wanted`, by name.
    pub async fn export(&self, wanted: impl Fn(&str) -> bool, is_backup: bool) -> Result<Export> {
        let tx = self.db.conn().await?.snapshot().await?;
        let rows = tx.rows("SELECT id, name, review FROM mcp_tasks.projects ORDER BY name", &[]).await?;
        let projects = rows.iter().map(|row| Project { key: row.get("id"), name: row.get::<_, &str>("name").into() });
        let projects: VecDeque<_> = projects.filter(|project| wanted(&project.name)).collect();
        // Under a project's old name, an empty file would replace its last backup.
        if projects.len() == 1 {
            check_name(&tx, &projects[0]).await?;
        }
        let next_id = tx.one("SELECT last_value + is_called::int AS id FROM mcp_tasks.task_ids", &[]).await?.get("id");
        let reviewed = rows.iter().filter(|row| row.get("review")).map(|row| row.get("id")).collect();
        Ok(Export { tx, is_backup, projects, after: 0, next_id, reviewed })
    }
}

impl Export {
    /// `None` after the last. The tasks of an import that is still running are left out.
    pub async fn page(&mut self) -> Result<Option<Vec<Exported>>> {
        while let Some(project) = self.projects.front().cloned() {
            let end: Option<TaskId> = self.tx.one(PAGE_END, &[&project.key, &self.after]).await?.get("id");
            let after = std::mem::replace(&mut self.after, end.unwrap_or(0));
            match end {
                Some(end) => return self.read(&project, after, end).await.map(Some),
                None => drop(self.projects.pop_front()),
            }
        }
        Ok(None)
    }

    async fn read(&mut self, project: &Project, after: TaskId, end: TaskId) -> Result<Vec<Exported>> {
        let range = [&project.key as _, &after as _, &end as _];
        let select = |table: &str| {
            format!(
                "SELECT {}, {TAG} AS tag, {} AS blockers,
                     t.version > 1 AND EXISTS (
                         SELECT FROM mcp_tasks.claims WHERE project = $1 AND task = t.id AND lapsed IS NOT TRUE OFFSET 0
                     ) AS is_claimed,
                     CASE WHEN t.origin IS NOT NULL THEN (
                         SELECT r.source FROM sources r WHERE t.id BETWEEN r.first_id AND r.last_id LIMIT 1) END AS source
                 FROM mcp_tasks.{table} t WHERE t.project = $1 AND t.id > $2 AND t.id <= $3 AND NOT {IS_IMPORTING}",
                row::select("t.details"),
                sql::blockers("true")
            )
        };
        let sources = "WITH sources AS MATERIALIZED (
            SELECT * FROM mcp_tasks.source_ranges WHERE project = $1 AND first_id <= $3 AND last_id > $2)";
        let mut tasks = Vec::new();
        for (table, deleted) in [("tasks", false), ("deleted_tasks", true)] {
            if self.is_backup || !deleted {
                let rows = self.tx.rows(&format!("{sources} {}", select(table)), &range).await?;
                tasks.extend(rows.iter().map(|row| self.task(row, project, deleted)));
            }
        }
        tasks.sort_unstable_by_key(|exported| exported.task.id);
        let place_of = |tasks: &[Exported], row: &Row| {
            tasks.binary_search_by_key(&row.get::<_, TaskId>("task"), |one| one.task.id).ok()
        };

        let sql = "SELECT task, at, author, kind, text FROM mcp_tasks.notes
                   WHERE project = $1 AND task > $2 AND task <= $3 ORDER BY task, id";
        for row in self.tx.rows(sql, &range).await? {
            if let Some(place) = place_of(&tasks, &row) {
                tasks[place].notes.extend(read_note(&row));
            }
        }
        if self.is_backup {
            let sql = "SELECT task, at, agent, action, field, before, after FROM mcp_tasks.history
                       WHERE project = $1 AND task > $2 AND task <= $3 ORDER BY task, id";
            for row in self.tx.rows(sql, &range).await? {
                if let Some(backup) = place_of(&tasks, &row).and_then(|place| tasks[place].backup.as_mut()) {
                    backup.history.push(read_event(&row));
                }
            }
        }
        Ok(tasks)
    }

    fn task(&mut self, row: &Row, project: &Project, deleted: bool) -> Exported {
        let (mut record, blockers) = (row::read(row), list(row, "blockers"));
        let backup = self.is_backup.then(|| Backup {
            next_id: self.next_id.take(),
            project_review: self.reviewed.extract_if(.., |key| *key == project.key).count() > 0,
            created_by: std::mem::take(&mut record.created_by),
            failures: record.failures,
            recurred: record.recurred,
            claimed: row.get("is_claimed"),
            memory: std::mem::take(&mut record.memory),
            origin: record.origin,
            deleted_blockers: record
                .blocked_by
                .iter()
                .copied()
                .filter(|id| blockers.binary_search(id).is_err())
                .collect(),
            source: row.get("source"),
            history: Vec::new(),
        });
        let needs_input = if self.is_backup { record.needs_input } else { record.waits_for_person() };
        let task = Task { needs_input, ..record.into_task(project, row.get("tag"), blockers) };
        Exported { task, notes: Vec::new(), deleted, backup }
    }
}
