//! Long work as a protocol task, under the `io.modelcontextprotocol/tasks` extension.

use std::time::Duration;

use chrono::{DateTime, Utc};
use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::protocol::{Revision, RpcError, render};
use crate::registry::Pending;
use crate::{Call, Reply, ToolError, timestamp};

const POLL_INTERVAL_MS: u64 = 500;

/// Knows the work that tools name with [`Call::offer_task`].
pub trait TaskSource: Send + Sync + 'static {
    /// The task's state. A task that the caller may not see is `NOT_FOUND`.
    fn get(&self, id: &str, call: Call) -> impl Future<Output = Result<TaskState, ToolError>>;

    /// Asks the work to stop. Work that has ended already is no error.
    fn cancel(&self, id: &str, call: Call) -> impl Future<Output = Result<(), ToolError>>;
}

/// A task at one moment.
#[derive(Clone, Debug)]
pub struct TaskState {
    /// Where it stands.
    pub status: TaskStatus,
    /// For people, such as `500 of 2000 rows`.
    pub message: Option<String>,
    /// When it began.
    pub created_at: DateTime<Utc>,
    /// When it last changed.
    pub updated_at: DateTime<Utc>,
    /// How long it is kept, from its beginning; `None` is for ever.
    pub retention: Option<Duration>,
}

/// Where a task stands.
#[derive(Clone, Debug)]
pub enum TaskStatus {
    /// Not finished.
    Working,
    /// Finished with what the tool would have answered, which may be a tool error.
    Completed(Result<Reply, ToolError>),
    /// Ended with a protocol error.
    Failed(ToolError),
    /// Stopped on request.
    Cancelled,
}

impl TaskState {
    /// The fields that the answer which creates a task shares with `tasks/get`.
    pub(crate) fn summary(&self, id: &str) -> Value {
        let mut task = json!({
            "taskId": id,
            "status": match self.status {
                TaskStatus::Working => "working",
                TaskStatus::Completed(_) => "completed",
                TaskStatus::Failed(_) => "failed",
                TaskStatus::Cancelled => "cancelled",
            },
            "createdAt": timestamp(self.created_at),
            "lastUpdatedAt": timestamp(self.updated_at),
            "ttlMs": self.retention.map(|retention| retention.as_millis() as u64),
            "pollIntervalMs": POLL_INTERVAL_MS,
        });
        if let Some(message) = &self.message {
            task["statusMessage"] = message.as_str().into();
        }
        task
    }

    pub(crate) fn details(self, id: &str) -> Value {
        let mut task = self.summary(id);
        match self.status {
            TaskStatus::Completed(outcome) => {
                task["result"] = render::tool_result(&outcome, Revision::STATELESS).into_value();
            }
            TaskStatus::Failed(error) => task["error"] = json!(RpcError::from(error)),
            TaskStatus::Working | TaskStatus::Cancelled => {}
        }
        task
    }
}

pub(crate) trait AnyTaskSource: Send + Sync {
    fn get<'a>(&'a self, id: &'a str, call: Call) -> Pending<'a, TaskState>;
    fn cancel<'a>(&'a self, id: &'a str, call: Call) -> Pending<'a, ()>;
}

impl<S: TaskSource> AnyTaskSource for S {
    fn get<'a>(&'a self, id: &'a str, call: Call) -> Pending<'a, TaskState> {
        TaskSource::get(self, id, call).boxed_local()
    }

    fn cancel<'a>(&'a self, id: &'a str, call: Call) -> Pending<'a, ()> {
        TaskSource::cancel(self, id, call).boxed_local()
    }
}
