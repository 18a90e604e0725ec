//! `mcp-tasks-get`: tasks in full, a page at a time.

mod sections;

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use self::sections::{Filler, HistoryEntry, Part, Place, Section};
use super::{Result, Service};
use crate::domain::brief::Brief;
use crate::domain::caller::Caller;
use crate::domain::claim::Claim;
use crate::domain::cursor;
use crate::domain::fit::{cut_list, fit, size};
use crate::domain::record::Record;
use crate::domain::rules::explain;
use crate::domain::task::{Note, Priority, Status, Task, TaskId, Time};
use crate::domain::text::shorten;
use crate::domain::workspace::{Overview, Workspace};
use crate::store::db::Conn;
use crate::store::get::{self, Found, LISTED_DEPENDENTS, PAGE_BYTES, Start};
use crate::store::opening::Opening;
use crate::store::source::StoredProject;

/// What is left of a page is for details, notes and history.
const FIELDS_BYTES: usize = 28_000;
const PAGE_TASKS: usize = 100;
const QUESTION_CHARS: i32 = 4_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Full {
    #[serde(flatten)]
    pub task: Task,
    #[serde(flatten)]
    pub around: Surroundings,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Surroundings {
    ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    not_ready: Option<String>,
    /// The priority that it takes from an ancestor or a dependent, in the order of ready work.
    #[serde(skip_serializing_if = "Option::is_none")]
    urgency: Option<Priority>,
    /// What it waits for a person to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    question: Option<Note>,
    #[serde(skip_serializing_if = "Option::is_none")]
    claim: Option<Holder>,
    /// For its holder: what others have done to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    changes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<Brief>,
    /// mcp-tasks-find with `parent` lists them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    child_count: Option<i64>,
    /// The tasks that name this one as a blocker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    blocks: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks_count: Option<i64>,
    notes: Vec<Part<Note>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    history: Vec<Part<HistoryEntry>>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Holder {
    agent: String,
    since: Time,
    heard_at: Time,
    lease_expires_at: Time,
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    /// Shown only to the holder.
    #[serde(skip_serializing_if = "Option::is_none")]
    claim_id: Option<String>,
}

impl Holder {
    fn of(claim: &Claim, viewer: &Caller) -> Self {
        Self {
            agent: claim.agent.clone(),
            since: claim.claimed_at,
            heard_at: claim.heard_at,
            lease_expires_at: claim.expires_at,
            worktree: claim.worktree.clone(),
            branch: claim.branch.clone(),
            claim_id: (claim.is_held_by(viewer) && viewer.is_identified()).then(|| claim.id.clone()),
        }
    }
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TaskPage {
    pub tasks: Vec<Full>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_found: Vec<TaskId>,
    /// Call again with the same ids and this as `cursor` for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// Into the call's ids.
    index: usize,
    within: Option<Place>,
}

impl Service {
    pub async fn get(&self, caller: &Caller, ids: &[TaskId], history: bool, cursor: Option<&str>) -> Result<TaskPage> {
        let Cursor { index: first, mut within } = cursor::decode(cursor)?.unwrap_or_default();
        let wanted = ids.get(first..).unwrap_or_default();
        let wanted = &wanted[..wanted.len().min(PAGE_TASKS)];
        let details_from = within.filter(|place| place.section == Section::Details).map_or(0, |place| place.offset);
        let mut found = self.look_up(caller, wanted, details_from).await?;
        let now = self.store.clock().now;
        if found.values().any(|task| task.record.readiness.held_until.is_some_and(|end| end <= now)) {
            Box::pin(self.editor.judge_due_tasks(&caller.project)).await;
            found = self.look_up(caller, wanted, details_from).await?;
        }
        let reader = Reader { service: self, caller, history, conn: OnceCell::new() };
        if found.is_empty() && ids.len() == wanted.len() && !ids.is_empty() {
            return Err(Box::pin(reader.explain_missing(ids[0])).await?);
        }

        let (mut page, mut room) = (TaskPage::default(), PAGE_BYTES);
        let mut next = Cursor { index: first + wanted.len(), within: None };
        for (index, id) in (first..).zip(wanted) {
            let from = within.take();
            let Some(task) = found.remove(id) else {
                page.not_found.push(*id);
                room = room.saturating_sub(size(id) + 1);
                continue;
            };
            let (full, rest) = reader.read(*task, from, &mut room).await?;
            // A task is split only if it does not fit on a page of its own.
            if (rest.is_some() || room == 0) && !page.tasks.is_empty() {
                next = Cursor { index, within: None };
                break;
            }
            page.tasks.push(full);
            if rest.is_some() {
                next = Cursor { index, within: rest };
                break;
            }
        }
        page.next_cursor = (next.index < ids.len()).then(|| cursor::encode(&next));
        Ok(page)
    }

    async fn look_up(&self, caller: &Caller, ids: &[TaskId], details_from: i32) -> Result<HashMap<TaskId, Box<Found>>> {
        let found = match (ids, details_from) {
            ([id], 0) => Vec::from_iter(self.store.look_up_one(caller.project.key, *id).await?),
            _ => {
                let found = get::look_up(&self.store.db.conn().await?, caller.project.key, ids, details_from).await?;
                found.into_iter().map(Box::new).collect()
            }
        };
        Ok(found.into_iter().map(|task| (task.record.id, task)).collect())
    }
}

/// Reads what the first statement has left. It takes a connection only if there is any.
struct Reader<'a> {
    service: &'a Service,
    caller: &'a Caller,
    history: bool,
    conn: OnceCell<Arc<Conn>>,
}

impl Reader<'_> {
    async fn conn(&self) -> Result<&Arc<Conn>> {
        Ok(self.conn.get_or_try_init(async || self.service.store.db.conn().await.map(Arc::new)).await?)
    }

    async fn source(&self) -> Result<StoredProject> {
        Ok(StoredProject { conn: self.conn().await?.clone(), project: self.caller.project.key })
    }

    /// For asking the rules, and nothing is saved.
    fn workspace(&self, source: StoredProject, overview: Overview) -> Workspace {
        let Service { store, editor, .. } = self.service;
        Workspace::new(Arc::new(source), self.caller.clone(), store.clock(), editor.terms(), overview)
    }

    async fn explain_missing(&self, id: TaskId) -> Result<mcp_actors::ToolError> {
        let source = self.source().await?;
        let overview = Opening::read(&source.conn, &self.caller.project).await?.overview;
        Ok(self.workspace(source, overview).explain_missing(id).await)
    }

    async fn why_not_ready(&self, task: &Record, is_importing: bool) -> Result<Option<String>> {
        let importing = is_importing.then_some(task.id..task.id + 1).into_iter().collect();
        let mut work = self.workspace(self.source().await?, Overview { importing, ..Overview::default() });
        work.admit(vec![task.clone()]);
        explain::why_not_ready(&mut work, task.id).await
    }

    /// Returns as much of the task as fits in `room`, and where the rest starts.
    async fn read(&self, found: Found, from: Option<Place>, room: &mut usize) -> Result<(Full, Option<Place>)> {
        let Found { mut record, tag, blockers, dependents, is_importing } = found;
        let (project, id, unread, details) = (self.caller.project.key, record.id, record.unread, record.details.take());
        let mut around = Surroundings { ready: record.is_ready() && !is_importing, ..Surroundings::default() };
        around.urgency = record.readiness.urgency.filter(|urgency| *urgency < record.priority && record.is_open());
        if record.status == Status::Todo && !around.ready {
            around.not_ready = Box::pin(self.why_not_ready(&record, is_importing)).await?;
        }
        if let Some(claim) = record.live_claim() {
            around.claim = Some(Holder::of(claim, self.caller));
            around.changes.extend(claim.changes.iter().filter(|_| claim.is_held_by(self.caller)).cloned());
        }
        if from.is_none() {
            if record.waits_for_person() {
                around.question = get::question(self.conn().await?, project, id, QUESTION_CHARS).await?;
            }
            if unread.children {
                let (children, count) = Box::pin(get::children(self.conn().await?, project, id)).await?;
                (around.children, around.child_count) = (children, Some(count));
            }
            if dependents.len() == LISTED_DEPENDENTS {
                around.blocks_count = Some(get::count_dependents(self.conn().await?, project, id).await?);
            }
            around.blocks = dependents;
        }
        let mut full = Full { task: record.into_task(&self.caller.project, &tag, blockers), around };
        let (mut bytes, limit) = (size(&full), if from.is_none() { FIELDS_BYTES } else { 4_000 });
        if bytes > limit {
            full = fit(full, limit, Full::cut);
            bytes = size(&full);
        }
        // The names of the fields that are still to come take room too.
        *room = room.saturating_sub(bytes + 48);

        let mut filler = Filler { room, from: from.unwrap_or_default(), rest: None };
        let start_at = |place: Place| Start { project, task: id, entry: place.entry, offset: place.offset };
        full.task.details =
            details.zip(filler.start(Section::Details)).map(|(details, start)| filler.text(&details, start));
        if let Some(start) = filler.start(Section::Notes).filter(|_| unread.notes) {
            let notes = get::notes(self.conn().await?, start_at(start)).await?;
            full.around.notes = filler.entries(start, notes, |note| &mut note.text);
        }
        if let Some(start) = filler.start(Section::History).filter(|_| self.history) {
            let history = get::history(self.conn().await?, start_at(start)).await?.into_iter();
            let history = history.map(|(id, event)| (id, HistoryEntry::from(event)));
            full.around.history = filler.entries(start, history, |entry| &mut entry.before);
        }
        // With all of its details here, it can be sent back without harm.
        full.task.truncated |= [from, filler.rest].iter().flatten().any(|place| place.section == Section::Details);
        Ok((full, filler.rest))
    }
}

impl Full {
    fn cut(&mut self, bytes: usize) {
        // Children can be listed by other means, so they give way first.
        cut_list(&mut self.around.children, bytes / 4);
        let question = self.around.question.iter_mut().map(|note| &mut note.text);
        question.chain(&mut self.around.changes).for_each(|text| _ = shorten(text, bytes));
        self.task.cut(bytes);
    }
}
