//! Tasks, jobs and their rules. Knows no SQL, file or transport.

mod bounded;
pub mod cursor;
pub mod draft;
pub mod escape;
pub mod fields;
pub mod fit;
pub mod graph;
pub mod job;
pub mod limits;
pub mod paths;
pub mod plan;
pub mod project;
pub mod recurrence;
pub mod search;
pub mod task;
pub mod text;
pub mod todo;
pub mod update;
pub mod warnings;
pub mod words;
