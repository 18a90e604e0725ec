//! Whole records in the order of their ids.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::changes::Counts;
use super::rows::{Columns, TASK_COLUMNS, has_status};
use super::{Result, Store};
use crate::domain::cursor;
use crate::domain::project::Project;
use crate::domain::task::{Status, Task, TaskId};

#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    pub status: Option<Status>,
    pub page: i64,
    pub page_size: i64,
    /// Takes the place of `page`.
    pub cursor: Option<&'a str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub tasks: Vec<Task>,
    pub total: i64,
    pub page: i64,
    pub page_size: i64,
    pub total_pages: i64,
    pub next_cursor: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    after: TaskId,
    page: i64,
}

impl Store {
    pub async fn list(
        &self,
        project: &Project,
        Listing { status, page, page_size, cursor }: Listing<'_>,
    ) -> Result<Listed> {
        let (after, page, skipped) = match cursor::decode(cursor)? {
            Some(Cursor { after, page }) => (after, page, 0),
            None => (0, page, page.saturating_mul(page_size)),
        };
        let rows = format!(
            "FROM mcp_tasks.tasks t WHERE t.project = $1{}",
            status.map(|status| format!(" AND {}", has_status(status))).unwrap_or_default()
        );
        // Earlier pages are skipped in the index, without reading their rows.
        let sql = format!(
            "SELECT {} {rows} AND t.id >= (SELECT t.id {rows} AND t.id > $2 ORDER BY t.id OFFSET $3 LIMIT 1)
             ORDER BY t.id LIMIT {page_size} + 1",
            *TASK_COLUMNS
        );
        let conn = self.db.conn().await?;
        let read = async { Ok(conn.rows(&sql, &[&project.key, &after, &skipped]).await?) };
        let (rows, counts) = tokio::try_join!(read, Counts::read(&conn, project))?;
        let tasks: Vec<Task> = rows.iter().take(page_size as usize).map(|row| Columns::of(row).task(project)).collect();
        let last = tasks.last().filter(|_| rows.len() > tasks.len());
        let next_cursor = last.map(|last| cursor::encode(&Cursor { after: last.id, page: page.saturating_add(1) }));
        let total = status.map_or(counts.total(), |status| counts.of(status));
        let total_pages = (total + page_size - 1) / page_size;
        Ok(Listed { tasks, total, page, page_size, total_pages, next_cursor, warnings: Vec::new() })
    }

    /// The projects that have tasks, by name.
    pub async fn project_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT name FROM mcp_tasks.projects p
                   WHERE (SELECT sum(todo + in_progress + done + cancelled) FROM mcp_tasks.counts WHERE project = p.id) > 0
                   ORDER BY name";
        Ok(super::rows::firsts(self.db.conn().await?.rows(sql, &[]).await?))
    }
}
