//! Saying why a task is missing or not ready.

use itertools::Itertools;
use mcp_actors::ToolError;

use crate::domain::project::Project;
use crate::domain::task::TaskId;
use crate::domain::text::quoted;
use crate::store::Result;
use crate::store::db::Conn;
use crate::store::edit::still_importing;

const LISTED: usize = 10;

/// What can keep a `TODO` task from being ready.
#[derive(Clone, Copy, Debug)]
pub struct Obstacles {
    pub blocked: bool,
    pub waiting: bool,
    pub needs_input: bool,
    pub is_importing: bool,
}

impl Obstacles {
    pub fn exist(self) -> bool {
        self.blocked || self.waiting || self.needs_input || self.is_importing
    }

    pub fn of_other_tasks(self) -> Self {
        Self { needs_input: false, is_importing: false, ..self }
    }
}

fn listed(ids: &[TaskId]) -> String {
    format!("{}{}", ids.iter().take(LISTED).sorted().format(", "), if ids.len() > LISTED { " and more" } else { "" })
}

/// `None` if nothing holds the task up.
pub async fn why_not_ready(conn: &Conn, project: i64, id: TaskId, obstacles: Obstacles) -> Result<Option<String>> {
    let mut reasons = Vec::new();
    if obstacles.is_importing {
        return Ok(Some("its import is still running".into()));
    }
    if obstacles.needs_input {
        reasons.push("it waits for a person to answer with a note".to_owned());
    }
    if obstacles.blocked || obstacles.waiting {
        let sql = format!(
            "WITH RECURSIVE above AS (
                 SELECT id, parent, blocked_by FROM mcp_tasks.tasks WHERE project = $1 AND id = $2
                 UNION ALL
                 SELECT p.* FROM above, LATERAL (
                     SELECT id, parent, blocked_by FROM mcp_tasks.tasks WHERE project = $1 AND id = above.parent AND blocked LIMIT 1
                 ) p
             )
             (SELECT * FROM (
                 SELECT id, ARRAY(SELECT b.id FROM mcp_tasks.tasks b
                     WHERE b.project = $1 AND b.id = ANY(above.blocked_by) AND b.status < 2 ORDER BY b.id + 0 LIMIT {LISTED} + 1)
                 FROM above OFFSET 0
             ) a (id, open) WHERE open <> '{{}}' LIMIT 3)
             UNION ALL
             SELECT NULL, ARRAY(SELECT id FROM mcp_tasks.tasks WHERE parent = $2 AND project = $1 AND status < 2 LIMIT {LISTED} + 1)"
        );
        for row in conn.rows(&sql, &[&project, &id]).await? {
            let open: Vec<TaskId> = row.get(1);
            match row.get::<_, Option<TaskId>>(0) {
                _ if open.is_empty() => {}
                None => reasons.push(format!("it has open subtasks: {}", listed(&open))),
                Some(task) if task == id => reasons.push(format!("it is blocked by {}", listed(&open))),
                Some(ancestor) => reasons.push(format!("its ancestor {ancestor} is blocked by {}", listed(&open))),
            }
        }
    }
    Ok((!reasons.is_empty()).then(|| reasons.join("; ")))
}

/// It never says that the task is in another project, which the caller may not be allowed to know.
pub async fn explain_missing(conn: &Conn, project: &Project, id: TaskId) -> ToolError {
    let sql = "SELECT EXISTS (SELECT FROM mcp_tasks.deleted_tasks WHERE project = $1 AND id = $2),
                   EXISTS (SELECT FROM mcp_tasks.jobs WHERE project = $1 AND status < 2 AND $2 >= first_id AND $2 < first_id + total)";
    match conn.one(sql, &[&project.key, &id]).await {
        Err(error) => error.into(),
        Ok(row) if row.get(0) => {
            ToolError::not_found(format!("Task {id} is deleted; mcp-tasks-update with restore: true brings it back."))
        }
        Ok(row) if row.get(1) => still_importing(id),
        Ok(_) => ToolError::not_found(format!(
            "There is no task {id} in project {}; look for it with mcp-tasks-find, or name another project.",
            quoted(&project.name)
        )),
    }
}
