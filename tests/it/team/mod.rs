//! Tests: team.
