//! New tasks in bulk: the one path for calls that link to no stored task, and for the chunks of a file.
//!
//! A task's own columns are encoded for `COPY` once, when it is read. Loading adds only what
//! depends on its id or the time.

mod builder;
mod format;

use std::ops::Range;

use bytes::BytesMut;

pub use self::builder::ChunkBuilder;
pub use self::format::FORMAT;
use self::format::{Head, StoredNote, TaskLinks};
use super::bookkeeping::Bookkeeping;
use super::new_rows::NewRows;
use super::timestamp::from_microseconds;
use crate::domain::counts::Counts;
use crate::domain::graph::Node;
use crate::domain::plan::Plan;
use crate::domain::project::Project;
use crate::domain::record::Record;
use crate::domain::task::{NoteKind, TaskId, Time};

/// This many tasks share one row of `arrivals`, which loads much faster than three index entries for each.
const BULK_TASKS: usize = 1_000;

#[derive(Debug, Default)]
pub struct Chunk {
    /// Those of `fields`.
    columns: String,
    heads: Vec<Head>,
    notes: Vec<StoredNote>,
    note_bytes: usize,
    counts: Counts,
    fields: BytesMut,
}

/// The links of a chunk's tasks to others of their job. They are known only once all of the job is read.
#[derive(Debug, Default)]
pub struct ChunkLinks(Vec<(Node, TaskLinks)>);

/// Where a chunk goes.
pub struct Placement<'a> {
    pub project: &'a Project,
    pub agent: &'a str,
    /// The id of the job's first task, and how many of its tasks come before this chunk.
    pub first_id: TaskId,
    pub position: Node,
    /// For tasks that bring no time of their own.
    pub created_at: Time,
    /// For finished tasks that bring none. Of a file's, it is unknown.
    pub completed_at: Option<Time>,
    pub now: Time,
}

impl Chunk {
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.fields.len() + self.note_bytes
    }

    /// Returns the ids of its tasks.
    pub fn load(
        &self,
        links: &ChunkLinks,
        place: &Placement,
        rows: &mut NewRows,
        books: &mut Bookkeeping,
    ) -> Range<TaskId> {
        let (project, id_of) = (place.project.key, |node: Node| place.first_id + TaskId::from(node));
        let is_bulk = self.len() >= BULK_TASKS;
        let mut tasks = rows.tasks(!is_bulk || !links.is_empty(), &self.columns);
        tasks.reserve(self.fields.len() + self.len() * (140 + place.agent.len()));
        let (mut links, unlinked) = (links.0.iter().peekable(), TaskLinks::default());
        let mut task = Record { created_by: place.agent.into(), changed_at: place.now, ..Record::default() };
        let (mut start, mut has_bulk) = (0, false);
        for (node, head) in (place.position..).zip(&self.heads) {
            let links = links.next_if(|(linked, _)| *linked == node).map_or(&unlinked, |(_, links)| links);
            task.id = id_of(node);
            task.parent = links.parent.map(id_of);
            task.blocked_by.clear();
            task.blocked_by.extend(links.blockers.iter().copied().map(id_of));
            task.readiness = links.readiness();
            task.created_at = head.created_at.map_or(place.created_at, from_microseconds);
            task.updated_at = head.updated_at.map_or(task.created_at, from_microseconds);
            task.completed_at =
                head.completed_at.map(from_microseconds).or(place.completed_at.filter(|_| head.is_done));
            let in_bulk = is_bulk && task.updated_at == place.created_at;
            has_bulk |= in_bulk;
            tasks.place(project, &task, in_bulk).fields(&self.fields[start..head.end as usize]);
            start = head.end as usize;
        }
        for note in &self.notes {
            let (task, at) = (id_of(place.position + note.offset), note.at.map_or(place.created_at, from_microseconds));
            let (kind, author) = (NoteKind::from_code(note.kind).unwrap_or_default(), note.author.as_deref());
            rows.add_note(project, task, at, kind, author.unwrap_or(place.agent), &note.text);
        }
        let ids = id_of(place.position)..id_of(place.position) + self.len() as TaskId;
        books.counts.add_all(self.counts);
        books.index(ids.clone());
        if has_bulk {
            books.arrived(ids.clone(), place.now, place.created_at);
        }
        ids
    }
}

impl ChunkLinks {
    pub fn of(plan: &Plan, nodes: Range<Node>) -> Self {
        if plan.is_plain() {
            return Self::default();
        }
        let links = nodes.map(|node| {
            (node, TaskLinks::new(plan.graph.parent(node), plan.graph.blockers(node).collect(), plan.readiness(node)))
        });
        Self(links.filter(|(_, links)| *links != TaskLinks::default()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
