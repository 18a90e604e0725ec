//! `mcp-tasks`

use std::collections::HashMap;
use std::ops::Range;
use std::time::Instant;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use uuid::Uuid;

use super::edit::{Applied, Edit, Needs, Once, Operation};
use super::{Result, Service};
use crate::domain::calendar::Clock;
use crate::domain::caller::Caller;
use crate::domain::draft::Draft;
use crate::domain::graph::Node;
use crate::domain::job::{JobStatus, per_second};
use crate::domain::plan::{Plan, Planner, Policy, Target};
use crate::domain::readiness::Standing;
use crate::domain::reference::TaskRef;
use crate::domain::rules::create;
use crate::domain::task::{Links, NewTask, TaskId};
use crate::domain::text::quoted;
use crate::domain::warnings::Warnings;
use crate::store::chunk::{Chunk, ChunkLinks};
use crate::store::insert::Insert;
use crate::store::jobs::CallJob;
use crate::store::request_keys::RequestKey;
use crate::store::search::open_namesakes;

/// Up to this many tasks are listed by id, checked for repeated titles, and encoded on the caller's thread.
const FEW: usize = 200;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Created {
    pub success: bool,
    pub inserted_count: usize,
    pub duration_ms: i64,
    pub tasks_per_second: i64,
    pub job_id: Uuid,
    pub status: JobStatus,
    pub total_tasks: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<TaskId>,
    /// In place of `ids` when there are many: they are consecutive from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_id: Option<TaskId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What a reply needs of its call.
struct Receipt {
    job_id: Uuid,
    started: Instant,
    warnings: Warnings,
    /// Of the open tasks, each with its index.
    titles: Vec<(usize, String)>,
}

impl Receipt {
    fn reply(&self, ids: Range<TaskId>, namesakes: Vec<Option<TaskId>>) -> Created {
        let (mut warnings, mut earlier) = (self.warnings.clone(), HashMap::new());
        for ((index, title), stored) in self.titles.iter().zip(namesakes) {
            let id = ids.start + *index as TaskId;
            let first = *earlier.entry(title.to_ascii_lowercase()).or_insert(stored.unwrap_or(id));
            if first != id {
                warnings
                    .add_with(|| format!("Task {id} has the same title as the open task {first}: {}", quoted(title)));
            }
        }
        let (count, microseconds) = (ids.clone().count(), self.started.elapsed().as_micros() as i64);
        Created {
            success: true,
            inserted_count: count,
            duration_ms: (microseconds + 999) / 1000,
            tasks_per_second: per_second(count as i64, microseconds),
            job_id: self.job_id,
            status: JobStatus::Completed,
            total_tasks: count,
            first_id: (count > FEW).then_some(ids.start),
            ids: if count > FEW { Vec::new() } else { ids.collect() },
            warnings: warnings.into_lines(),
        }
    }
}

/// One call's tasks with their links resolved.
struct Creation {
    tasks: Vec<NewTask>,
    plan: Plan,
    receipt: Receipt,
}

impl Creation {
    /// `stored` has the ids for the refs among the links.
    fn new(drafts: Vec<Draft>, stored: HashMap<String, TaskId>, mut warnings: Warnings, clock: Clock) -> Result<Self> {
        let (started, mut planner) = (Instant::now(), Planner::default());
        drafts.iter().for_each(|Draft { task, links }| planner.add(links, Standing::of(task, clock)));
        stored.into_iter().for_each(|(name, id)| planner.add_known(&Links { key: Some(name), ..Links::default() }, id));
        let plan = planner.resolve(Policy::Call, &mut warnings)?;
        let tasks = drafts.into_iter().map(|draft| draft.task).collect_vec();
        let open = tasks.iter().enumerate().filter(|(_, task)| task.status.is_open() && tasks.len() <= FEW);
        let titles = open.map(|(index, task)| (index, task.title.clone())).collect();
        Ok(Self { tasks, plan, receipt: Receipt { job_id: Uuid::now_v7(), started, warnings, titles } })
    }

    fn into_insert(self, caller: Caller) -> (Insert, Receipt) {
        let Self { tasks, plan, receipt } = self;
        let (links, chunk) = (ChunkLinks::of(&plan, 0..tasks.len() as Node), Chunk::of(tasks));
        let titles = receipt.titles.iter().map(|(_, title)| title.clone()).collect();
        (Insert { caller, job_id: receipt.job_id, chunk, links, titles }, receipt)
    }
}

impl Operation for Creation {
    type Output = Created;

    fn needs(&self) -> Needs {
        let linked = self.plan.late_links.iter().flat_map(|link| [link.task, link.other]);
        let stored = linked.filter_map(|target| if let Target::Stored(id) = target { Some(id) } else { None });
        Needs { tasks: stored.unique().collect(), ..Needs::default() }
    }

    async fn apply(&self, Edit { work, tx, calls, .. }: &mut Edit) -> Result<Applied<Created>> {
        let ids = create::create(work, &self.tasks, &self.plan).await?;
        let Caller { project, agent, .. } = &work.caller;
        let titles = self.receipt.titles.iter().map(|(_, title)| (project.key, &**title)).collect_vec();
        let namesakes = open_namesakes(tx, &titles).await?;
        calls.push(CallJob { id: self.receipt.job_id, project: project.key, agent: agent.clone(), ids: ids.clone() });
        Ok(Applied::Done(self.receipt.reply(ids, namesakes)))
    }
}

/// Runs `work` where it holds up no other call, if it is about many tasks.
pub async fn aside_if_many<T: Send + 'static>(
    tasks: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if tasks <= FEW { work() } else { mcp_actors::blocking(work).await? }
}

impl Service {
    pub async fn create(
        &self,
        caller: Caller,
        drafts: Vec<Draft>,
        warnings: Warnings,
        key: Option<RequestKey>,
    ) -> Result<Once<Created>> {
        let (count, clock) = (drafts.len(), self.store.clock());
        let stored = self.refs_among_links(&caller, &drafts).await?;
        let creation = aside_if_many(count, move || Creation::new(drafts, stored, warnings, clock)).await?;
        if key.is_some() || !creation.plan.late_links.is_empty() {
            // Boxed, so that it does not add to the size of each call's future.
            return Box::pin(self.editor.run(caller, key, creation)).await;
        }
        let (insert, receipt) = aside_if_many(count, move || Ok(creation.into_insert(caller))).await?;
        let inserted = self.store.insert(insert).await?;
        Ok(Once::First(receipt.reply(inserted.ids, inserted.namesakes)))
    }

    /// The ids for the names in links that are refs of stored tasks, and no keys of the call.
    async fn refs_among_links(&self, caller: &Caller, drafts: &[Draft]) -> Result<HashMap<String, TaskId>> {
        let names = drafts
            .iter()
            .flat_map(|Draft { links, .. }| links.parent.iter().chain(&links.blocked_by).chain(&links.blocks));
        let mut refs: HashMap<&String, String> = HashMap::new();
        for name in names.filter(|name| name.contains('-')) {
            if let Ok(TaskRef::Ref(plain)) = name.parse() {
                refs.insert(name, plain);
            }
        }
        drafts
            .iter()
            .flat_map(|draft| draft.links.key.iter().chain(&draft.links.id))
            .for_each(|own| _ = refs.remove(own));
        let ids = self.ids_of_refs(&caller.project, refs.values().map(String::as_str).collect()).await?;
        Ok(refs.into_iter().filter_map(|(name, plain)| Some((name.clone(), *ids.get(&plain)?))).collect())
    }
}
