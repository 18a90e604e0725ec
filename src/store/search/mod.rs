//! Full-text search, with an index that is kept off the write path.
//!
//! A write only lists its tasks in the backlog. The indexer later records, for each word and block of ids, the
//! tasks that hold the word. A search takes its candidates from both, and checks each against its present text.

mod candidates;
mod indexer;
mod tags;

pub use self::candidates::Candidates;
pub use self::tags::tagged;
use super::rows::Columns;
use crate::domain::task::TaskId;

const BLOCK: i64 = 4096;
/// How much long text one statement reads.
const DETAILS_BYTES: usize = 4 << 20;

/// What [`read_texts`] reads. The statement must end in `ORDER BY t.id + 0`.
pub fn text_columns() -> String {
    let fits = format!(
        "coalesce(sum(octet_length(t.details)) OVER (ORDER BY t.id + 0 ROWS UNBOUNDED PRECEDING), 0) <= {DETAILS_BYTES}"
    );
    format!(
        "{fits}, t.title, t.description, t.labels, t.paths, t.assignee, t.external_id, CASE WHEN {fits} THEN t.details END"
    )
}

/// The task `t` is one of the sorted `ids`, which are bound as `bound`. An unbroken run is one scan of the index.
pub fn is_among(ids: &[TaskId], bound: &str) -> String {
    match ids {
        [first, .., last] if last - first + 1 == ids.len() as i64 => {
            format!("t.id BETWEEN {bound}[1] AND {bound}[cardinality({bound})]")
        }
        _ => format!("t.id = ANY({bound})"),
    }
}

/// Rules out plain ASCII tasks that nowhere have the text `start`, which is far cheaper than sending them to be read.
pub fn may_hold(start: &str) -> String {
    let text = "concat_ws(' ', t.title, t.description, t.labels, t.paths, t.assignee, t.external_id)";
    format!(
        r#"(t.details IS NOT NULL OR (SELECT strpos(lower(x), {start}) > 0 OR octet_length(x) > length(x)
            FROM (SELECT {text} COLLATE "C" OFFSET 0) whole (x)))"#
    )
}

pub struct Texts<'a> {
    title: &'a str,
    description: Option<&'a str>,
    labels: Vec<&'a str>,
    paths: Vec<&'a str>,
    assignee: Option<&'a str>,
    external_id: Option<&'a str>,
    details: Option<&'a str>,
}

impl<'a> Texts<'a> {
    pub fn all(&self) -> impl Iterator<Item = &'a str> {
        let others = [self.description, self.assignee, self.external_id, self.details];
        std::iter::once(self.title)
            .chain(self.labels.iter().chain(&self.paths).copied())
            .chain(others.into_iter().flatten())
    }
}

/// `None` if the statement had read its share, so that the task needs another.
pub fn read_texts<'a>(row: &mut Columns<'a>) -> Option<Texts<'a>> {
    row.take::<bool>().then(|| Texts {
        title: row.take(),
        description: row.take(),
        labels: row.list(),
        paths: row.list(),
        assignee: row.take(),
        external_id: row.take(),
        details: row.take(),
    })
}

/// The places in their block of the tasks that an entry of the index lists.
fn offsets(posting: &[u8]) -> impl Iterator<Item = usize> {
    posting.as_chunks().0.iter().map(|offset| u16::from_le_bytes(*offset).into())
}
