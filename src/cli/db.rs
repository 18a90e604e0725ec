//! The `db` commands.
