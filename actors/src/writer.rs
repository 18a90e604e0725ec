//! The DB-writer actors: each does one write at a time, to its end, whether or not its caller still waits.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use actix::prelude::*;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tracing::Instrument;

use crate::{CorrelationId, ErrorCode, ToolError};

/// The most writes that commit together.
const GROUP: usize = 256;

/// Runs `work`, and turns a panic in it into an internal error.
pub async fn contained<T>(work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(ToolError::internal("a write panicked")))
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

/// Small writes that can share a transaction.
pub trait GroupWrite: Send + Sync + 'static {
    /// One caller's write.
    type Item: Send + Sync + 'static;
    /// What that caller is told.
    type Receipt: Send + 'static;

    /// Stores all of `items` or none, and returns a receipt for each.
    fn write(&self, items: &[Self::Item]) -> impl Future<Output = Result<Vec<Self::Receipt>, ToolError>> + Send;
}

/// Where a receipt goes, and the call that waits for it.
type Answer<W> = (oneshot::Sender<Result<<W as GroupWrite>::Receipt, ToolError>>, CorrelationId);

/// Commits together the writes that arrive while the last commit is under way. A lone write waits for nothing.
pub struct GroupCommit<W: GroupWrite>(mpsc::Sender<(W::Item, Answer<W>)>);

impl<W: GroupWrite> GroupCommit<W> {
    /// Starts gathering on the current arbiter.
    pub fn start(write: W, writers: WriterPool) -> Self {
        let (queue, mut queued) = mpsc::channel(GROUP);
        let write = Arc::new(write);
        actix::spawn(async move {
            let mut group = Vec::new();
            while queued.recv_many(&mut group, GROUP).await > 0 {
                let (items, answers) = group.drain(..).unzip();
                // A refusal drops the answers, which tells their callers.
                _ = writers.run(write_group(write.clone(), items, answers).map(Ok)).await;
            }
        });
        Self(queue)
    }

    /// Returns once `item` is committed.
    pub async fn submit(&self, item: W::Item) -> Result<W::Receipt, ToolError> {
        let (answer, answered) = oneshot::channel();
        let call = CorrelationId::current().unwrap_or_else(CorrelationId::next);
        self.0.send((item, (answer, call))).await.map_err(|_| ToolError::stopping())?;
        answered.await.map_err(|_| ToolError::stopping())?
    }
}

async fn write_group<W: GroupWrite>(write: Arc<W>, items: Vec<W::Item>, answers: Vec<Answer<W>>) {
    let (_, first_call) = answers[0];
    match first_call.scope(contained(write.write(&items))).await {
        Ok(receipts) => {
            answers.into_iter().zip(receipts).for_each(|((answer, _), receipt)| _ = answer.send(Ok(receipt)))
        }
        // After a lost connection the commit may have happened, and writing again would double it.
        Err(error) if items.len() == 1 || error.code == ErrorCode::Unavailable => {
            answers.into_iter().for_each(|(answer, _)| _ = answer.send(Err(error.clone())));
        }
        Err(_) => {
            for (item, (answer, call)) in items.chunks(1).zip(answers) {
                _ = answer.send(call.scope(contained(write.write(item))).await.map(|mut receipts| receipts.remove(0)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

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

    struct RefusesSeven(Arc<Mutex<Vec<usize>>>);

    impl GroupWrite for RefusesSeven {
        type Item = u8;
        type Receipt = u8;

        async fn write(&self, items: &[u8]) -> Result<Vec<u8>, ToolError> {
            self.0.lock().push(items.len());
            if items.contains(&7) { Err(ToolError::validation("seven")) } else { Ok(items.to_vec()) }
        }
    }

    #[actix::test]
    async fn writes_commit_together_and_a_bad_one_fails_alone() {
        let sizes = Arc::new(Mutex::new(Vec::new()));
        let group = GroupCommit::start(RefusesSeven(sizes.clone()), WriterPool::start(1, 1));
        assert_eq!(join_all([1, 2, 3].map(|item| group.submit(item))).await, [Ok(1), Ok(2), Ok(3)]);
        let outcomes = join_all([6, 7].map(|item| group.submit(item))).await;
        assert_eq!(outcomes, [Ok(6), Err(ToolError::validation("seven"))]);
        assert_eq!(*sizes.lock(), [3, 2, 1, 1]);
    }
}
