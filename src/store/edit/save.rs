//! Writing changed records with all that follows from them: history, counts, links and readiness.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::Edit;
use super::record::{Difference, Record};
use crate::domain::task::{NoteKind, Status, TaskId};
use crate::store::Result;

/// How many statements are sent before their answers are awaited.
const PIPELINED: usize = 128;

pub(super) struct Changed {
    pub id: TaskId,
    pub before: Record,
    pub after: Record,
}

impl Changed {
    pub fn opens_or_closes(&self) -> bool {
        self.before.status.is_open() != self.after.status.is_open()
    }
}

impl Edit {
    /// Writes the loaded records and forgets them. Returns the tasks that this has made ready.
    pub async fn save(&mut self, action: &'static str) -> Result<Vec<TaskId>> {
        let notes = std::mem::take(&mut self.notes);
        let noted: BTreeSet<TaskId> = notes.iter().map(|(id, ..)| *id).collect();
        let mut changes: Vec<Changed> = std::mem::take(&mut self.records)
            .into_iter()
            .map(|(id, (before, mut after))| {
                after.blocked_by.sort_unstable();
                after.blocked_by.dedup();
                Changed { id, before, after }
            })
            .filter(|change| change.before != change.after || noted.contains(&change.id))
            .collect();
        changes.iter_mut().for_each(|change| self.follow_status(change));

        let (tx, project) = (&self.tx, self.project());
        let writes = changes.iter().map(|Changed { id, before, after }| {
            after.write(tx, (project, *id), before, (!self.unborn.contains(id)).then_some(self.now))
        });
        let writes: Vec<_> = writes.collect();
        stream::iter(writes).buffer_unordered(PIPELINED).try_collect::<()>().await?;
        tokio::try_join!(self.append_notes(notes), self.append_differences(action, &changes))?;
        let mut stale = self.save_links(&changes).await?;

        for change in &changes {
            if !self.unborn.contains(&change.id) {
                self.count(action, change);
            }
            if change.after.recurred && !change.before.recurred {
                self.create_next_occurrence(change).await?;
            }
        }
        let turned: Vec<TaskId> =
            changes.iter().filter(|change| change.opens_or_closes()).map(|change| change.id).collect();
        stale.extend(self.awaiting(&turned).await?);
        stale.extend(&self.occurrences);
        let mut ready = self.refresh(stale).await?;
        let is_answered = |Changed { before, after, .. }: &&Changed| {
            before.needs_input
                && !(after.needs_input || after.blocked || after.waiting)
                && after.status == Status::Todo
                && (&before.parent, &before.blocked_by) == (&after.parent, &after.blocked_by)
        };
        ready.extend(changes.iter().filter(is_answered).map(|change| change.id));
        Ok(ready)
    }

    fn follow_status(&self, Changed { before, after, .. }: &mut Changed) {
        if before.status != after.status {
            after.completed_at = (after.status == Status::Done).then_some(self.now);
            after.recurred |= after.status == Status::Done && after.recurrence.is_some();
            after.needs_input &= after.status == Status::Todo;
        }
        if before.needs_input && !after.needs_input {
            after.failures = 0;
        }
    }

    fn count(&mut self, action: &'static str, Changed { id, before, after }: &Changed) {
        // A finish that claims the next task is announced as the finish.
        if self.tally.action.is_empty() {
            self.tally.action = action;
        }
        self.tally.touch(*id..id + 1);
        self.tally.counts.add(before.status, -1);
        self.tally.counts.add(after.status, 1);
        if !after.has_same_text(before) {
            self.tally.index_later(*id..id + 1);
        }
    }

    async fn append_notes(&self, notes: Vec<(TaskId, NoteKind, String)>) -> Result<()> {
        if notes.is_empty() {
            return Ok(());
        }
        let (tasks, kinds, texts): (Vec<TaskId>, Vec<i16>, Vec<String>) =
            notes.into_iter().map(|(task, kind, text)| (task, kind.code(), text)).collect();
        let sql = "INSERT INTO mcp_tasks.notes (project, at, author, task, kind, text)
                   SELECT $1, $2, $3, * FROM unnest($4::bigint[], $5::smallint[], $6::text[])";
        self.tx.execute(sql, &[&self.project(), &self.now, &self.caller.agent, &tasks, &kinds, &texts]).await?;
        Ok(())
    }

    async fn append_differences(&self, action: &str, changes: &[Changed]) -> Result<()> {
        let edits = changes.iter().filter(|change| !self.unborn.contains(&change.id));
        let entries = edits.flat_map(|change| {
            change.after.differences(&change.before).into_iter().map(|difference| (change.id, Some(difference)))
        });
        let entries: Vec<_> = entries.collect();
        self.append_history(action, entries).await
    }

    pub async fn append_history(&self, action: &str, entries: Vec<(TaskId, Option<Difference>)>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        type Texts = Vec<Option<String>>;
        let (tasks, fields, befores, afters): (Vec<TaskId>, Vec<Option<&str>>, Texts, Texts) = entries
            .into_iter()
            .map(|(task, difference)| match difference {
                Some(Difference { field, before, after }) => (task, Some(field), before, after),
                None => (task, None, None, None),
            })
            .collect();
        let sql = "INSERT INTO mcp_tasks.history (project, at, agent, action, task, field, before, after)
                   SELECT $1, $2, $3, $4, * FROM unnest($5::bigint[], $6::text[], $7::text[], $8::text[])";
        let agent = &self.caller.agent;
        self.tx.execute(sql, &[&self.project(), &self.now, agent, &action, &tasks, &fields, &befores, &afters]).await?;
        Ok(())
    }
}
