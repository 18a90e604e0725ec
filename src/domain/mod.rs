//! Tasks, jobs and their rules. Pure.
