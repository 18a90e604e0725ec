//! Every SQL statement.

pub mod db;
pub mod keys;
pub mod private;
pub mod sessions;
