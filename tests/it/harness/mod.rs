//! Runs the real binary on real PostgreSQL. A test starts with [`App::new`].

mod app;
mod cli;
mod cluster;
mod gate;
mod http;
mod process;
mod proxy;
mod sse;
mod stdio;
mod tools;

use std::ffi::OsString;
use std::time::Duration;

pub use app::App;
pub use cli::{Cli, Output};
pub use cluster::{connect, scratch_dir};
pub use gate::Gate;
pub use http::{ADMIN_KEY, Http, HttpClient};
pub use process::{Process, die_with_test};
pub use proxy::Proxy;
pub use sse::{Sse, SseEvent};
pub use stdio::Stdio;
pub use tools::Tools;

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcp-task-server");

/// The server under test: this build's, unless `SERVER_BINARY` names another, such as a release.
pub fn binary() -> OsString {
    std::env::var_os("SERVER_BINARY").unwrap_or_else(|| BINARY.into())
}

/// Only a hung test waits this long, so it is generous enough for a crowded machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Fails the test if `work` hangs.
pub async fn within<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Asks until there is an answer, for a state that no event announces.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let asking = async {
        loop {
            match probe().await {
                Some(answer) => return answer,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        }
    };
    within(what, asking).await
}
