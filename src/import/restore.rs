//! `import --restore`: a backup into an empty database, with every id as it was.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use chrono::{Days, Utc};
use itertools::Itertools;
use mcp_actors::ToolError;
use serde::Serialize;
use tokio::sync::mpsc;

use super::{Opened, reading};
use crate::domain::backup::Backup;
use crate::domain::calendar::Clock;
use crate::domain::deferral::Deferral;
use crate::domain::draft::{Faults, Read};
use crate::domain::graph::Node;
use crate::domain::plan::{Plan, Planner, Policy};
use crate::domain::project::Project;
use crate::domain::readiness::Standing;
use crate::domain::record::RECURRENCE;
use crate::domain::task::{Links, Status, TaskId};
use crate::domain::text::{counted, quoted};
use crate::domain::warnings::Warnings;
use crate::formats::Options;
use crate::formats::export::{BACKUP_FORMAT, Totals};
use crate::formats::own::{self, Filed};
use crate::store::Store;
use crate::store::restore::Placed;

const BATCH_BYTES: usize = 4 << 20;
/// The largest whole number that every JSON client reads exactly.
const LAST_ID: TaskId = (1 << 53) - 1;

#[derive(Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub totals: Totals,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

struct Checked {
    plan: Plan,
    /// In the order of the file.
    ids: Vec<TaskId>,
    next_id: TaskId,
    restored: Restored,
}

/// Checks that each backup in a file is whole. Those of several projects may have been joined.
#[derive(Default)]
struct Completeness {
    /// How many tasks have been read of the backup that has begun and not yet ended.
    read: Option<usize>,
}

impl Completeness {
    fn add(&mut self, task: &Filed) -> Result<(), ToolError> {
        if let Some(format) = task.backup_format {
            if format > BACKUP_FORMAT {
                return Err(ToolError::validation(format!(
                    "This backup has format {format}, from a newer release. Upgrade mcp-task-server to restore it."
                )));
            }
            self.end()?;
            self.read = Some(0);
        }
        self.read = self.read.map(|read| read + 1);
        let Some(total) = task.backup_total else { return Ok(()) };
        match self.read.take() {
            Some(read) if read == total => Ok(()),
            Some(read) => Err(not_whole(&format!("it has {read} of its {total} tasks"))),
            None => Err(not_whole("its start is missing")),
        }
    }

    fn end(&self) -> Result<(), ToolError> {
        self.read.map_or(Ok(()), |read| Err(not_whole(&format!("it was cut after {}", counted(read, "task")))))
    }
}

fn not_whole(reason: &str) -> ToolError {
    ToolError::validation(format!(
        "This backup is not whole: {reason}. Nothing was restored. Use another backup, or drop --restore to add \
         what is left under new ids."
    ))
}

pub async fn restore(store: &Store, file: Arc<Opened>, agent: &str, is_dry_run: bool) -> Result<Restored, ToolError> {
    let checked = reading({
        let (file, clock) = (file.clone(), store.clock());
        move || check(&file, clock)
    });
    let Checked { plan, ids, next_id, restored } = checked.await?;
    let mut restoration = store.begin_restoring(agent, if is_dry_run { 0 } else { next_id }, true).await?;
    if is_dry_run {
        return Ok(restored);
    }
    let (batches, mut received) = mpsc::channel(1);
    let storing = async {
        while let Some::<Vec<Placed>>(batch) = received.recv().await {
            restoration.add(batch).await?;
        }
        Ok(())
    };
    let (count, ()) = tokio::try_join!(reading(move || send(&file, &plan, &ids, &batches)), storing)?;
    if count != restored.totals.total_tasks {
        return Err(ToolError::conflict("The file changed while it was being read, and nothing was restored."));
    }
    restoration.commit().await?;
    Ok(restored)
}

fn options() -> Options {
    Options { is_restore: true, ..Options::default() }
}

fn check(file: &Opened, clock: Clock) -> Result<Checked, ToolError> {
    let (mut planner, mut faults, mut next_id, mut projects) = (Planner::default(), Faults::default(), 1, Vec::new());
    let (mut total_tasks, mut deleted_tasks) = (0, 0);
    let mut ids = Vec::new();
    let mut completeness = Completeness::default();
    own::records(&file.source, &options(), |Read { value, faults: mut found, .. }| {
        completeness.add(&value)?;
        match place(*value, projects.last()) {
            Ok(placed) => {
                if projects.last() != Some(&placed.project) {
                    projects.push(placed.project.clone());
                }
                let name = |id: &TaskId| format!("{id} in {}", placed.project.name);
                let mut links = Links { key: Some(name(&placed.id)), ..Links::default() };
                // A deleted task holds nothing up, and its links are checked if it comes back.
                if !placed.is_deleted {
                    (links.parent, links.blocked_by) =
                        (placed.parent.as_ref().map(name), placed.blocked_by.iter().map(name).collect());
                }
                let is_occurrence = placed.backup.created_by == RECURRENCE && placed.task.recurrence.is_some();
                planner.add(&links, Standing { is_occurrence, ..Standing::of(&placed.task, clock) });
                ids.push(placed.id);
                next_id = next_id.max(placed.id + 1).max(placed.backup.next_id.unwrap_or(0).min(LAST_ID));
                deleted_tasks += usize::from(placed.is_deleted);
            }
            Err(reason) => found.push(reason),
        }
        faults.add(total_tasks, &found);
        total_tasks += 1;
        if faults.is_full() { faults.check("task") } else { Ok(()) }
    })?;
    completeness.end()?;
    faults.check("task")?;
    if total_tasks == 0 {
        return Err(ToolError::validation("This backup holds no tasks, so there is nothing to restore."));
    }
    let mut warnings = Warnings::default();
    let plan = planner.resolve(Policy::Backup, &mut warnings)?;
    let totals = Totals { total_tasks, deleted_tasks, projects: projects.iter().unique().count() };
    Ok(Checked { plan, ids, next_id, restored: Restored { totals, warnings: warnings.into_lines() } })
}

/// The task, with only those of its blockers that are not deleted. `recent` is the project that it most likely has.
fn place(filed: Filed, recent: Option<&Project>) -> Result<Placed, String> {
    let Filed { mut draft, project, version, is_deleted, backup, .. } = filed;
    let id = |text: &String| {
        let id = text.parse().ok().filter(|id| (1..=LAST_ID).contains(id));
        id.ok_or_else(|| format!("{} is no task id", quoted(text)))
    };
    let (Some(own_id), Some(project)) = (&draft.links.id, project) else {
        return Err("a restore needs each task's id and project, as `export` writes them".into());
    };
    let backup = backup.map_or_else(Default::default, |backup| *backup);
    // Claims are not restored, and nothing else would ever offer their tasks again.
    if draft.task.status == Status::InProgress && was_claimed(&backup) {
        draft.task.status = Status::Todo;
    }
    // In 0.1.0, which had neither refs nor deferral, a next occurrence waited for its due date.
    let task = &mut draft.task;
    if task.reference.is_none()
        && backup.created_by == RECURRENCE
        && task.recurrence.is_some()
        && task.status == Status::Todo
    {
        let yesterday = Utc::now().date_naive() - Days::new(1);
        task.defer_until = task.due_date.filter(|day| *day >= yesterday).map(Deferral::Day);
    }
    Ok(Placed {
        project: recent
            .filter(|recent| *recent.name == project)
            .map_or_else(|| Project::named(&project), |recent| Ok(recent.clone()))?,
        id: id(own_id)?,
        parent: draft.links.parent.as_ref().map(id).transpose()?,
        blocked_by: draft.links.blocked_by.iter().map(id).try_collect()?,
        readiness: Default::default(),
        version: version.unwrap_or(1),
        task: draft.task,
        is_deleted,
        backup,
    })
}

/// Backups of format 1 say so only in the history.
fn was_claimed(backup: &Backup) -> bool {
    let last_status = backup.history.iter().rfind(|event| event.field.as_deref() == Some("status"));
    backup.claimed || last_status.is_some_and(|event| event.action == "claimed")
}

/// Returns how many tasks it sent.
fn send(file: &Opened, plan: &Plan, ids: &[TaskId], batches: &mpsc::Sender<Vec<Placed>>) -> Result<usize, ToolError> {
    let (mut batch, mut bytes, mut count) = (Vec::<Placed>::new(), 0, 0);
    let pass_on = |batch| batches.blocking_send(batch).map_err(|_| ToolError::unavailable("The restore was given up."));
    own::records(&file.source, &options(), |read| {
        let mut placed = place(*read.value, batch.last().map(|last| &last.project)).map_err(ToolError::validation)?;
        // The plan has left out those that close a cycle.
        if !placed.is_deleted {
            placed.blocked_by = plan.graph.blockers(count as Node).map(|blocker| ids[blocker as usize]).collect();
        }
        let all_blockers = placed.blocked_by.iter().chain(&placed.backup.deleted_blockers);
        placed.blocked_by = all_blockers.copied().sorted().dedup().collect();
        let history = placed.backup.history.iter().flat_map(|event| event.before.iter().chain(&event.after));
        let texts = placed.task.notes.iter().map(|note| &note.text).chain(history);
        bytes += size_of::<Placed>() + placed.task.approximate_bytes() + texts.map(String::len).sum::<usize>();
        batch.push(Placed { readiness: plan.readiness(count as Node), ..placed });
        count += 1;
        if bytes >= BATCH_BYTES {
            bytes = 0;
            file.progress.store(count, Ordering::Relaxed);
            pass_on(std::mem::take(&mut batch))?;
        }
        Ok(())
    })?;
    pass_on(batch).map(|()| count)
}
