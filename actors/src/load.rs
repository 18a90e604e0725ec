//! How much work the process holds: the limits on it, and the metrics that show it.

use std::time::Duration;

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// What one process takes on at once. Past a limit it refuses at once.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Calls that are queued or running.
    pub calls: usize,
    /// Calls that wait for something to happen.
    pub waiting_calls: usize,
    /// Open event streams.
    pub streams: usize,
    /// Bytes of HTTP messages that are being read or answered.
    pub request_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { calls: 2048, waiting_calls: 10_000, streams: 10_000, request_bytes: 128 << 20 }
    }
}

/// A limited amount of something, whose use is a metric.
pub(crate) struct Capacity {
    used: Gauge,
    pub limit: usize,
}

/// A share of a limit, given back when this is dropped.
#[must_use]
#[derive(Debug)]
pub struct Permit {
    used: Gauge,
    amount: i64,
}

impl Capacity {
    fn new(limit: usize, registry: &mut Registry, name: &str, help: &str) -> Self {
        let used = Gauge::default();
        registry.register(name, help, used.clone());
        Self { used, limit }
    }

    pub fn take(&self, amount: usize) -> Option<Permit> {
        let mut permit = Permit { used: self.used.clone(), amount: 0 };
        self.grow(&mut permit, amount).then_some(permit)
    }

    /// Adds to `permit`, and returns whether that stayed within the limit.
    pub fn grow(&self, permit: &mut Permit, amount: usize) -> bool {
        permit.amount += amount as i64;
        self.used.inc_by(amount as i64) as usize + amount <= self.limit
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.used.dec_by(self.amount);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct CallLabels {
    tool: &'static str,
    outcome: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ToolLabel {
    tool: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ReasonLabel {
    reason: &'static str,
}

pub(crate) struct Load {
    pub calls: Capacity,
    pub waiting_calls: Capacity,
    pub streams: Capacity,
    pub request_bytes: Capacity,
    outcomes: Family<CallLabels, Counter>,
    durations: Family<ToolLabel, Histogram>,
    refusals: Family<ReasonLabel, Counter>,
}

impl Load {
    pub fn new(limits: Limits, registry: &mut Registry) -> Self {
        let buckets: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_25, 2.0, 19));
        let load = Self {
            calls: Capacity::new(limits.calls, registry, "mcp_calls_in_flight", "Calls that are queued or running"),
            waiting_calls: Capacity::new(limits.waiting_calls, registry, "mcp_calls_waiting", "Calls that wait"),
            streams: Capacity::new(limits.streams, registry, "mcp_streams_open", "Open event streams"),
            request_bytes: Capacity::new(limits.request_bytes, registry, "mcp_request_bytes", "HTTP messages held"),
            outcomes: Family::default(),
            durations: Family::new_with_constructor(buckets),
            refusals: Family::default(),
        };
        registry.register("mcp_calls", "Calls that have ended or were refused", load.outcomes.clone());
        registry.register("mcp_call_duration_seconds", "Time that handlers took", load.durations.clone());
        registry.register("mcp_http_refusals", "HTTP requests turned away before any call", load.refusals.clone());
        load
    }

    /// `duration` is `None` for a call that never ran.
    pub fn count_call(&self, tool: &'static str, outcome: &'static str, duration: Option<Duration>) {
        self.outcomes.get_or_create(&CallLabels { tool, outcome }).inc();
        if let Some(duration) = duration {
            self.durations.get_or_create(&ToolLabel { tool }).observe(duration.as_secs_f64());
        }
    }

    pub fn count_refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&ReasonLabel { reason }).inc();
    }
}
