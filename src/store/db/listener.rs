//! Follows a notification channel through lost connections, and asks for polling where none arrive.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use tokio_postgres::{AsyncMessage, Client, Config, Notification};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::session::{first_row, is_direct};
use super::{Db, DbError};

const QUEUE: usize = 1024;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const PING_INTERVAL: Duration = Duration::from_secs(15);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_millis(500);
const PROBE_AGAIN_AFTER: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signal {
    Payload(String),
    /// Notifications may have been missed: read the tables again. Sent after each connect and each overflow.
    Resync,
    /// Sent each second while notifications do not arrive.
    Poll,
}

pub(super) fn spawn(db: Db, channel: &'static str) -> mpsc::Receiver<Signal> {
    let (signals, receiver) = mpsc::channel(QUEUE);
    db.0.runtime.clone().spawn(async move {
        let listener = Listener { db, channel, signals };
        tokio::select! {
            () = listener.run() => {}
            () = listener.signals.closed() => {}
            () = listener.db.0.closed.cancelled() => {}
        }
    });
    receiver
}

struct Listener {
    db: Db,
    channel: &'static str,
    signals: mpsc::Sender<Signal>,
}

struct Link {
    client: Client,
    notifications: mpsc::Receiver<Notification>,
    _driver: AbortOnDropHandle<()>,
}

impl Listener {
    async fn run(&self) {
        let mut delay = FIRST_RETRY;
        loop {
            match self.subscribe().await {
                Ok(Some(link)) => {
                    self.forward(link).await;
                    tracing::debug!(channel = self.channel, "lost the connection for notifications");
                    delay = FIRST_RETRY;
                }
                Ok(None) => {
                    tracing::debug!(channel = self.channel, "notifications do not arrive; polling");
                    self.poll_until(Instant::now() + PROBE_AGAIN_AFTER).await;
                }
                Err(error) => {
                    tracing::debug!(channel = self.channel, %error, "cannot listen");
                    let _a_full_queue_wakes_anyway = self.signals.try_send(Signal::Poll);
                    delay = POLL_INTERVAL.min(delay * 2);
                }
            }
            sleep(delay).await;
        }
    }

    /// `None` where notifications do not arrive, as behind a pooler in transaction mode.
    async fn subscribe(&self) -> Result<Option<Link>, DbError> {
        let shared = &self.db.0;
        let mut link = shared.listen_connector.as_ref().unwrap_or(&shared.connector).connect(Link::open).await?;
        let subscribe = async {
            let direct = format!("SELECT WHERE {}", is_direct(&link.client).await);
            let is_certain = shared.listen_connector.is_none() && first_row(&link.client, &direct).await?.is_some();
            if !is_certain && !self.probe(&mut link).await? {
                return Ok(None);
            }
            link.client.batch_execute(&format!("LISTEN \"{}\"", self.channel)).await?;
            Ok(Some(link))
        };
        timeout(ANSWER_TIMEOUT, subscribe).await.map_err(|_| DbError::unavailable("no answer to LISTEN"))?
    }

    /// Uses a channel of its own, since a pooler would leave a LISTEN on the real one with its other clients.
    async fn probe(&self, link: &mut Link) -> Result<bool, DbError> {
        let channel = format!("mcp_tasks_probe_{}", uuid::Uuid::new_v4().simple());
        link.client.batch_execute(&format!("LISTEN {channel}")).await?;
        self.db.conn().await?.batch(&format!("NOTIFY {channel}")).await?;
        let arrived = matches!(timeout(PROBE_TIMEOUT, link.notifications.recv()).await, Ok(Some(_)));
        link.client.batch_execute(&format!("UNLISTEN {channel}")).await?;
        Ok(arrived)
    }

    /// Returns when the connection is lost.
    async fn forward(&self, link: Link) {
        let Link { client, mut notifications, _driver } = link;
        let relay = async {
            let mut missed = true;
            loop {
                tokio::select! {
                    biased;
                    Ok(room) = self.signals.reserve(), if missed => {
                        room.send(Signal::Resync);
                        missed = false;
                    }
                    notification = notifications.recv() => {
                        let Some(notification) = notification else { return };
                        let payload = Signal::Payload(notification.payload().to_owned());
                        missed = missed || self.signals.try_send(payload).is_err();
                    }
                }
            }
        };
        let ping = async {
            sleep(PING_INTERVAL).await;
            while matches!(timeout(ANSWER_TIMEOUT, client.batch_execute("")).await, Ok(Ok(()))) {
                sleep(PING_INTERVAL).await;
            }
        };
        tokio::select! {
            () = relay => {}
            () = ping => {}
        }
    }

    async fn poll_until(&self, deadline: Instant) {
        let mut signal = Signal::Resync;
        while Instant::now() < deadline && self.signals.send(signal).await.is_ok() {
            signal = Signal::Poll;
            sleep(POLL_INTERVAL).await;
        }
    }
}

impl Link {
    async fn open(config: Config, tls: MakeRustlsConnect) -> Result<Self, DbError> {
        let (client, mut connection) = config.connect(tls).await?;
        let (sender, notifications) = mpsc::channel(QUEUE);
        let driver = tokio::spawn(async move {
            let mut messages = stream::poll_fn(|context| connection.poll_message(context));
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notification(notification) = message
                    && sender.send(notification).await.is_err()
                {
                    return;
                }
            }
        });
        Ok(Self { client, notifications, _driver: AbortOnDropHandle::new(driver) })
    }
}
