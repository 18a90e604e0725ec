//! Many replicas and many people on one database, as teams run it.

mod failover;
mod faults;
mod keys;
mod limits;
mod metrics;
mod oauth;
mod pooler;
mod programs;
mod replicas;
mod soak;
mod tls;
mod walk;

fn number_from_env(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}
