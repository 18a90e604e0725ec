//! Puts the parts together, and takes them down again.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use mcp_actors::supervisor::{JobSupervisor, Wake};
use mcp_actors::writer::WriterPool;
use mcp_actors::{Delivery, Event, Events, Limits, Server};
use tokio::runtime::Handle;

use crate::settings::{Settings, Toolset};
use crate::store::Store;
use crate::store::changes::{Change, TasksChanged};
use crate::store::db::Db;
use crate::store::jobs::Jobs;
use crate::tools::{self, Context};

/// Connections are opened only when they are needed, and closed again when idle.
const CONNECTIONS_FOR_ONE_USER: u32 = 5;
const CONNECTIONS_FOR_HTTP: u32 = 16;
/// An IDE's child must be gone within two seconds. What is not committed by then is rolled back.
const STOP_TIMEOUT: Duration = Duration::from_millis(700);

pub struct App {
    pub settings: Arc<Settings>,
    pub store: Arc<Store>,
    pub events: Events,
    pub server: Server,
}

impl App {
    /// Starts the actors on the current arbiter. The database is not touched until it is needed.
    pub fn start(settings: Settings, serves_http: bool) -> anyhow::Result<Self> {
        let connections =
            settings.pool_size.unwrap_or(if serves_http { CONNECTIONS_FOR_HTTP } else { CONNECTIONS_FOR_ONE_USER });
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        // HTTP has a thread for each core.
        let nearby = if serves_http { (connections / 4).min(cores) } else { 0 };
        let connections = connections - nearby;
        let db = Db::new(&settings, connections, Handle::current()).with_nearby(nearby);
        // Reads always find a connection that no writer holds.
        let bulk_writers = (connections * 2 / 5).clamp(1, cores.min(4));
        let writers = WriterPool::start((connections * 2 / 5).max(1), bulk_writers);
        let store = Arc::new(Store::start(db, writers.clone(), settings.lease, settings.timezone));
        let events = Events::with_log(Jobs(store.clone()));

        let wakes = stream::repeat(store.clone()).then(async |store| {
            store.job_wakes.notified().await;
            Wake
        });
        JobSupervisor::start(Jobs(store.clone()), writers, events.clone(), wakes);

        let settings = Arc::new(settings);
        let mut builder = Server::builder(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
            .events(events.clone())
            .limits(Limits { streams: settings.max_streams, ..Limits::default() });
        if let Some(limits) = &settings.rate_limits {
            builder = builder.rate_limits(limits.parse().map_err(|error| anyhow::anyhow!("MCP_RATE_LIMITS: {error}"))?);
        }
        let server = tools::register(builder, &Context { store: store.clone(), settings: settings.clone() }).build();
        Ok(Self { settings, store, events, server })
    }

    pub fn context(&self) -> Context {
        Context { store: self.store.clone(), settings: self.settings.clone() }
    }

    /// From now on this process hears what the others do: it feeds its subscribers and helps with jobs.
    pub fn follow_changes(&self) {
        let (store, events) = (self.store.clone(), self.events.clone());
        let mut changes = store.changes.subscribe();
        actix::spawn(async move {
            loop {
                match changes.next().await {
                    Change::Jobs => store.wake_supervisor(),
                    Change::Tasks(news) => publish(&events, Some(news)),
                    Change::Unknown => {
                        store.wake_supervisor();
                        publish(&events, None);
                    }
                }
            }
        });
    }

    /// What a server does besides answering calls.
    pub fn start_chores(&self) {
        if !self.settings.toolsets.iter().any(|toolset| matches!(toolset, Toolset::Tasks | Toolset::Todo)) {
            return;
        }
        self.follow_changes();
        self.store.keep_leases();
        actix::spawn(self.store.clone().keep_up(self.settings.retention));
    }

    /// Call it once the transports have ended.
    pub async fn stop(&self) {
        let stopped = async {
            if self.store.db.pool_state().connections > 0 {
                _ = self.store.release_own_claims().await;
            }
            self.store.writers.drain().await;
        };
        _ = tokio::time::timeout(STOP_TIMEOUT, stopped).await;
        self.store.db.close();
    }
}

/// `None` says that anything may have changed.
fn publish(events: &Events, news: Option<TasksChanged>) {
    if !events.has_subscribers() {
        return;
    }
    let scope = news.as_ref().map(|news| news.project.as_str());
    events.resource_updated(scope, "db://stats");
    match news.as_ref().map(|news| &news.ids).filter(|ids| !ids.is_empty()) {
        Some(ids) => {
            events.resource_updated(scope, "task://all");
            ids.iter().for_each(|id| events.resource_updated(scope, &format!("task://{id}")));
        }
        None => events.resources_updated(scope, "task://"),
    }
    let key = news.as_ref().map(|news| format!("{:?}", (&news.action, &news.agent, &news.ids))).unwrap_or_default();
    let mut data = news.as_ref().and_then(|news| serde_json::to_value(news).ok()).unwrap_or_default();
    data["timestamp"] = serde_json::json!(chrono::Utc::now());
    events.publish(Event {
        name: "tasks-changed",
        scope: scope.map(str::to_owned),
        data,
        delivery: Delivery::Merged(key),
    });
}
