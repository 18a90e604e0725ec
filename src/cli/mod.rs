//! The command line.

mod connect;
mod db;
mod doctor;
