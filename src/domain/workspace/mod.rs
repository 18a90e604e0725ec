//! A project's tasks in memory, as far as a batch of edits needs them.
//!
//! A rule loads tasks, changes them with [`Workspace::edit`], and calls [`Workspace::settle`], which derives all that
//! follows. Nothing is written until the batch takes the [`Changeset`], so a refused edit is simply rolled back.

mod cycles;
mod judge;
mod queue;
mod relations;
mod settle;
mod source;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use mcp_actors::ToolError;

use self::queue::Queues;
use self::relations::Relations;
pub use self::source::{Answer, Candidate, NoteQuery, Query, Scope, Source};
use super::Result;
use super::calendar::Clock;
use super::caller::Caller;
use super::claim::Terms;
use super::record::Record;
use super::reference::no_such_task;
use super::task::{Event, Note, NoteKind, TaskId};

/// What is known of the project as a whole.
#[derive(Clone, Debug, Default)]
pub struct Overview {
    /// The tag of this database's refs.
    pub tag: String,
    /// All of its tasks need a review.
    pub review: bool,
    /// The ids of the imports that are running.
    pub importing: Vec<Range<TaskId>>,
    /// Those that hold a ready task.
    pub lanes: Vec<String>,
    /// The tasks that were rejected, and are to do again.
    pub rejected: Vec<TaskId>,
}

/// What one step of an edit did, for the feed.
#[derive(Clone, Debug)]
pub struct Activity {
    pub action: &'static str,
    pub agent: String,
    pub ids: Vec<TaskId>,
}

/// A task as it is stored, if it is, and as it is to be.
pub struct Change {
    pub before: Option<Arc<Record>>,
    pub after: Arc<Record>,
}

/// All that a batch has done.
#[derive(Default)]
pub struct Changeset {
    pub tasks: Vec<Change>,
    pub notes: Vec<(TaskId, Note)>,
    pub history: Vec<(TaskId, Event)>,
    pub activity: Vec<Activity>,
    pub lanes: Vec<(TaskId, String)>,
}

/// Each task as it was at some point; `None` if it was not there yet.
type Snapshot = BTreeMap<TaskId, Option<Arc<Record>>>;

/// The point to which a refused edit is rolled back.
#[derive(Default)]
struct Savepoint {
    tasks: Snapshot,
    notes: usize,
    history: usize,
    activity: usize,
}

pub struct Workspace {
    source: Arc<dyn Source>,
    pub clock: Clock,
    pub terms: Terms,
    pub overview: Overview,
    /// Whose edit is under way.
    pub caller: Caller,
    /// Tasks that the edit is creating: changing them leaves no history.
    pub creating: Range<TaskId>,
    tasks: HashMap<TaskId, Arc<Record>>,
    /// Ids that were asked for, and are deleted or unknown.
    absent: HashSet<TaskId>,
    relations: Relations,
    queues: Queues,
    stored: Snapshot,
    savepoint: Savepoint,
    unsettled: Snapshot,
    settled_notes: usize,
    logged: HashSet<TaskId>,
    /// Tasks to judge at the next settling, besides those that it finds itself.
    stale: BTreeSet<TaskId>,
    changes: Changeset,
}

impl Workspace {
    pub fn new(source: Arc<dyn Source>, caller: Caller, clock: Clock, terms: Terms, overview: Overview) -> Self {
        Self {
            source,
            clock,
            terms,
            overview,
            caller,
            creating: 0..0,
            tasks: HashMap::new(),
            absent: HashSet::new(),
            relations: Relations::default(),
            queues: Queues::default(),
            stored: Snapshot::new(),
            savepoint: Savepoint::default(),
            unsettled: Snapshot::new(),
            settled_notes: 0,
            logged: HashSet::new(),
            stale: BTreeSet::new(),
            changes: Changeset::default(),
        }
    }

    /// Takes tasks that were read from the source, unless it has newer versions. Returns their ids.
    pub fn admit(&mut self, records: Vec<Record>) -> Vec<TaskId> {
        let ids = records.iter().map(|record| record.id).collect();
        for record in records {
            self.tasks.entry(record.id).or_insert_with(|| Arc::new(record));
        }
        ids
    }

    /// The ids that the source gives, which this batch may since have made untrue.
    pub async fn read(&mut self, query: Query<'_>) -> Result<Vec<TaskId>> {
        let records = self.source.tasks(query).await?;
        Ok(self.admit(records))
    }

    /// Loads those of `ids` that exist, for [`Self::get`].
    pub async fn load(&mut self, ids: impl IntoIterator<Item = TaskId>) -> Result<()> {
        let missing = self.unknown(ids);
        if !missing.is_empty() {
            self.read(Query::Tasks(&missing)).await?;
            self.absent.extend(missing.into_iter().filter(|id| !self.tasks.contains_key(id)));
        }
        Ok(())
    }

    fn unknown(&self, ids: impl IntoIterator<Item = TaskId>) -> Vec<TaskId> {
        let unknown = ids.into_iter().filter(|id| !self.tasks.contains_key(id) && !self.absent.contains(id));
        unknown.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Loads those of `ids` that are deleted too, for [`Self::get_even_deleted`].
    pub async fn load_even_deleted(&mut self, ids: &[TaskId]) -> Result<()> {
        self.load(ids.to_vec()).await?;
        let missing: Vec<TaskId> = ids.iter().copied().filter(|id| !self.tasks.contains_key(id)).collect();
        if !missing.is_empty() {
            self.read(Query::Deleted(&missing)).await?;
        }
        Ok(())
    }

    /// Loads tasks that are to be changed or linked to, and refuses those that cannot be.
    pub async fn require(&mut self, ids: &[TaskId]) -> Result<()> {
        self.load(ids.to_vec()).await?;
        match ids.iter().find(|id| self.get(**id).is_none() || self.is_importing(**id)) {
            Some(id) => Err(self.explain_missing(*id).await),
            None => Ok(()),
        }
    }

    pub fn is_importing(&self, id: TaskId) -> bool {
        !self.creating.contains(&id) && self.overview.importing.iter().any(|ids| ids.contains(&id))
    }

    pub async fn explain_missing(&mut self, id: TaskId) -> ToolError {
        match self.load_even_deleted(&[id]).await {
            Err(error) => error,
            Ok(()) if self.is_importing(id) => ToolError::conflict(format!(
                "Task {id} belongs to an import that is still running; wait for it with mcp-job-status."
            )),
            Ok(()) if self.tasks.contains_key(&id) => ToolError::not_found(format!(
                "Task {id} is deleted; mcp-tasks-update with restore: true brings it back."
            )),
            Ok(()) => no_such_task(id, &self.caller.project),
        }
    }

    /// Call it before reading or changing the `details` of loaded tasks.
    pub async fn load_details(&mut self, ids: &[TaskId]) -> Result<()> {
        let unread: Vec<TaskId> = ids.iter().copied().filter(|id| self[*id].unread.details).collect();
        if unread.is_empty() {
            return Ok(());
        }
        for (id, details) in self.source.details(&unread).await? {
            let snapshots = [&mut self.stored, &mut self.savepoint.tasks, &mut self.unsettled];
            let earlier = snapshots.into_iter().filter_map(|snapshot| snapshot.get_mut(&id)?.as_mut());
            for record in earlier.chain(self.tasks.get_mut(&id)).map(Arc::make_mut) {
                record.details = Some(details.clone());
                record.unread.details = false;
            }
        }
        Ok(())
    }

    /// The stored notes that `query` asks for, and then all that this batch has written on those tasks.
    pub async fn notes(&self, query: NoteQuery<'_>) -> Result<Vec<(TaskId, Note)>> {
        let tasks = match &query {
            NoteQuery::Latest { task, .. } => std::slice::from_ref(task),
            NoteQuery::Results { tasks, .. } => tasks,
        };
        let has_stored = tasks.iter().any(|id| self[*id].unread.notes);
        let mut notes = if has_stored { self.source.notes(query).await? } else { Vec::new() };
        notes.extend(self.changes.notes.iter().filter(|(id, _)| tasks.contains(id)).cloned());
        Ok(notes)
    }

    /// A loaded task, unless it is deleted.
    pub fn get(&self, id: TaskId) -> Option<&Record> {
        self.get_even_deleted(id).filter(|record| !record.is_deleted)
    }

    pub fn get_even_deleted(&self, id: TaskId) -> Option<&Record> {
        self.tasks.get(&id).map(Arc::as_ref)
    }

    /// A loaded task, to change.
    pub fn edit(&mut self, id: TaskId) -> &mut Record {
        let before = self.tasks.get(&id).cloned();
        self.unsettled.entry(id).or_insert(before);
        self.rewrite(id)
    }

    /// For a change that is no edit: it makes no new version, and nothing follows from it.
    pub fn rewrite(&mut self, id: TaskId) -> &mut Record {
        let record = self.tasks.get_mut(&id).expect("a task is loaded before it is changed");
        for snapshot in [&mut self.stored, &mut self.savepoint.tasks] {
            snapshot.entry(id).or_insert_with(|| Some(record.clone()));
        }
        Arc::make_mut(record)
    }

    pub async fn reserve_ids(&self, count: usize) -> Result<Range<TaskId>> {
        let first = self.source.reserve_ids(count).await?;
        Ok(first..first + count as TaskId)
    }

    /// Adds a task whose id was reserved.
    pub fn insert(&mut self, record: Record) {
        for snapshot in [&mut self.stored, &mut self.savepoint.tasks, &mut self.unsettled] {
            snapshot.entry(record.id).or_insert(None);
        }
        self.tasks.insert(record.id, Arc::new(record));
    }

    /// Appends a note by the caller to a loaded task.
    pub fn note(&mut self, id: TaskId, kind: NoteKind, text: String) {
        self.append_note(id, Note { at: self.clock.now, author: self.caller.agent.clone(), kind, text });
    }

    pub fn append_note(&mut self, id: TaskId, note: Note) {
        self.edit(id);
        self.changes.notes.push((id, note));
    }

    /// Adds an entry to a task's history for something that is none of its fields. That counts as an edit.
    pub fn log(&mut self, id: TaskId, action: &str, field: &str, before: String, after: String) {
        let (at, agent) = (self.clock.now, self.caller.agent.clone());
        let (field, before, after) = (Some(field.into()), Some(before), Some(after));
        self.changes.history.push((id, Event { at, agent, action: action.into(), field, before, after }));
        self.edit(id);
        self.logged.insert(id);
    }

    /// Has the next settling judge these again, as something changed around them that the workspace did not see.
    pub fn mark_stale(&mut self, ids: impl IntoIterator<Item = TaskId>) {
        self.stale.extend(ids);
    }

    /// Keeps what has been done so far, whatever is rolled back later.
    pub fn set_savepoint(&mut self) {
        let Changeset { notes, history, activity, .. } = &self.changes;
        self.savepoint =
            Savepoint { tasks: Snapshot::new(), notes: notes.len(), history: history.len(), activity: activity.len() };
    }

    pub fn roll_back(&mut self) {
        for (id, before) in std::mem::take(&mut self.savepoint.tasks) {
            match before {
                Some(record) => _ = self.tasks.insert(id, record),
                None => _ = (self.tasks.remove(&id), self.stored.remove(&id)),
            }
        }
        self.changes.notes.truncate(self.savepoint.notes);
        self.changes.history.truncate(self.savepoint.history);
        self.changes.activity.truncate(self.savepoint.activity);
        self.unsettled.clear();
        self.settled_notes = self.savepoint.notes;
        self.stale.clear();
        self.logged.clear();
        self.queues.forget_held_paths();
    }

    /// The tasks that this batch has changed, each as it was before and is now.
    pub fn changed(&self) -> impl Iterator<Item = (Option<&Record>, &Record)> {
        self.stored.iter().map(|(id, before)| (before.as_deref(), &self[*id]))
    }

    /// Hands over what is to be written, and forgets all tasks: the source has them once it is written.
    pub fn take_changes(&mut self) -> Changeset {
        let mut changes = std::mem::take(&mut self.changes);
        for (id, before) in std::mem::take(&mut self.stored) {
            let after = self.tasks[&id].clone();
            changes.tasks.extend((before.as_ref() != Some(&after)).then_some(Change { before, after }));
        }
        let Self { source, caller, clock, terms, overview, creating, .. } = self;
        let fresh = Self::new(source.clone(), caller.clone(), *clock, *terms, std::mem::take(overview));
        *self = Self { creating: creating.clone(), ..fresh };
        changes
    }
}

impl std::ops::Index<TaskId> for Workspace {
    type Output = Record;

    fn index(&self, id: TaskId) -> &Record {
        self.tasks.get(&id).expect("a task is loaded before it is read")
    }
}
