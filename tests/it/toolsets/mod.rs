//! Tests: toolsets.
