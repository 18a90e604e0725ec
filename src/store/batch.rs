//! New tasks on their way into the table: the one path for calls and for chunks of a file.
//!
//! A task's own columns are encoded for `COPY` once, when it is read. Loading adds only what
//! depends on its id or the time.

use std::ops::Range;

use bytes::{Bytes, BytesMut};
use mcp_actors::ToolError;
use serde::{Deserialize, Serialize};
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::Result;
use super::changes::Counts;
use super::copy::{Copy, put_field};
use super::db::{Conn, Tx};
use super::rows::or_null;
use crate::domain::graph::Node;
use crate::domain::plan::Plan;
use crate::domain::project::Project;
use crate::domain::task::{NewTask, Status, TaskId, Time};

/// Stored with each chunk. Raise it when anything that is serialised here changes, and keep reading the old.
pub const FORMAT: i16 = 1;

const TASKS: &str = "tasks (project, id, created_at, updated_at, changed_at, completed_at, created_by, parent, blocked,
    waiting, blocked_by, due_date, status, priority, needs_input, title, description, details, labels, paths, assignee,
    recurrence, recurred, external_id, origin)";

/// Since the year 2000, as PostgreSQL takes a time.
type Microseconds = i64;
const YEAR_2000: i64 = 946_684_800_000_000;

#[derive(Debug, Serialize, Deserialize)]
struct Head {
    created_at: Option<Microseconds>,
    updated_at: Option<Microseconds>,
    completed_at: Option<Microseconds>,
    is_done: bool,
    /// Where the task's fields end in `Batch::fields`.
    end: u32,
}

#[derive(Debug, Serialize, Deserialize)]
struct StoredNote {
    offset: u32,
    at: Option<Microseconds>,
    kind: i16,
    author: Option<String>,
    text: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    heads: Vec<Head>,
    notes: Vec<StoredNote>,
    note_bytes: usize,
    pub counts: Counts,
    #[serde(skip)]
    fields: BytesMut,
}

fn microseconds(time: Time) -> Microseconds {
    time.timestamp_micros() - YEAR_2000
}

impl Batch {
    /// An empty one with room for as much as `other` holds.
    pub fn as_large_as(other: &Self) -> Self {
        let fields = BytesMut::with_capacity(other.fields.len() + other.fields.len() / 8);
        Self { heads: Vec::with_capacity(other.len()), fields, ..Self::default() }
    }

    pub fn push(&mut self, task: NewTask) {
        let row = &mut self.fields;
        put_field(row, task.due_date, &Type::DATE);
        put_field(row, task.status.code(), &Type::INT2);
        put_field(row, task.priority.code(), &Type::INT2);
        put_field(row, task.needs_input && task.status == Status::Todo, &Type::BOOL);
        put_field(row, &task.title, &Type::TEXT);
        put_field(row, &task.description, &Type::TEXT);
        put_field(row, &task.details, &Type::TEXT);
        put_field(row, or_null(&task.labels), &Type::TEXT_ARRAY);
        put_field(row, or_null(&task.paths), &Type::TEXT_ARRAY);
        put_field(row, &task.assignee, &Type::TEXT);
        put_field(row, &task.recurrence, &Type::TEXT);
        // A task that arrives finished has had its successor elsewhere.
        put_field(row, task.recurrence.is_some() && task.status == Status::Done, &Type::BOOL);
        put_field(row, &task.external_id, &Type::TEXT);
        put_field(row, task.origin.map(Uuid::from_u128), &Type::UUID);

        let offset = self.heads.len() as u32;
        for note in task.notes {
            self.note_bytes += note.text.len() + size_of::<StoredNote>();
            let (at, kind) = (note.at.map(microseconds), note.kind.code());
            self.notes.push(StoredNote { offset, at, kind, author: note.author, text: note.text });
        }
        self.counts.add(task.status, 1);
        self.heads.push(Head {
            created_at: task.created_at.map(microseconds),
            updated_at: task.updated_at.map(microseconds),
            completed_at: task.completed_at.map(microseconds),
            is_done: task.status == Status::Done,
            end: self.fields.len() as u32,
        });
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

    pub fn pack(&self) -> Vec<u8> {
        let mut plain = postcard::to_stdvec(self).expect("a batch has nothing that cannot be serialised");
        plain.extend_from_slice(&self.fields);
        lz4_flex::block::compress_prepend_size(&plain)
    }

    pub fn unpack(packed: &[u8]) -> Result<Self> {
        let plain = lz4_flex::block::decompress_size_prepended(packed).map_err(ToolError::internal)?;
        let mut plain = BytesMut::from(Bytes::from(plain));
        let (batch, fields) = postcard::take_from_bytes::<Self>(&plain).map_err(ToolError::internal)?;
        Ok(Self { fields: plain.split_off(plain.len() - fields.len()), ..batch })
    }
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct RowLinks {
    parent: Option<Node>,
    blockers: Vec<Node>,
    blocked: bool,
    waiting: bool,
}

/// The links of a batch's tasks to others of their job. They are known only once all of the job is read.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BatchLinks(Vec<(Node, RowLinks)>);

impl BatchLinks {
    pub fn of(plan: &Plan, nodes: Range<Node>) -> Self {
        let links = nodes.map(|node| {
            let (hold, blockers) = (plan.hold(node), plan.graph.blockers(node).collect());
            (node, RowLinks { parent: plan.graph.parent(node), blockers, blocked: hold.blocked, waiting: hold.waiting })
        });
        Self(links.filter(|(_, links)| *links != RowLinks::default()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pack(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("links have nothing that cannot be serialised")
    }

    pub fn unpack(packed: &[u8]) -> Result<Self> {
        postcard::from_bytes(packed).map_err(ToolError::internal)
    }
}

/// Where a batch goes.
pub struct Placement<'a> {
    pub project: &'a Project,
    pub agent: &'a str,
    /// The id of the job's first task, and how many of its tasks come before this batch.
    pub first_id: TaskId,
    pub position: Node,
    /// For tasks that bring no time of their own.
    pub created_at: Time,
    /// For finished tasks that bring none. Of a file's, it is unknown.
    pub completed_at: Option<Time>,
    pub now: Time,
}

/// The rows of one or more batches.
pub struct Load {
    tasks: Copy,
    links: Copy,
    notes: Copy,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            tasks: Copy::new(TASKS),
            links: Copy::new("links (project, blocker, task)"),
            notes: Copy::new("notes (project, task, at, kind, author, text)"),
        }
    }
}

impl Load {
    pub fn add(&mut self, batch: &Batch, links: &BatchLinks, place: &Placement) {
        let (project, id_of) = (place.project.key, |node: Node| place.first_id + TaskId::from(node));
        self.tasks.reserve(batch.fields.len() + batch.len() * (100 + place.agent.len()));
        let (mut links, unlinked) = (links.0.iter().peekable(), RowLinks::default());
        let (created_at, completed_at) = (microseconds(place.created_at), place.completed_at.map(microseconds));
        let (mut start, now) = (0, microseconds(place.now));
        for (node, head) in (place.position..).zip(&batch.heads) {
            let links = links.next_if(|(linked, _)| *linked == node).map_or(&unlinked, |(_, links)| links);
            let blockers: Vec<TaskId> = links.blockers.iter().copied().map(id_of).collect();
            let created_at = head.created_at.unwrap_or(created_at);
            let completed_at = head.completed_at.or(completed_at.filter(|_| head.is_done));
            self.tasks
                .row()
                .field(project, &Type::INT8)
                .field(id_of(node), &Type::INT8)
                .field(created_at, &Type::INT8)
                .field(head.updated_at.unwrap_or(created_at), &Type::INT8)
                .field(now, &Type::INT8)
                .field(completed_at, &Type::INT8)
                .field(place.agent, &Type::TEXT)
                .field(links.parent.map(id_of), &Type::INT8)
                .field(links.blocked, &Type::BOOL)
                .field(links.waiting, &Type::BOOL)
                .field(or_null(&blockers), &Type::INT8_ARRAY)
                .fields(&batch.fields[start..head.end as usize]);
            start = head.end as usize;
            for blocker in blockers {
                self.links
                    .row()
                    .field(project, &Type::INT8)
                    .field(blocker, &Type::INT8)
                    .field(id_of(node), &Type::INT8);
            }
        }
        for note in &batch.notes {
            self.notes
                .row()
                .field(project, &Type::INT8)
                .field(id_of(place.position + note.offset), &Type::INT8)
                .field(note.at.unwrap_or(created_at), &Type::INT8)
                .field(note.kind, &Type::INT2)
                .field(note.author.as_deref().unwrap_or(place.agent), &Type::TEXT)
                .field(&note.text, &Type::TEXT);
        }
    }

    pub async fn send(self, tx: &Conn) -> Result<()> {
        self.tasks.send(tx).await?;
        self.links.send(tx).await?;
        self.notes.send(tx).await
    }
}

const RESERVE_IDS: &str = "SELECT mcp_tasks.reserve_ids($1), clock_timestamp()";

/// Returns the first of `count` consecutive ids, and the database's time.
pub async fn reserve_ids(tx: &Conn, count: usize) -> Result<(TaskId, Time)> {
    let row = tx.one(RESERVE_IDS, &[&(count as i64)]).await?;
    Ok((row.get(0), row.get(1)))
}

/// The same, in the round trip that begins a transaction.
pub async fn begin_with_ids(conn: Conn, count: usize) -> Result<(Tx, TaskId, Time)> {
    let (tx, row) = conn.begin_with_row(RESERVE_IDS, &[&(count as i64)]).await?;
    Ok((tx, row.get(0), row.get(1)))
}
