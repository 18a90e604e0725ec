//! The `connect` command.
