//! Doing together the small requests that arrive together: many writes in one commit, many reads in one statement.

use std::sync::Arc;

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};

use crate::writer::{WriterPool, contained};
use crate::{CorrelationId, ErrorCode, ToolError};

const LARGEST_GROUP: usize = 256;

/// Requests that cost little more together than one does alone.
pub trait GroupWork: Send + Sync + 'static {
    /// One caller's request.
    type Item: Send + Sync + 'static;
    /// What that caller is told.
    type Receipt: Send + 'static;

    /// Does all of `items` or none, and returns a receipt for each.
    fn run(&self, items: &[Self::Item]) -> impl Future<Output = Result<Vec<Self::Receipt>, ToolError>> + Send;
}

/// Where a receipt goes, and the call that waits for it.
type Answer<W> = (oneshot::Sender<Result<<W as GroupWork>::Receipt, ToolError>>, CorrelationId);

/// Gathers the requests that arrive while the last group is under way. A lone request waits for nothing.
pub struct Grouped<W: GroupWork>(mpsc::Sender<(W::Item, Answer<W>)>);

impl<W: GroupWork> Grouped<W> {
    /// Starts gathering on the current arbiter. Work that writes is given its `writers`.
    pub fn start(work: W, writers: Option<WriterPool>) -> Self {
        let (queue, mut queued) = mpsc::channel(LARGEST_GROUP);
        let work = Arc::new(work);
        actix::spawn(async move {
            let mut group = Vec::new();
            while queued.recv_many(&mut group, LARGEST_GROUP).await > 0 {
                let (items, answers) = group.drain(..).unzip();
                let group = run_group(work.clone(), items, answers);
                match &writers {
                    // A refusal drops the answers, which tells their callers.
                    Some(writers) => _ = writers.run(group.map(Ok)).await,
                    None => group.await,
                }
            }
        });
        Self(queue)
    }

    /// Returns once `item` is done.
    pub async fn submit(&self, item: W::Item) -> Result<W::Receipt, ToolError> {
        let (answer, answered) = oneshot::channel();
        let call = CorrelationId::current().unwrap_or_else(CorrelationId::next);
        self.0.send((item, (answer, call))).await.map_err(|_| ToolError::stopping())?;
        answered.await.map_err(|_| ToolError::stopping())?
    }
}

async fn run_group<W: GroupWork>(work: Arc<W>, items: Vec<W::Item>, answers: Vec<Answer<W>>) {
    let (_, first_call) = answers[0];
    match first_call.scope(contained(work.run(&items))).await {
        Ok(receipts) => {
            answers.into_iter().zip(receipts).for_each(|((answer, _), receipt)| _ = answer.send(Ok(receipt)))
        }
        // After a lost connection a commit may have happened, and writing again would double it.
        Err(error) if items.len() == 1 || error.code == ErrorCode::Unavailable => {
            answers.into_iter().for_each(|(answer, _)| _ = answer.send(Err(error.clone())));
        }
        Err(_) => {
            for (item, (answer, call)) in items.chunks(1).zip(answers) {
                _ = answer.send(call.scope(contained(work.run(item))).await.map(|mut receipts| receipts.remove(0)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;
    use parking_lot::Mutex;

    use super::*;

    struct RefusesSeven(Arc<Mutex<Vec<usize>>>);

    impl GroupWork for RefusesSeven {
        type Item = u8;
        type Receipt = u8;

        async fn run(&self, items: &[u8]) -> Result<Vec<u8>, ToolError> {
            self.0.lock().push(items.len());
            if items.contains(&7) { Err(ToolError::validation("seven")) } else { Ok(items.to_vec()) }
        }
    }

    #[actix::test]
    async fn writes_commit_together_and_a_bad_one_fails_alone() {
        let sizes = Arc::new(Mutex::new(Vec::new()));
        let group = Grouped::start(RefusesSeven(sizes.clone()), Some(WriterPool::start(1, 1)));
        assert_eq!(join_all([1, 2, 3].map(|item| group.submit(item))).await, [Ok(1), Ok(2), Ok(3)]);
        let outcomes = join_all([6, 7].map(|item| group.submit(item))).await;
        assert_eq!(outcomes, [Ok(6), Err(ToolError::validation("seven"))]);
        assert_eq!(*sizes.lock(), [3, 2, 1, 1]);
    }
}
