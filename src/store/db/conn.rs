//! Running statements and transactions.

use std::ops::Deref;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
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

const IDLE_SECONDS: u32 = 60;
const BRIEF_IDLE_SECONDS: u32 = 8;
const TURNS_FOR_A_CAUSE: usize = 16;
/// Well within the time that a transaction may be idle.
const SIGN_OF_LIFE: Duration = Duration::from_secs(10);

/// A pooled connection. Statements that are polled together are pipelined; in a transaction, in the order of their
/// first poll.
pub struct Conn {
    /// `None` only while it is being dropped.
    lease: Option<Lease>,
    in_transaction: AtomicBool,
}

/// An open transaction. Dropping it rolls back.
pub struct Tx(Arc<Conn>);

type Params<'a> = &'a [&'a dyn Param];

enum Cached {
    Prepared(Statement),
    NotYet,
    Never,
}

impl Conn {
    pub(super) fn new(lease: Lease) -> Self {
        Self { lease: Some(lease), in_transaction: false.into() }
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
        if !self.in_transaction.load(Relaxed) {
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
        let tx = self.into_transaction();
        tx.batch(&(tx.opening(IDLE_SECONDS) + sql)).await?;
        Ok(tx)
    }

    /// Sends nothing yet: poll [`Tx::begin`] together with the first statements, and before them.
    pub fn into_transaction(self) -> Tx {
        self.in_transaction.store(true, Relaxed);
        *self.session().first_failure.lock() = None;
        Tx(Arc::new(self))
    }

    fn opening(&self, idle_seconds: u32) -> String {
        let durable = if self.session().needs_synchronous_commit { "SET LOCAL synchronous_commit = on;" } else { "" };
        // The timeout frees the locks of a process that was suspended in mid-write.
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '{idle_seconds}s';{durable}"
        )
    }

    /// A read-only transaction in which all statements see the same data.
    pub async fn snapshot(self) -> Result<Tx, DbError> {
        let tx = self.into_transaction();
        tx.batch("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await?;
        Ok(tx)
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
                Cached::NotYet if !self.in_transaction.load(Relaxed) => {
                    prepared(self.prepare(sql, params).await?).await
                }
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
        let outcome = match outcome {
            Err(error) => Err(self.cause_of(error).await),
            answered => answered,
        };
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

    /// After one statement fails, those sent behind it fail too, and may be polled first. They all give its error.
    async fn cause_of(&self, error: DbError) -> DbError {
        let session = self.session();
        if error.sql_state() != Some(&SqlState::IN_FAILED_SQL_TRANSACTION) {
            session.first_failure.lock().get_or_insert_with(|| error.clone());
            return error;
        }
        // The earlier answer has arrived, and its future only needs a turn.
        for _ in 0..TURNS_FOR_A_CAUSE {
            if let Some(first) = session.first_failure.lock().clone() {
                return first;
            }
            tokio::task::yield_now().await;
        }
        session.first_failure.lock().get_or_insert(error).clone()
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
        let in_transaction = self.in_transaction.load(Relaxed);
        if !(abandoned || in_transaction) || session.broken.swap(true, Relaxed) {
            return;
        }
        // It counts as broken until it has proved clean, also if this task never runs.
        let sql = if in_transaction { "ROLLBACK" } else { "" };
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

    /// For a transaction that others wait for: it may be idle only briefly. `sql` is its first statement, if any.
    pub async fn begin(&self, sql: &str) -> Result<(), DbError> {
        self.batch(&(self.opening(BRIEF_IDLE_SECONDS) + sql)).await
    }

    /// Its connection, for a reader that outlives a borrow.
    pub fn shared(&self) -> Arc<Conn> {
        self.0.clone()
    }

    pub async fn commit(self) -> Result<(), DbError> {
        self.commit_behind(async { Ok(()) }).await
    }

    /// Commits in the round trip of `statements`, which must send all that they have when they are first polled.
    pub async fn commit_behind(&self, statements: impl Future<Output = Result<(), DbError>>) -> Result<(), DbError> {
        // After an error PostgreSQL answers COMMIT by rolling back, and reports success.
        let session = self.session();
        if let Some(failure) = session.first_failure.lock().clone() {
            return Err(failure);
        }
        if session.unanswered.load(Relaxed) > 0 {
            return Err(DbError::statement("COMMIT after a statement that was abandoned"));
        }
        // Unconstrained, or a spent budget could leave some of the statements unsent when COMMIT is.
        let both = async { tokio::try_join!(biased; statements, self.batch("COMMIT")) };
        tokio::task::unconstrained(both).await?;
        self.in_transaction.store(false, Relaxed);
        Ok(())
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.0
    }
}
