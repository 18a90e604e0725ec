//! The flags of the commands on tasks. Each serialises as its tool's arguments, and the tool checks them.

use clap::Args;
use serde::Serialize;

use crate::domain::task::TaskId;

/// What `add` and `update` can both set.
#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    /// Up to 2,000 characters
    #[arg(short, long, allow_hyphen_values = true)]
    description: Option<String>,
    /// Long Markdown
    #[arg(long, allow_hyphen_values = true)]
    details: Option<String>,
    /// todo, in-progress, done or cancelled
    #[arg(short, long)]
    status: Option<String>,
    /// urgent, high, medium or low
    #[arg(short, long)]
    priority: Option<String>,
    /// The day that it is due
    #[arg(long = "due", alias = "due-date", value_name = "YYYY-MM-DD")]
    due_date: Option<String>,
    /// Its labels
    #[arg(short, long = "label", alias = "labels", value_delimiter = ',', value_name = "LABEL,...")]
    labels: Vec<String>,
    /// A file or folder that the work touches; may be repeated
    #[arg(long = "path", alias = "paths", value_name = "PATH")]
    paths: Vec<String>,
    /// The person responsible
    #[arg(long)]
    assignee: Option<String>,
    /// The task that it is a part of
    #[arg(long, value_name = "ID")]
    parent: Option<TaskId>,
    /// Tasks to finish first
    #[arg(long, value_delimiter = ',', value_name = "ID,...")]
    blocked_by: Vec<TaskId>,
    /// daily, weekly, monthly, yearly or an RRULE
    #[arg(long)]
    recurrence: Option<String>,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// A new title
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    fields: Fields,
    /// Append a note; on a task that needs input, it is the answer
    #[arg(short, long, allow_hyphen_values = true)]
    note: Option<String>,
    /// Labels to add
    #[arg(long = "add-label", alias = "add-labels", value_delimiter = ',', value_name = "LABEL,...")]
    add_labels: Vec<String>,
    /// Labels to take off
    #[arg(long = "remove-label", alias = "remove-labels", value_delimiter = ',', value_name = "LABEL,...")]
    remove_labels: Vec<String>,
    /// Blockers to add
    #[arg(long, value_delimiter = ',', value_name = "ID,...")]
    add_blocked_by: Vec<TaskId>,
    /// Blockers to take off
    #[arg(long, value_delimiter = ',', value_name = "ID,...")]
    remove_blocked_by: Vec<TaskId>,
    /// Fields to empty, such as dueDate or labels
    #[arg(long, value_delimiter = ',', value_name = "FIELD,...", value_parser = field_of_flag)]
    clear: Vec<String>,
    /// Refuse if the task has changed since this version
    #[arg(long, value_name = "VERSION")]
    expected_version: Option<i32>,
    /// Bring back a deleted task
    #[arg(long)]
    restore: bool,
}

#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Filters {
    /// Only tasks that can be claimed, best first
    #[arg(long)]
    ready: bool,
    /// Only open tasks that were due before today
    #[arg(long)]
    overdue: bool,
    /// Only tasks that wait for a person
    #[arg(long)]
    needs_input: bool,
    /// Only tasks that an agent holds
    #[arg(long)]
    claimed: bool,
    /// todo, in-progress, done or cancelled
    #[arg(short, long)]
    status: Option<String>,
    /// urgent, high, medium or low
    #[arg(short, long)]
    priority: Option<String>,
    /// Only tasks with all of these labels
    #[arg(short, long = "label", alias = "labels", value_delimiter = ',', value_name = "LABEL,...")]
    labels: Vec<String>,
    /// Only this person's tasks
    #[arg(long)]
    assignee: Option<String>,
    /// Only this task's subtasks
    #[arg(long, value_name = "ID")]
    parent: Option<TaskId>,
    /// Only tasks due before this day
    #[arg(long, value_name = "YYYY-MM-DD")]
    due_before: Option<String>,
    /// A day, or an RFC 3339 time
    #[arg(long, value_name = "TIME")]
    changed_since: Option<String>,
    /// Only the tasks of this import
    #[arg(long = "job", alias = "job-id", value_name = "ID")]
    job_id: Option<String>,
}

#[derive(Args)]
pub struct Output {
    /// Print the tool's result
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Write {
    /// Any unique text; a repeat returns the first result
    #[arg(long, value_name = "KEY")]
    pub request_key: Option<String>,
    /// Print the tool's result
    #[arg(long)]
    pub json: bool,
}

/// `--clear due` means what `--due` sets.
fn field_of_flag(flag: &str) -> Result<String, std::convert::Infallible> {
    Ok(match flag {
        "due" => "dueDate".to_owned(),
        "label" | "path" => format!("{flag}s"),
        _ => flag.replace('-', ""),
    })
}
