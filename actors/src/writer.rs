//! The pool of actors that write to the database.
