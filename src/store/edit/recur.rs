//! The next occurrence of a finished recurring task.

use super::Edit;
use super::save::Changed;
use crate::domain::recurrence;
use crate::domain::task::Status;
use crate::store::Result;
use crate::store::rows::RECURRENCE;

impl Edit {
    /// Copies the task without its blockers and notes, which belong to the finished one.
    pub(super) async fn create_next_occurrence(&mut self, Changed { id, after, .. }: &Changed) -> Result<()> {
        let today = self.store.today();
        let Some(next) = after.recurrence.as_deref().and_then(|rule| recurrence::next(rule, after.due_date, today))
        else {
            return Ok(());
        };
        let sql = "
            INSERT INTO mcp_tasks.tasks (project, id, created_at, updated_at, changed_at, created_by, due_date, recurrence,
                status, blocked, waiting, needs_input, parent, priority, title, description, details, labels, paths, assignee)
            SELECT project, mcp_tasks.reserve_ids(1), $3, $3, $3, $4, $5, $6,
                0, false, false, false, parent, priority, title, description, details, labels, paths, assignee
            FROM mcp_tasks.tasks WHERE project = $1 AND id = $2
            RETURNING id";

        let created =
            self.tx.one(sql, &[&self.project(), id, &self.now, &RECURRENCE, &next.due_date, &next.rule]).await?.get(0);
        self.tally.counts.add(Status::Todo, 1);
        self.tally.touch(created..created + 1);
        self.tally.arrived(created..created + 1, self.now);
        self.occurrences.push(created);
        Ok(())
    }
}
