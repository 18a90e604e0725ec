//! What the operations of one batch share: its transaction and workspace, and what is yet to be written.

use std::sync::Arc;

use futures_util::FutureExt;
use uuid::Uuid;

use crate::domain::announcement::{Announcement, Offers, TasksChanged};
use crate::domain::record::Record;
use crate::domain::task::Time;
use crate::domain::workspace::{Changeset, Workspace};
use crate::service::Result;
use crate::store::Store;
use crate::store::bookkeeping::{Bookkeeping, Slot, use_project};
use crate::store::changes::Notice;
use crate::store::db::Tx;
use crate::store::jobs::{CallJob, record_calls};
use crate::store::request_keys::{self, FirstUse};
use crate::store::save;
use crate::store::writes::{Writes, pipeline};

pub struct Edit {
    pub store: Arc<Store>,
    /// It does not show what the workspace has changed until [`Self::flush`].
    pub tx: Tx,
    pub work: Workspace,
    pub books: Bookkeeping,
    pub announcement: Announcement,
    /// The jobs of calls that have created tasks.
    pub calls: Vec<CallJob>,
    /// The earliest `held_until`.
    pub(super) next_due: Option<Time>,
    /// The project has its row.
    is_stored: bool,
    notices: Vec<Notice>,
}

impl Edit {
    pub(super) fn new(store: Arc<Store>, tx: Tx, work: Workspace, next_due: Option<Time>, is_stored: bool) -> Self {
        let announcement = Announcement::new(&work.caller.project.name);
        let books = Bookkeeping::default();
        Self { store, tx, work, books, announcement, calls: Vec::new(), next_due, is_stored, notices: Vec::new() }
    }

    /// The work that the workspace has made claimable, and that is still to be had.
    pub(super) fn offers(&self) -> Offers {
        let mut changed = self.work.changed();
        // A freed path may let any task go ahead, and a new deferral sets the timers of those who wait.
        let concerns_all = changed.any(|(before, after)| {
            let frees_paths = before
                .is_some_and(|before| before.holds_paths() && (!after.holds_paths() || before.paths != after.paths));
            let moves_a_subtree =
                before.is_some_and(|before| before.parent != after.parent) && self.work.may_have_children(after.id);
            let held_until = after.readiness.held_until;
            frees_paths
                || moves_a_subtree
                || (held_until.is_some() && before.is_none_or(|before| before.readiness.held_until != held_until))
        });
        fn fit(task: &Record) -> impl PartialEq {
            (task.is_ready(), &task.labels, &task.assignee, &task.paths, task.parent)
        }
        let offered = self
            .work
            .changed()
            .filter(|(before, after)| after.is_ready() && before.is_none_or(|before| fit(before) != fit(after)));
        if concerns_all { Offers::Any } else { Offers::of(offered.map(|(_, task)| task.id)) }
    }

    fn take_changes(&mut self) -> Changeset {
        self.announcement.offers.add(self.offers());
        let changes = self.work.take_changes();
        for step in &changes.activity {
            self.announcement.add(TasksChanged::new(step.action, &step.agent, step.ids.iter().copied()));
        }
        let deferrals = changes.tasks.iter().filter_map(|change| change.after.readiness.held_until);
        self.next_due = deferrals.chain(self.next_due).min();
        changes
    }

    /// Also says whether any task has changed.
    async fn take_writes(&mut self) -> Result<(Writes, bool)> {
        let changes = self.take_changes();
        let writes = save::prepare(&self.tx, self.work.caller.project.key, &changes, &mut self.books).await?;
        Ok((writes, !changes.tasks.is_empty()))
    }

    /// Writes what the workspace has changed, for an operation that has a batch of its own and goes on in SQL.
    pub async fn flush(&mut self) -> Result<()> {
        let (writes, _) = self.take_writes().await?;
        Ok(writes.send(&self.tx).await?)
    }

    /// The same with the project's counts, for an operation that then numbers an event or takes the project away.
    pub async fn flush_with_books(&mut self) -> Result<()> {
        let (mut writes, _) = self.take_writes().await?;
        self.close_books(&mut writes);
        self.store.wake_indexer();
        Ok(writes.send(&self.tx).await?)
    }

    fn close_books(&mut self, writes: &mut Writes) {
        let next = Announcement::new(&self.announcement.project);
        let announcement = std::mem::replace(&mut self.announcement, next);
        let notice = announcement.has_news().then(|| self.store.throttle.prepare(announcement));
        if !std::mem::replace(&mut self.is_stored, true) {
            use_project(writes, &self.work.caller.project);
        }
        let payload = notice.as_ref().and_then(|notice| notice.payload.as_deref());
        std::mem::take(&mut self.books).add_to(writes, Slot::OfLockHolder, payload);
        self.notices.extend(notice);
    }

    /// Writes all that is left and commits, in one round trip unless there are new tasks.
    pub(super) async fn commit(&mut self, keys: Vec<(Uuid, FirstUse)>) -> Result<()> {
        let (mut writes, has_changed_tasks) = self.take_writes().await?;
        let has_work_for_indexer = self.books.has_work_for_indexer();
        request_keys::remember(&mut writes, keys);
        if has_changed_tasks || self.announcement.has_news() {
            self.close_books(&mut writes);
        }
        let statements = vec![writes.send(&self.tx), record_calls(&self.tx, &self.calls, self.work.clock.now).boxed()];
        self.tx.commit_behind(pipeline(statements)).await?;
        self.notices.drain(..).for_each(|notice| self.store.throttle.committed(notice));
        if has_work_for_indexer {
            self.store.wake_indexer();
        }
        Ok(())
    }
}
