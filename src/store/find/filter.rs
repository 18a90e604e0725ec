//! What to find, as SQL that is written for one index.

use std::ops::Range;

use chrono::{DateTime, NaiveDate};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::domain::task::{Priority, Status, TaskId, Time};
use crate::store::db::Param;
use crate::store::rows::{FREE, IMPORTING, READY_ORDER};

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

/// Conditions on the table of tasks, `t`, with their parameters.
pub struct Conditions {
    conditions: Vec<String>,
    params: Vec<Box<dyn Param + Send>>,
}

impl Conditions {
    /// `condition` has a `?` for each of `params`.
    pub fn add<const N: usize>(&mut self, condition: &str, params: [Box<dyn Param + Send>; N]) {
        let mut condition = condition.to_owned();
        for param in params {
            self.params.push(param);
            condition = condition.replacen('?', &format!("${}", self.params.len()), 1);
        }
        self.conditions.push(condition);
    }

    fn add_given<T: Param + Send + 'static>(&mut self, condition: &str, value: Option<T>) {
        if let Some(value) = value {
            self.add(condition, [Box::new(value)]);
        }
    }

    pub fn sql(&self) -> String {
        self.conditions.join(" AND ")
    }

    pub fn params(&self) -> Vec<&dyn Param> {
        self.params.iter().map(|param| &**param as &dyn Param).collect()
    }
}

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

    fn statuses(&self) -> impl Iterator<Item = i16> {
        let is_wanted = |status: &&Status| {
            (self.statuses.is_empty() || self.statuses.contains(status))
                && (self.overdue_on.is_none() || status.is_open())
        };
        Status::ALL.iter().filter(is_wanted).map(|status| status.code())
    }

    /// All but `query`.
    pub fn conditions(&self, project: i64) -> Conditions {
        let mut all = Conditions { conditions: Vec::new(), params: Vec::new() };
        all.add("t.project = ?", [Box::new(project)]);
        if self.ready {
            all.add(&format!("{FREE} AND NOT {IMPORTING}"), []);
        }
        if self.needs_input {
            all.add("t.needs_input", []);
        }
        if self.claimed {
            all.add("t.id = ANY(ARRAY(SELECT task FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed))", []);
        }
        if self.statuses().count() < Status::ALL.len() {
            all.add("t.status + 0 = ANY(?)", [Box::new(self.statuses().collect::<Vec<_>>())]);
        }
        all.add_given("t.priority = ?", self.priority.map(Priority::code));
        all.add_given("t.labels @> ?", Some(self.labels.clone()).filter(|labels| !labels.is_empty()));
        all.add_given("lower(t.assignee) = lower(?)", self.assignee.clone());
        all.add_given("t.parent = ?", self.parent);
        all.add_given("t.due_date < ?", self.overdue_on.into_iter().chain(self.due_before).min());
        all.add_given("t.changed_at >= ?", self.changed_since);
        if let Some(ids) = &self.ids {
            all.add("t.id >= ? AND t.id < ?", [Box::new(ids.start), Box::new(ids.end)]);
        }
        all
    }

    /// The first `limit` rows of `t` after `after`, as a `FROM` item that keeps their order.
    pub fn page(&self, project: i64, after: Position, limit: usize) -> (String, Conditions) {
        let (mut all, id) = (self.conditions(project), Box::new(after.id));
        let order = match self.order() {
            Order::Id => {
                all.add("t.id > ?", [id]);
                "t.id"
            }
            Order::Ready => {
                let condition = format!("({READY_ORDER}) > (?, coalesce(?, 'infinity'), ?)");
                all.add(&condition, [Box::new(after.priority), Box::new(after.due_date), id]);
                READY_ORDER
            }
            Order::Due => {
                let condition =
                    "t.due_date >= coalesce(?, '-infinity') AND (t.due_date, t.id) > (coalesce(?, '-infinity'), ?)";
                all.add(condition, [Box::new(after.due_date), Box::new(after.due_date), id]);
                "t.due_date, t.id"
            }
            Order::Changed => {
                all.add(
                    "t.changed_at > '-infinity' AND (t.changed_at, t.id) > (?, ?)",
                    [Box::new(after.changed_at), id],
                );
                "t.changed_at, t.id"
            }
        };
        let conditions = all.sql();
        let first = |more: &str| {
            format!("(SELECT * FROM mcp_tasks.tasks t WHERE {conditions}{more} ORDER BY {order} LIMIT {limit})")
        };
        let is_narrow = self.parent.is_some() || self.needs_input || self.claimed;
        let has_status_index = match self.order() {
            Order::Id => self.statuses().count() < Status::ALL.len(),
            order => order == Order::Due,
        };
        let rows = if is_narrow {
            // These few rows are best found by their own index and then sorted.
            let narrow = match self {
                Self { parent: Some(parent), .. } => {
                    all.add("t.parent = ?", [Box::new(*parent)]);
                    format!("t.parent = ${} AND t.project + 0 = $1", all.params.len())
                }
                Self { claimed: true, .. } => {
                    "t.project = $1 AND t.id = ANY(ARRAY(SELECT task FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed))".into()
                }
                _ => "t.project = $1 AND t.needs_input".into(),
            };
            format!("(SELECT * FROM (SELECT * FROM mcp_tasks.tasks t WHERE {narrow} OFFSET 0) t WHERE {conditions})")
        } else if has_status_index && self.statuses().next().is_some() {
            // Each status is a sorted stretch of the index.
            let id_index = if self.order() == Order::Id { " AND t.id > 0" } else { "" };
            format!(
                "({})",
                self.statuses().map(|status| first(&format!(" AND t.status = {status}{id_index}"))).join(" UNION ALL ")
            )
        } else {
            first("")
        };
        (format!("(SELECT * FROM {rows} t ORDER BY {order} LIMIT {limit}) t"), all)
    }
}
