//! Choosing a task that can be claimed, or saying why there is none.

use itertools::Itertools;
use mcp_actors::ToolError;

use super::holders::held_paths;
use super::{Claim, Holder};
use crate::domain::paths::HeldPaths;
use crate::domain::task::{Status, TaskId};
use crate::domain::text::quoted;
use crate::store::Result;
use crate::store::edit::Edit;
use crate::store::find::{Filter, Params, Position};
use crate::store::get::why_not_ready;
use crate::store::rows::Columns;

fn index(held: &[(TaskId, Vec<String>)], except: Option<TaskId>) -> HeldPaths<'_> {
    let mut index = HeldPaths::default();
    held.iter().filter(|(task, _)| Some(*task) != except).for_each(|(task, paths)| index.add(*task, paths));
    index
}

impl Edit {
    /// Matches the tasks that have all of `labels`. An occurrence waits for its day, or an agent that takes whatever
    /// is next would do a weekly task for years ahead.
    pub(super) async fn labelled(&self, labels: &[String]) -> Result<Filter> {
        let mut filter = Filter { labels: labels.to_vec(), current_on: Some(self.store.today()), ..Filter::default() }
            .narrowed(&self.tx, self.project())
            .await?;
        // The search index cannot know yet what this transaction has made.
        filter.among.iter_mut().for_each(|ids| ids.extend(&self.occurrences));
        Ok(filter)
    }

    /// The first ready task of `wanted` whose paths nobody holds.
    pub(super) async fn first_claimable(&self, wanted: &Filter, except: Option<TaskId>) -> Result<Option<TaskId>> {
        let (ready, mut after, mut held) = (Filter { ready: true, ..wanted.clone() }, Position::START, None);
        // The first candidate is nearly always taken.
        for page in std::iter::once(1).chain(std::iter::repeat(500)) {
            let mut params = Params::of(self.project());
            let sql =
                format!("SELECT t.id, t.priority, t.due_date, t.paths FROM {}", ready.page(&mut params, after, page));
            let rows = self.tx.rows(&sql, &params.all()).await?;
            if held.is_none() && rows.iter().any(|row| row.get::<_, Option<Vec<&str>>>(3).is_some()) {
                held = Some(held_paths(&self.tx, &self.caller.project).await?);
            }
            let held = index(held.as_deref().unwrap_or_default(), None);
            for mut row in rows.iter().map(Columns::of) {
                after = Position { id: row.take(), priority: row.take(), due_date: row.take(), ..after };
                if Some(after.id) != except && held.overlap(&row.list()).is_none() {
                    return Ok(Some(after.id));
                }
            }
            if rows.len() < page {
                break;
            }
        }
        Ok(None)
    }

    /// Refuses a loaded task that is not ready, or whose paths are held.
    pub(super) async fn check_claimable(&mut self, id: TaskId) -> Result<()> {
        let record = self.record(id).clone();
        let obstacle = match record.status {
            Status::InProgress => Some(match Holder::of(&self.tx, &self.caller, id).await? {
                Some(holder) => format!("is {}", holder.describe()),
                None => "is IN_PROGRESS without a claim (set its status to TODO to offer it)".into(),
            }),
            Status::Done | Status::Cancelled => Some(format!("is {}", record.status)),
            Status::Todo => match why_not_ready(&self.tx, self.project(), id, record.obstacles()).await? {
                Some(reason) => Some(format!("is not ready: {reason}")),
                None if record.paths.is_empty() => None,
                None => self.held_path(id, &record.paths, &held_paths(&self.tx, &self.caller.project).await?).await?,
            },
        };
        let Some(obstacle) = obstacle else { return Ok(()) };
        Err(ToolError::conflict(match self.first_claimable(&self.labelled(&[]).await?, None).await? {
            Some(other) => format!("Task {id} {obstacle}; task {other} is ready."),
            None => {
                format!("Task {id} {obstacle}; no other task is ready. Claim without id and with waitSeconds to wait.")
            }
        }))
    }

    async fn held_path(&self, id: TaskId, paths: &[String], held: &[(TaskId, Vec<String>)]) -> Result<Option<String>> {
        let Some((path, other)) = index(held, Some(id)).overlap(paths) else { return Ok(None) };
        let holder = Holder::of(&self.tx, &self.caller, other).await?.map_or("held".into(), |holder| holder.describe());
        Ok(Some(format!("shares the path {} with task {other}, which is {holder}", quoted(path))))
    }

    /// Refuses new paths on a held task among `ids` that another claim has.
    pub async fn refuse_overlapping_claims(&self, ids: &[TaskId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let held = held_paths(&self.tx, &self.caller.project).await?;
        for (id, paths) in held.iter().filter(|(id, _)| ids.contains(id)) {
            if let Some(obstacle) = self.held_path(*id, paths, &held).await? {
                return Err(ToolError::conflict(format!(
                    "With those paths task {id} {obstacle}. Wait for that task, or release this one. Nothing was changed."
                )));
            }
        }
        Ok(())
    }

    pub(super) async fn explain_no_task(&self, wanted: &Filter) -> Result<Claim> {
        let (labels, mut params) = (&wanted.labels[..], Params::of(self.project()));
        let kinds = [
            Filter { ready: true, ..wanted.clone() },
            Filter { statuses: vec![Status::Todo], ..wanted.clone() },
            Filter { statuses: vec![Status::InProgress], ..wanted.clone() },
            Filter { needs_input: true, ..wanted.clone() },
            Filter { current_on: None, ..wanted.clone() },
        ];
        let exists = kinds.map(|kind| format!("EXISTS (SELECT FROM {})", kind.page(&mut params, Position::START, 1)));
        let sql = format!(
            "SELECT {}, EXISTS (SELECT FROM mcp_tasks.jobs WHERE project = $1 AND status < 2)",
            exists.join(", ")
        );
        let row = self.tx.one(&sql, &params.all()).await?;
        let [paths_held, todo, in_progress, needs_input, any, importing] =
            std::array::from_fn(|at| row.get::<_, bool>(at));
        let tasks = match labels {
            [] => "task".to_owned(),
            _ => format!("task labelled {}", labels.iter().take(5).map(|label| quoted(label)).format(" and ")),
        };
        let wait = "Claim again with waitSeconds to wait";
        let (reason, message) = if paths_held {
            ("all taken", format!("Each ready {tasks} touches paths that a claim holds. {wait}."))
        } else if importing {
            ("all blocked", format!("No {tasks} is ready, and an import is still running. {wait}."))
        } else if in_progress && todo {
            ("all blocked", format!("Each open {tasks} is in progress or waits for one that is unfinished. {wait}."))
        } else if in_progress {
            ("all taken", format!("Each open {tasks} is in progress. {wait}, in case one comes back."))
        } else if needs_input {
            ("all blocked", format!("No {tasks} is ready, and some wait for a person; mcp-tasks-summary shows them."))
        } else if todo {
            ("all blocked", format!("Each open {tasks} waits for one that is unfinished. {wait}."))
        } else if any {
            ("all done", format!("Each {tasks} is closed, or recurs on a later day."))
        } else {
            let project = quoted(&self.caller.project.name);
            ("all done", format!("Project {project} has no {tasks} at all. If you expected one, check the spelling."))
        };
        Ok(Claim { reason: Some(reason), message: Some(message), ..Claim::default() })
    }
}
