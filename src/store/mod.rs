//! Every SQL statement.

pub mod db;
pub mod private;
