//! The private database.
