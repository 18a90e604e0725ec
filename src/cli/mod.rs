//! The command line.

pub mod connect;
pub mod db;
pub mod doctor;
pub mod key;
