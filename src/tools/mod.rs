//! A folder per toolset.

mod attendance;
mod github;
mod tasks;
mod todo;
mod utility;
