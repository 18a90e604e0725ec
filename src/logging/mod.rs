//! Logs on stderr, and the audit log.

mod audit_file;
mod format;

use std::io;

use mcp_actors::audit;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt};

use self::audit_file::AuditFile;
use self::format::{JsonLine, TextFields};
use crate::settings::Settings;

/// For a command: stderr shows only warnings, unless `MCP_LOG` asks for more.
pub fn init(settings: &Settings) {
    install(settings, LevelFilter::WARN);
}

/// For a server: stderr also shows what it is doing.
pub fn init_serving(settings: &Settings) {
    install(settings, LevelFilter::INFO);
}

fn install(settings: &Settings, own_level: LevelFilter) {
    let shown = settings.log_filter.clone().unwrap_or_else(|| {
        Targets::new()
            .with_default(LevelFilter::WARN)
            .with_targets([("mcp_actors", own_level), ("mcp_task_server", own_level)])
            .with_target(audit::TARGET, LevelFilter::OFF)
    });
    // A client may close our stderr, and reporting that on stderr would panic.
    let stderr = fmt::layer().with_writer(io::stderr).with_ansi(false).log_internal_errors(false);
    let stderr =
        if settings.log_json { stderr.event_format(JsonLine).boxed() } else { stderr.fmt_fields(TextFields).boxed() };
    let audit_log = fmt::layer()
        .event_format(JsonLine)
        .with_writer(AuditFile::new(&settings.log_dir))
        .log_internal_errors(false)
        .with_filter(Targets::new().with_target(audit::TARGET, LevelFilter::INFO));
    // The `log` crate is not bridged: the database driver logs statement parameters, and so task text, through it.
    let subscriber = tracing_subscriber::registry().with(stderr.with_filter(shown)).with(audit_log);
    let _the_first_call_counts = tracing::subscriber::set_global_default(subscriber);

    if settings.ignored_database_url {
        tracing::warn!(
            "DATABASE_URL is ignored, as it may be another application's. \
             The private database is in use; set MCP_DATABASE_URL to use another."
        );
    }
}
