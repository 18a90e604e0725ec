//! The parts of a task that have no bound: its details, notes and history. A page may end anywhere in them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::PAGE_BYTES;
use super::lookup::OnDemand;
use crate::domain::fit::size;
use crate::domain::task::{Note, TaskId, Time};
use crate::domain::text::head_in_json;
use crate::store::Result;

use crate::store::rows::Columns;

/// An entry below this size moves to the next page whole.
const UNSPLIT_BYTES: usize = 8_000;
/// More than fit on a page, however short they are.
const ENTRIES: usize = PAGE_BYTES / 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Section {
    #[default]
    Details,
    Notes,
    History,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    pub section: Section,
    entry: i64,
    /// In characters.
    pub offset: i32,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Part<T> {
    #[serde(flatten)]
    pub entry: T,
    /// Its text goes on at the top of the next page.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HistoryEntry {
    pub at: Time,
    pub agent: String,
    pub action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub before: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
}

pub struct Reader<'a> {
    pub db: &'a OnDemand<'a>,
    pub project: i64,
    pub task: TaskId,
    pub room: &'a mut usize,
    pub from: Place,
    /// Where the room ran out.
    pub rest: Option<Place>,
}

impl Reader<'_> {
    /// Where to start in `section`, if this page has any of it.
    fn start(&self, section: Section) -> Option<Place> {
        let start = if self.from.section == section { self.from } else { Place { section, ..Place::default() } };
        (self.rest.is_none() && self.from.section <= section).then_some(start)
    }

    /// Takes what fits of `text`, which starts at `place`.
    fn take(&mut self, text: &str, place: Place) -> String {
        let taken = head_in_json(text, *self.room);
        *self.room = self.room.saturating_sub(size(&taken));
        if taken.len() < text.len() {
            self.rest = Some(Place { offset: place.offset.saturating_add(taken.chars().count() as i32), ..place });
        }
        taken.to_owned()
    }

    pub fn details(&mut self, from_offset: &str) -> Option<String> {
        self.start(Section::Details).map(|start| self.take(from_offset, start))
    }

    pub async fn notes(&mut self) -> Result<Vec<Part<Note>>> {
        let source = "SELECT id, at, author, kind, text AS long FROM mcp_tasks.notes WHERE project = $1 AND task = $2";
        self.entries(Section::Notes, source, "at, author, kind", |row| row.note(), |note| &mut note.text).await
    }

    pub async fn history(&mut self) -> Result<Vec<Part<HistoryEntry>>> {
        let source = "
            SELECT 0 AS id, created_at AS at, created_by AS agent, 'created' AS action, NULL AS field, NULL AS after, '' AS long
            FROM mcp_tasks.tasks WHERE project = $1 AND id = $2
            UNION ALL
            SELECT id, at, agent, action, field, after, coalesce(before, '') FROM mcp_tasks.history
            WHERE project = $1 AND task = $2";
        let read = |row: &mut Columns| {
            let (at, agent, action, field, after) = (row.take(), row.take(), row.take(), row.take(), row.take());
            HistoryEntry { at, agent, action, field, after, before: row.take() }
        };
        let columns = "at, agent, action, field, left(after, 1000)";
        self.entries(Section::History, source, columns, read, |entry| &mut entry.before).await
    }

    /// `source` has an `id`, the `columns`, and a text `long` that may be split.
    async fn entries<T: Serialize>(
        &mut self,
        section: Section,
        source: &str,
        columns: &str,
        read: impl Fn(&mut Columns) -> T,
        long: impl Fn(&mut T) -> &mut String,
    ) -> Result<Vec<Part<T>>> {
        let Some(start) = self.start(section) else { return Ok(Vec::new()) };
        let sql = format!(
            "SELECT id, {columns}, substr(long, CASE id WHEN $3 THEN $4 ELSE 0 END + 1, {PAGE_BYTES}) FROM (
                 SELECT *, sum(CASE id WHEN $3 THEN 0 ELSE octet_length(long) END)
                     OVER (ORDER BY id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS earlier
                 FROM ({source}) s WHERE id >= $3 ORDER BY id LIMIT {ENTRIES}
             ) s WHERE coalesce(earlier, 0) <= {PAGE_BYTES} ORDER BY id"
        );
        let mut parts = Vec::new();
        for mut row in self
            .db
            .conn()
            .await?
            .rows(&sql, &[&self.project, &self.task, &start.entry, &start.offset])
            .await?
            .iter()
            .map(Columns::of)
        {
            let (id, mut entry) = (row.take(), read(&mut row));
            let place = if id == start.entry { start } else { Place { section, entry: id, offset: 0 } };
            let (whole, text) = (size(&entry), std::mem::take(long(&mut entry)));
            let frame = size(&entry) + r#","before":"","continues":true"#.len();
            if *self.room < (frame + whole - size(&entry)).min(frame + UNSPLIT_BYTES) {
                self.rest = Some(place);
                break;
            }
            *self.room -= frame;
            *long(&mut entry) = self.take(&text, place);
            parts.push(Part { entry, continues: self.rest.is_some() });
            if self.rest.is_some() {
                break;
            }
        }
        Ok(parts)
    }
}
