//! What an agent needs to know of the work around the task that it has claimed.

use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::fit::{cut_list, fit};
use crate::domain::project::Project;
use crate::domain::task::{Note, Task, TaskId};
use crate::domain::text::shorten;
use crate::store::Result;
use crate::store::db::Conn;
use crate::store::rows::Columns;

const BYTES: usize = 8_000;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Handoff {
    /// The task's ancestors, nearest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    goals: Vec<Goal>,
    /// Its finished blockers, then those of its ancestors, then its finished subtasks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    results: Vec<Finished>,
    /// Its latest notes, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<Note>,
    /// Some was cut; mcp-tasks-get has the whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct Goal {
    id: TaskId,
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct Finished {
    id: TaskId,
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<String>,
}

const GOALS: usize = 8;
const RESULTS: usize = 60;
const NOTES: usize = 8;

impl Handoff {
    pub(super) async fn read(conn: &Conn, project: &Project, task: &Task) -> Result<Self> {
        // One more than is shown, to learn that there are more.
        let above = format!(
            "WITH RECURSIVE above (id, depth) AS (
                 SELECT $2, 0
                 UNION ALL
                 SELECT (SELECT parent FROM mcp_tasks.tasks WHERE project = $1 AND id = above.id), depth + 1
                 FROM above WHERE above.id IS NOT NULL AND depth <= {GOALS}
             ), line AS (
                 SELECT t.*, depth FROM above, LATERAL (
                     SELECT id, title, description, details, blocked_by FROM mcp_tasks.tasks
                     WHERE project = $1 AND id = above.id LIMIT 1
                 ) t
             )"
        );
        let goals = format!(
            "{above} SELECT id, title, coalesce(description, left(details, {BYTES})) FROM line WHERE depth > 0 ORDER BY depth"
        );
        let results = format!(
            "{above}, awaited (id, rank) AS (
                 SELECT unnest(blocked_by), depth FROM line
                 UNION ALL
                 (SELECT id, {GOALS} + 2 FROM mcp_tasks.tasks WHERE parent = $2 AND project = $1 AND status = 2 LIMIT {RESULTS} + 1)
             )
             SELECT a.id, t.title, (
                 SELECT left(text, {BYTES}) FROM mcp_tasks.notes WHERE project = $1 AND task = a.id
                 ORDER BY kind = 1 DESC, id DESC LIMIT 1)
             FROM (SELECT id FROM awaited GROUP BY id ORDER BY min(rank), id) a, LATERAL (
                 SELECT title FROM mcp_tasks.tasks WHERE project = $1 AND id = a.id AND status = 2 LIMIT 1
             ) t LIMIT {RESULTS} + 1"
        );
        let notes = format!(
            "SELECT at, author, kind, left(text, {BYTES}) FROM mcp_tasks.notes WHERE project = $1 AND task = $2
             ORDER BY id DESC LIMIT {NOTES} + 1"
        );
        let read = async |sql: &str| conn.rows(sql, &[&project.key, &task.id]).await;
        let (goals, results, notes) = tokio::try_join!(read(&goals), read(&results), read(&notes))?;
        let handoff = Self {
            truncated: goals.len() > GOALS || results.len() > RESULTS || notes.len() > NOTES,
            goals: (goals.iter().take(GOALS).map(Columns::of))
                .map(|mut row| Goal { id: row.take(), title: row.take(), description: row.take() })
                .collect(),
            results: (results.iter().take(RESULTS).map(Columns::of))
                .map(|mut row| Finished { id: row.take(), title: row.take(), result: row.take() })
                .collect(),
            notes: notes.iter().take(NOTES).rev().map(|row| Columns::of(row).note()).collect(),
        };
        Ok(fit(handoff, BYTES, Self::cut))
    }

    fn cut(&mut self, bytes: usize) {
        self.truncated = true;
        let goals = self.goals.iter_mut().flat_map(|goal| [Some(&mut goal.title), goal.description.as_mut()]);
        let results = self.results.iter_mut().flat_map(|done| [Some(&mut done.title), done.result.as_mut()]);
        let notes = self.notes.iter_mut().flat_map(|note| [Some(&mut note.author), Some(&mut note.text)]);
        goals.chain(results).chain(notes).flatten().for_each(|text| _ = shorten(text, bytes));
        // Fewer results that say something are worth more than many that do not.
        cut_list(&mut self.results, 100 * bytes);
    }
}
