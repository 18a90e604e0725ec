//! Tests through the real binary, on real PostgreSQL.

mod dashboard;
mod harness;
mod imports;
mod platform;
mod protocol;
mod tasks;
mod team;
mod toolsets;
