//! What to find, as SQL that is written for one index.

use std::ops::Range;

use chrono::{DateTime, NaiveDate};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::domain::task::{Priority, Status, TaskId, Time};
use crate::store::Result;
use crate::store::db::{Conn, Param};
use crate::store::rows::{FREE, IMPORTING, READY_ORDER, RECURRENCE, has_status};
use crate::store::search::tagged;

/// All that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub query: Option<String>,
    pub ready: bool,
    /// Open, and due before this day.
    pub overdue_on: Option<NaiveDate>,
    /// Any of these; all if empty.
    pub statuses: Vec<Status>,
    pub priority: Option<Priority>,
    pub labels: Vec<String>,
    pub assignee: Option<String>,
    pub parent: Option<TaskId>,
    pub due_before: Option<NaiveDate>,
    pub changed_since: Option<Time>,
    pub ids: Option<Range<TaskId>>,
    pub needs_input: bool,
    pub claimed: bool,
    /// Leaves out the next occurrences of recurring tasks that are due after this day.
    pub current_on: Option<NaiveDate>,
    /// No other task can match; see [`Filter::narrowed`].
    pub among: Option<Vec<TaskId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Order {
    Id,
    Ready,
    Due,
    Changed,
}

/// A task's place in any order.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Position {
    pub id: TaskId,
    pub priority: i16,
    pub due_date: Option<NaiveDate>,
    #[serde(with = "chrono::serde::ts_microseconds")]
    pub changed_at: Time,
}

impl Position {
    pub const START: Self = Self { id: 0, priority: -1, due_date: None, changed_at: DateTime::UNIX_EPOCH };

    /// Without what `order` does not use, as each byte of a cursor costs tokens.
    pub fn for_order(self, order: Order) -> Self {
        let Self { id, priority, due_date, changed_at } = self;
        match order {
            Order::Id => Self { id, ..Self::START },
            Order::Ready => Self { id, priority, due_date, ..Self::START },
            Order::Due => Self { id, due_date, ..Self::START },
            Order::Changed => Self { id, changed_at, ..Self::START },
        }
    }
}

/// The parameters of a statement that is being put together. `$1` is the project.
pub struct Params(Vec<Box<dyn Param + Send>>);

impl Params {
    pub fn of(project: i64) -> Self {
        Self(vec![Box::new(project)])
    }

    /// Returns its placeholder.
    pub fn bind(&mut self, value: impl Param + Send + 'static) -> String {
        self.0.push(Box::new(value));
        format!("${}", self.0.len())
    }

    pub fn all(&self) -> Vec<&dyn Param> {
        self.0.iter().map(|param| &**param as &dyn Param).collect()
    }
}

const IS_CLAIMED: &str = "t.id = ANY(ARRAY(SELECT task FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed))";

impl Filter {
    pub fn order(&self) -> Order {
        match self {
            Self { query: Some(_), .. } => Order::Id,
            Self { ready: true, .. } => Order::Ready,
            Self { changed_since: Some(_), .. } => Order::Changed,
            _ if self.overdue_on.is_some() || self.due_before.is_some() => Order::Due,
            _ => Order::Id,
        }
    }

    fn statuses(&self) -> Vec<Status> {
        let is_wanted = |status: &&Status| {
            (self.statuses.is_empty() || self.statuses.contains(status))
                && (self.overdue_on.is_none() || status.is_open())
                && (!self.ready || **status == Status::Todo)
        };
        Status::ALL.iter().filter(is_wanted).copied().collect()
    }

    /// The same, with the help of the search index where it asks for a rare label or assignee.
    pub async fn narrowed(&self, conn: &Conn, project: i64) -> Result<Self> {
        Ok(Self { among: tagged(conn, project, &self.labels, self.assignee.as_deref()).await?, ..self.clone() })
    }

    /// All but `query`, as a condition on the table of tasks, `t`.
    pub fn conditions(&self, params: &mut Params) -> String {
        let statuses: Vec<i16> = self.statuses().iter().map(|status| status.code()).collect();
        let due_before = self.overdue_on.into_iter().chain(self.due_before).min();
        let conditions = [
            Some("t.project = $1".to_owned()),
            self.ready.then(|| format!("{FREE} AND NOT {IMPORTING}")),
            self.needs_input.then(|| "t.needs_input".to_owned()),
            self.claimed.then(|| IS_CLAIMED.to_owned()),
            // Adding zero keeps the planner from choosing an index for it.
            (statuses.len() < Status::ALL.len()).then(|| format!("t.status + 0 = ANY({})", params.bind(statuses))),
            self.priority.map(|priority| format!("t.priority = {}", priority.code())),
            (!self.labels.is_empty()).then(|| format!("t.labels @> {}", params.bind(self.labels.clone()))),
            self.assignee.clone().map(|name| format!("lower(t.assignee) = lower({})", params.bind(name))),
            self.parent.map(|parent| format!("t.parent = {}", params.bind(parent))),
            due_before.map(|day| format!("t.due_date < {}", params.bind(day))),
            self.current_on.map(|day| {
                format!(
                    "(t.recurrence IS NULL OR t.created_by <> '{RECURRENCE}' OR (t.due_date > {}) IS NOT TRUE)",
                    params.bind(day)
                )
            }),
            self.changed_since.map(|time| format!("t.changed_at >= {}", params.bind(time))),
            self.ids
                .as_ref()
                .map(|ids| format!("t.id >= {} AND t.id < {}", params.bind(ids.start), params.bind(ids.end))),
        ];
        conditions.into_iter().flatten().join(" AND ")
    }

    /// A condition that leaves few rows, which are best found by their own index and then sorted.
    fn few(&self, params: &mut Params) -> Option<String> {
        match self {
            Self { parent: Some(parent), .. } => Some(format!("t.parent = {}", params.bind(*parent))),
            Self { claimed: true, .. } => Some(format!("t.project = $1 AND {IS_CLAIMED}")),
            Self { needs_input: true, .. } => Some("t.project = $1 AND t.needs_input".to_owned()),
            Self { among: Some(ids), .. } => {
                Some(format!("t.project = $1 AND t.id = ANY({})", params.bind(ids.clone())))
            }
            _ => None,
        }
    }

    /// The first `limit` tasks after `after`, as the `FROM` item `t`, which keeps their order.
    pub fn page(&self, params: &mut Params, after: Position, limit: usize) -> String {
        let (id, mut changed_from) = (params.bind(after.id), String::new());
        let (order, is_later) = match self.order() {
            Order::Id => ("t.id", format!("t.id > {id}")),
            Order::Ready => {
                let (priority, due) = (params.bind(after.priority), params.bind(after.due_date));
                (READY_ORDER, format!("({READY_ORDER}) > ({priority}, coalesce({due}, 'infinity'), {id})"))
            }
            Order::Due => {
                let due = format!("coalesce({}, '-infinity')", params.bind(after.due_date));
                ("t.due_date, t.id", format!("t.due_date >= {due} AND (t.due_date, t.id) > ({due}, {id})"))
            }
            Order::Changed => {
                changed_from = params.bind(after.changed_at.max(self.changed_since.unwrap_or_default()));
                ("t.changed_at, t.id", format!("(t.changed_at, t.id) > ({changed_from}, {id})"))
            }
        };
        let (conditions, statuses) = (self.conditions(params), self.statuses());
        let first = |rows: &str, more: &str| {
            format!("(SELECT * FROM {rows} t WHERE {conditions} AND {is_later}{more} ORDER BY {order} LIMIT {limit})")
        };
        let each_status = |is: fn(Status) -> String| -> Vec<String> {
            statuses.iter().map(|status| first("mcp_tasks.tasks", &format!(" AND {}", is(*status)))).collect()
        };
        // Each part is a sorted stretch of an index.
        let parts = match (self.few(params), self.order()) {
            (Some(few), _) => vec![first(&format!("(SELECT * FROM mcp_tasks.tasks t WHERE {few} OFFSET 0)"), "")],
            (None, Order::Id) if (1..Status::ALL.len()).contains(&statuses.len()) => each_status(has_status),
            (None, Order::Due) if !statuses.is_empty() => each_status(|status| format!("t.status = {}", status.code())),
            (None, Order::Changed) => {
                let unedited = format!(
                    "(SELECT t.* FROM (
                         SELECT * FROM mcp_tasks.arrivals WHERE project = $1 AND at >= {changed_from} ORDER BY at, first_id OFFSET 0
                     ) a, LATERAL (
                         SELECT * FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.id <= a.last_id
                             AND t.id >= greatest(a.first_id, CASE a.at WHEN {changed_from} THEN {id} + 1 END)
                         ORDER BY t.id OFFSET 0
                     ) t WHERE {conditions} AND t.version = 1 AND t.changed_at = a.at LIMIT {limit})"
                );
                vec![first("mcp_tasks.tasks", " AND t.version > 1"), unedited]
            }
            (None, _) => vec![first("mcp_tasks.tasks", "")],
        };
        let rows = match &parts[..] {
            [only] => only.clone(),
            _ => format!("(SELECT * FROM ({}) t ORDER BY {order} LIMIT {limit})", parts.join(" UNION ALL ")),
        };
        format!("{rows} t")
    }
}
