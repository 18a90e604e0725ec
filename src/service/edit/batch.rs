//! One transaction under a project's lock: the queued edits in order, and then the claims that wait.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use itertools::Itertools;
use mcp_actors::writer::contained;
use mcp_actors::{ErrorCode, ToolError};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::context::Edit;
use super::operation::{Progress, Queued};
use crate::domain::announcement::{Announcement, Offers};
use crate::domain::calendar::Clock;
use crate::domain::caller::Caller;
use crate::domain::claim::Terms;
use crate::domain::project::Project;
use crate::domain::task::Time;
use crate::domain::workspace::{Query, Workspace};
use crate::service::Result;
use crate::store::Store;
use crate::store::db::Setback;
use crate::store::opening::{Opening, begin_with_lock};
use crate::store::request_keys::{self, FirstUse, RequestKey};
use crate::store::source::StoredProject;

const ATTEMPTS_AFTER_DEADLOCKS: u32 = 10;

struct Member {
    queued: Queued,
    /// It was waiting before this batch.
    is_waiter: bool,
    has_no_work: bool,
}

pub struct Batch {
    store: Arc<Store>,
    project: Project,
    terms: Terms,
    members: Vec<Member>,
    /// What other transactions have made claimable since the waiters last tried.
    offers: Offers,
    /// The members that are yet to be run, in groups of one transaction each.
    pending: Vec<Vec<usize>>,
    deadlocks: u32,
    /// The earliest `held_until`, and the database's time when that was known.
    next_due: Option<(Time, Time)>,
}

/// What a batch leaves to its actor.
pub struct Remainder {
    pub waiters: Vec<Queued>,
    /// How long until a deferral ends.
    pub until_due: Option<std::time::Duration>,
}

/// The request keys of a transaction.
#[derive(Default)]
struct Keys {
    known: HashMap<Uuid, Option<FirstUse>>,
    used: HashMap<Uuid, FirstUse>,
}

impl Keys {
    async fn first_use(&mut self, edit: &Edit, key: &RequestKey) -> Result<Option<FirstUse>> {
        if let Entry::Vacant(unknown) = self.known.entry(key.id) {
            let stored = request_keys::look_up(&edit.tx, edit.work.caller.project.key, &[key.id]).await?.pop();
            unknown.insert(stored.map(|(_, first)| first));
        }
        Ok(self.used.get(&key.id).cloned().or_else(|| self.known[&key.id].clone()))
    }
}

impl Batch {
    pub fn new(
        store: Arc<Store>,
        project: Project,
        terms: Terms,
        edits: Vec<Queued>,
        waiters: Vec<Queued>,
        offers: Offers,
    ) -> Self {
        let member = |is_waiter| move |queued| Member { queued, is_waiter, has_no_work: is_waiter };
        let members = edits.into_iter().map(member(false)).chain(waiters.into_iter().map(member(true))).collect_vec();
        let pending = vec![(0..members.len()).collect()];
        Self { store, project, terms, members, offers, pending, deadlocks: 0, next_due: None }
    }

    /// Returns false if the project's lock was not free in time. It is then to be called again.
    pub async fn try_run(&mut self) -> bool {
        while let Some(group) = self.pending.pop() {
            let Some(first) = group.first() else { continue };
            let correlation_id = self.members[*first].queued.correlation_id;
            // Boxed, as it is large and would be copied several times on its way.
            let transaction = Box::pin(self.transact(&group));
            let Err(error) = correlation_id.scope(contained(transaction)).await else { continue };
            match Setback::of(&error) {
                Some(Setback::LockTimeout) => {
                    self.pending.push(group);
                    return false;
                }
                Some(Setback::Deadlock) if self.deadlocks < ATTEMPTS_AFTER_DEADLOCKS => {
                    self.deadlocks += 1;
                    self.pending.push(group);
                }
                // The fault is one member's. After a lost connection, though, the commit may have happened.
                _ if group.len() > 1 && error.code == ErrorCode::Internal => {
                    self.offers = Offers::Any;
                    self.pending.extend(group.into_iter().rev().map(|member| vec![member]));
                }
                _ => group.iter().for_each(|member| self.members[*member].refuse(error.clone())),
            }
        }
        true
    }

    /// Refuses all that have not been run.
    pub fn abandon(&mut self, error: &ToolError) {
        self.pending.drain(..).flatten().for_each(|member| self.members[member].refuse(error.clone()));
    }

    /// Answers all that do not wait.
    pub fn finish(self) -> Remainder {
        let (waiting, ended): (Vec<_>, Vec<_>) =
            self.members.into_iter().partition(|member| member.has_no_work && member.queued.is_waiting());
        ended.into_iter().for_each(|member| member.queued.operation.answer());
        let longest_first = waiting.into_iter().sorted_by_key(|member| !member.is_waiter);
        Remainder {
            waiters: longest_first.map(|member| member.queued).collect(),
            until_due: self.next_due.map(|(due, now)| (due - now).to_std().unwrap_or_default()),
        }
    }

    async fn transact(&mut self, group: &[usize]) -> Result<()> {
        let (waiters, edits): (Vec<usize>, Vec<usize>) =
            group.iter().partition(|member| self.members[**member].is_waiter);
        let (mut edit, mut keys) = self.open(&edits).await?;
        for member in edits {
            self.members[member].apply(&mut edit, &mut keys).await?;
        }
        if !waiters.is_empty() {
            self.serve(waiters, &mut edit, &mut keys).await?;
        }
        edit.commit(keys.used.into_iter().collect()).await?;
        self.next_due = edit.next_due.map(|due| (due, edit.work.clock.now));
        Ok(())
    }

    /// Takes the lock, and reads in the same round trip what the members say that they need.
    async fn open(&mut self, edits: &[usize]) -> Result<(Edit, Keys)> {
        let edits = || edits.iter().map(|member| &self.members[*member].queued);
        let mut ids = edits().flat_map(|queued| queued.needs.tasks.iter().copied()).collect_vec();
        if let Offers::Tasks(offered) = &self.offers {
            ids.extend(offered);
        }
        let key_ids = edits().filter_map(|queued| Some(queued.key.as_ref()?.id)).collect_vec();
        let claims = edits().filter(|queued| queued.needs.next_ready).count();

        let tx = self.store.db.conn().await?.into_transaction();
        let source = Arc::new(StoredProject { conn: tx.shared(), project: self.project.key });
        let reads = async {
            tokio::try_join!(
                biased;
                begin_with_lock(&tx, &self.project),
                Opening::with_tasks(&tx, &self.project, &ids, claims),
                request_keys::look_up(&tx, self.project.key, &key_ids),
            )
        };
        let ((), opening, stored_keys) = tokio::task::unconstrained(reads).await?;
        let now = opening.now;

        let (server, clock) =
            (Caller::on_behalf_of("server", self.project.clone()), Clock { now, ..self.store.clock() });
        let mut work = Workspace::new(source, server, clock, self.terms, opening.overview);
        work.admit(opening.tasks);
        if claims > 0 && work.overview.importing.is_empty() {
            work.admit_first_ready(opening.first_ready, claims);
        }
        let mut edit = Edit::new(self.store.clone(), tx, work, opening.next_due, opening.is_stored);
        if opening.next_due.is_some_and(|due| due <= now) {
            let due = edit.work.read(Query::Due(now)).await?;
            edit.work.mark_stale(due);
            edit.work.settle("due").await?;
            edit.flush().await?;
            let opening = Opening::read(&edit.tx, &self.project).await?;
            (edit.work.overview, edit.next_due) = (opening.overview, opening.next_due);
            // Boards show these tasks as deferred.
            edit.announcement.merge(Announcement::of_anything(&self.project.name));
        }
        let unused = key_ids.into_iter().map(|id| (id, None));
        let known = unused.chain(stored_keys.into_iter().map(|(id, first)| (id, Some(first)))).collect();
        Ok((edit, Keys { known, used: HashMap::new() }))
    }

    /// Lets the waiters try for whom there may be work. So a change that makes nothing claimable costs them nothing.
    async fn serve(&mut self, mut waiters: Vec<usize>, edit: &mut Edit, keys: &mut Keys) -> Result<()> {
        let mut offers = edit.offers();
        offers.add(self.offers.clone());
        offers.add(edit.announcement.offers.clone());
        if offers == Offers::None && waiters.iter().all(|member| self.members[*member].has_no_work) {
            return Ok(());
        }
        let rejected = edit
            .work
            .changed()
            .filter(|(_, task)| task.is_ready())
            .filter_map(|(_, task)| task.submission.author.clone());
        let mut authors = rejected.collect_vec();
        if let Offers::Tasks(ids) = &offers {
            edit.work.load(ids.clone()).await?;
            authors.extend(ids.iter().filter_map(|id| edit.work.get(*id)?.submission.author.clone()));
        }
        waiters.sort_by_key(|member| !authors.contains(&self.members[*member].queued.caller.agent));
        for member in waiters {
            let member = &mut self.members[member];
            edit.work.caller.clone_from(&member.queued.caller);
            // One that has been served in an attempt that was rolled back must try again.
            if !member.has_no_work
                || (member.queued.is_waiting() && member.queued.operation.is_worth_trying(edit, &offers).await?)
            {
                member.apply(edit, keys).await?;
            }
        }
        Ok(())
    }
}

impl Member {
    fn refuse(&mut self, error: ToolError) {
        self.has_no_work = false;
        self.queued.operation.conclude(Err(error));
    }

    /// Fails only if the whole transaction must.
    async fn apply(&mut self, edit: &mut Edit, keys: &mut Keys) -> Result<()> {
        let Queued { caller, key, operation, needs, correlation_id, .. } = &mut self.queued;
        self.has_no_work = false;
        if let Some(key) = key
            && let Some(first) = keys.first_use(edit, key).await?
        {
            let result = key.repeat(&first).map_err(ToolError::from);
            operation.conclude(result.and_then(|json| RawValue::from_string(json.into()).map_err(ToolError::internal)));
            keys.used.insert(key.id, first);
            return Ok(());
        }
        edit.work.caller.clone_from(caller);
        edit.work.creating = 0..0;
        edit.work.set_savepoint();
        match correlation_id.scope(operation.apply(edit, key.is_some())).await {
            Ok(Progress::Done(json)) => {
                keys.used.extend(key.iter().zip(json).map(|(key, json)| (key.id, key.used_for(json))))
            }
            Ok(Progress::NoWork) => self.has_no_work = true,
            Ok(Progress::Refused) => {}
            Err(error) if needs.own_batch || matches!(error.code, ErrorCode::Unavailable | ErrorCode::Internal) => {
                return Err(error);
            }
            Err(refusal) => {
                edit.work.roll_back();
                operation.conclude(Err(refusal));
            }
        }
        Ok(())
    }
}
