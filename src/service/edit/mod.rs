//! Changing stored tasks. A project's actor takes the edits that have queued up, and runs them as one batch: one lock,
//! one workspace, one commit.
//!
//! Row locks cannot stop two links from closing a cycle, two blockers from finishing unseen by each
//! other, or two claims from taking one path. The project's lock does.

mod actor;
mod batch;
mod context;
mod operation;

use std::collections::HashMap;
use std::sync::Arc;

use actix::{Addr, Arbiter, ArbiterHandle};
use mcp_actors::ToolError;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::actor::{Message, ProjectActor};
use self::batch::Batch;
pub use self::context::Edit;
use self::operation::Queued;
pub use self::operation::{Applied, Needs, Once, Operation};
use super::Result;
use crate::domain::announcement::Offers;
use crate::domain::caller::Caller;
use crate::domain::claim::Terms;
use crate::domain::project::Project;
use crate::store::Store;
use crate::store::request_keys::RequestKey;

/// The way to the project actors. Clones share them.
#[derive(Clone)]
pub struct Editor(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    terms: Terms,
    home: ArbiterHandle,
    /// Each caller holds a clone. An actor that has none is kept until another project needs one.
    actors: Mutex<HashMap<i64, Arc<Addr<ProjectActor>>>>,
}

impl Editor {
    pub fn new(store: Arc<Store>, terms: Terms) -> Self {
        Self(Arc::new(Shared { store, terms, home: Arbiter::current(), actors: Mutex::default() }))
    }

    pub fn terms(&self) -> Terms {
        self.0.terms
    }

    fn actor_of(&self, project: &Project) -> Arc<Addr<ProjectActor>> {
        let Shared { store, terms, home, actors } = &*self.0;
        let mut actors = actors.lock();
        if let Some(actor) = actors.get(&project.key).filter(|actor| actor.connected()) {
            return actor.clone();
        }
        actors.retain(|_, actor| Arc::strong_count(actor) > 1);
        let actor = Arc::new(ProjectActor::start_in(home, store.clone(), project.clone(), *terms));
        actors.insert(project.key, actor.clone());
        actor
    }

    /// Runs `operation`, all or nothing.
    pub async fn run<O: Operation>(
        &self,
        caller: Caller,
        key: Option<RequestKey>,
        operation: O,
    ) -> Result<Once<O::Output>> {
        self.run_or_wait(caller, key, operation, None).await
    }

    /// The same, but while the operation finds no work, it waits in the actor until `given_up` fires.
    pub async fn run_or_wait<O: Operation>(
        &self,
        caller: Caller,
        key: Option<RequestKey>,
        operation: O,
        given_up: Option<CancellationToken>,
    ) -> Result<Once<O::Output>> {
        let actor = self.actor_of(&caller.project);
        let (queued, mut answer) = Queued::new(caller, key, operation, given_up.clone());
        let stopped = || ToolError::unavailable("The server stopped during this call.");
        actor.try_send(Message::Edit(Box::new(queued))).map_err(|_| stopped())?;
        if let Some(given_up) = given_up {
            tokio::select! {
                biased;
                outcome = &mut answer => return outcome.map_err(|_| stopped())?,
                // A batch may be claiming a task for it right now, so only the actor can say how it ends.
                () = given_up.cancelled() => drop(actor.try_send(Message::GivenUp)),
            }
        }
        answer.await.map_err(|_| stopped())?
    }

    /// For work that is on a writer already: a batch of its own, past the actor.
    pub async fn run_here<O: Operation>(
        &self,
        caller: Caller,
        key: Option<RequestKey>,
        operation: O,
    ) -> Result<Once<O::Output>> {
        let project = caller.project.clone();
        let (queued, answer) = Queued::new(caller, key, operation, None);
        let mut batch = Batch::new(self.0.store.clone(), project, self.0.terms, vec![queued], Vec::new(), Offers::None);
        while !batch.try_run().await {}
        batch.finish();
        answer.await.map_err(ToolError::internal)?
    }

    /// Has the tasks judged whose deferral has ended. Every batch begins with that.
    pub async fn judge_due_tasks(&self, project: &Project) {
        // A process that may not write still reads, if a little behind.
        _ = self.run(Caller::on_behalf_of("server", project.clone()), None, operation::Nothing).await;
    }
}
