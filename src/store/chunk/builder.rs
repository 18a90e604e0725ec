//! Encoding tasks as they are read.

use bytes::BytesMut;

use super::format::{Head, StoredNote};
use super::{BULK_TASKS, Chunk};
use crate::domain::record::Record;
use crate::domain::task::{NewTask, Status, Time};
use crate::store::row::{self, BLANK, Column, OWN};
use crate::store::timestamp::microseconds;

/// It leaves out the columns that are blank in all of its tasks. Most are, and each costs time at every step.
pub struct ChunkBuilder {
    chunk: Chunk,
    columns: Vec<&'static Column>,
    left_out: Vec<&'static Column>,
}

impl Default for ChunkBuilder {
    fn default() -> Self {
        Self { chunk: Chunk::default(), columns: Vec::new(), left_out: OWN.iter().collect() }
    }
}

impl ChunkBuilder {
    pub fn push(&mut self, task: NewTask) {
        let [created_at, updated_at, completed_at] =
            [task.created_at, task.updated_at, task.completed_at].map(|time| time.map(microseconds));
        let (record, notes) = Record::new(task, "", Time::UNIX_EPOCH);
        let blank = &*BLANK;
        if self.left_out.iter().any(|column| (column.differs)(&record, blank)) {
            self.add_columns_of(&record);
        }
        let chunk = &mut self.chunk;
        self.columns.iter().for_each(|column| (column.copy)(&record, &mut chunk.fields));
        let offset = chunk.heads.len() as u32;
        for note in notes {
            chunk.note_bytes += note.text.len() + size_of::<StoredNote>();
            let (at, kind) = (note.at.map(microseconds), note.kind.code());
            chunk.notes.push(StoredNote { offset, at, kind, author: note.author, text: note.text });
        }
        chunk.counts.add(record.status, 1);
        let (is_done, end) = (record.status == Status::Done, chunk.fields.len() as u32);
        chunk.heads.push(Head { created_at, updated_at, completed_at, is_done, end });
    }

    /// The earlier tasks get them too, blank. They are moved in place, last first, so that no second buffer is needed.
    fn add_columns_of(&mut self, task: &Record) {
        let mut blanks = BytesMut::new();
        for column in self.left_out.extract_if(.., |column| (column.differs)(task, &BLANK)) {
            (column.copy)(&BLANK, &mut blanks);
            self.columns.push(column);
        }
        let Chunk { heads, fields, .. } = &mut self.chunk;
        fields.resize(fields.len() + heads.len() * blanks.len(), 0);
        for at in (0..heads.len()).rev() {
            let start = at.checked_sub(1).map_or(0, |before| heads[before].end as usize);
            let (end, shift) = (heads[at].end as usize, at * blanks.len());
            fields.copy_within(start..end, start + shift);
            fields[end + shift..][..blanks.len()].copy_from_slice(&blanks);
            heads[at].end = (end + shift + blanks.len()) as u32;
        }
    }

    pub fn chunk(&self) -> &Chunk {
        &self.chunk
    }

    /// Hands over its tasks. It keeps its columns and makes as much room again, as the next tasks will be much the same.
    pub fn take(&mut self) -> Chunk {
        let Chunk { heads, fields, .. } = &self.chunk;
        let (heads, fields) =
            (Vec::with_capacity(heads.len()), BytesMut::with_capacity(fields.len() + fields.len() / 8));
        let chunk = std::mem::replace(&mut self.chunk, Chunk { heads, fields, ..Chunk::default() });
        Chunk { columns: row::names(self.columns.iter().copied()), ..chunk }
    }

    pub fn finish(self) -> Chunk {
        Chunk { columns: row::names(self.columns), ..self.chunk }
    }
}

impl Chunk {
    /// The tasks of a call. A few keep all columns, so that they can share a `COPY` with those of other calls.
    pub fn of(tasks: Vec<NewTask>) -> Self {
        let mut builder = ChunkBuilder::default();
        if tasks.len() < BULK_TASKS {
            builder.columns = std::mem::take(&mut builder.left_out);
        }
        // All at once, as growing could take twice as much for the largest call.
        builder.chunk.fields.reserve(tasks.iter().map(|task| task.approximate_bytes()).sum());
        tasks.into_iter().for_each(|task| builder.push(task));
        builder.finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn task((title, description, labels, review): (String, Option<String>, Vec<String>, bool)) -> NewTask {
        let mut task = NewTask::default();
        (task.title, task.description, task.labels, task.review) = (title, description, labels, review);
        task
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_column_that_turns_up_late_is_blank_in_the_earlier_tasks(tasks in prop::collection::vec((
            "[a-z]{1,9}",
            prop::option::weighted(0.2, "[a-z]{1,30}"),
            prop::collection::vec("[a-z]{1,5}", 0..2),
            prop::bool::weighted(0.1),
        ).prop_map(task), 1..20)) {
            let mut builder = ChunkBuilder::default();
            tasks.iter().for_each(|task| builder.push(task.clone()));
            let widened = builder.take();
            // It knows all the columns by now.
            tasks.iter().for_each(|task| builder.push(task.clone()));
            let straight = builder.finish();
            let ends = |chunk: &Chunk| chunk.heads.iter().map(|head| head.end).collect::<Vec<_>>();
            prop_assert_eq!(ends(&widened), ends(&straight));
            prop_assert_eq!(widened.fields, straight.fields);
            prop_assert_eq!(widened.columns.contains("review"), tasks.iter().any(|task| task.review));
        }
    }
}
