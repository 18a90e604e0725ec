//! Copying the tasks of the Java server's database, which is only read.

use std::collections::HashMap;

use chrono::{NaiveDateTime, TimeZone};
use chrono_tz::Tz;
use mcp_actors::ToolError;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};
use uuid::Uuid;

use super::restore::Placed;
use super::sql::{IS_ACTIVE_JOB, each_task, sql};
use super::{Result, Store};
use crate::domain::backup::Backup;
use crate::domain::limits;
use crate::domain::project::Project;
use crate::domain::task::{Content, NewTask, Priority, TaskId};
use crate::domain::text::{ELLIPSIS, head};

/// The origin of every adopted task, by which a second run knows it.
const ADOPTED: Uuid = Uuid::from_u128(1);

/// Only the first version of that server had a priority.
const PAGE: &str = "
    SELECT id::bigint, title::text, description::text, status::text, due_date::date, created_at::timestamp,
        updated_at::timestamp, (to_jsonb(t) ->> 'priority')::int AS priority
    FROM tasks t WHERE id > $1 ORDER BY id LIMIT 5000";

#[derive(Debug, Default)]
pub struct Adopted {
    pub tasks: usize,
    /// An earlier run brought them.
    pub known: usize,
}

fn not_java(error: tokio_postgres::Error) -> ToolError {
    let reason = error.as_db_error().map_or_else(|| error.to_string(), |error| error.message().to_owned());
    ToolError::validation(format!(
        "Cannot read the Java server's table of tasks: {reason}. Name its database with --from URL."
    ))
}

impl Store {
    /// The Java server wrote its times in its own `zone`, and recorded that nowhere.
    pub async fn adopt(&self, java: &Client, project: &Project, agent: &str, zone: Tz) -> Result<Adopted> {
        java.batch_execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await.map_err(not_java)?;
        let page = async |after: TaskId| java.query_typed(PAGE, &[(&after, Type::INT8)]).await.map_err(not_java);
        let mut rows = page(TaskId::MIN).await?;
        let last =
            java.query_typed("SELECT coalesce(max(id), 0)::bigint AS id FROM tasks", &[]).await.map_err(not_java)?;
        let mut restoration = self.begin_restoring(agent, last[0].get::<_, TaskId>("id") + 1, false).await?;
        let mut adopted = Adopted::default();
        while let Some(last) = rows.last().map(|row| row.get::<_, TaskId>("id")) {
            let ids: Vec<TaskId> = rows.iter().map(|row| row.get("id")).collect();
            let sql = sql!(
                "SELECT t.id, t.origin FROM {} UNION ALL SELECT t.id, t.origin FROM {}
                 UNION ALL SELECT id, NULL FROM unnest($2::bigint[]) i (id) WHERE EXISTS (
                     SELECT FROM mcp_tasks.jobs j WHERE j.project = $1 AND {IS_ACTIVE_JOB}
                     AND i.id >= j.first_id AND i.id < j.first_id + j.total)",
                each_task("tasks", "$2::bigint[]"),
                each_task("deleted_tasks", "$2::bigint[]")
            );
            let taken = restoration.tx.rows(sql, &[&project.key, &ids]).await?;
            let taken: HashMap<TaskId, Option<Uuid>> =
                taken.iter().map(|row| (row.get("id"), row.get("origin"))).collect();
            if let Some(id) = ids.iter().find(|id| taken.get(id).is_some_and(|origin| *origin != Some(ADOPTED))) {
                return Err(ToolError::conflict(format!(
                    "The project {} has a task {id} of its own, so nothing was adopted. Name a new project with --project.",
                    project.name
                )));
            }
            let new = rows.iter().filter(|row| !taken.contains_key(&row.get("id")));
            let tasks = new.map(|row| task(row, project, zone)).collect::<Result<Vec<_>>>()?;
            adopted = Adopted { tasks: adopted.tasks + tasks.len(), known: adopted.known + taken.len() };
            restoration.add(tasks).await?;
            rows = page(last).await?;
        }
        restoration.commit().await?;
        Ok(adopted)
    }
}

fn task(row: &Row, project: &Project, zone: Tz) -> Result<Placed> {
    let id: TaskId = row.get("id");
    let refuse = |reason: String| ToolError::validation(format!("Task {id}: {reason}. Nothing was adopted."));
    let unreadable = |error: tokio_postgres::Error| refuse(error.to_string());
    let time = |column: &str| {
        let local: Option<NaiveDateTime> = row.try_get(column).map_err(unreadable)?;
        let instant =
            |local| zone.from_local_datetime(&local).earliest().unwrap_or_else(|| zone.from_utc_datetime(&local));
        Ok::<_, ToolError>(local.map(|local| instant(local).to_utc()))
    };
    if id < 1 {
        return Err(refuse("ids start at 1".into()));
    }
    let description = row.get::<_, Option<&str>>("description").filter(|text| !text.is_empty());
    let long = description.filter(|text| head(text, limits::DESCRIPTION_CHARS).len() < text.len());
    let content = Content {
        title: row
            .get::<_, Option<&str>>("title")
            .filter(|title| !title.trim().is_empty())
            .unwrap_or("(untitled)")
            .into(),
        description: long
            .map(|text| format!("{}{ELLIPSIS}", head(text, limits::DESCRIPTION_CHARS - 1)))
            .or(description.map(Into::into)),
        details: long.map(Into::into),
        status: row.get::<_, Option<&str>>("status").unwrap_or("TODO").parse().map_err(refuse)?,
        due_date: row.try_get("due_date").map_err(unreadable)?,
        priority: match row.get::<_, Option<i32>>("priority") {
            Some(5..) => Priority::Urgent,
            Some(4) => Priority::High,
            Some(3) | None => Priority::Medium,
            Some(..3) => Priority::Low,
        },
        ..Content::default()
    };
    let task = NewTask { created_at: time("created_at")?, updated_at: time("updated_at")?, ..content.into() };
    let backup = Backup { origin: Some(ADOPTED), ..Backup::default() };
    Ok(Placed::new(project.clone(), id, task, backup))
}
