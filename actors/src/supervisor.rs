//! The actor that supervises background jobs.
