//! The `todo` toolset's words for priorities and statuses.

use super::task::{Priority, Status};
use super::words::words;

words! {
    /// The three priorities that these tools' clients know.
    #[derive(Default)]
    Level {
        Low = 0 "low",
        #[default]
        Medium = 1 "medium",
        High = 2 "high",
    }
}

impl From<Level> for Priority {
    fn from(level: Level) -> Self {
        match level {
            Level::Low => Self::Low,
            Level::Medium => Self::Medium,
            Level::High => Self::High,
        }
    }
}

impl From<Priority> for Level {
    fn from(priority: Priority) -> Self {
        match priority {
            Priority::Low => Self::Low,
            Priority::Medium => Self::Medium,
            Priority::High | Priority::Urgent => Self::High,
        }
    }
}

words! {
    #[derive(Default)]
    Filter {
        #[default]
        All = 0 "all",
        Pending = 1 "pending",
        Done = 2 "done",
    }
}

impl Filter {
    pub fn statuses(self) -> &'static [Status] {
        match self {
            Self::All => Status::ALL,
            Self::Pending => &[Status::Todo, Status::InProgress],
            Self::Done => &[Status::Done],
        }
    }
}
