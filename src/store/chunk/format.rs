//! How a chunk is stored until it is loaded. A released format is read for ever, so these types never change.
//!
//! The tasks are an LZ4 block with its size in front. It holds a header in postcard, and then each task's own
//! fields as binary `COPY` has them. The links are a list in postcard.
//!
//! Format 2 names its columns, so a new column needs no new format. Those that it leaves out get their defaults.

use bytes::{Bytes, BytesMut};
use mcp_actors::ToolError;
use serde::{Deserialize, Serialize};

use super::{Chunk, ChunkLinks};
use crate::domain::graph::Node;
use crate::domain::readiness::Readiness;
use crate::domain::task::{Priority, Status};
use crate::store::Result;
use crate::store::timestamp::{Microseconds, from_microseconds, microseconds};

/// What this version writes.
pub const FORMAT: i16 = 2;

const COLUMNS_1: &str = "due_date, status, priority, needs_input, title, description, details, labels, paths, assignee,
    recurrence, recurred, external_id, origin";

#[derive(Debug, Serialize, Deserialize)]
pub struct Head {
    pub created_at: Option<Microseconds>,
    pub updated_at: Option<Microseconds>,
    pub completed_at: Option<Microseconds>,
    pub is_done: bool,
    /// Where the task's fields end.
    pub end: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredNote {
    /// Its task's place in the chunk.
    pub offset: u32,
    pub at: Option<Microseconds>,
    pub kind: i16,
    pub author: Option<String>,
    pub text: String,
}

#[derive(Deserialize)]
struct Header1 {
    heads: Vec<Head>,
    notes: Vec<StoredNote>,
    _note_bytes: usize,
    /// By the code of their status.
    counts: [i64; 4],
}

#[derive(Serialize, Deserialize)]
struct Header2 {
    columns: String,
    heads: Vec<Head>,
    notes: Vec<StoredNote>,
    /// Each with the code of its status.
    counts: Vec<(i16, i64)>,
}

#[derive(Deserialize)]
struct TaskLinks1 {
    parent: Option<Node>,
    blockers: Vec<Node>,
    blocked: bool,
    waiting: bool,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskLinks {
    pub parent: Option<Node>,
    pub blockers: Vec<Node>,
    blocked: bool,
    waiting: bool,
    abandoned: bool,
    unclaimed_parent: bool,
    held_until: Option<Microseconds>,
    urgency: Option<i16>,
}

impl TaskLinks {
    pub fn new(parent: Option<Node>, blockers: Vec<Node>, readiness: Readiness) -> Self {
        let Readiness { blocked, waiting, abandoned, unclaimed_parent, held_until, urgency } = readiness;
        let (held_until, urgency) = (held_until.map(microseconds), urgency.map(Priority::code));
        Self { parent, blockers, blocked, waiting, abandoned, unclaimed_parent, held_until, urgency }
    }

    pub fn readiness(&self) -> Readiness {
        let Self { blocked, waiting, abandoned, unclaimed_parent, held_until, urgency, .. } = *self;
        let (held_until, urgency) = (held_until.map(from_microseconds), urgency.and_then(Priority::from_code));
        Readiness { blocked, waiting, abandoned, unclaimed_parent, held_until, urgency }
    }
}

impl Chunk {
    pub fn pack(self) -> Vec<u8> {
        let counts = Status::ALL.iter().map(|status| (status.code(), self.counts.of(*status))).collect();
        let header = Header2 { columns: self.columns, heads: self.heads, notes: self.notes, counts };
        let mut plain = postcard::to_stdvec(&header).expect("a header is plain data");
        plain.extend_from_slice(&self.fields);
        lz4_flex::block::compress_prepend_size(&plain)
    }

    pub fn unpack(format: i16, packed: &[u8]) -> Result<Self> {
        let plain = lz4_flex::block::decompress_size_prepended(packed).map_err(ToolError::internal)?;
        let mut plain = BytesMut::from(Bytes::from(plain));
        let header = match format {
            1 => postcard::take_from_bytes(&plain).map(|(Header1 { heads, notes, counts, .. }, fields)| {
                (Header2 { columns: COLUMNS_1.into(), heads, notes, counts: (0..).zip(counts).collect() }, fields)
            }),
            _ => postcard::take_from_bytes(&plain),
        };
        let (Header2 { columns, heads, notes, counts }, fields) = header.map_err(ToolError::internal)?;
        let counts = counts.into_iter().filter_map(|(code, count)| Some((Status::from_code(code)?, count))).collect();
        let fields = plain.split_off(plain.len() - fields.len());
        Ok(Self { columns, heads, notes, note_bytes: 0, counts, fields })
    }
}

impl ChunkLinks {
    pub fn pack(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.0).expect("links are plain data")
    }

    pub fn unpack(format: i16, packed: &[u8]) -> Result<Self> {
        // Format 1 knew less of readiness. A `held_until` that has passed has the task judged again.
        let upgrade = |(node, TaskLinks1 { parent, blockers, blocked, waiting })| {
            (node, TaskLinks { parent, blockers, blocked, waiting, held_until: Some(0), ..TaskLinks::default() })
        };
        let links = match format {
            1 => postcard::from_bytes::<Vec<_>>(packed).map(|links| links.into_iter().map(upgrade).collect()),
            _ => postcard::from_bytes(packed),
        };
        links.map(Self).map_err(ToolError::internal)
    }
}
