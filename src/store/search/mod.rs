//! Full-text search, with an index that is kept off the write path.
//!
//! A write only lists its tasks in the backlog. The indexer later records, for each word and block of ids, the
//! tasks that hold the word. A search takes its candidates from both, and checks each against its present text.

mod candidates;
mod indexer;

pub use self::candidates::Candidates;
use super::rows::Columns;

const BLOCK: i64 = 4096;
/// How much long text one statement reads.
const DETAILS_BYTES: usize = 4 << 20;

/// What [`read_texts`] reads. The rows must come in the order of their ids.
pub fn text_columns() -> String {
    let fits = format!(
        "coalesce(sum(octet_length(t.details)) OVER (ORDER BY t.id ROWS UNBOUNDED PRECEDING), 0) <= {DETAILS_BYTES}"
    );
    format!("{fits}, t.title, t.description, t.labels, t.assignee, t.external_id, CASE WHEN {fits} THEN t.details END")
}

/// A task's texts, title first. `None` if the statement had read its share, so that the task needs another.
pub fn read_texts<'a>(row: &mut Columns<'a>) -> Option<Vec<&'a str>> {
    row.take::<bool>().then(|| {
        let mut texts = vec![row.take()];
        texts.extend(row.take::<Option<&str>>());
        texts.extend(row.list::<&str>());
        texts.extend((0..3).filter_map(|_| row.take::<Option<&str>>()));
        texts
    })
}
