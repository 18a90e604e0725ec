//! Moving tasks from the backlog into the index.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;

use super::tags::tags;
use super::{BLOCK, Texts, is_among, read_texts, text_columns};
use crate::domain::search::{each_word, stem};
use crate::domain::task::TaskId;
use crate::store::copy::Copy;
use crate::store::db::{Conn, Type};
use crate::store::rows::Columns;
use crate::store::{Result, Store};

/// One step reads about this many tasks, or fewer that have this much text.
const STEP_TASKS: i64 = 2 * BLOCK;
const STEP_BYTES: usize = 8 << 20;

/// For each block and word, the offsets of the tasks that hold it.
#[derive(Default)]
struct Postings {
    blocks: HashMap<i64, HashMap<Box<str>, Vec<u8>>>,
    text_bytes: usize,
}

impl Postings {
    fn add(&mut self, id: TaskId, texts: Texts) {
        let (words, offset) = (self.blocks.entry(id / BLOCK).or_default(), ((id % BLOCK) as u16).to_le_bytes());
        let mut add = |word: &str| match words.get_mut(word) {
            Some(offsets) if offsets.ends_with(&offset) => {}
            Some(offsets) => offsets.extend(offset),
            None => _ = words.insert(word.into(), offset.into()),
        };
        for text in texts.all() {
            self.text_bytes += text.len();
            each_word(text, &mut add);
        }
        tags(texts.labels, texts.assignee).for_each(|tag| add(&tag));
    }

    /// Reads some of `ids`, and returns the first that is still unread.
    async fn read(&mut self, tx: &Conn, project: i64, ids: &[TaskId]) -> Result<Option<TaskId>> {
        let (columns, wanted) = (text_columns(), is_among(ids, "$2"));
        let sql = format!(
            "SELECT t.id, {columns} FROM mcp_tasks.tasks t WHERE t.project = $1 AND {wanted} ORDER BY t.id + 0"
        );
        for mut row in tx.rows(&sql, &[&project, &ids]).await?.iter().map(Columns::of) {
            let id = row.take();
            match read_texts(&mut row).filter(|_| self.text_bytes < STEP_BYTES) {
                Some(texts) => self.add(id, texts),
                None => return Ok(Some(id)),
            }
        }
        Ok(None)
    }

    async fn write(self, tx: &Conn, project: i64) -> Result<()> {
        let begin = "INSERT INTO mcp_tasks.search_words (project, block, word, offsets) VALUES ($1, $2, '', '')
                     ON CONFLICT DO NOTHING";
        let merge = "
            INSERT INTO mcp_tasks.search_words AS w (project, block, word, stem, offsets)
            SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::bytea[])
            ON CONFLICT (project, word, block) DO UPDATE SET offsets = w.offsets || excluded.offsets";
        // A new block has nothing to merge with, and COPY is twice as fast.
        let mut fresh = Copy::new("search_words (project, block, word, stem, offsets)");
        for (block, words) in &self.blocks {
            let entries = words.iter().sorted_unstable().map(|(word, offsets)| {
                (&**word, Some(stem(word)).filter(|stem| **stem != **word).map(String::from), &offsets[..])
            });
            if tx.execute(begin, &[&project, block]).await? == 0 {
                let (words, stems, offsets): (Vec<_>, Vec<_>, Vec<_>) = entries.multiunzip();
                tx.execute(merge, &[&project, block, &words, &stems, &offsets]).await?;
                continue;
            }
            for (word, stem, offsets) in entries {
                fresh.row().field(project, &Type::INT8).field(block, &Type::INT8).field(word, &Type::TEXT);
                fresh.field(stem, &Type::TEXT).field(offsets, &Type::BYTEA);
            }
        }
        fresh.send(tx).await
    }
}

impl Store {
    /// How many tasks wait for the indexer, counting no further than it takes to call them many.
    pub async fn unindexed_tasks(&self) -> Result<i64> {
        let sql = "SELECT coalesce(sum(last_id - first_id + 1), 0)::bigint FROM (TABLE mcp_tasks.search_backlog LIMIT 1000) b";
        Ok(self.db.conn().await?.one(sql, &[]).await?.get(0))
    }

    /// Passes over the projects once, unless an import needs the machine. Returns how many tasks it has read.
    ///
    /// Writes that arrive behind it wait for the next pass, as chasing them would rewrite the same entries each time.
    pub async fn index_backlog(self: &Arc<Self>) -> Result<usize> {
        let (mut indexed, mut next_project) = (0, Some(i64::MIN));
        while let Some(project) = next_project {
            let store = self.clone();
            let (count, next) = self.writers.run_bulk(async move { store.index_some(project).await }).await?;
            (indexed, next_project) = (indexed + count, next);
        }
        Ok(indexed)
    }

    /// Returns how many tasks it has read of the first project from `from` on, and the project to go on from.
    async fn index_some(&self, from: i64) -> Result<(usize, Option<i64>)> {
        // Two indexers that add to the same words would deadlock.
        let tx = self.db.conn().await?.begin_with("SELECT pg_advisory_xact_lock(1835233396, 3)").await?;
        let take = format!(
            "DELETE FROM mcp_tasks.search_backlog WHERE ctid = ANY(ARRAY(
                 SELECT ctid FROM (
                     SELECT ctid, last_id - first_id + 1, sum(last_id - first_id + 1) OVER (ORDER BY first_id ROWS UNBOUNDED PRECEDING)
                     FROM mcp_tasks.search_backlog
                     WHERE project = (SELECT min(project) FROM mcp_tasks.search_backlog WHERE project >= $1)
                     ORDER BY first_id LIMIT {STEP_TASKS}
                 ) b (ctid, own, running) WHERE running - own < {STEP_TASKS}
             )) AND NOT EXISTS (SELECT FROM mcp_tasks.jobs WHERE status < 2 AND failures = 0)
             RETURNING project, first_id, last_id"
        );
        let rows = tx.rows(&take, &[&from]).await?;
        let Some(project) = rows.first().map(|row| row.get(0)) else { return Ok((0, None)) };
        let ranges: Vec<RangeInclusive<TaskId>> = rows.iter().map(|row| row.get(1)..=row.get(2)).collect();
        let mut ids: Vec<TaskId> = ranges.iter().cloned().kmerge().dedup().take(2 * STEP_TASKS as usize).collect();
        // The last block may go on in the next step, and is then still new.
        let last_block = ids[ids.len() - 1] / BLOCK;
        if ids.len() >= STEP_TASKS as usize {
            ids.retain(|id| id / BLOCK < last_block);
        }
        let (mut postings, mut unread) = (Postings::default(), ids[ids.len() - 1] + 1);
        for ids in ids.chunks(1024) {
            if let Some(id) = postings.read(&tx, project, ids).await? {
                unread = id;
                break;
            }
        }
        postings.write(&tx, project).await?;
        let (firsts, lasts): (Vec<TaskId>, Vec<TaskId>) =
            ranges.iter().filter(|ids| *ids.end() >= unread).map(|ids| (unread.max(*ids.start()), *ids.end())).unzip();
        let put_back = "INSERT INTO mcp_tasks.search_backlog SELECT $1, * FROM unnest($2::bigint[], $3::bigint[])";
        tx.execute(put_back, &[&project, &firsts, &lasts]).await?;
        tx.commit().await?;
        let taken: i64 = ranges.iter().map(|ids| ids.end() - ids.start() + 1).sum();
        let has_more = taken >= STEP_TASKS || !firsts.is_empty();
        Ok((ids.partition_point(|id| *id < unread), project.checked_add(i64::from(!has_more))))
    }
}
