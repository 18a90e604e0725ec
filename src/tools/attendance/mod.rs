//! The `attendance` toolset.
