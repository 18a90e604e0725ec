//! The job supervisor: hands the steps of stored jobs to bulk writers, and streams their progress to subscribers.
//!
//! It holds nothing that matters. Jobs live in the [`JobStore`], where any process may take their next step.

use std::time::Duration;

use actix::prelude::*;

use crate::writer::{WriterPool, contained};
use crate::{Delivery, Event, EventLog, Events, ToolError};

/// How soon to look again after a failure, or at steps that another process holds and may die with.
const RETRY: Duration = Duration::from_secs(1);
const EVENTS_PER_READ: usize = 256;

/// What came of looking for work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A step was taken, and there may be more.
    Taken,
    /// Jobs are unfinished, but others hold their remaining steps.
    Held,
    /// Every job is finished.
    Idle,
}

/// Where jobs are kept. Its log holds their final events.
pub trait JobStore: EventLog + Clone + Unpin {
    /// Takes one step of any job, all or nothing.
    fn step(&self) -> impl Future<Output = Result<Step, ToolError>> + Send;

    /// An event for each unfinished job.
    fn progress(&self) -> impl Future<Output = Result<Vec<Event>, ToolError>> + Send;
}

/// Says that jobs may have changed, in this process or another.
#[derive(Clone, Copy, Debug)]
pub struct Wake;

/// Work that runs until it finds nothing to do, and once more if it was asked for meanwhile.
#[derive(Default)]
struct Chore {
    running: u32,
    asked_again: bool,
}

/// The actor.
pub struct JobSupervisor<S> {
    store: S,
    writers: WriterPool,
    events: Events,
    steps: Chore,
    reports: Chore,
    retry_is_set: bool,
    /// The last final event that was published.
    published: Option<i64>,
}

impl<S: JobStore> JobSupervisor<S> {
    /// Starts it on the current arbiter. It stops when `wakes` ends; a step under way still finishes.
    pub fn start(store: S, writers: WriterPool, events: Events, wakes: impl Stream<Item = Wake> + 'static) {
        Self::create(|context| {
            context.add_stream(wakes);
            let (steps, reports) = Default::default();
            Self { store, writers, events, steps, reports, retry_is_set: false, published: None }
        });
    }

    fn wake(&mut self, context: &mut Context<Self>) {
        self.work(context);
        self.report(context);
    }

    fn work(&mut self, context: &mut Context<Self>) {
        if self.steps.running == self.writers.bulk_size() {
            self.steps.asked_again = true;
            return;
        }
        self.steps.running += 1;
        let (store, writers) = (self.store.clone(), self.writers.clone());
        let step = async move { writers.run_bulk(async move { store.step().await }).await };
        context.spawn(step.into_actor(self).map(|step, this, context| {
            this.steps.running -= 1;
            if std::mem::take(&mut this.steps.asked_again) || step == Ok(Step::Taken) {
                this.work(context);
            }
            match step {
                Ok(Step::Taken) => this.wake(context),
                Ok(Step::Idle) => {}
                Ok(Step::Held) | Err(_) => this.retry(context),
            }
        }));
    }

    fn retry(&mut self, context: &mut Context<Self>) {
        if !std::mem::replace(&mut self.retry_is_set, true) {
            context.run_later(RETRY, |this, context| {
                this.retry_is_set = false;
                this.wake(context);
            });
        }
    }

    fn report(&mut self, context: &mut Context<Self>) {
        if !self.events.has_subscribers() {
            self.published = None;
            return;
        }
        if self.reports.running > 0 {
            self.reports.asked_again = true;
            return;
        }
        self.reports.running += 1;
        let news = contained(publish(self.store.clone(), self.events.clone(), self.published));
        context.spawn(news.into_actor(self).map(|published, this, context| {
            this.reports.running -= 1;
            match published {
                Ok(sequence) => this.published = Some(sequence),
                Err(_) => this.retry(context),
            }
            if std::mem::take(&mut this.reports.asked_again) {
                this.report(context);
            }
        }));
    }
}

/// Publishes progress, then the final events after `published`. Returns the last of those.
async fn publish(store: impl JobStore, events: Events, published: Option<i64>) -> Result<i64, ToolError> {
    let mut published = match published {
        Some(sequence) => sequence,
        // Subscribers skip what is older than they are, so starting early is harmless.
        None => store.latest().await? - EVENTS_PER_READ as i64,
    };
    store.progress().await?.into_iter().for_each(|event| events.publish(event));
    loop {
        let finals = store.after(published, EVENTS_PER_READ).await?;
        let is_last_page = finals.len() < EVENTS_PER_READ;
        for event in finals {
            if let Delivery::Durable(sequence) = event.delivery {
                published = sequence;
            }
            events.publish(event);
        }
        if is_last_page {
            return Ok(published);
        }
    }
}

impl<S: JobStore> Actor for JobSupervisor<S> {
    type Context = Context<Self>;
}

impl<S: JobStore> StreamHandler<Wake> for JobSupervisor<S> {
    fn handle(&mut self, _: Wake, context: &mut Context<Self>) {
        self.wake(context);
    }
}
