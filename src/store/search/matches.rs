//! The tasks that match a query, best first.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::candidates::{Candidates, Probes};
use super::texts::{IN_TITLE, Texts, select_texts, tasks_among};
use crate::domain::project::Project;
use crate::domain::search::Query;
use crate::domain::task::TaskId;
use crate::store::Result;
use crate::store::db::Conn;
use crate::store::find::{self, Filter, Key, Order, Position};
use crate::store::sql::Params;

/// How well a task matches. Within a tier, tasks go by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Tier {
    /// The query is its id or ref.
    Named,
    /// Its title has each word as typed.
    TitleAsTyped,
    /// Its title has a form of each word.
    Title,
    Anywhere,
}

pub struct Search<'a> {
    pub conn: &'a Conn,
    pub project: &'a Project,
    pub filter: &'a Filter,
    pub query: &'a Query,
    /// The task whose id or ref the query is.
    pub named: Option<TaskId>,
}

/// Tasks that are not indexed yet are candidates in every tier. The first tier reads them for the later ones too.
#[derive(Default)]
struct ReadAhead {
    ids: Vec<Range<TaskId>>,
    /// Those among them that match in a later tier.
    matches: BTreeSet<(Tier, TaskId)>,
}

impl ReadAhead {
    /// The matches of `tier` from `id` on, and where the tasks that have been read end. `None` if `id` is unread.
    fn from(&self, tier: Tier, id: TaskId) -> Option<(Vec<TaskId>, TaskId)> {
        let end = self.ids.iter().find(|ids| ids.contains(&id))?.end;
        Some((self.matches.range((tier, id)..(tier, end)).map(|(_, id)| *id).collect(), end))
    }

    fn add(&mut self, ids: Range<TaskId>, matches: impl Iterator<Item = (Tier, TaskId)>) {
        self.matches.extend(matches);
        match self.ids.last_mut() {
            Some(last) if last.end == ids.start => last.end = ids.end,
            _ => self.ids.push(ids),
        }
    }
}

/// What one statement has found out about some candidates.
struct Checked {
    matches: Vec<(Tier, TaskId)>,
    /// The first that is still unread.
    unread: TaskId,
    /// The filter and the sieve have left none.
    is_empty: bool,
}

impl Search<'_> {
    /// The first `limit` matches after `after`.
    pub async fn ranked(&self, after: Option<(Tier, TaskId)>, limit: usize) -> Result<Vec<(Tier, TaskId)>> {
        let mut found = Vec::new();
        if let Some(id) = self.named.filter(|_| after.is_none()) {
            let only = Filter { among: Some(vec![id]), ..self.filter.clone() };
            found.extend(
                find::ids(self.conn, self.project, &only, None, 1).await?.into_iter().map(|id| (Tier::Named, id)),
            );
        }
        if self.query.terms.is_empty() {
            return Ok(found);
        }
        let (all, mut ahead) = (self.ids().await?, ReadAhead::default());
        for tier in [Tier::TitleAsTyped, Tier::Title, Tier::Anywhere] {
            let start = match after {
                _ if found.len() >= limit => break,
                Some((last, _)) if last > tier => continue,
                Some((last, id)) if last == tier => all.start.max(id + 1),
                _ => all.start,
            };
            let ids = self.of_tier(tier, start..all.end, limit - found.len(), &mut ahead).await?;
            found.extend(ids.into_iter().map(|id| (tier, id)));
        }
        Ok(found)
    }

    async fn ids(&self) -> Result<Range<TaskId>> {
        let table = format!("mcp_tasks.{}", self.filter.table());
        let sql = format!(
            "SELECT coalesce((SELECT id FROM {table} WHERE project = $1 ORDER BY id LIMIT 1), 0) AS first,
                 coalesce((SELECT id FROM {table} WHERE project = $1 ORDER BY id DESC LIMIT 1), 0) AS last"
        );
        let row = self.conn.one(&sql, &[&self.project.key]).await?;
        let wanted = self.filter.ids.clone().unwrap_or(0..TaskId::MAX);
        Ok(wanted.start.max(row.get("first"))..wanted.end.min(row.get::<_, TaskId>("last") + 1))
    }

    async fn of_tier(
        &self,
        tier: Tier,
        ids: Range<TaskId>,
        limit: usize,
        ahead: &mut ReadAhead,
    ) -> Result<Vec<TaskId>> {
        let by_id = Filter { sort: Some(Order { key: Key::Id, is_reversed: false }), ..self.filter.clone() };
        let first_after =
            async |id, limit| find::ids(self.conn, self.project, &by_id, Some(Position::of_id(id)), limit).await;
        let probes = match tier {
            Tier::Named | Tier::TitleAsTyped => Probes::as_typed(self.query, IN_TITLE),
            Tier::Title => Probes::of_forms(self.conn, self.project.key, self.query, &[IN_TITLE]).await?,
            Tier::Anywhere => Probes::of_forms(self.conn, self.project.key, self.query, &[IN_TITLE, ""]).await?,
        };
        let (mut unread, mut candidates) = (ids.start, Candidates::new(self.project.key, probes, ids));
        let (mut found, mut most) = (Vec::new(), limit + 1);
        while found.len() < limit {
            // The index does not cover deleted tasks.
            let ids = match self.filter.deleted {
                true => first_after(unread - 1, most).await?,
                false => candidates.peek(self.conn, most).await?,
            };
            let (Some(&first), Some(&last)) = (ids.first(), ids.last()) else { break };
            if let Some((matches, end)) = ahead.from(tier, first) {
                found.extend(matches);
                unread = end;
            } else {
                // A search that goes on this long is reading tasks that are not indexed yet.
                let is_long = most > limit + 1;
                let reads_ahead = is_long && last - first + 1 == ids.len() as TaskId && ahead.matches.len() < limit;
                let checked = self.check(if reads_ahead { Tier::Anywhere } else { tier }, &ids, is_long).await?;
                found.extend(checked.matches.iter().filter(|(own, _)| *own == tier).map(|(_, id)| id));
                unread = checked.unread;
                if reads_ahead {
                    ahead.add(first..unread, checked.matches.into_iter().filter(|(own, _)| *own > tier));
                }
                // A common word may lead through many tasks that the other conditions rule out.
                if checked.is_empty {
                    let Some(next) = first_after(last, 1).await?.pop() else { break };
                    unread = next;
                }
            }
            candidates.skip_to(unread);
            most = (most * 4).min(4096);
        }
        found.truncate(limit);
        Ok(found)
    }

    /// Finds those of `ids` that are in `tier` or a better one.
    async fn check(&self, tier: Tier, ids: &[TaskId], is_worth_sieving: bool) -> Result<Checked> {
        let mut params = Params::of(self.project.key);
        let longest = self.query.terms.iter().filter(|term| term.typos == 0).max_by_key(|term| term.start.len());
        let sieve = longest.filter(|_| is_worth_sieving).map(|term| may_hold(tier, &params.bind(term.start.clone())));
        let rows = format!(
            "(SELECT t.* FROM {} OFFSET 0) t WHERE {} AND {}",
            tasks_among(self.filter.table(), ids, &params.bind(ids.to_vec())),
            self.filter.conditions(&mut params),
            sieve.as_deref().unwrap_or("true"),
        );
        let sql = match tier {
            Tier::Anywhere => select_texts(&rows),
            _ => format!("SELECT t.id, t.title FROM {rows} ORDER BY t.id + 0"),
        };
        let rows = self.conn.rows(&sql, &params.all()).await?;
        let mut checked = Checked { matches: Vec::new(), unread: ids[ids.len() - 1] + 1, is_empty: rows.is_empty() };
        for row in &rows {
            let id: TaskId = row.get("id");
            let own = match self.tier_of_title(row.get("title")) {
                None if tier == Tier::Anywhere => match Texts::read(row) {
                    Some(texts) => self.query.matches(texts.all()).then_some(Tier::Anywhere),
                    None => return Ok(Checked { unread: id, ..checked }),
                },
                own => own,
            };
            checked.matches.extend(own.filter(|_| Some(id) != self.named).map(|own| (own, id)));
        }
        Ok(checked)
    }

    fn tier_of_title(&self, title: &str) -> Option<Tier> {
        self.query
            .matches([title])
            .then(|| if self.query.is_typed_in(title) { Tier::TitleAsTyped } else { Tier::Title })
    }
}

/// Rules out plain ASCII tasks that nowhere have the text `start`, which is far cheaper than sending them to be read.
fn may_hold(tier: Tier, start: &str) -> String {
    let holds = |text: &str| {
        format!(
            r#"(SELECT strpos(lower(x), {start}) > 0 OR octet_length(x) > length(x) FROM (SELECT {text} COLLATE "C" OFFSET 0) whole (x))"#
        )
    };
    match tier {
        Tier::Anywhere => format!(
            "(t.details IS NOT NULL OR {} OR EXISTS (SELECT FROM mcp_tasks.notes WHERE project = $1 AND task = t.id OFFSET 0))",
            holds("concat_ws(' ', t.title, t.description, t.labels, t.paths, t.assignee, t.external_id, t.acceptance)")
        ),
        _ => holds("t.title"),
    }
}
