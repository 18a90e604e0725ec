//! Bytes to tasks and back.
