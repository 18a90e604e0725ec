//! The `tasks` toolset.
