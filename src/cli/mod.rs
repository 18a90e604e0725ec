//! The command line.

mod connect;
pub mod db;
mod doctor;
pub mod key;
