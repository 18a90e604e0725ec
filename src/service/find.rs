//! `mcp-tasks-find`

use std::collections::HashMap;

use chrono::DateTime;
use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Result, Service};
use crate::domain::brief::Brief;
use crate::domain::fit::size;
use crate::domain::project::Project;
use crate::domain::reference::TaskRef;
use crate::domain::search::Query;
use crate::domain::task::{TaskId, Time, is_default};
use crate::domain::{cursor, limits};
use crate::store::db::Conn;
use crate::store::find::{self, Filter, Key, Order, Position};
use crate::store::projects;
use crate::store::search::{Search, Tier};

const PAGE_BYTES: usize = 9_700;
/// More than this never fit on a page.
const PAGE_TASKS: usize = 500;
const LISTED_DELETED: usize = 100;
/// A search in another order than the best match's reads all its matches for each page.
const SORTED_MATCHES: usize = 50_000;

#[derive(Default)]
pub struct Finding<'a> {
    pub query: Option<String>,
    pub filter: Filter,
    pub limit: usize,
    pub cursor: Option<&'a str>,
    pub with_total: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub tasks: Vec<Brief>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    /// Counting stops at 10,001.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<i64>,
    /// Nothing matched the query as typed, so these match near spellings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub near_spellings: bool,
    /// Pass it as the next `changedSince`, and no change is missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<Time>,
    /// Tasks deleted since `changedSince`; they follow the last of `tasks`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<TaskId>,
}

/// A task's place in a listing.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place {
    position: Position,
    /// In a listing by best match.
    tier: Option<Tier>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Cursor {
    /// `None` is by best match.
    order: Option<Order>,
    after: Option<Place>,
    near_spellings: bool,
    as_of_microseconds: Option<i64>,
    /// Set once the tasks are all listed.
    after_deleted: Option<TaskId>,
}

impl Service {
    pub async fn find(
        &self,
        project: &Project,
        Finding { query, filter, limit, cursor, with_total }: Finding<'_>,
    ) -> Result<Found> {
        let order = (query.is_none() || filter.sort.is_some()).then(|| filter.order());
        let mut place = cursor::decode(cursor)?.unwrap_or(Cursor { order, ..Cursor::default() });
        if place.order != order {
            return Err(cursor::mismatch(cursor.unwrap_or_default()));
        }
        let named = match query.as_deref().and_then(|query| query.parse().ok()) {
            Some(TaskRef::Ref(name)) => self.ids_of_refs(project, vec![&name]).await?.remove(&name),
            id => id.map(|id| id.id()),
        };
        let mut conn = self.store.db.conn().await?;
        if (filter.ready || filter.deferred) && find::has_due(&conn, project).await? {
            drop(conn);
            Box::pin(self.editor.judge_due_tasks(project)).await;
            conn = self.store.db.conn().await?;
        }
        if filter.changed_since.is_some() && cursor.is_none() {
            place.as_of_microseconds = Some(find::watermark(&conn).await?.timestamp_micros());
        }
        let (filter, limit) = (filter.narrowed(&conn, project.key).await?, limit.min(PAGE_TASKS));
        let mut lister =
            Lister { conn: &conn, project, filter: &filter, query: query.as_deref().map(Query::parse), named };
        if place.near_spellings {
            lister.loosen();
        }
        let mut listed =
            if place.after_deleted.is_some() { Vec::new() } else { lister.page(place.after, limit + 1).await? };
        if listed.is_empty() && cursor.is_none() && lister.loosen() {
            listed = lister.page(None, limit + 1).await?;
            place.near_spellings = !listed.is_empty();
        }
        if listed.is_empty() {
            projects::check_name(&conn, project).await?;
        }

        let (mut found, mut room, mut has_more) = (Found::default(), PAGE_BYTES, false);
        for (brief, own_place) in listed {
            let bytes = size(&brief) + 1;
            has_more = found.tasks.len() == limit || bytes > room;
            if has_more {
                break;
            }
            room -= bytes;
            place.after = Some(own_place);
            found.tasks.push(brief);
        }
        if let Some(since) = filter.changed_since.filter(|_| !has_more && !filter.deleted) {
            found.deleted =
                find::deleted_since(&conn, project, since, place.after_deleted.unwrap_or(0), LISTED_DELETED + 1)
                    .await?;
            let fitting = LISTED_DELETED.min(room / 21);
            has_more = fitting < found.deleted.len();
            found.deleted.truncate(fitting);
            place.after_deleted = found.deleted.last().copied().or(place.after_deleted).or(Some(0));
        }
        Ok(Found {
            next_cursor: has_more.then(|| cursor::encode(&place)),
            total: if with_total { Some(lister.count().await?) } else { None },
            near_spellings: place.near_spellings,
            as_of: place.as_of_microseconds.and_then(DateTime::from_timestamp_micros),
            ..found
        })
    }
}

struct Lister<'a> {
    conn: &'a Conn,
    project: &'a Project,
    filter: &'a Filter,
    query: Option<Query>,
    named: Option<TaskId>,
}

impl Lister<'_> {
    /// Also takes near spellings from now on. Says whether that makes a difference.
    fn loosen(&mut self) -> bool {
        self.query.as_mut().is_some_and(Query::loosen)
    }

    fn search(&self) -> Option<Search<'_>> {
        let Self { conn, project, filter, query, named } = self;
        Some(Search { conn, project, filter, query: query.as_ref()?, named: *named })
    }

    async fn page(&self, after: Option<Place>, limit: usize) -> Result<Vec<(Brief, Place)>> {
        let Some(search) = self.search() else { return self.sorted(self.filter, after, limit).await };
        let among = |matches: &[(Tier, TaskId)]| Filter {
            among: Some(matches.iter().map(|(_, id)| *id).collect()),
            ..self.filter.clone()
        };
        if self.filter.sort.is_some() {
            let matches = search.ranked(None, SORTED_MATCHES + 1).await?;
            if matches.len() > SORTED_MATCHES {
                return Err(ToolError::validation(
                    "sort: over 50,000 tasks match the query. Narrow it, or leave sort out.",
                ));
            }
            return self.sorted(&among(&matches), after, limit).await;
        }
        let matches = search.ranked(after.and_then(|after| Some((after.tier?, after.position.id))), limit).await?;
        if matches.is_empty() {
            return Ok(Vec::new());
        }
        let by_id = Filter { sort: Some(Order { key: Key::Id, is_reversed: false }), ..among(&matches) };
        let mut briefs: HashMap<TaskId, Brief> =
            self.sorted(&by_id, None, limit).await?.into_iter().map(|(brief, _)| (brief.id, brief)).collect();
        let ranked =
            |(tier, id)| Some((briefs.remove(&id)?, Place { position: Position::of_id(id), tier: Some(tier) }));
        Ok(matches.into_iter().filter_map(ranked).collect())
    }

    async fn sorted(&self, filter: &Filter, after: Option<Place>, limit: usize) -> Result<Vec<(Brief, Place)>> {
        let tasks = find::page(self.conn, self.project, filter, after.map(|after| after.position), limit).await?;
        Ok(tasks.into_iter().map(|(brief, position)| (brief, Place { position, tier: None })).collect())
    }

    async fn count(&self) -> Result<i64> {
        match self.search() {
            Some(search) => Ok(search.ranked(None, limits::COUNTED as usize).await?.len() as i64),
            None => find::count(self.conn, self.project, self.filter).await,
        }
    }
}
