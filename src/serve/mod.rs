//! Runs the transports until the client leaves or a signal comes.

mod http;
mod sessions;

use std::io::IsTerminal;
use std::time::Duration;

use crate::app::App;
use crate::settings::Transports;
use crate::signals::stop_on_signal;

/// How long calls that nobody waits for any more may go on. What they have not committed is rolled back.
const ABANDONED_CALLS: Duration = Duration::from_secs(1);

/// Stops in two phases: the transports answer what they have read, and then the router refuses the rest.
pub async fn run(app: &App, transports: Transports) -> anyhow::Result<()> {
    let server = &app.server;
    let interrupted = stop_on_signal(|| {
        tracing::info!("stopping");
        server.stopping().cancel();
    })?;
    let listening = (transports != Transports::Stdio).then(|| http::bind(app)).transpose()?;
    if transports == Transports::Stdio && std::io::stdin().is_terminal() {
        eprintln!(
            "Waiting for an MCP client on stdin. Press Ctrl-C, and see --help for `connect`, `serve` and the rest."
        );
    }
    if transports != Transports::Http {
        app.context().attend_stdio_agent();
    }
    let stdio = async {
        // A server must not outlive the client that started it. A service manager is no client, and sends nothing.
        if transports != Transports::Http && server.serve_stdio().await {
            server.stopping().cancel();
        }
        Ok(())
    };
    let http = async {
        match listening {
            Some(listening) => listening.await,
            None => Ok(()),
        }
    };
    tokio::select! {
        served = async { tokio::try_join!(http, stdio) } => drop(served?),
        () = interrupted => anyhow::bail!("stopped at once by a second signal"),
    }
    let _rolled_back_if_late = tokio::time::timeout(ABANDONED_CALLS, server.shutdown()).await;
    Ok(())
}
