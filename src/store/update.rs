//! `mcp-tasks-update`: changing and restoring tasks.

use itertools::Itertools;
use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::Serialize;

use super::Result;
use super::edit::record::Record;
use super::edit::{Edit, Operation};
use crate::domain::limits;
use crate::domain::task::{NoteKind, TaskId};
use crate::domain::update::{Clearable, Update};

pub struct Updates {
    pub updates: Vec<(TaskId, Update)>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Updated {
    /// How many tasks were named.
    pub updated: usize,
    #[serde(flatten)]
    pub effects: Effects,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What a write did to tasks that it did not name.
#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Effects {
    /// Tasks that are now ready.
    pub unblocked: Vec<TaskId>,
    /// Given when `unblocked` is cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unblocked_count: Option<usize>,
    /// The next occurrences of recurring tasks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recurs_as: Vec<TaskId>,
}

impl Effects {
    const LISTED: usize = 200;

    pub fn of(edit: &Edit, mut unblocked: Vec<TaskId>) -> Self {
        let unblocked_count = Some(unblocked.len()).filter(|count| *count > Self::LISTED);
        unblocked.truncate(Self::LISTED);
        Self { unblocked, unblocked_count, recurs_as: edit.occurrences.iter().copied().take(Self::LISTED).collect() }
    }
}

impl Operation for Updates {
    type Output = Updated;

    async fn apply(self, edit: &mut Edit) -> Result<Updated> {
        let ids_where = |wanted: fn(&Update) -> bool| -> Vec<TaskId> {
            self.updates.iter().filter(|(_, update)| wanted(update)).map(|(id, _)| *id).unique().collect()
        };
        let (ids, with_paths) = (ids_where(|_| true), ids_where(|update| !update.paths.is_empty()));
        let with_details = ids_where(|update| update.details.is_some() || update.clear.contains(&Clearable::Details));
        let restored = edit.restore(&ids_where(|update| update.restore)).await?;
        edit.load(&ids, &with_details).await?;

        let mut with_new_status = Vec::new();
        for (id, mut update) in self.updates {
            let note = update.note.take();
            let record = edit.record(id);
            // Restoring has just raised the version that the caller knew.
            let version = record.version - i32::from(restored.contains(&id));
            if let Some(expected) = update.expected_version.filter(|expected| *expected != version) {
                return Err(ToolError::conflict(format!(
                    "Task {id} is at version {version}, not {expected}; read it again with mcp-tasks-get. Nothing was changed."
                )));
            }
            if update.status.is_some_and(|status| status != record.status) {
                with_new_status.push(id);
            }
            record.needs_input &= note.is_none();
            change(record, update);
            if record.labels.len() > limits::LABELS {
                return Err(ToolError::validation(format!(
                    "Task {id} would have over {} labels, the limit.",
                    limits::LABELS
                )));
            }
            if let Some(note) = note {
                edit.note(id, NoteKind::Remark, note);
            }
        }
        edit.end_claims(&with_new_status).await?;
        let unblocked = edit.save("updated").await?;
        edit.refuse_overlapping_claims(&with_paths).await?;
        // An update that changed nothing has still been answered, and its repeat must not apply later.
        edit.mark_written();
        Ok(Updated { updated: ids.len(), effects: Effects::of(edit, unblocked), warnings: self.warnings })
    }
}

/// Clears, then sets, then adds and removes.
fn change(record: &mut Record, update: Update) {
    for field in update.clear {
        match field {
            Clearable::Description => record.description = None,
            Clearable::Details => record.details = None,
            Clearable::DueDate => record.due_date = None,
            Clearable::Labels => record.labels.clear(),
            Clearable::Paths => record.paths.clear(),
            Clearable::Assignee => record.assignee = None,
            Clearable::Parent => record.parent = None,
            Clearable::BlockedBy => record.blocked_by.clear(),
            Clearable::Recurrence => record.recurrence = None,
            Clearable::NeedsInput => record.needs_input = false,
        }
    }
    set(&mut record.title, update.title);
    set(&mut record.status, update.status);
    set(&mut record.priority, update.priority);
    set(&mut record.description, update.description.map(Some));
    set(&mut record.details, update.details.map(Some));
    set(&mut record.due_date, update.due_date.map(Some));
    set(&mut record.assignee, update.assignee.map(Some));
    set(&mut record.parent, update.parent.map(Some));
    set(&mut record.recurrence, update.recurrence.map(Some));
    change_list(&mut record.paths, update.paths, Vec::new(), &[]);
    change_list(&mut record.labels, update.labels, update.add_labels, &update.remove_labels);
    change_list(&mut record.blocked_by, update.blocked_by, update.add_blocked_by, &update.remove_blocked_by);
}

fn set<T>(field: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *field = value;
    }
}

fn change_list<T: PartialEq>(list: &mut Vec<T>, whole: Vec<T>, added: Vec<T>, removed: &[T]) {
    set(list, Some(whole).filter(|whole| !whole.is_empty()));
    for item in added {
        if !list.contains(&item) {
            list.push(item);
        }
    }
    list.retain(|item| !removed.contains(item));
}
