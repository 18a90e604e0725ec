//! New rows of tasks, links, notes and history, on their way in through `COPY`.

use tokio_postgres::types::Type;

use super::Result;
use super::copy::Copy;
use super::db::Conn;
use super::row::{self, LINKED, OWN, PLACED};
use super::sql::sql;
use crate::domain::record::Record;
use crate::domain::task::{Event, NoteKind, TaskId, Time};

pub struct NewRows {
    /// One for each table and list of columns.
    tasks: Vec<Copy>,
    links: Copy,
    notes: Copy,
    history: Copy,
}

/// Takes tasks that have the same columns.
pub struct NewTasks<'a> {
    rows: &'a mut Copy,
    /// `None` where they leave out [`LINKED`].
    links: Option<&'a mut Copy>,
}

fn own_columns() -> &'static str {
    sql!("{}", row::names(OWN))
}

impl Default for NewRows {
    fn default() -> Self {
        Self {
            tasks: Vec::new(),
            links: Copy::new("links (project, blocker, task)"),
            notes: Copy::new("notes (project, task, at, kind, author, text)"),
            history: Copy::new("history (project, task, at, agent, action, field, before, after)"),
        }
    }
}

fn target(table: &str, is_linked: bool, own_columns: &str) -> String {
    let placed = match is_linked {
        true => sql!("{}", row::names(PLACED.iter().chain(LINKED))),
        false => sql!("{}", row::names(PLACED)),
    };
    format!("{table} (project, in_bulk, {placed}, {own_columns})")
}

impl NewTasks<'_> {
    pub fn reserve(&mut self, bytes: usize) {
        self.rows.reserve(bytes);
    }

    /// Writes all of `task` but its own columns, which must follow in the row that is returned.
    pub fn place(&mut self, project: i64, task: &Record, in_bulk: bool) -> &mut Copy {
        self.rows.row().field(project, &Type::INT8).field(in_bulk, &Type::BOOL);
        PLACED.iter().for_each(|column| (column.copy)(task, self.rows.buffer()));
        if let Some(links) = &mut self.links {
            LINKED.iter().for_each(|column| (column.copy)(task, self.rows.buffer()));
            for blocker in &task.blocked_by {
                links.row().field(project, &Type::INT8).field(blocker, &Type::INT8).field(task.id, &Type::INT8);
            }
        }
        self.rows
    }
}

impl NewRows {
    /// For tasks whose own fields were encoded earlier, as these columns.
    pub fn tasks(&mut self, is_linked: bool, own_columns: &str) -> NewTasks<'_> {
        self.copy_into(&target("tasks", is_linked, own_columns), is_linked)
    }

    fn copy_into(&mut self, target: &str, is_linked: bool) -> NewTasks<'_> {
        let at = self.tasks.iter().position(|rows| rows.is_for(target)).unwrap_or_else(|| {
            self.tasks.push(Copy::new(target));
            self.tasks.len() - 1
        });
        NewTasks { rows: &mut self.tasks[at], links: is_linked.then_some(&mut self.links) }
    }

    pub fn add_task(&mut self, project: i64, task: &Record) {
        let target = match task.is_deleted {
            true => sql!("{}", target("deleted_tasks", true, own_columns())),
            false => sql!("{}", target("tasks", true, own_columns())),
        };
        let mut tasks = self.copy_into(target, true);
        let row = tasks.place(project, task, false).buffer();
        OWN.iter().for_each(|column| (column.copy)(task, row));
    }

    pub fn add_note(&mut self, project: i64, task: TaskId, at: Time, kind: NoteKind, author: &str, text: &str) {
        self.notes.row().field(project, &Type::INT8).field(task, &Type::INT8).field(at, &Type::TIMESTAMPTZ);
        self.notes.field(kind.code(), &Type::INT2).field(author, &Type::TEXT).field(text, &Type::TEXT);
    }

    pub fn add_event(&mut self, project: i64, task: TaskId, event: &Event) {
        self.history.row().field(project, &Type::INT8).field(task, &Type::INT8).field(event.at, &Type::TIMESTAMPTZ);
        self.history.field(&event.agent, &Type::TEXT).field(&event.action, &Type::TEXT);
        for text in [&event.field, &event.before, &event.after] {
            self.history.field(text, &Type::TEXT);
        }
    }

    pub async fn send(self, tx: &Conn) -> Result<()> {
        for table in self.tasks.into_iter().chain([self.links, self.notes, self.history]) {
            table.send(tx).await?;
        }
        Ok(())
    }
}
