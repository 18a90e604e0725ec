//! What is known about one open connection, and how it is set up.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::tls::{ChannelBinding, TlsConnect, TlsStream};
use tokio_postgres::{Client, Config, SimpleQueryMessage, SimpleQueryRow, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::DbError;
use super::connector::patience;

pub(super) struct Session {
    pub client: Client,
    /// How it was opened.
    config: Config,
    pub tls: MakeRustlsConnect,
    /// No pooler is in between, so prepared statements and settings last.
    pub direct: bool,
    /// The server's default would acknowledge commits before they are on disk.
    pub needs_synchronous_commit: bool,
    /// By text, which is long, and so sooner compared than hashed.
    pub statements: Mutex<BTreeMap<Box<str>, Statement>>,
    /// Statements that were sent and whose answer nobody has read.
    pub unanswered: AtomicUsize,
    /// Of the transaction that is open.
    pub first_failure: Mutex<Option<DbError>>,
    pub broken: AtomicBool,
    pub last_used: Instant,
}

impl Session {
    /// Checks the server and applies our settings, in one round trip.
    pub async fn set_up(client: Client, config: Config, tls: MakeRustlsConnect) -> Result<Self, DbError> {
        let direct = is_direct(&client).await;
        // Our statements are written for their indexes, so one plan serves all values and table sizes.
        let sql = format!(
            "SELECT {direct}, current_setting('server_version_num')::int >= 150000,
                    current_setting('server_encoding'), current_setting('synchronous_commit') = 'off';
             SELECT set_config('plan_cache_mode', 'force_generic_plan', false), set_config('jit', 'off', false),
                    set_config('enable_seqscan', 'off', false), set_config('random_page_cost', '1.1', false),
                    set_config('default_transaction_isolation', 'read committed', false),
                    set_config('tcp_keepalives_idle', '15', false), set_config('tcp_keepalives_interval', '5', false),
                    set_config('tcp_keepalives_count', '3', false),
                    CASE current_setting('synchronous_commit')
                        WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END
             WHERE {direct}"
        );
        let facts = first_row(&client, &sql).await?.ok_or_else(|| DbError::unavailable("it gave an empty answer"))?;
        let is_true = |column| facts.get(column) == Some("t");
        if !is_true(1) {
            return Err(DbError::unavailable("it needs PostgreSQL 15 or later"));
        }
        if let Some(encoding) = facts.get(2).filter(|encoding| *encoding != "UTF8") {
            return Err(DbError::unavailable(format!(
                "its encoding is {encoding}; create one with CREATE DATABASE ... ENCODING 'UTF8' TEMPLATE template0"
            )));
        }
        Ok(Self {
            client,
            config,
            tls,
            direct: is_true(0),
            needs_synchronous_commit: is_true(3) && !is_true(0),
            statements: Mutex::default(),
            unanswered: AtomicUsize::new(0),
            first_failure: Mutex::default(),
            broken: AtomicBool::new(false),
            last_used: Instant::now(),
        })
    }

    /// Resolves once the server no longer answers a new connection, which tells a hung server from a slow statement.
    pub async fn silence(&self) -> DbError {
        let patience = patience(&self.config);
        loop {
            tokio::time::sleep(patience).await;
            // Boxed, as every statement carries this future. A refusal is an answer too.
            if tokio::time::timeout(patience, Box::pin(self.config.connect(self.tls.clone()))).await.is_err() {
                return DbError::unavailable("it has stopped answering");
            }
        }
    }
}

/// The first row of a simple query, which works the same through any pooler.
pub(super) async fn first_row(client: &Client, sql: &str) -> Result<Option<SimpleQueryRow>, DbError> {
    Ok(client.simple_query(sql).await?.into_iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    }))
}

/// An SQL condition that holds when no pooler is in between: a pooler makes up the process id that it gives at login.
pub(super) async fn is_direct(client: &Client) -> String {
    let mut sent = Vec::new();
    // The driver shows that id only in a cancel request, which ends with the id and a four-byte secret.
    let recorded = client.cancel_token().cancel_query_raw(Recorder(&mut sent), NoHandshake).await;
    match (recorded, sent.last_chunk::<8>()) {
        (Ok(()), Some(&[a, b, c, d, ..])) => format!("pg_backend_pid() = {}", i32::from_be_bytes([a, b, c, d])),
        _ => "false".to_owned(),
    }
}

/// A stream that keeps what is written, and agrees to TLS when asked.
struct Recorder<'a>(&'a mut Vec<u8>);

impl AsyncRead for Recorder<'_> {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        buffer.put_slice(b"S");
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Recorder<'_> {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.extend_from_slice(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl TlsStream for Recorder<'_> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

struct NoHandshake;

impl<'a> TlsConnect<Recorder<'a>> for NoHandshake {
    type Stream = Recorder<'a>;
    type Error = io::Error;
    type Future = std::future::Ready<io::Result<Recorder<'a>>>;

    fn connect(self, stream: Recorder<'a>) -> Self::Future {
        std::future::ready(Ok(stream))
    }
}
