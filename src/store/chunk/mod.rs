//! New tasks in bulk: the one path for calls that link to no stored task, and for the chunks of a file.
//!
//! A task's own columns are encoded for `COPY` once, when it is read. Loading adds only what
//! depends on its id or the time.

mod format;

use std::ops::Range;

use bytes::BytesMut;

pub use self::format::FORMAT;
use self::format::{Head, StoredNote, TaskLinks, from_microseconds, microseconds};
use super::bookkeeping::Bookkeeping;
use super::new_rows::{NewRows, own_columns};
use super::row::OWN;
use crate::domain::counts::Counts;
use crate::domain::graph::Node;
use crate::domain::plan::Plan;
use crate::domain::project::Project;
use crate::domain::record::Record;
use crate::domain::task::{NewTask, NoteKind, Status, TaskId, Time};

/// This many tasks share one row of `arrivals`, which loads much faster than three index entries for each.
const BULK_TASKS: usize = 1_000;

#[derive(Debug, Default)]
pub struct Chunk {
    /// The columns of `fields`, if they are not today's own columns.
    columns: Option<String>,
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
    /// An empty one with room for as much as `other` holds.
    pub fn as_large_as(other: &Self) -> Self {
        let fields = BytesMut::with_capacity(other.fields.len() + other.fields.len() / 8);
        Self { heads: Vec::with_capacity(other.len()), fields, ..Self::default() }
    }

    /// It takes its room at once, as growing could take twice as much for the largest call.
    pub fn of(tasks: Vec<NewTask>) -> Self {
        const BYTES_BESIDE_TEXT: usize = 500;
        let bytes = |task: &NewTask| {
            let lists = [&task.labels, &task.paths, &task.acceptance].into_iter().flatten();
            let texts = [&task.description, &task.details].into_iter().flatten().chain([&task.title]).chain(lists);
            BYTES_BESIDE_TEXT + texts.map(|text| size_of::<i32>() + text.len()).sum::<usize>()
        };
        let mut chunk = Self { fields: BytesMut::with_capacity(tasks.iter().map(bytes).sum()), ..Self::default() };
        tasks.into_iter().for_each(|task| chunk.push(task));
        chunk
    }

    pub fn push(&mut self, task: NewTask) {
        let [created_at, updated_at, completed_at] =
            [task.created_at, task.updated_at, task.completed_at].map(|time| time.map(microseconds));
        let (record, notes) = Record::new(task, "", Time::UNIX_EPOCH);
        OWN.iter().for_each(|column| (column.copy)(&record, &mut self.fields));
        let offset = self.heads.len() as u32;
        for note in notes {
            self.note_bytes += note.text.len() + size_of::<StoredNote>();
            let (at, kind) = (note.at.map(microseconds), note.kind.code());
            self.notes.push(StoredNote { offset, at, kind, author: note.author, text: note.text });
        }
        self.counts.add(record.status, 1);
        let (is_done, end) = (record.status == Status::Done, self.fields.len() as u32);
        self.heads.push(Head { created_at, updated_at, completed_at, is_done, end });
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.fields.len() + self.note_bytes
    }

    /// Rows that [`Self::load`] can add to.
    pub fn new_rows(&self) -> NewRows {
        NewRows::with_own_columns(self.columns.as_deref().unwrap_or(own_columns()))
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
        rows.reserve(self.fields.len() + self.len() * (140 + place.agent.len()));
        let (mut links, unlinked) = (links.0.iter().peekable(), TaskLinks::default());
        let mut task =
            Record { created_by: place.agent.into(), changed_at: place.now, version: 1, ..Record::default() };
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
            let in_bulk = self.len() >= BULK_TASKS && task.updated_at == place.created_at;
            has_bulk |= in_bulk;
            rows.place(project, &task, in_bulk).fields(&self.fields[start..head.end as usize]);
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
        let links = nodes.map(|node| {
            (node, TaskLinks::new(plan.graph.parent(node), plan.graph.blockers(node).collect(), plan.readiness(node)))
        });
        Self(links.filter(|(_, links)| *links != TaskLinks::default()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
