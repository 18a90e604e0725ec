//! A task list on PostgreSQL, served over MCP. `docs/architecture.md` is the map.

mod access;
mod agent;
mod app;
pub mod cli;
mod dashboard;
pub mod domain;
pub mod formats;
pub mod https;
pub mod import;
mod logging;
mod metrics;
pub mod postgres;
mod run;
mod serve;
mod service;
pub mod settings;
mod signals;
pub mod store;
mod sync;
mod tools;
mod transfer;
