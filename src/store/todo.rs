//! Tasks as the `todo` toolset sees them: a list by id, and completing one.

use itertools::Itertools;
use serde::Serialize;

use super::changes::Counts;
use super::edit::{Edit, Operation};
use super::rows::{Columns, has_status};
use super::update::Updates;
use super::{Result, Store};
use crate::domain::project::Project;
use crate::domain::task::{Priority, Status, TaskId, Time};
use crate::domain::update::Update;

pub struct Todo {
    pub id: TaskId,
    pub title: String,
    pub description: Option<String>,
    pub priority: Priority,
    pub status: Status,
}

impl Store {
    /// Up to `limit` tasks in these statuses with an id above `after`, and how many there are in all.
    pub async fn todos(
        &self,
        project: &Project,
        statuses: &[Status],
        after: TaskId,
        limit: i64,
    ) -> Result<(Vec<Todo>, i64)> {
        // A scan per status, as one over them all would pass every finished task to find the open ones.
        let scan = |status: &Status| {
            format!(
                "(SELECT id, title, description, priority, status FROM mcp_tasks.tasks t
                  WHERE project = $1 AND {} AND id > $2 ORDER BY id LIMIT $3)",
                has_status(*status)
            )
        };
        let tasks = format!("SELECT * FROM ({}) t ORDER BY id LIMIT $3", statuses.iter().map(scan).join(" UNION ALL "));
        let tx = self.db.conn().await?.snapshot().await?;
        let rows = tx.rows(&tasks, &[&project.key, &after, &limit]).await?;
        let todos = rows.iter().map(Columns::of).map(|mut row| Todo {
            id: row.take(),
            title: row.take(),
            description: row.take(),
            priority: row.take(),
            status: row.take(),
        });
        let counts = Counts::read(&tx, project).await?;
        Ok((todos.collect(), statuses.iter().map(|status| counts.of(*status)).sum()))
    }
}

/// Makes a task `DONE`, unless it is already.
pub struct Complete(pub TaskId);

#[derive(Serialize)]
pub struct Completed {
    pub title: String,
    /// An imported task may be done without saying when.
    pub at: Option<Time>,
    pub was_done: bool,
}

impl Operation for Complete {
    type Output = Completed;

    async fn apply(self, edit: &mut Edit) -> Result<Completed> {
        let Self(id) = self;
        edit.load(&[id], &[]).await?;
        let was_done = edit.record(id).status == Status::Done;
        if !was_done {
            let done = Update { status: Some(Status::Done), ..Update::default() };
            Updates { updates: vec![(id, done)], warnings: Vec::new() }.apply(edit).await?;
        }
        let sql = "SELECT title, completed_at FROM mcp_tasks.tasks WHERE project = $1 AND id = $2";
        let row = edit.tx.one(sql, &[&edit.project(), &id]).await?;
        Ok(Completed { title: row.get(0), at: row.get(1), was_done })
    }
}
