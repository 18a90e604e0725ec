//! The `github` toolset.
