//! Reading tasks in full, a page at a time.

mod explain;
mod lookup;
mod sections;

use std::collections::HashMap;
use std::sync::LazyLock;

use mcp_actors::group::Grouped;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::explain::{Obstacles, explain_missing, why_not_ready};
pub use self::lookup::Lookups;
use self::lookup::{OnDemand, blocked_by, look_up};
use self::sections::{HistoryEntry, Part, Place, Section};
use super::claims::Holder;
use super::db::{Conn, Row};
use super::find::{BRIEF_COLUMNS, Brief};
use super::rows::{Columns, TASK_COLUMNS};
use super::{Caller, Result, Store};
use crate::domain::cursor;
use crate::domain::fit::{cut_list, fit, size};
use crate::domain::project::Project;
use crate::domain::task::{Note, Status, Task, TaskId};

const PAGE_BYTES: usize = 39_000;
/// What is left of a page is for details, notes and history.
const FIELDS_BYTES: usize = 28_000;
const PAGE_TASKS: usize = 100;
const LISTED_CHILDREN: usize = 50;
const LISTED_BLOCKED: usize = 100;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Full {
    #[serde(flatten)]
    pub task: Task,
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_ready: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<Holder>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Brief>,
    /// mcp-tasks-find with `parent` lists them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_count: Option<i64>,
    /// The tasks that name this one as a blocker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks_count: Option<i64>,
    pub notes: Vec<Part<Note>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Part<HistoryEntry>>,
}

impl Full {
    fn bare(task: Task) -> Self {
        let (not_ready, claim, children, child_count, blocks, blocks_count, notes, history) = Default::default();
        Self { task, ready: false, not_ready, claim, children, child_count, blocks, blocks_count, notes, history }
    }
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gotten {
    pub tasks: Vec<Full>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_found: Vec<TaskId>,
    /// Call again with the same ids and this as `cursor` for the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    /// Into the call's ids.
    index: usize,
    within: Option<Place>,
}

/// One task with its details. It must exist.
pub async fn read_task(conn: &Conn, project: &Project, id: TaskId) -> Result<Task> {
    static SQL: LazyLock<String> = LazyLock::new(|| {
        format!("SELECT {}, t.details FROM mcp_tasks.tasks t WHERE t.project = $1 AND t.id = $2", *TASK_COLUMNS)
    });
    match conn.opt(&SQL, &[&project.key, &id]).await? {
        Some(row) => Ok(Columns::of(&row).task_with_details(project)),
        None => Err(explain_missing(conn, project, id).await),
    }
}

impl Store {
    pub async fn get(&self, caller: &Caller, ids: &[TaskId], history: bool, cursor: Option<&str>) -> Result<Gotten> {
        let Cursor { index: first, mut within } = cursor::decode(cursor)?.unwrap_or_default();
        let wanted = ids.get(first..).unwrap_or_default();
        let wanted = &wanted[..wanted.len().min(PAGE_TASKS)];
        let (db, project) = (OnDemand::new(&self.db), caller.project.key);
        let details_from = within.filter(|place| place.section == Section::Details).map_or(0, |place| place.offset);
        let rows = match (wanted, details_from) {
            ([id], 0) => {
                let lookups = self.lookups.get_or(|| Grouped::start(Lookups(self.db.clone()), None));
                lookups.submit((project, *id)).await?.into_iter().collect()
            }
            _ => look_up(db.conn().await?, project, wanted, details_from).await?,
        };
        if rows.is_empty() && ids.len() == wanted.len() && !ids.is_empty() {
            return Err(explain_missing(db.conn().await?, &caller.project, ids[0]).await);
        }
        let rows: HashMap<TaskId, &Row> = rows.iter().map(|row| (row.get(0), row)).collect();

        let (mut page, mut room) = (Gotten::default(), PAGE_BYTES);
        let mut next = Cursor { index: first + wanted.len(), within: None };
        for (index, id) in (first..).zip(wanted) {
            let from = within.take();
            let Some(row) = rows.get(id) else {
                page.not_found.push(*id);
                room = room.saturating_sub(size(id) + 1);
                continue;
            };
            let (full, rest) = read_full(&db, caller, row, history, from, &mut room).await?;
            // A task is split only if it does not fit on a page of its own.
            if (rest.is_some() || room == 0) && !page.tasks.is_empty() {
                next = Cursor { index, within: None };
                break;
            }
            page.tasks.push(full);
            if rest.is_some() {
                next = Cursor { index, within: rest };
                break;
            }
        }
        page.next_cursor = (next.index < ids.len()).then(|| cursor::encode(&next));
        Ok(page)
    }
}

/// Returns as much of the task as fits in `room`, and where the rest starts.
async fn read_full(
    db: &OnDemand<'_>,
    caller: &Caller,
    row: &Row,
    history: bool,
    from: Option<Place>,
    room: &mut usize,
) -> Result<(Full, Option<Place>)> {
    let (project, mut row) = (caller.project.key, Columns::of(row));
    let (task, details) = (row.task(&caller.project), row.take::<Option<&str>>());
    let (id, status, needs_input) = (task.id, task.status, task.needs_input);
    let obstacles = Obstacles { blocked: row.take(), waiting: row.take(), is_importing: row.take(), needs_input };
    let [has_claim, has_children, has_notes] = std::array::from_fn(|_| row.take());
    let is_first_part = from.is_none();

    let mut full = Full::bare(task);
    if status == Status::Todo && obstacles.exist() {
        full.not_ready = why_not_ready(db.conn().await?, project, id, obstacles).await?;
    }
    full.ready = status == Status::Todo && full.not_ready.is_none();
    if has_claim {
        full.claim = Holder::of(db.conn().await?, caller, id).await?;
    }
    if has_children && is_first_part {
        (full.children, full.child_count) = children(db.conn().await?, project, id).await?;
    }
    if is_first_part {
        full.blocks = row.list();
    }
    if full.blocks.len() == LISTED_BLOCKED {
        let count = format!("SELECT count(*) {}", blocked_by("$2"));
        full.blocks_count = Some(db.conn().await?.one(&count, &[&project, &id]).await?.get(0));
    }
    let (mut bytes, limit) = (size(&full), if is_first_part { FIELDS_BYTES } else { 4_000 });
    if bytes > limit {
        full = fit(full, limit, |full, bytes| {
            // Children can be listed by other means, so they give way first.
            cut_list(&mut full.children, bytes / 4);
            full.task.cut(bytes);
        });
        bytes = size(&full);
    }
    // The names of the fields that are still to come take room too.
    *room = room.saturating_sub(bytes + 48);

    let mut reader = sections::Reader { db, project, task: id, room, from: from.unwrap_or_default(), rest: None };
    full.task.details = details.and_then(|details| reader.details(details));
    if has_notes {
        full.notes = reader.notes().await?;
    }
    if history {
        full.history = reader.history().await?;
    }
    // With all of its details here, it can be sent back without harm.
    full.task.truncated |= [from, reader.rest].iter().flatten().any(|place| place.section == Section::Details);
    Ok((full, reader.rest))
}

/// Open children come first.
async fn children(conn: &Conn, project: i64, id: TaskId) -> Result<(Vec<Brief>, Option<i64>)> {
    let all = "FROM mcp_tasks.tasks t WHERE t.parent = $2 AND t.project + 0 = $1";
    let first = format!("SELECT {} {all} ORDER BY t.status > 1, t.id + 0 LIMIT {LISTED_CHILDREN}", *BRIEF_COLUMNS);
    let (count, params) = (format!("SELECT count(*) {all}"), [&project as _, &id as _]);
    let (rows, count) = tokio::try_join!(conn.rows(&first, &params), conn.one(&count, &params))?;
    let children = rows.iter().map(|row| Brief { parent: None, ..Brief::read(&mut Columns::of(row)) });
    Ok((children.collect(), Some(count.get(0))))
}
