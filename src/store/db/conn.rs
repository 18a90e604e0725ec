//! Running statements and transactions.

use std::ops::Deref;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use tokio_postgres::{Row, RowStream, Statement};

use super::pool::Lease;
use super::session::Session;
use super::{DbError, Param, SqlState};

const MAX_CACHED_STATEMENTS: usize = 256;
/// The server copies each COPY message whole, so small ones stay in its CPU cache.
const COPY_MESSAGE_BYTES: usize = 64 * 1024;
/// How long an abandoned statement may keep its connection from the pool.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(1);

/// Well within the time that a transaction may be idle.
const SIGN_OF_LIFE: Duration = Duration::from_secs(10);

/// A pooled connection. Statements that are polled together are pipelined; in a transaction, in the order of their
/// first poll.
pub struct Conn {
    /// `None` only while it is being dropped.
    lease: Option<Lease>,
    in_transaction: bool,
}

/// An open transaction. Dropping it rolls back.
pub struct Tx(Conn);

type Params<'a> = &'a [&'a dyn Param];

enum Cached {
    Prepared(Statement),
    NotYet,
    Never,
}

impl Conn {
    pub(super) fn new(lease: Lease) -> Self {
        Self { lease: Some(lease), in_transaction: false }
    }

    fn lease(&self) -> &Lease {
        self.lease.as_ref().expect("the lease is held until drop")
    }

    fn session(&self) -> &Session {
        &self.lease().session
    }

    /// Whether no pooler is in between.
    pub fn is_direct(&self) -> bool {
        self.session().direct
    }

    pub async fn rows(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>, DbError> {
        // Boxed, or each call's future would carry the room for it and be slow to move.
        Ok(Box::pin(self.run(sql, params)).await?.0)
    }

    /// The first row, if there is one.
    pub async fn opt(&self, sql: &str, params: Params<'_>) -> Result<Option<Row>, DbError> {
        Ok(self.rows(sql, params).await?.into_iter().next())
    }

    pub async fn one(&self, sql: &str, params: Params<'_>) -> Result<Row, DbError> {
        self.opt(sql, params).await?.ok_or_else(|| DbError::statement("a statement returned no row"))
    }

    /// Returns the number of rows affected.
    pub async fn execute(&self, sql: &str, params: Params<'_>) -> Result<u64, DbError> {
        Ok(Box::pin(self.run(sql, params)).await?.1)
    }

    /// Runs statements that have no parameters, in one round trip.
    pub async fn batch(&self, sql: &str) -> Result<(), DbError> {
        self.tracked(self.session().client.batch_execute(sql)).await
    }

    /// Sends a whole COPY stream. It needs a transaction, which keeps a pooler on one server connection.
    pub async fn copy_in(&self, sql: &str, mut data: Bytes) -> Result<u64, DbError> {
        if !self.in_transaction {
            return Err(DbError::statement("COPY outside a transaction"));
        }
        let session = self.session();
        // A COPY that fails or is abandoned can leave the driver out of step with the server.
        let was_broken = session.broken.swap(true, Relaxed);
        let copy = async {
            let statement = match self.cached(sql, &[]) {
                Cached::Prepared(statement) => statement,
                Cached::NotYet => self.prepare(sql, &[]).await?,
                Cached::Never => session.client.prepare(sql).await?,
            };
            let mut sink = pin!(session.client.copy_in::<_, Bytes>(&statement).await?);
            while !data.is_empty() {
                sink.feed(data.split_to(data.len().min(COPY_MESSAGE_BYTES))).await?;
            }
            sink.finish().await
        };
        self.tracked(copy).await.inspect(|_| session.broken.store(was_broken, Relaxed))
    }

    pub async fn begin(self) -> Result<Tx, DbError> {
        self.begin_with("").await
    }

    /// Begins, and runs `sql`, which has no parameters, in the same round trip.
    pub async fn begin_with(self, sql: &str) -> Result<Tx, DbError> {
        let sql = self.opening() + sql;
        self.open_transaction(&sql).await
    }

    /// Begins, and reads one row in the same round trip.
    pub async fn begin_with_row(mut self, sql: &str, params: Params<'_>) -> Result<(Tx, Row), DbError> {
        self.in_transaction = true;
        let opening = self.opening();
        let ((), row) = tokio::try_join!(biased; self.batch(&opening), self.one(sql, params))?;
        Ok((Tx(self), row))
    }

    fn opening(&self) -> String {
        let durable = if self.session().needs_synchronous_commit { "SET LOCAL synchronous_commit = on;" } else { "" };
        // The timeout frees the locks of a process that was suspended in mid-write.
        format!("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s';{durable}")
    }

    /// A read-only transaction in which all statements see the same data.
    pub async fn snapshot(self) -> Result<Tx, DbError> {
        self.open_transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    async fn open_transaction(mut self, sql: &str) -> Result<Tx, DbError> {
        self.in_transaction = true;
        self.batch(sql).await?;
        Ok(Tx(self))
    }

    /// In a transaction a new statement is prepared alongside its first run, which so keeps its place in the pipeline.
    async fn run(&self, sql: &str, params: Params<'_>) -> Result<(Vec<Row>, u64), DbError> {
        let client = &self.session().client;
        let typed = || params.iter().map(|param| (param.as_sql(), param.sql_type())).collect::<Vec<_>>();
        let unprepared = async { collect(client.query_typed_raw(sql, typed()).await?).await };
        let prepared = |statement: Statement| async move {
            let values: Vec<_> = params.iter().map(|param| param.as_sql()).collect();
            collect(client.query_raw(&statement, values).await?).await
        };
        self.tracked(async {
            match self.cached(sql, params) {
                Cached::Prepared(statement) => prepared(statement).await,
                // The first run then makes the plan that the later ones use.
                Cached::NotYet if !self.in_transaction => prepared(self.prepare(sql, params).await?).await,
                Cached::NotYet => {
                    let (outcome, statement) = futures_util::join!(unprepared, self.prepare(sql, params));
                    outcome.and_then(|outcome| statement.map(|_| outcome))
                }
                Cached::Never => unprepared.await,
            }
        })
        .await
    }

    async fn prepare(&self, sql: &str, params: Params<'_>) -> Result<Statement, tokio_postgres::Error> {
        let types: Vec<_> = params.iter().map(|param| param.sql_type()).collect();
        let statement = self.session().client.prepare_typed(sql, &types).await?;
        self.session().statements.lock().insert(sql.into(), statement.clone());
        Ok(statement)
    }

    fn cached(&self, sql: &str, params: Params<'_>) -> Cached {
        if !self.is_direct() {
            return Cached::Never;
        }
        let mut statements = self.session().statements.lock();
        match statements.get(sql) {
            Some(statement) if statement.params().iter().cloned().eq(params.iter().map(|p| p.sql_type())) => {
                Cached::Prepared(statement.clone())
            }
            _ => {
                if statements.len() >= MAX_CACHED_STATEMENTS {
                    statements.clear();
                }
                Cached::NotYet
            }
        }
    }

    /// Records what a statement's fate means for the connection.
    async fn tracked<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T, DbError> {
        let session = self.session();
        session.unanswered.fetch_add(1, Relaxed);
        let outcome = tokio::select! {
            biased;
            outcome = work => outcome.map_err(DbError::from),
            silence = session.silence() => Err(silence),
        };
        session.unanswered.fetch_sub(1, Relaxed);
        session.last_failed.store(outcome.is_err(), Relaxed);
        match &outcome {
            Err(error) if error.is_disconnected() => {
                session.broken.store(true, Relaxed);
                self.lease().manager.note_loss();
            }
            // "Cached plan must not change result type", after another process has migrated.
            Err(error) if error.sql_state() == Some(&SqlState::FEATURE_NOT_SUPPORTED) => {
                session.statements.lock().clear();
            }
            _ => {}
        }
        outcome
    }
}

async fn collect(stream: RowStream) -> Result<(Vec<Row>, u64), tokio_postgres::Error> {
    let mut stream = pin!(stream);
    let rows = stream.as_mut().try_collect().await?;
    Ok((rows, stream.rows_affected().unwrap_or(0)))
}

impl Drop for Conn {
    fn drop(&mut self) {
        let Some(Lease { mut session, manager }) = self.lease.take() else { return };
        session.last_used = Instant::now();
        let abandoned = session.unanswered.swap(0, Relaxed) > 0;
        if !(abandoned || self.in_transaction) || session.broken.swap(true, Relaxed) {
            return;
        }
        // It counts as broken until it has proved clean, also if this task never runs.
        let sql = if self.in_transaction { "ROLLBACK" } else { "" };
        manager.runtime().spawn(async move {
            match tokio::time::timeout(CLEAN_UP_TIMEOUT, session.client.batch_execute(sql)).await {
                Ok(outcome) => session.broken.store(outcome.is_err(), Relaxed),
                Err(_) => {
                    let (token, tls) = (session.client.cancel_token(), session.tls.clone());
                    drop(session);
                    let _best_effort = tokio::time::timeout(CLEAN_UP_TIMEOUT, token.cancel_query(tls)).await;
                }
            }
        });
    }
}

impl Tx {
    /// Waits for `event`, and meanwhile shows the server that this process is still alive.
    pub async fn idle_until<T>(&self, event: impl Future<Output = T>) -> Result<T, DbError> {
        let mut event = pin!(event);
        loop {
            match tokio::time::timeout(SIGN_OF_LIFE, &mut event).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) => self.batch("SELECT").await?,
            }
        }
    }

    pub async fn commit(self) -> Result<(), DbError> {
        self.commit_and_keep().await.map(drop)
    }

    /// Commits, and gives the connection back for more work.
    pub async fn commit_and_keep(mut self) -> Result<Conn, DbError> {
        // After an error PostgreSQL answers COMMIT by rolling back, and reports success.
        let session = self.session();
        if session.last_failed.load(Relaxed) || session.unanswered.load(Relaxed) > 0 {
            return Err(DbError::statement("COMMIT after a statement that failed or was abandoned"));
        }
        self.batch("COMMIT").await?;
        self.0.in_transaction = false;
        Ok(self.0)
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.0
    }
}
