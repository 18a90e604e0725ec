//! The DB-writer actors: each does one write at a time, to its end, whether or not its caller still waits.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use actix::prelude::*;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tracing::Instrument;

use crate::{CorrelationId, ToolError};

/// Runs `work`, and turns a panic in it into an internal error.
pub async fn contained<T>(work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(ToolError::internal("a write or job step panicked")))
}

struct Writer;

impl Actor for Writer {
    type Context = Context<Self>;
}

#[derive(Message)]
#[rtype(result = "()")]
struct Write(BoxFuture<'static, ()>);

impl Handler<Write> for Writer {
    type Result = ();

    fn handle(&mut self, Write(work): Write, context: &mut Context<Self>) {
        context.wait(work.into_actor(self));
    }
}

/// Writers of one kind. Only an idle one is sent a message, so no mailbox holds more than one.
struct Lane {
    size: u32,
    idle: Mutex<Vec<Addr<Writer>>>,
    turns: Arc<Semaphore>,
    home: OnceLock<ArbiterHandle>,
    system: System,
}

/// Gives its writer back when the write ends.
struct Turn {
    lane: Arc<Lane>,
    writer: Addr<Writer>,
    _permit: OwnedSemaphorePermit,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.lane.idle.lock().push(self.writer.clone());
    }
}

impl Lane {
    /// With no `home`, the writers get a thread of their own when they are first needed.
    fn new(size: u32, home: Option<ArbiterHandle>) -> Arc<Self> {
        Arc::new(Self {
            size,
            idle: Mutex::default(),
            turns: Arc::new(Semaphore::new(size as usize)),
            home: home.map(OnceLock::from).unwrap_or_default(),
            system: System::current(),
        })
    }

    fn hire(&self) -> Addr<Writer> {
        let home = self.home.get_or_init(|| {
            System::set_current(self.system.clone());
            Arbiter::new().handle()
        });
        Writer::start_in_arbiter(home, |_| Writer)
    }

    async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = Result<T, ToolError>> + Send + 'static,
    ) -> Result<T, ToolError> {
        let permit = self.turns.clone().acquire_owned().await.map_err(|_| ToolError::stopping())?;
        let writer = self.idle.lock().pop().unwrap_or_else(|| self.hire());
        let turn = Turn { lane: self.clone(), writer: writer.clone(), _permit: permit };
        let (answer, answered) = oneshot::channel();
        let work = async move {
            let outcome = contained(work).await;
            drop(turn);
            _ = answer.send(outcome);
        };
        let correlation_id = CorrelationId::current().unwrap_or_else(CorrelationId::next);
        let write = Write(correlation_id.scope(work).in_current_span().boxed());
        writer.try_send(write).map_err(|_| ToolError::stopping())?;
        answered.await.map_err(|_| ToolError::stopping())?
    }

    async fn drain(&self) {
        let _all_idle = self.turns.acquire_many(self.size).await;
        self.turns.close();
    }
}

/// Writers for small writes, and others for bulk work, so that an import never holds them all.
#[derive(Clone)]
pub struct WriterPool {
    small: Arc<Lane>,
    bulk: Arc<Lane>,
}

impl WriterPool {
    /// Small writers live on the current arbiter, and bulk writers on their own.
    pub fn start(small: u32, bulk: u32) -> Self {
        Self { small: Lane::new(small, Some(Arbiter::current())), bulk: Lane::new(bulk, None) }
    }

    /// Waits for an idle writer, and returns what `work` gave there.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, ToolError>> + Send + 'static,
    ) -> Result<T, ToolError> {
        self.small.run(work).await
    }

    /// The same for work that is long or heavy on the processor.
    pub async fn run_bulk<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, ToolError>> + Send + 'static,
    ) -> Result<T, ToolError> {
        self.bulk.run(work).await
    }

    /// How many bulk writes can run at once.
    pub fn bulk_size(&self) -> u32 {
        self.bulk.size
    }

    /// Waits for the writes that are running or queued, and refuses later ones.
    pub async fn drain(&self) {
        tokio::join!(self.small.drain(), self.bulk.drain());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorCode;

    #[actix::test]
    async fn a_panic_costs_neither_the_writer_nor_later_writes() {
        let writers = WriterPool::start(1, 1);
        let panicked = writers.run::<()>(async { panic!("on purpose") }).await;
        assert_eq!(panicked.unwrap_err().code, ErrorCode::Internal);
        assert_eq!(writers.run(async { Ok(1) }).await, Ok(1));
        assert_eq!(writers.run_bulk(async { Ok(2) }).await, Ok(2));
        writers.drain().await;
        assert_eq!(writers.run(async { Ok(3) }).await.unwrap_err().code, ErrorCode::Unavailable);
    }
}
