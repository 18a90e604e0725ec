//! The `utility` toolset.
