//! A file's tasks on their way from the thread that reads them to the writer that stores them.

use mcp_actors::ToolError;
use tokio::sync::mpsc;

use super::NewJob;
use crate::domain::task::NewTask;
use crate::store::Result;
use crate::store::batch::Batch;

const CHUNK_TASKS: usize = 10_000;
const CHUNK_BYTES: usize = 4 << 20;
const CHUNKS_UNDER_WAY: usize = 2;

pub(super) enum Piece {
    Chunk(Batch),
    /// The whole file has passed its checks.
    Job(Box<NewJob>),
}

/// The reader's end, whose methods block. If it is dropped unfinished, nothing is stored.
pub struct Staging {
    pieces: mpsc::Sender<Piece>,
    open: Batch,
}

/// The writer's end.
pub struct Staged(pub(super) mpsc::Receiver<Piece>);

impl Staging {
    pub fn open() -> (Self, Staged) {
        let (pieces, received) = mpsc::channel(CHUNKS_UNDER_WAY);
        (Self { pieces, open: Batch::default() }, Staged(received))
    }

    pub fn push(&mut self, task: NewTask) -> Result<()> {
        self.open.push(task);
        if self.open.len() >= CHUNK_TASKS || self.open.bytes() >= CHUNK_BYTES {
            self.close_chunk()?;
        }
        Ok(())
    }

    pub fn finish(mut self, job: NewJob) -> Result<()> {
        if !self.open.is_empty() {
            self.close_chunk()?;
        }
        self.send(Piece::Job(Box::new(job)))
    }

    fn close_chunk(&mut self) -> Result<()> {
        let next = Batch::as_large_as(&self.open);
        let chunk = std::mem::replace(&mut self.open, next);
        self.send(Piece::Chunk(chunk))
    }

    /// A writer that has left has its own answer for the caller.
    fn send(&self, piece: Piece) -> Result<()> {
        self.pieces.blocking_send(piece).map_err(|_| ToolError::unavailable("The import was given up."))
    }
}
