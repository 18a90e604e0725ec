//! What to find, as conditions in SQL.

use std::ops::Range;

use chrono::NaiveDate;
use itertools::Itertools;

use crate::domain::order::{Key, Order};
use crate::domain::record::RECURRENCE;
use crate::domain::task::{Priority, Status, TaskId, Time};
use crate::domain::text::fold_case;
use crate::store::Result;
use crate::store::db::Conn;
use crate::store::search::tagged;
use crate::store::sql::{IS_FREE, IS_IMPORTING, IS_OPEN, Params, descendants_of, each_task};

/// All that is given must hold.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub ready: bool,
    /// With `ready`: besides the tasks that are in no lane, only those in these.
    pub lanes: Option<Vec<String>>,
    pub open: bool,
    pub blocked: bool,
    pub deferred: bool,
    pub deleted: bool,
    pub needs_input: bool,
    pub claimed: bool,
    /// Leaves out what is under a cancelled task, and occurrences that are still to come.
    pub is_current: bool,
    /// Any of these; all if empty.
    pub statuses: Vec<Status>,
    pub priority: Option<Priority>,
    pub labels: Vec<String>,
    pub assignee: Option<String>,
    pub parent: Option<TaskId>,
    pub under: Option<TaskId>,
    pub due_before: Option<NaiveDate>,
    pub changed_since: Option<Time>,
    pub finished_since: Option<Time>,
    pub finished_before: Option<Time>,
    pub ids: Option<Range<TaskId>>,
    /// No other task can match.
    pub among: Option<Vec<TaskId>>,
    pub sort: Option<Order>,
}

/// `text` with the letters of `folded` in lower case. PostgreSQL's own `lower` depends on the database's locale.
fn sql_fold_case(params: &mut Params, text: &str, folded: &str) -> String {
    let pairs = folded.chars().filter(|letter| !letter.is_ascii()).unique();
    let (upper, lower): (String, String) =
        pairs.filter_map(|letter| Some((letter.to_uppercase().exactly_one().ok()?, letter))).unzip();
    let ascii = format!(r#"lower({text} COLLATE "C")"#);
    if upper.is_empty() { ascii } else { format!("translate({ascii}, {}, {})", params.bind(upper), params.bind(lower)) }
}

const CLAIMED: &str = "ARRAY(SELECT task FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed)";

impl Filter {
    pub fn table(&self) -> &'static str {
        if self.deleted { "deleted_tasks" } else { "tasks" }
    }

    pub fn is_about_finishing(&self) -> bool {
        self.finished_since.is_some() || self.finished_before.is_some()
    }

    pub fn order(&self) -> Order {
        let key = match self {
            Self { sort: Some(order), .. } => return *order,
            Self { ready: true, .. } => Key::Rank,
            Self { changed_since: Some(_), .. } => Key::ChangedAt,
            Self { due_before: Some(_), .. } => Key::DueDate,
            _ if self.is_about_finishing() => Key::CompletedAt,
            _ => Key::Id,
        };
        Order { key, is_reversed: false }
    }

    /// Those that a task may have.
    pub(super) fn statuses(&self) -> Vec<Status> {
        let is_open = self.open || self.blocked || self.deferred || self.needs_input;
        let is_wanted = |status: &&Status| {
            (self.statuses.is_empty() || self.statuses.contains(status))
                && (!is_open || status.is_open())
                && (!self.ready || matches!(status, Status::Todo | Status::InProgress))
                && (!self.is_about_finishing() || **status == Status::Done)
        };
        Status::ALL.iter().filter(is_wanted).copied().collect()
    }

    /// The same, with the help of the search index where it asks for a rare label or assignee.
    pub async fn narrowed(&self, conn: &Conn, project: i64) -> Result<Self> {
        if self.deleted || self.among.is_some() {
            return Ok(self.clone());
        }
        Ok(Self { among: tagged(conn, project, &self.labels, self.assignee.as_deref()).await?, ..self.clone() })
    }

    /// As a condition on the table of tasks, `t`.
    pub fn conditions(&self, params: &mut Params) -> String {
        let mut all = vec!["t.project = $1".to_owned()];
        let flags = [
            (self.ready, format!("{IS_FREE} AND NOT {IS_IMPORTING}")),
            (self.blocked, format!("t.blocked AND {IS_OPEN}")),
            (self.deferred, format!("t.held_until IS NOT NULL AND {IS_OPEN}")),
            (self.needs_input, format!("t.needs_input AND {IS_OPEN}")),
            (self.claimed, format!("t.id + 0 = ANY({CLAIMED})")),
            (self.is_current, format!("NOT t.abandoned AND (t.held_until IS NULL OR t.created_by <> '{RECURRENCE}')")),
        ];
        all.extend(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, condition)| condition));
        let statuses = self.statuses().into_iter().map(Status::code).collect_vec();
        if statuses.len() < Status::ALL.len() {
            all.push(format!("t.status + 0 = ANY({})", params.bind(statuses)));
        }
        all.extend(self.priority.map(|priority| format!("t.priority + 0 = {}", priority.code())));
        if !self.labels.is_empty() {
            let labels = self.labels.iter().map(|label| fold_case(label)).collect_vec();
            // The array's text spells a label "null" with quotes, so that folding it changes nothing else.
            let folded = sql_fold_case(params, "t.labels::text", &labels.concat());
            all.push(format!("t.labels IS NOT NULL AND ({folded})::text[] @> {}", params.bind(labels)));
        }
        if let Some(name) = self.assignee.as_deref().map(fold_case) {
            let folded = sql_fold_case(params, "t.assignee", &name);
            all.push(format!("{folded} = {}", params.bind(name)));
        }
        all.extend(self.parent.map(|parent| format!("t.parent + 0 = {}", params.bind(parent))));
        all.extend(self.under.map(|task| format!("t.id + 0 IN ({})", descendants_of(&params.bind(task)))));
        all.extend(self.due_before.map(|day| format!("t.due_date < {}", params.bind(day))));
        all.extend(self.changed_since.map(|time| format!("t.changed_at >= {}", params.bind(time))));
        all.extend(self.finished_since.map(|time| format!("t.completed_at >= {}", params.bind(time))));
        all.extend(self.finished_before.map(|time| format!("t.completed_at < {}", params.bind(time))));
        if let Some(Range { start, end }) = self.ids {
            all.push(format!("t.id >= {} AND t.id < {}", params.bind(start), params.bind(end)));
        }
        all.join(" AND ")
    }

    /// A query for tasks that are few, and so best found by their own index and then sorted, with the filter that
    /// remains to be applied to them.
    pub(super) fn few(&self, params: &mut Params) -> Option<(String, Self)> {
        let tasks = |condition: String| format!("SELECT * FROM mcp_tasks.{} t WHERE {condition}", self.table());
        let with_ids = |ids: &str| format!("SELECT t.* FROM {}", each_task(self.table(), ids));
        let rows = match self {
            Self { among: Some(ids), .. } => with_ids(&params.bind(ids.iter().copied().unique().collect_vec())),
            Self { deleted: true, .. } => tasks("t.project = $1".into()),
            Self { parent: Some(parent), .. } => tasks(format!("t.parent = {}", params.bind(*parent))),
            Self { claimed: true, .. } => with_ids(CLAIMED),
            Self { needs_input: true, .. } => tasks(format!("t.project = $1 AND t.needs_input AND {IS_OPEN}")),
            Self { under: Some(task), .. } => {
                let ids = descendants_of(&params.bind(*task));
                return Some((with_ids(&format!("ARRAY({ids})")), Self { under: None, ..self.clone() }));
            }
            _ => return None,
        };
        Some((rows, self.clone()))
    }
}
