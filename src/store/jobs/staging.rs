//! A file's tasks on their way from the thread that reads them to the writer that stores them.

use std::ops::RangeInclusive;
use std::time::Instant;

use mcp_actors::ToolError;
use serde_json::Value;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::domain::caller::Caller;
use crate::domain::plan::Plan;
use crate::domain::task::NewTask;
use crate::store::Result;
use crate::store::chunk::{Chunk, ChunkBuilder};

/// Chunks grow with the file. Each ends in a commit that its writer waits for, but the last leaves the others idle.
const CHUNK_TASKS: RangeInclusive<usize> = 10_000..=25_000;
const CHUNK_SHARE: usize = 8;
const CHUNK_BYTES: usize = 4 << 20;
const CHUNKS_UNDER_WAY: usize = 2;

/// Where a file comes from, so that importing it again finds the rows that it brought.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub id: Uuid,
    /// How many imports of it there were when its known rows were read.
    pub ranges_seen: i64,
}

pub struct NewJob {
    pub caller: Caller,
    pub plan: Plan,
    /// The file's name, format, `warnings` and what was skipped.
    pub report: Value,
    pub source: Option<Source>,
    /// When the request came.
    pub started: Instant,
}

pub(super) enum Piece {
    Chunk(Chunk),
    /// The whole file has passed its checks.
    Job(Box<NewJob>),
}

/// The reader's end, whose methods block. If it is dropped unfinished, nothing is stored.
pub struct Staging {
    pieces: mpsc::Sender<Piece>,
    open: ChunkBuilder,
    /// The tasks in the chunks before it.
    sent: usize,
}

/// The writer's end.
pub struct Staged(pub(super) mpsc::Receiver<Piece>);

impl Staging {
    pub fn open() -> (Self, Staged) {
        let (pieces, received) = mpsc::channel(CHUNKS_UNDER_WAY);
        (Self { pieces, open: ChunkBuilder::default(), sent: 0 }, Staged(received))
    }

    pub fn push(&mut self, task: NewTask) -> Result<()> {
        self.open.push(task);
        let most_tasks = (self.sent / CHUNK_SHARE).clamp(*CHUNK_TASKS.start(), *CHUNK_TASKS.end());
        if self.open.chunk().len() >= most_tasks || self.open.chunk().bytes() >= CHUNK_BYTES {
            self.close_chunk()?;
        }
        Ok(())
    }

    pub fn finish(mut self, job: NewJob) -> Result<()> {
        if !self.open.chunk().is_empty() {
            self.close_chunk()?;
        }
        self.send(Piece::Job(Box::new(job)))
    }

    fn close_chunk(&mut self) -> Result<()> {
        let chunk = self.open.take();
        self.sent += chunk.len();
        self.send(Piece::Chunk(chunk))
    }

    /// A writer that has left has its own answer for the caller.
    fn send(&self, piece: Piece) -> Result<()> {
        self.pieces.blocking_send(piece).map_err(|_| ToolError::unavailable("The import was given up."))
    }
}
