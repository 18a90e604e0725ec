//! Labels and assignees are words of the index too, so that a rare one is found without reading every task.

use super::{BLOCK, offsets};
use crate::domain::task::TaskId;
use crate::store::Result;
use crate::store::db::Conn;
use crate::store::rows::Columns;

const MOST: usize = 20_000;

/// No word of a text starts like these.
pub(super) fn tags<'a>(
    labels: impl IntoIterator<Item = &'a str>,
    assignee: Option<&str>,
) -> impl Iterator<Item = String> {
    let assignee = assignee.map(|name| format!("@{}", name.to_lowercase()));
    labels.into_iter().map(|label| format!("#{label}")).chain(assignee)
}

/// The tasks that may have all of these. `None` if they are so many that reading in order finds them sooner.
pub async fn tagged(
    conn: &Conn,
    project: i64,
    labels: &[String],
    assignee: Option<&str>,
) -> Result<Option<Vec<TaskId>>> {
    let tags: Vec<String> = tags(labels.iter().map(String::as_str), assignee).collect();
    if tags.is_empty() {
        return Ok(None);
    }
    // One statement, so that the indexer cannot move a task from the backlog to the index unseen.
    let sql = format!(
        "WITH unindexed AS MATERIALIZED (
             SELECT first_id, last_id FROM mcp_tasks.search_backlog WHERE project = $1 LIMIT {MOST} + 1
         ), rarest AS (
             SELECT tag, (SELECT coalesce(sum(octet_length(offsets)) / 2, 0) FROM mcp_tasks.search_words
                          WHERE project = $1 AND word = tag) AS count
             FROM unnest($2::text[]) tag ORDER BY count LIMIT 1
         )
         SELECT ARRAY(SELECT generate_series(first_id, last_id) FROM unindexed), blocks, postings
         FROM rarest, LATERAL (
             SELECT array_agg(block), array_agg(offsets) FROM mcp_tasks.search_words WHERE project = $1 AND word = tag
         ) w (blocks, postings)
         WHERE count + (SELECT coalesce(sum(last_id - first_id + 1), 0) FROM unindexed) <= (
             SELECT least({MOST}, 200 + sum(todo + in_progress + done + cancelled) / 100) FROM mcp_tasks.counts WHERE project = $1)"
    );
    Ok(conn.opt(&sql, &[&project, &tags]).await?.as_ref().map(Columns::of).map(|mut row| {
        let mut ids: Vec<TaskId> = row.list();
        for (block, posting) in row.list::<i64>().into_iter().zip(row.list::<&[u8]>()) {
            ids.extend(offsets(posting).map(|offset| block * BLOCK + offset as i64));
        }
        ids
    }))
}
