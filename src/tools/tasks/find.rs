//! `mcp-tasks-find`

use chrono::{DateTime, NaiveTime};
use mcp_actors::{Access, Call, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::arguments::{self, checked};
use crate::domain::fields;
use crate::domain::task::{Priority, Status, TaskId, Time};
use crate::domain::text::quoted;
use crate::store::find::{Filter, Found};
use crate::tools::Context;

pub struct Find(pub Context);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    /// Words in any order or form
    query: Option<String>,
    /// Only tasks that can be claimed, best first
    ready: Option<bool>,
    overdue: Option<bool>,
    needs_input: Option<bool>,
    claimed: Option<bool>,
    status: Option<Status>,
    priority: Option<Priority>,
    /// Has all of these
    labels: Option<Vec<String>>,
    assignee: Option<String>,
    parent: Option<TaskId>,
    /// YYYY-MM-DD
    due_before: Option<String>,
    /// RFC 3339 time, or the last asOf
    changed_since: Option<String>,
    job_id: Option<String>,
    /// Default 50
    limit: Option<u32>,
    cursor: Option<String>,
    project: Option<String>,
}

impl Tool for Find {
    type Input = Input;
    type Output = Found;

    const NAME: &str = "mcp-tasks-find";
    const DESCRIPTION: &str = "Search and filter tasks. Replies are short: status TODO and priority MEDIUM are left out. Page with nextCursor.";
    const ACCESS: Access = Access::Read;

    async fn call(&self, input: Input, call: Call) -> Result<Found, ToolError> {
        let (store, project) = (&self.0.store, self.0.project(&call, input.project.as_deref())?);
        let job = match &input.job_id {
            Some(id) => Some(arguments::job(&self.0, &call, id).await?),
            None => None,
        };
        let project = match &job {
            Some(job) if input.project.is_none() => self.0.project(&call, Some(&job.project))?,
            _ => project,
        };
        // Models fill in false and 0 for arguments that they do not want.
        let filter = Filter {
            query: checked("query", input.query, fields::description)?.filter(|query| !query.trim().is_empty()),
            ready: input.ready == Some(true),
            overdue_on: (input.overdue == Some(true)).then(|| store.today()),
            needs_input: input.needs_input == Some(true),
            claimed: input.claimed == Some(true),
            statuses: input.status.into_iter().collect(),
            priority: input.priority,
            labels: checked("labels", input.labels, fields::labels)?.unwrap_or_default(),
            assignee: checked("assignee", input.assignee, fields::name)?,
            parent: input.parent.filter(|id| *id != 0),
            due_before: checked("dueBefore", input.due_before, fields::date)?,
            changed_since: checked("changedSince", input.changed_since, |value| time(value, self.0.settings.timezone))?,
            ids: job.map(|job| job.ids()),
            ..Filter::default()
        };
        let limit = input.limit.filter(|limit| *limit > 0).unwrap_or(50);
        store.find(&project, &filter, limit as usize, input.cursor.as_deref()).await
    }
}

/// A day means its start.
fn time(value: Value, zone: chrono_tz::Tz) -> Result<Time, String> {
    let text = fields::text(value)?;
    let start_of_day = || fields::parse_date(&text).ok()?.and_time(NaiveTime::MIN).and_local_timezone(zone).earliest();
    (DateTime::parse_from_rfc3339(text.trim()).ok().map(|time| time.to_utc()))
        .or_else(|| start_of_day().map(|time| time.to_utc()))
        .ok_or_else(|| format!("{} is not a time like 2027-01-31T09:00:00Z", quoted(&text)))
}
