//! Tests: platform.
