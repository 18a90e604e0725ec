//! The server's side of the dashboard. The page itself is tested in a browser, in tests/web.

mod board;
mod sessions;
mod watch;
