//! Tests: dashboard.
