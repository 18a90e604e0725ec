//! The audit log: `tracing` events with the target [`TARGET`]. They say who did what, and never hold arguments.

use std::net::IpAddr;
use std::time::Duration;

use crate::Call;

/// The `tracing` target of audit events. Each has an `event` field that names its kind.
pub const TARGET: &str = "audit";

/// A call has ended, or was refused. `outcome` is `OK`, `CANCELLED` or an error code.
pub(crate) fn call(call: &Call, tool: &str, outcome: &str, duration: Duration) {
    tracing::info!(
        target: TARGET,
        event = "call",
        caller = call.principal().name,
        transport = call.transport().as_str(),
        session = call.session_id(),
        tool,
        outcome,
        duration_us = duration.as_micros() as u64,
        correlation_id = %call.correlation_id(),
    );
}

/// An HTTP request was turned away before any call. `route` is the route's pattern, never the caller's own text.
pub(crate) fn refusal(reason: &str, peer: Option<IpAddr>, route: Option<&str>) {
    tracing::warn!(target: TARGET, event = "refused", reason, peer = peer.map(tracing::field::display), route);
}
