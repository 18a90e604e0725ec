//! The `todo` toolset.
