//! `mcp-tasks-list`

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Result, Service};
use crate::domain::cursor;
use crate::domain::project::Project;
use crate::domain::task::{Status, Task, TaskId};
use crate::store::projects;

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

impl Service {
    pub async fn list(
        &self,
        project: &Project,
        Listing { status, page, page_size, cursor }: Listing<'_>,
    ) -> Result<Listed> {
        let (Cursor { after, page }, skipped) = match cursor::decode(cursor)? {
            Some(cursor) => (cursor, 0),
            None => (Cursor { after: 0, page }, page.saturating_mul(page_size)),
        };
        let statuses = status.as_ref().map_or(Status::ALL, std::slice::from_ref);
        let (mut tasks, total) = self.store.list(project, statuses, after, skipped, page_size + 1).await?;
        if total == 0 {
            projects::check_name(&self.store.db.conn().await?, project).await?;
        }
        let has_more = tasks.len() > page_size as usize;
        tasks.truncate(page_size as usize);
        let last = tasks.last().filter(|_| has_more);
        let next_cursor = last.map(|last| cursor::encode(&Cursor { after: last.id, page: page.saturating_add(1) }));
        let total_pages = (total + page_size - 1) / page_size;
        Ok(Listed { tasks, total, page, page_size, total_pages, next_cursor, warnings: Vec::new() })
    }
}
