//! Reading each order along its indexes.

use chrono::NaiveDate;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::filter::Filter;
use crate::domain::order::{Key, Order};
use crate::domain::readiness::Rank;
use crate::domain::task::{Priority, Status, TaskId, Time};
use crate::store::sql::{self, DONE, IS_SINGLE, MEDIUM, Params, READY_ORDER, has_status};

/// A task's place in an order. What that order does not use is left empty, as each byte of a cursor costs tokens.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    pub id: TaskId,
    urgency: i16,
    priority: i16,
    due_date: Option<NaiveDate>,
    #[serde(with = "chrono::serde::ts_microseconds_option")]
    time: Option<Time>,
}

impl Position {
    /// What [`Self::read`] reads besides the columns of a brief.
    pub const COLUMNS: &str = "t.urgency, t.changed_at, t.updated_at";

    pub fn of_id(id: TaskId) -> Self {
        Self { id, ..Self::default() }
    }

    pub fn of_rank(Rank { id, urgency, priority, due_date, .. }: Rank) -> Self {
        Self { id, urgency: urgency.code(), priority: priority.code(), due_date, time: None }
    }

    pub fn read(row: &tokio_postgres::Row, key: Key) -> Self {
        let plain = Self::of_id(row.get("id"));
        match key {
            Key::Id => plain,
            Key::Rank => {
                Self::of_rank(Rank::new(plain.id, row.get("urgency"), row.get("priority"), row.get("due_date")))
            }
            Key::Priority => Self { priority: row.get("priority"), ..plain },
            Key::DueDate => Self { due_date: row.get("due_date"), ..plain },
            Key::ChangedAt => Self { time: row.get("changed_at"), ..plain },
            Key::UpdatedAt => Self { time: row.get("updated_at"), ..plain },
            Key::CompletedAt => Self { time: row.get("completed_at"), ..plain },
        }
    }
}

impl Filter {
    /// The first `limit` tasks after `after`, as the `FROM` item `t`, which keeps their order.
    pub fn page(&self, params: &mut Params, after: Option<Position>, limit: usize) -> String {
        let (few, filter) = self.few(params).map_or((None, self.clone()), |(rows, rest)| (Some(rows), rest));
        let (conditions, limit) = (filter.conditions(params), params.bind(limit as i64));
        let mut page = Page { filter: &filter, order: self.order(), few, conditions, limit, params };
        match &page.stretches(after)[..] {
            [only] => format!("{only} t"),
            // PostgreSQL reads the next stretch only if the earlier ones have not filled the page.
            stretches => format!("(SELECT * FROM ({}) t LIMIT {}) t", stretches.join(" UNION ALL "), page.limit),
        }
    }
}

struct Page<'a> {
    filter: &'a Filter,
    order: Order,
    few: Option<String>,
    conditions: String,
    limit: String,
    params: &'a mut Params,
}

impl Page<'_> {
    /// Subqueries whose tasks follow each other.
    fn stretches(&mut self, after: Option<Position>) -> Vec<String> {
        let after_id = after.map(|after| after.id);
        match self.order.key {
            Key::Id => {
                let narrowing = self.filter.priority.map_or("true".to_owned(), has_priority);
                vec![self.by_id(&narrowing, after_id)]
            }
            Key::Rank => vec![self.by_rank(after)],
            Key::Priority => {
                let mut priorities = Priority::ALL.to_vec();
                if self.order.is_reversed {
                    priorities.reverse();
                }
                let left = priorities
                    .into_iter()
                    .skip_while(|priority| after.is_some_and(|after| after.priority != priority.code()));
                let stretch = |(at, priority)| self.by_id(&has_priority(priority), after_id.filter(|_| at == 0));
                let stretches = left.enumerate().map(stretch).collect_vec();
                if stretches.is_empty() { vec![self.by_id("false", None)] } else { stretches }
            }
            Key::DueDate => {
                let statuses = self.filter.statuses().into_iter().map(|status| format!("t.status = {}", status.code()));
                let from = after.map(|after| after.due_date.map(|day| self.params.bind(day)));
                self.with_nulls_last("t.due_date", statuses.collect(), from, after_id, self.filter.due_before.is_none())
            }
            Key::CompletedAt => {
                let from = after.map(|after| after.time.map(|time| self.params.bind(time)));
                let indexed = vec![format!("t.status + 0 = {DONE}")];
                self.with_nulls_last("t.completed_at", indexed, from, after_id, !self.filter.is_about_finishing())
            }
            Key::ChangedAt => vec![self.by_time("changed_at", "at", IS_SINGLE, after)],
            Key::UpdatedAt => {
                vec![self.by_time("updated_at", "updated_at", "(t.version + 0 > 1 OR NOT t.in_bulk)", after)]
            }
        }
    }

    fn later(&self) -> char {
        if self.order.is_reversed { '<' } else { '>' }
    }

    fn ordering(&self, columns: &[&str]) -> String {
        columns.iter().map(|column| format!("{column}{}", if self.order.is_reversed { " DESC" } else { "" })).join(", ")
    }

    fn first(&self, condition: &str, order: &str) -> String {
        let rows =
            self.few.as_ref().map_or(format!("mcp_tasks.{}", self.filter.table()), |few| format!("({few} OFFSET 0)"));
        let Self { conditions, limit, .. } = self;
        let matching = format!("SELECT * FROM {rows} t WHERE {conditions} AND {condition}");
        match (self.order.key, order.split_once(", ")) {
            // Their indexes lack the id. Asked for the whole order at once, PostgreSQL would sort every match.
            (Key::DueDate | Key::CompletedAt, Some((indexed, _))) => format!(
                "(SELECT * FROM ({matching} ORDER BY {indexed} FETCH FIRST ({limit}) ROWS WITH TIES) t
                  ORDER BY {order} LIMIT {limit})"
            ),
            _ => format!("({matching} ORDER BY {order} LIMIT {limit})"),
        }
    }

    /// The first tasks for which `condition` holds. Each of `indexed` selects an index, and together they cover all.
    fn merged(&self, condition: &str, order: &str, indexed: Vec<String>, others: Option<String>) -> String {
        if self.few.is_some() || indexed.is_empty() {
            return self.first(condition, order);
        }
        let parts = indexed
            .iter()
            .map(|part| self.first(&format!("{condition} AND {part}"), order))
            .chain(others)
            .collect_vec();
        match &parts[..] {
            [only] => only.clone(),
            _ => format!("(SELECT * FROM ({}) t ORDER BY {order} LIMIT {})", parts.join(" UNION ALL "), self.limit),
        }
    }

    fn by_id(&mut self, condition: &str, after: Option<TaskId>) -> String {
        let start = self.params.bind(after.unwrap_or(if self.order.is_reversed { TaskId::MAX } else { 0 }));
        let statuses = self.filter.statuses();
        let has_own_index = self.filter.blocked || self.filter.deferred || condition.contains("<>");
        let is_by_status = statuses.len() < Status::ALL.len() && !has_own_index;
        let indexed = statuses.into_iter().filter(|_| is_by_status).map(has_status).collect();
        self.merged(&format!("{condition} AND t.id {} {start}", self.later()), &self.ordering(&["t.id"]), indexed, None)
    }

    fn by_rank(&mut self, after: Option<Position>) -> String {
        let is_later = after.map_or("true".to_owned(), |Position { id, urgency, priority, due_date, .. }| {
            let (urgency, priority) = (self.params.bind(urgency), self.params.bind(priority));
            let (due_date, id) = (self.params.bind(due_date), self.params.bind(id));
            format!("({READY_ORDER}) > ({urgency}, {priority}, coalesce({due_date}, 'infinity'), {id})")
        });
        let lanes = match &self.filter.lanes {
            None => Some(sql::lanes()),
            Some(lanes) => (!lanes.is_empty()).then(|| self.params.bind(lanes.clone())),
        };
        let in_lanes = lanes.map(|lanes| {
            let first = self.first(&format!("{is_later} AND t.lane = lanes.name"), READY_ORDER);
            format!(r#"(SELECT t.* FROM (SELECT unnest({lanes}) COLLATE "C") lanes (name), LATERAL {first} t)"#)
        });
        self.merged(&is_later, READY_ORDER, vec!["t.lane IS NULL".to_owned()], in_lanes)
    }

    /// `from` is the key of the last task, if there was a last task and it had one.
    fn with_nulls_last(
        &mut self,
        column: &str,
        indexed: Vec<String>,
        from: Option<Option<String>>,
        after_id: Option<TaskId>,
        may_be_null: bool,
    ) -> Vec<String> {
        let (later, order) = (self.later(), self.ordering(&[column, "t.id"]));
        let mut stretches = Vec::new();
        match &from {
            None => stretches.push(self.merged(&format!("{column} IS NOT NULL"), &order, indexed, None)),
            Some(Some(key)) => {
                let id = self.params.bind(after_id);
                let is_later = format!("{column} {later}= {key} AND ({column}, t.id) {later} ({key}, {id})");
                stretches.push(self.merged(&is_later, &order, indexed, None));
            }
            Some(None) => {}
        }
        if may_be_null || stretches.is_empty() {
            stretches.push(self.by_id(&format!("{column} IS NULL"), after_id.filter(|_| from == Some(None))));
        }
        stretches
    }

    /// Tasks that came in bulk and were never edited are in no index by time. Their arrivals have it, in `shared`.
    fn by_time(&mut self, column: &str, shared: &str, is_indexed: &str, after: Option<Position>) -> String {
        let (later, is_reversed) = (self.later(), self.order.is_reversed);
        let since = self.filter.changed_since.filter(|_| column == "changed_at");
        let time = self.params.bind(after.and_then(|after| after.time).or(since));
        let time = format!("coalesce({time}, '{}infinity')", if is_reversed { "" } else { "-" });
        let id = self.params.bind(after.map_or(if is_reversed { TaskId::MAX } else { 0 }, |after| after.id));
        let (arrivals, ids) = (self.ordering(&[shared, "first_id"]), self.ordering(&["t.id"]));
        let beyond_all = if is_reversed { TaskId::MAX } else { 0 };
        let in_bulk = format!(
            "(SELECT t.* FROM (
                 SELECT * FROM mcp_tasks.arrivals WHERE project = $1 AND {shared} {later}= {time} ORDER BY {arrivals} OFFSET 0
             ) a, LATERAL (
                 SELECT * FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.id BETWEEN a.first_id AND a.last_id
                     AND t.id {later} CASE a.{shared} WHEN {time} THEN {id} ELSE {beyond_all} END
                 ORDER BY {ids} OFFSET 0
             ) t WHERE {} AND NOT {IS_SINGLE} AND t.changed_at = a.at LIMIT {})",
            self.conditions, self.limit
        );
        let order = self.ordering(&[&format!("t.{column}"), "t.id"]);
        self.merged(
            &format!("(t.{column}, t.id) {later} ({time}, {id})"),
            &order,
            vec![is_indexed.to_owned()],
            Some(in_bulk),
        )
    }
}

/// For all but `MEDIUM`, this selects `tasks_by_priority`.
fn has_priority(priority: Priority) -> String {
    match priority {
        Priority::Medium => format!("t.priority + 0 = {MEDIUM}"),
        _ => format!("t.priority = {} AND t.priority + 0 <> {MEDIUM}", priority.code()),
    }
}
