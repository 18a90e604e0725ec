//! Ending on SIGINT or SIGTERM.

use tokio::signal::unix::{SignalKind, signal};

/// The first signal calls `stop`, which is to end things in good order. The future resolves at the second.
pub fn stop_on_signal(stop: impl FnOnce()) -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut next = async move || {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    Ok(async move {
        next().await;
        stop();
        next().await;
    })
}
