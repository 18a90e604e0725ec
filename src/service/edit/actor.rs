//! A project's actor: its queue of edits, and its waiting claims.
//!
//! It holds nothing that matters. PostgreSQL has the truth, and other processes take the same lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use actix::dev::channel::channel;
use actix::prelude::*;
use futures_util::stream;
use mcp_actors::ToolError;
use tokio::sync::Mutex;

use super::batch::{Batch, Remainder};
use super::operation::Queued;
use crate::domain::announcement::Offers;
use crate::domain::claim::Terms;
use crate::domain::project::Project;
use crate::store::Store;
use crate::store::changes::Change;

const LARGEST_BATCH: usize = 256;
/// Every caller holds one of the router's permits, so this is never reached.
const MAILBOX: usize = 1 << 16;
/// No claim waits this long.
const LONGEST_TIMER: Duration = Duration::from_secs(60);

#[derive(actix::Message)]
#[rtype(result = "()")]
pub enum Message {
    Edit(Box<Queued>),
    /// Some waiter has given up.
    GivenUp,
}

pub struct ProjectActor {
    store: Arc<Store>,
    project: Project,
    terms: Terms,
    queue: VecDeque<Queued>,
    /// Longest first.
    waiters: Vec<Queued>,
    /// What others have made claimable since the last batch began.
    offers: Offers,
    is_running: bool,
    /// Both only while there are waiters.
    listening: Option<SpawnHandle>,
    timer: Option<SpawnHandle>,
}

impl ProjectActor {
    pub fn start_in(home: &ArbiterHandle, store: Arc<Store>, project: Project, terms: Terms) -> Addr<Self> {
        // With `start_in_arbiter`, it would hold only 16 messages until the actor runs.
        let (sender, mailbox) = channel(MAILBOX);
        home.spawn_fn(move || {
            let (queue, waiters, offers) = (VecDeque::new(), Vec::new(), Offers::None);
            let actor =
                Self { store, project, terms, queue, waiters, offers, is_running: false, listening: None, timer: None };
            Context::with_receiver(mailbox).run(actor);
        });
        Addr::new(sender)
    }

    /// Starts the next batch, if there is anything to do and none is running.
    fn advance(&mut self, context: &mut Context<Self>) {
        if self.is_running {
            return;
        }
        self.waiters.extract_if(.., |waiter| !waiter.is_waiting()).for_each(|waiter| waiter.operation.answer());
        if self.waiters.is_empty() {
            self.offers = Offers::None;
            [self.listening.take(), self.timer.take()]
                .into_iter()
                .flatten()
                .for_each(|handle| _ = context.cancel_future(handle));
        }
        let batch = match self.queue.front() {
            None if self.offers == Offers::None => return,
            Some(first) if first.needs.own_batch => self.batch_of(1, false),
            _ => self
                .batch_of(self.queue.iter().take(LARGEST_BATCH).take_while(|next| !next.needs.own_batch).count(), true),
        };
        self.is_running = true;
        context.spawn(run(self.store.clone(), batch).into_actor(self).map(Self::take_remainder));
    }

    fn batch_of(&mut self, edits: usize, with_waiters: bool) -> Batch {
        let (waiters, offers) = match with_waiters {
            true => (std::mem::take(&mut self.waiters), std::mem::take(&mut self.offers)),
            false => Default::default(),
        };
        Batch::new(
            self.store.clone(),
            self.project.clone(),
            self.terms,
            self.queue.drain(..edits).collect(),
            waiters,
            offers,
        )
    }

    fn take_remainder(Remainder { waiters, until_due }: Remainder, this: &mut Self, context: &mut Context<Self>) {
        this.is_running = false;
        this.waiters.extend(waiters);
        if !this.waiters.is_empty() {
            this.listen(context);
            this.timer.take().map(|timer| context.cancel_future(timer));
            let wake = |this: &mut Self, context: &mut Context<Self>| this.offer(Offers::Any, context);
            this.timer = until_due.map(|wait| context.run_later(wait.min(LONGEST_TIMER), wake));
        }
        this.advance(context);
    }

    fn listen(&mut self, context: &mut Context<Self>) {
        if self.listening.is_none() {
            let changes = stream::unfold(self.store.changes.subscribe(), async |mut changes| {
                Some((changes.next().await, changes))
            });
            self.listening = Some(context.add_stream(changes));
            // Work may have turned up between the batch and the subscription.
            self.offers = Offers::Any;
        }
    }

    fn offer(&mut self, offers: Offers, context: &mut Context<Self>) {
        self.offers.add(offers);
        self.advance(context);
    }
}

/// It gives its writer back whenever the project's lock is not free for a moment, so that other projects go on.
async fn run(store: Arc<Store>, batch: Batch) -> Remainder {
    let batch = Arc::new(Mutex::new(batch));
    loop {
        let shared = batch.clone();
        let attempt = async move { Ok::<_, ToolError>(shared.lock().await.try_run().await) };
        match store.writers.run(attempt).await {
            Ok(true) => break,
            Ok(false) => {}
            Err(stopping) => break batch.lock().await.abandon(&stopping),
        }
    }
    Arc::into_inner(batch).expect("the writer has let go of it").into_inner().finish()
}

impl Actor for ProjectActor {
    type Context = Context<Self>;
}

impl Handler<Message> for ProjectActor {
    type Result = ();

    fn handle(&mut self, message: Message, context: &mut Context<Self>) {
        if let Message::Edit(queued) = message {
            self.queue.push_back(*queued);
        }
        self.advance(context);
    }
}

impl StreamHandler<Change> for ProjectActor {
    fn handle(&mut self, change: Change, context: &mut Context<Self>) {
        match change {
            Change::Tasks(news) if *news.project == *self.project.name && news.offers != Offers::None => {
                self.offer(news.offers.clone(), context)
            }
            Change::Unknown => self.offer(Offers::Any, context),
            Change::Tasks(_) | Change::Jobs => {}
        }
    }
}
