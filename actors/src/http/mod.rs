//! The HTTP transports: streamable HTTP, HTTP+SSE, plain JSON-RPC, the event feed, health and metrics.

mod auth;
mod body;
mod era;
mod feed;
mod guard;
mod mcp;
mod probes;
mod respond;
mod sessions;
mod sse;

use std::cell::OnceCell;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::middleware::{Condition, from_fn};
use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{App, HttpRequest, HttpServer};
use futures_util::FutureExt;

use self::auth::AnyAuthenticator;
pub use self::auth::{ApiKey, Authenticated, Authenticator, NoAuth, Refusal, presented_key};
use self::guard::Guard;
pub use self::sessions::Sessions;
use crate::registry::Pending;
use crate::router::{Route, Router};
use crate::session::Mailbox;
pub use crate::session::{SessionChange, SessionRecord, SessionStore};
use crate::{Server, ToolError};

/// Longer than proxies keep an idle connection, so that they never reuse one that is being closed.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
const SHUTDOWN_SECONDS: u64 = 20;

type Routes = Box<dyn Fn(&mut ServiceConfig) + Send + Sync>;

/// Describes how a [`Server`] is served over HTTP.
#[must_use]
pub struct Http {
    server: Server,
    authenticator: Box<dyn AnyAuthenticator>,
    guard: Guard,
    heartbeat: Duration,
    readiness: Box<dyn Fn() -> Pending<'static, ()> + Send + Sync>,
    routes: Vec<Routes>,
    open_routes: Vec<Routes>,
    sessions: Sessions,
    sse_streams: sse::Streams,
}

/// What the handlers of one worker thread share.
struct Worker {
    http: Arc<Http>,
    route: Route,
}

impl Worker {
    fn of(request: &HttpRequest) -> &Self {
        request.app_data().expect("every route is inside the app that holds this")
    }
}

/// The session actor of the request's connection.
fn session_of(request: &HttpRequest) -> &Mailbox {
    request.conn_data::<OnceCell<Mailbox>>().expect("every connection has this").get_or_init(Mailbox::start)
}

impl Http {
    /// Serves `server` to those whom `authenticator` lets in.
    pub fn new(server: &Server, authenticator: impl Authenticator) -> Self {
        Self {
            server: server.clone(),
            authenticator: Box::new(authenticator),
            guard: Guard::default(),
            heartbeat: Duration::from_secs(30),
            readiness: Box::new(|| async { Ok(()) }.boxed_local()),
            routes: Vec::new(),
            open_routes: Vec::new(),
            sessions: Sessions::default(),
            sse_streams: sse::Streams::default(),
        }
    }

    /// Adds routes behind the authenticator. They may extract [`Authenticated`] and [`Client`](crate::Client).
    pub fn routes(mut self, routes: impl Fn(&mut ServiceConfig) + Send + Sync + 'static) -> Self {
        self.routes.push(Box::new(routes));
        self
    }

    /// Adds routes that need no credentials. They are matched first.
    pub fn open_routes(mut self, routes: impl Fn(&mut ServiceConfig) + Send + Sync + 'static) -> Self {
        self.open_routes.push(Box::new(routes));
        self
    }

    /// Adds names that the `Host` header may have, besides loopback: `NAME`, `NAME:PORT`, or `*` for any.
    pub fn allowed_hosts(mut self, hosts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.guard.hosts.extend(hosts.into_iter().map(|host| host.as_ref().to_owned()));
        self
    }

    /// Adds origins whose pages may call the server, besides its own: `https://NAME`, or `*` for any.
    pub fn cors_origins(mut self, origins: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.guard.origins.extend(origins.into_iter().map(|origin| origin.as_ref().trim_end_matches('/').to_owned()));
        self
    }

    /// How often the event feed sends `heartbeat`.
    pub fn heartbeat(self, heartbeat: Duration) -> Self {
        Self { heartbeat, ..self }
    }

    /// What `GET /ready` checks.
    pub fn readiness<F>(self, check: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), ToolError>> + 'static,
    {
        Self { readiness: Box::new(move || check().boxed_local()), ..self }
    }

    /// Keeps sessions in `sessions`, which may share them with other replicas.
    pub fn sessions(self, sessions: Sessions) -> Self {
        Self { sessions, ..self }
    }

    /// Opens the port; 0 picks a free one.
    pub fn bind(mut self, host: &str, port: u16) -> io::Result<Listening> {
        self.guard.allow_bound_host(host);
        let server = self.server.clone();
        let http = Arc::new(self);
        let bound = HttpServer::new(move || {
            let keyed = web::scope("").wrap(from_fn(auth::authenticate)).configure(|config| http.keyed(config));
            App::new()
                .app_data(Worker { http: http.clone(), route: Router::start_for(&http.server) })
                .app_data(Data::new(http.server.clone()))
                .wrap(Condition::new(!http.guard.origins.is_empty(), http.guard.cors()))
                .wrap(from_fn(guard::check))
                .configure(|config| http.open(config))
                .service(keyed.default_service(web::to(respond::no_such_path)))
        })
        .on_connect(|_, data| _ = data.insert(OnceCell::<Mailbox>::new()))
        // A client that closes its side has given up, which cancels its call.
        .h1_allow_half_closed(false)
        .keep_alive(KEEP_ALIVE)
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .disable_signals()
        .bind((host, port))?;
        Ok(Listening { server, address: bound.addrs()[0], running: bound.run() })
    }

    fn open(&self, config: &mut ServiceConfig) {
        config
            .service(web::resource(["/health", "/mcp/health"]).get(probes::health).head(probes::health))
            .service(web::resource("/ready").get(probes::ready).head(probes::ready));
        self.open_routes.iter().for_each(|routes| routes(config));
    }

    fn keyed(&self, config: &mut ServiceConfig) {
        config
            .service(web::resource("/mcp").post(mcp::post).get(mcp::get).delete(mcp::delete))
            .service(web::resource("/mcp/").post(mcp::post).get(mcp::get).delete(mcp::delete))
            .service(web::resource("/events").get(feed::follow))
            .service(web::resource("/sse").get(sse::open))
            .service(web::resource("/message").post(sse::post))
            .service(web::resource("/mcp/status").get(probes::status))
            .service(web::resource("/metrics").get(probes::metrics));
        self.routes.iter().for_each(|routes| routes(config));
    }
}

/// An open port, on which requests queue until [`run`](Self::run).
#[must_use]
pub struct Listening {
    server: Server,
    address: SocketAddr,
    running: actix_web::dev::Server,
}

impl Listening {
    /// The address that was bound.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until the server is [stopping](Server::stopping), then closes the port and finishes open requests.
    pub async fn run(self) -> io::Result<()> {
        let Self { server, mut running, .. } = self;
        let handle = running.handle();
        tokio::select! {
            ended = &mut running => return ended,
            () = server.stopping().cancelled() => {}
        }
        tokio::join!(running, handle.stop(true)).0
    }
}
