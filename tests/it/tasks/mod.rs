//! Tests: tasks.
