//! Labels, assignees and whole titles are words of the index too, so that a rare one is found without reading every
//! task.

use super::texts::{assignee_word, label_word, title_word};
use super::{BLOCK, offsets};
use crate::domain::limits::TASKS_PER_CALL;
use crate::domain::task::TaskId;
use crate::store::Result;
use crate::store::db::{Conn, DbError};
use crate::store::sql::{IS_OPEN, list, only_column, sql};

const MOST: usize = 20_000;

/// The tasks that may have all of these. `None` if they are so many that reading in order finds them sooner.
pub async fn tagged(
    conn: &Conn,
    project: i64,
    labels: &[String],
    assignee: Option<&str>,
) -> Result<Option<Vec<TaskId>>> {
    let tags: Vec<String> = labels.iter().map(|label| label_word(label)).chain(assignee.map(assignee_word)).collect();
    if tags.is_empty() {
        return Ok(None);
    }
    // One statement, so that the indexer cannot move a task from the backlog to the index unseen.
    let sql = sql!(
        "WITH unindexed AS MATERIALIZED (
             SELECT first_id, last_id FROM mcp_tasks.search_backlog WHERE project = $1 LIMIT {MOST} + 1
         ), rarest AS (
             SELECT tag, (SELECT coalesce(sum(octet_length(offsets)) / 2, 0) FROM mcp_tasks.search_words
                          WHERE project = $1 AND word = tag) AS count
             FROM unnest($2::text[]) tag ORDER BY count LIMIT 1
         )
         SELECT ARRAY(SELECT generate_series(first_id, last_id) FROM unindexed) AS unindexed, blocks, postings
         FROM rarest, LATERAL (
             SELECT array_agg(block), array_agg(offsets) FROM mcp_tasks.search_words WHERE project = $1 AND word = tag
         ) w (blocks, postings)
         WHERE count + (SELECT coalesce(sum(last_id - first_id + 1), 0) FROM unindexed) <= (
             SELECT least({MOST}, 200 + sum(todo + in_progress + review + done + cancelled) / 100)
             FROM mcp_tasks.counts WHERE project = $1)"
    );
    Ok(conn.opt(sql, &[&project, &tags]).await?.map(|row| {
        let mut ids: Vec<TaskId> = list(&row, "unindexed");
        for (block, posting) in list::<i64>(&row, "blocks").into_iter().zip(list::<&[u8]>(&row, "postings")) {
            ids.extend(offsets(posting).map(|offset| block * BLOCK + i64::from(offset)));
        }
        ids
    }))
}

/// For each project and title, an open task that has it. Tasks that came in bulk are found through the search
/// index. Of those that it lacks so far, only one call's worth is read.
pub async fn open_namesakes(conn: &Conn, titles: &[(i64, &str)]) -> Result<Vec<Option<TaskId>>, DbError> {
    if titles.is_empty() {
        return Ok(Vec::new());
    }
    const IS_NAMESAKE: &str = r#"lower(t.title COLLATE "C") = lower(given.title COLLATE "C")"#;
    let sql = sql!(
        r#"WITH unindexed AS MATERIALIZED (
               SELECT t.* FROM mcp_tasks.search_backlog b, LATERAL (
                   SELECT project, id, status, title FROM mcp_tasks.tasks
                   WHERE project = b.project AND id BETWEEN b.first_id AND b.last_id OFFSET 0
               ) t WHERE b.project = ANY($1) AND b.last_id - b.first_id >= 100 LIMIT {TASKS_PER_CALL})
           SELECT coalesce(
               (SELECT t.id FROM mcp_tasks.tasks t
                WHERE hashtextextended(lower(t.title COLLATE "C"), t.project) = hashtextextended(lower(given.title COLLATE "C"), given.project)
                    AND t.in_bulk::integer = 0 AND {IS_OPEN} AND t.project + 0 = given.project AND {IS_NAMESAKE} LIMIT 1),
               (SELECT t.id FROM mcp_tasks.search_words w, generate_series(0, octet_length(w.offsets) - 2, 2) at, LATERAL (
                    SELECT * FROM mcp_tasks.tasks WHERE project = w.project
                        AND id = w.block * {BLOCK} + get_byte(w.offsets, at) + 256 * get_byte(w.offsets, at + 1) OFFSET 0
                ) t WHERE w.project = given.project AND w.word = given.word AND {IS_OPEN} AND {IS_NAMESAKE} LIMIT 1),
               (SELECT t.id FROM unindexed t WHERE t.project = given.project AND {IS_OPEN} AND {IS_NAMESAKE} LIMIT 1))
           FROM unnest($1::bigint[], $2::text[], $3::text[]) given (project, title, word)"#
    );
    let (projects, texts, words): (Vec<i64>, Vec<&str>, Vec<String>) =
        titles.iter().map(|(project, title)| (*project, *title, title_word(title))).collect();
    Ok(only_column(conn.rows(sql, &[&projects, &texts, &words]).await?))
}
