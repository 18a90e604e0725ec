//! Puts the HTTP server together from the settings.

use std::io::Write;
use std::net::SocketAddr;

use anyhow::Context;
use mcp_actors::http::{Http, Sessions};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::sessions;
use crate::access::Gate;
use crate::app::App;
use crate::dashboard::Dashboard;
use crate::settings::Settings;
use crate::store::sessions::SharedSessions;

/// Connections besides streams, and the database's, logs and uploads.
const OTHER_OPEN_FILES: u64 = 8192;

/// Opens the port and says where it is. The future serves until the server stops.
pub(super) fn bind(app: &App) -> anyhow::Result<impl Future<Output = anyhow::Result<()>>> {
    let (settings, db) = (&app.settings, app.store.db.clone());
    allow_open_files(settings.max_streams as u64 + OTHER_OPEN_FILES);
    let shared_sessions = Sessions::with_store(SharedSessions(db.clone()));
    let public_url = settings.public_url.as_deref().map(Url::parse).transpose()?;
    let gate = Gate::new(settings, &db)?;
    crate::metrics::register(&app.server, &db);
    let dashboard = Dashboard::new(gate.clone(), settings, &db)?;
    let (pages, page_api) = (dashboard.clone(), dashboard.clone());
    let http = Http::new(&app.server, dashboard.clone())
        .open_routes(move |routes| pages.open_routes(routes))
        .routes(move |routes| page_api.routes(routes))
        .open_routes(move |routes| gate.open_routes(routes))
        .routes(crate::transfer::routes(app.context()))
        .allowed_hosts(&settings.allowed_hosts)
        .allowed_hosts(public_url.as_ref().and_then(Url::host_str))
        .cors_origins(&settings.cors_origins)
        .cors_origins(public_url.map(|url| url.origin().ascii_serialization()))
        .heartbeat(settings.heartbeat)
        .sessions(shared_sessions.clone())
        .readiness(move || {
            let db = db.clone();
            async move { Ok(db.conn().await?.batch("SELECT").await?) }
        });
    let listening = http.bind(&settings.host, settings.port).with_context(|| {
        format!("cannot listen on {} port {}; choose another with --host or --port", settings.host, settings.port)
    })?;
    announce(settings, &dashboard, listening.address())?;
    let follow = sessions::follow(shared_sessions, app.store.db.clone(), settings.retention);
    Ok(async move {
        let _following = AbortOnDropHandle::new(actix::spawn(follow));
        Ok(listening.run().await?)
    })
}

/// The usual soft limit of 256 or 1,024 would end new connections long before the limit on streams.
fn allow_open_files(wanted: u64) {
    let raised = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(soft, hard)| {
        let allowed = soft.max(wanted.min(hard));
        setrlimit(Resource::RLIMIT_NOFILE, allowed, hard).map(|()| allowed)
    });
    if !raised.is_ok_and(|allowed| allowed >= wanted) {
        tracing::warn!("the limit on open files is below {wanted}; raise it, or lower MCP_MAX_STREAMS");
    }
}

/// On stderr, since stdout may be carrying the protocol.
fn announce(settings: &Settings, dashboard: &Dashboard, mut address: SocketAddr) -> anyhow::Result<()> {
    if address.ip().is_unspecified() {
        address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
    }
    let local = format!("http://{address}");
    let mut lines = vec![format!("MCP endpoint: {local}/mcp")];
    lines.extend(settings.public_url.as_ref().map(|public| format!("Public URL:   {public}/mcp")));
    lines.push(format!("Dashboard:    {}", dashboard.link(settings.public_url.as_ref().unwrap_or(&local))));
    lines.push(match settings.api_key_file() {
        _ if settings.no_auth => "API key:      none needed (--no-auth)".to_owned(),
        Some(file) => format!("API key:      in {}", file.display()),
        None => "API key:      the one in MCP_API_KEY".to_owned(),
    });
    Ok(writeln!(std::io::stderr(), "{}", lines.join("\n"))?)
}
