//! Saying why a task is not ready, or why a claim found none.

use itertools::Itertools;

use super::pick::{Pick, scope_of};
use crate::domain::Result;
use crate::domain::claim::Wanted;
use crate::domain::deferral::Deferral;
use crate::domain::paths::HeldPaths;
use crate::domain::record::{RECURRENCE, Record};
use crate::domain::task::{Status, TaskId};
use crate::domain::text::{head, listed, quoted};
use crate::domain::workspace::Workspace;

/// How far a chain of blockers is followed to its cause.
const STEPS: usize = 50;
const NAMED: usize = 5;

/// `held by agent-b for 9 more minutes`, or else its status.
pub fn state(work: &Workspace, id: TaskId) -> String {
    match (work[id].live_claim(), work[id].status) {
        (Some(claim), _) => claim.describe(&work.caller, work.clock.now),
        (None, Status::Review) => "in REVIEW".into(),
        (None, status) => status.to_string(),
    }
}

/// The first of a loaded task's paths that another task holds, and that task.
pub async fn shared_path(work: &mut Workspace, id: TaskId) -> Result<Option<(String, TaskId)>> {
    if work[id].paths.is_empty() {
        return Ok(None);
    }
    let mut held = HeldPaths::default();
    work.path_holders()
        .await?
        .into_iter()
        .filter(|other| *other != id)
        .for_each(|other| held.add(other, &work[other].paths));
    Ok(held.overlap(&work[id].paths).map(|(path, other)| (path.to_owned(), other)))
}

/// Open tasks that one waits for.
struct Wait {
    /// The task or ancestor that names them as blockers; `None` for its subtasks.
    of: Option<TaskId>,
    tasks: Vec<TaskId>,
}

async fn waits(work: &mut Workspace, id: TaskId) -> Result<Vec<Wait>> {
    let (readiness, clock, mut waits) = (work[id].readiness, work.clock, Vec::new());
    if readiness.blocked || readiness.waiting {
        work.load_ancestors(&[id]).await?;
        let line =
            work.ancestry(id).filter(|task| task.id == id || task.readiness.blocked).map(|task| task.id).collect_vec();
        work.load(line.iter().flat_map(|id| work[*id].blocked_by.clone()).collect_vec()).await?;
        for holder in line {
            let open = work.blockers(&work[holder]).filter(|task| task.is_open()).map(|task| task.id).collect_vec();
            work.load_ancestors(&open).await?;
            let tasks = open.into_iter().filter(|blocker| holder == id || !work.is_under(*blocker, holder)).collect();
            waits.push(Wait { of: Some(holder), tasks });
        }
    }
    if readiness.waiting {
        let holds = |child: &Record| child.influence(clock).is_some_and(|influence| influence.holds_parent);
        work.load_first_children(id, true, 11).await?;
        work.load_some_children(&[id], true, 64, holds).await?;
        waits.push(Wait {
            of: None,
            tasks: work.children(id).filter(|child| holds(child)).map(|child| child.id).collect(),
        });
    }
    waits.retain(|wait| !wait.tasks.is_empty());
    Ok(waits)
}

/// The other tasks that hold up a loaded task, in words.
pub async fn waits_for(work: &mut Workspace, id: TaskId) -> Result<Option<String>> {
    let reasons = waits(work, id).await?.into_iter().take(4).map(|Wait { of, tasks }| match of {
        None => format!("it has open subtasks: {}", listed(tasks)),
        Some(task) if task == id => format!("it is blocked by {}", listed(tasks)),
        Some(ancestor) => format!("its ancestor {ancestor} is blocked by {}", listed(tasks)),
    });
    Ok(Some(reasons.collect_vec().join("; ")).filter(|reasons| !reasons.is_empty()))
}

/// What holds up a loaded task by itself, or through its ancestors' own state.
async fn own_reasons(work: &mut Workspace, id: TaskId) -> Result<Vec<String>> {
    let (readiness, clock, mut reasons) = (work[id].readiness, work.clock, Vec::new());
    if work[id].needs_input {
        reasons.push("it waits for a person's answer".to_owned());
    }
    if readiness.abandoned || readiness.held_until.is_some() {
        work.load_ancestors(&[id]).await?;
    }
    if let Some(task) = work.ancestry(id).skip(1).find(|task| readiness.abandoned && task.status == Status::Cancelled) {
        reasons.push(format!("its ancestor {} is cancelled", task.id));
    }
    if let Some(end) = readiness.held_until.filter(|end| *end > clock.now) {
        let cause = work.ancestry(id).find(|task| task.standing(clock).deferred_until == Some(end));
        let who = cause.filter(|task| task.id != id).map_or("it".into(), |task| format!("its ancestor {}", task.id));
        reasons.push(format!("{who} is deferred until {}", Deferral::ending(end, clock)));
    }
    Ok(reasons)
}

/// `None` if nothing holds up the loaded task.
pub async fn why_not_ready(work: &mut Workspace, id: TaskId) -> Result<Option<String>> {
    if work.is_importing(id) {
        return Ok(Some("its import is still running".into()));
    }
    let mut reasons = own_reasons(work, id).await?;
    reasons.extend(waits_for(work, id).await?);
    Ok((!reasons.is_empty()).then(|| reasons.join("; ")))
}

/// Why a claim found no task.
pub struct NoTask {
    /// `all done`, `all blocked` or `all taken`.
    pub reason: &'static str,
    pub message: String,
    /// The tasks that hold things up, each with what holds it up.
    pub causes: Vec<(TaskId, String)>,
}

/// Follows what a task waits for, to one that waits for no other.
async fn cause_of(work: &mut Workspace, mut id: TaskId) -> Result<(TaskId, String)> {
    let mut passed = Vec::new();
    while passed.len() < STEPS {
        // Release 0.1.0 could store a cycle.
        if let Some(start) = passed.iter().position(|earlier| *earlier == id) {
            let cycle = passed[start..].iter().chain([&id]).format(" → ");
            return Ok((id, format!("it waits for itself, {cycle}; remove one of those links")));
        }
        passed.push(id);
        let task = &work[id];
        match (task.live_claim(), task.status) {
            (Some(_), _) => return Ok((id, state(work, id))),
            (None, Status::Review) if task.submission.approved => return Ok((id, "approved, and yet to land".into())),
            (None, Status::Review) => return Ok((id, "it waits for a verdict".into())),
            _ => {}
        }
        if let Some(reason) = own_reasons(work, id).await?.into_iter().next() {
            return Ok((id, reason));
        }
        match waits(work, id).await?.first() {
            Some(wait) => id = wait.tasks[0],
            None if !work[id].is_ready() => return Ok((id, "IN_PROGRESS with no claim; claim it by id".into())),
            None => {
                if let Some((_, other)) = shared_path(work, id).await? {
                    return Ok((other, format!("{}, with paths that task {id} needs", state(work, other))));
                }
                let assigned = work[id].assignee.as_ref().map(|name| format!(", assigned to {}", head(name, 80)));
                return Ok((id, format!("ready{}, but not among those asked for", assigned.unwrap_or_default())));
            }
        }
    }
    Ok((id, "it waits for a long chain of other tasks".into()))
}

/// Whose ready tasks a claim has passed over.
pub fn passed_over(pick: &Pick) -> Option<String> {
    let names = pick.assignees.iter().take(NAMED).map(|name| quoted(name)).join(", ");
    let ids =
        if pick.assigned.is_empty() { String::new() } else { format!(" (ids {})", listed(pick.assigned.clone())) };
    (!names.is_empty()).then(|| {
        format!("Passed over ready tasks{ids} assigned to {names}; claim with that assignee, or *, to take them.")
    })
}

pub async fn no_task(work: &mut Workspace, wanted: &Wanted, pick: &Pick) -> Result<NoTask> {
    let (mut open, mut dormant) = (Vec::new(), false);
    for id in work.unavailable(&scope_of(wanted)).await? {
        let task = &work[id];
        let is_future = task.readiness.held_until.is_some() && task.created_by == RECURRENCE;
        match task.readiness.abandoned || is_future || work.is_importing(id) {
            true => dormant = true,
            false => open.push(id),
        }
    }
    let mut causes = Vec::new();
    // What is to do says most about what a person can unblock.
    for id in open.iter().copied().sorted_by_key(|id| work[*id].live_claim().is_some()).take(3 * NAMED).collect_vec() {
        causes.push(cause_of(work, id).await?);
    }
    let causes = causes.into_iter().unique_by(|(id, _)| *id).take(NAMED).collect_vec();

    let mut tasks = "task".to_owned();
    if !wanted.labels.is_empty() {
        tasks += &format!(" labelled {}", wanted.labels.iter().take(5).map(|label| quoted(label)).format(" and "));
    }
    tasks += &wanted.parent.map(|parent| format!(" under {parent}")).unwrap_or_default();
    let is_worked_on = causes.iter().any(|(id, _)| work[*id].live_claim().is_some());
    let advice = if is_worked_on {
        "Claim again with waitSeconds to wait."
    } else {
        "No agent is working on those, so waiting may not help."
    };
    let named = causes.iter().map(|(id, why)| format!("task {id} ({why})")).join(", ");
    let (reason, mut message) = if pick.paths_are_held && open.iter().any(|id| work[*id].is_ready()) {
        ("all taken", format!("Each ready {tasks} touches paths that are held, by {named}. {advice}"))
    } else if !work.overview.importing.is_empty() {
        (
            "all blocked",
            format!("No {tasks} is ready, and an import is still running. Claim again with waitSeconds to wait."),
        )
    } else if open.is_empty() && dormant {
        ("all done", format!("Each {tasks} is closed, is under a cancelled one, or recurs on a later day."))
    } else if open.is_empty() {
        let project = quoted(&work.caller.project.name);
        ("all done", format!("Project {project} has no open {tasks}. If you expected one, check the spelling."))
    } else if open
        .iter()
        .all(|id| work[*id].status == Status::InProgress && work[*id].readiness.is_free() || work[*id].is_ready())
    {
        ("all taken", format!("Each open {tasks} is someone else's: {named}. {advice}"))
    } else {
        ("all blocked", format!("No {tasks} is ready. Held up by {named}. {advice}"))
    };
    if let Some(passed) = passed_over(pick).filter(|_| !open.is_empty()) {
        message = format!("{message} {passed}");
    }
    Ok(NoTask { reason, message, causes })
}
