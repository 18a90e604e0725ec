//! Finding tasks by their fields and their words.

mod brief;
mod filter;

use chrono::DateTime;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::brief::{BRIEF_COLUMNS, Brief};
use self::filter::Order;
pub use self::filter::{Filter, Params, Position};
use super::db::Conn;
use super::rows::{Columns, firsts};
use super::search::{Candidates, is_among, may_hold, read_texts, text_columns};
use super::{Result, Store};
use crate::domain::cursor;
use crate::domain::fit::size;
use crate::domain::project::Project;
use crate::domain::search::Query;
use crate::domain::task::{TaskId, Time};

const PAGE_BYTES: usize = 9_700;
/// More than this never fit on a page.
const PAGE_TASKS: usize = 500;
const LISTED_DELETED: usize = 100;

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub tasks: Vec<Brief>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// Nothing matched the query as typed, so these match near spellings.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub near_spellings: bool,
    /// Pass it as the next `changedSince`, and no change is missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Time>,
    /// Tasks deleted since `changedSince`; they follow the last of `tasks`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<TaskId>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Cursor {
    order: Order,
    after: Position,
    near_spellings: bool,
    as_of_microseconds: Option<i64>,
    /// Set once the tasks are all listed.
    after_deleted: Option<TaskId>,
}

/// Tasks up to a count and a size.
struct Page {
    tasks: Vec<Brief>,
    limit: usize,
    room: usize,
    last: Position,
    has_more: bool,
}

impl Page {
    /// Says whether there was room.
    fn push(&mut self, brief: Brief, changed_at: Time) -> bool {
        let bytes = size(&brief) + 1;
        self.has_more = self.tasks.len() == self.limit || bytes > self.room;
        if !self.has_more {
            self.last =
                Position { id: brief.id, priority: brief.priority.code(), due_date: brief.due_date, changed_at };
            self.room -= bytes;
            self.tasks.push(brief);
        }
        !self.has_more
    }
}

impl Store {
    pub async fn find(&self, project: &Project, filter: &Filter, limit: usize, cursor: Option<&str>) -> Result<Found> {
        let order = filter.order();
        let start = Cursor {
            order,
            after: Position::START,
            near_spellings: false,
            as_of_microseconds: None,
            after_deleted: None,
        };
        let mut place = cursor::decode(cursor)?.unwrap_or(start);
        if place.order != order {
            return Err(cursor::mismatch(cursor.unwrap_or_default()));
        }
        let conn = self.db.conn().await?;
        if filter.changed_since.is_some() && cursor.is_none() {
            place.as_of_microseconds = Some(watermark(&conn).await?.timestamp_micros());
        }
        let filter = &filter.narrowed(&conn, project.key).await?;
        let mut page = Page {
            tasks: Vec::new(),
            limit: limit.min(PAGE_TASKS),
            room: PAGE_BYTES,
            last: place.after,
            has_more: false,
        };
        match filter.query.as_deref().map(Query::parse) {
            _ if place.after_deleted.is_some() => {}
            None => read_page(&conn, project, filter, &mut page).await?,
            Some(mut query) => {
                if !place.near_spellings {
                    search(&conn, project, filter, &query, &mut page).await?;
                }
                if (place.near_spellings || (page.tasks.is_empty() && cursor.is_none())) && query.loosen() {
                    search(&conn, project, filter, &query, &mut page).await?;
                    place.near_spellings = !page.tasks.is_empty();
                }
                page.tasks.sort_by_cached_key(|task| !query.matches([task.title.as_str()]));
            }
        }
        place.after = page.last.for_order(order);
        let mut deleted = Vec::new();
        if let Some(since) = filter.changed_since.filter(|_| !page.has_more) {
            deleted = deleted_since(&conn, project, since, place.after_deleted.unwrap_or(0)).await?;
            let fitting = deleted.len().min(LISTED_DELETED).min(page.room / 21);
            page.has_more = fitting < deleted.len();
            deleted.truncate(fitting);
            place.after_deleted = deleted.last().copied().or(place.after_deleted).or(Some(0));
        }
        Ok(Found {
            tasks: page.tasks,
            next_cursor: page.has_more.then(|| cursor::encode(&place)),
            near_spellings: place.near_spellings,
            as_of: place.as_of_microseconds.and_then(DateTime::from_timestamp_micros),
            deleted,
        })
    }
}

async fn read_page(conn: &Conn, project: &Project, filter: &Filter, page: &mut Page) -> Result<()> {
    let mut params = Params::of(project.key);
    let rows = filter.page(&mut params, page.last, page.limit + 1);
    let sql = format!("SELECT {}, t.changed_at FROM {rows}", *BRIEF_COLUMNS);
    for mut row in conn.rows(&sql, &params.all()).await?.iter().map(Columns::of) {
        if !page.push(Brief::read(&mut row), row.take()) {
            break;
        }
    }
    Ok(())
}

async fn search(conn: &Conn, project: &Project, filter: &Filter, query: &Query, page: &mut Page) -> Result<()> {
    if query.terms.is_empty() {
        return Ok(());
    }
    let ids = filter.ids.clone().unwrap_or(0..TaskId::MAX);
    let mut candidates = Candidates::of(conn, project.key, query, ids.start.max(page.last.id + 1)..ids.end).await?;
    let mut most = page.limit + 1;
    loop {
        let ids = candidates.peek(conn, most).await?;
        let Some(mut unread) = ids.last().map(|last| last + 1) else { return Ok(()) };
        let mut params = Params::of(project.key);
        // A search that goes on this long is reading tasks that are not indexed yet.
        let longest = query.terms.iter().filter(|term| term.slips == 0).max_by_key(|term| term.start.len());
        let sieve = longest.filter(|_| most > page.limit + 1).map(|term| may_hold(&params.bind(term.start.clone())));
        let sql = format!(
            "SELECT t.id, {}, {} FROM (
                 SELECT * FROM mcp_tasks.tasks t WHERE project = $1 AND {} OFFSET 0
             ) t WHERE {} AND {} ORDER BY t.id + 0",
            text_columns(),
            *BRIEF_COLUMNS,
            is_among(&ids, &params.bind(ids.clone())),
            filter.conditions(&mut params),
            sieve.as_deref().unwrap_or("true"),
        );
        let rows = conn.rows(&sql, &params.all()).await?;
        for mut row in rows.iter().map(Columns::of) {
            let id = row.take();
            let Some(texts) = read_texts(&mut row) else {
                unread = id;
                break;
            };
            if query.matches(texts.all()) && !page.push(Brief::read(&mut row), DateTime::UNIX_EPOCH) {
                return Ok(());
            }
        }
        if rows.is_empty() {
            // A common word may lead through many tasks that the other conditions rule out.
            let mut params = Params::of(project.key);
            let next = filter.page(&mut params, Position { id: unread - 1, ..Position::START }, 1);
            let Some(next) = conn.opt(&format!("SELECT t.id FROM {next}"), &params.all()).await? else { return Ok(()) };
            unread = next.get(0);
        }
        candidates.skip_to(unread);
        most = (most * 4).min(2048);
    }
}

/// No transaction that commits later can have stamped a row with an earlier time.
async fn watermark(conn: &Conn) -> Result<Time> {
    let sql = "SELECT least(now(), min(xact_start)) FROM pg_stat_activity
               WHERE datname = current_database() AND backend_type = 'client backend'";
    Ok(conn.one(sql, &[]).await?.get(0))
}

async fn deleted_since(conn: &Conn, project: &Project, since: Time, after: TaskId) -> Result<Vec<TaskId>> {
    let sql = format!(
        "SELECT id FROM mcp_tasks.deleted_tasks WHERE project = $1 AND changed_at >= $2 AND id > $3
         ORDER BY id LIMIT {LISTED_DELETED} + 1"
    );
    Ok(firsts(conn.rows(&sql, &[&project.key, &since, &after]).await?))
}
