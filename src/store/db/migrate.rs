//! Creates and upgrades the schema. Uses simple queries in one transaction, so it works through a pooler.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio_postgres::Client;

use super::session::first_row;
use super::{DbError, SqlState};

struct Migration {
    sql: &'static str,
    /// The oldest schema version whose binaries may still write once this has run.
    oldest_writer: usize,
}

const MIGRATIONS: &[Migration] = &[
    Migration { sql: include_str!("../../../migrations/0001_schema.sql"), oldest_writer: 1 },
    // An older binary would hand out deferred work, and close tasks past their review.
    Migration { sql: include_str!("../../../migrations/0002_steering.sql"), oldest_writer: 2 },
];

/// The schema version that this binary was built for.
pub const SCHEMA_VERSION: usize = MIGRATIONS.len();

const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0;
                     SET LOCAL enable_seqscan = on; SELECT pg_advisory_xact_lock(1835233396, 0)";

/// Stops the traffic. First come the locks with which edits and creates begin, so that those wait while they hold
/// nothing. It gives up before `deadlock_timeout` (a second) has passed, so PostgreSQL never fails a call for it.
const LOCK_ALL: &str = "
    SAVEPOINT locking;
    SET LOCAL statement_timeout = '600ms';
    DO $$ BEGIN
        PERFORM pg_advisory_xact_lock(key) FROM (
            SELECT DISTINCT classid::bigint << 32 | objid::bigint FROM pg_locks
            WHERE locktype = 'advisory' AND objsubid = 1
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        ) busy (key) WHERE key IN (SELECT id FROM mcp_tasks.projects);
        PERFORM pg_advisory_xact_lock(1835233396, 1);
        EXECUTE (
            SELECT 'LOCK TABLE ' || string_agg(format('mcp_tasks.%I', tablename), ', '
                ORDER BY tablename = 'schema_version', tablename <> 'tasks', tablename)
            FROM pg_tables WHERE schemaname = 'mcp_tasks');
    END $$;
    SET LOCAL statement_timeout = 0";
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// What a process may do to the schema.
pub(super) struct Policy {
    pub from_db_variables: bool,
    pub is_private: bool,
    /// The user has started a new server, or asked for the migration.
    pub is_deliberate: AtomicBool,
}

/// Costs one round trip when the schema is current or newer.
pub(super) async fn ensure_schema(client: &Client, policy: &Policy) -> Result<(), DbError> {
    match stored_version(client).await {
        Ok(version) if version >= SCHEMA_VERSION => Ok(()),
        Err(error) if error.sql_state() != Some(&SqlState::UNDEFINED_TABLE) => Err(error),
        _ => migrate(client, policy).await.map_err(|error| match error.sql_state() {
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => DbError::unavailable(format!(
                "cannot set up the schema mcp_tasks: {error}. \
                 Have an administrator run CREATE SCHEMA mcp_tasks AUTHORIZATION <this role>"
            )),
            _ => DbError::unavailable(format!("cannot set up the schema mcp_tasks: {error}")),
        }),
    }
}

async fn stored_version(client: &Client) -> Result<usize, DbError> {
    let row = first_row(client, "SELECT version FROM mcp_tasks.schema_version").await?;
    row.and_then(|row| row.get(0)?.parse().ok()).ok_or_else(|| DbError::statement("mcp_tasks.schema_version is empty"))
}

/// On an error the caller drops the connection, which rolls back.
async fn migrate(client: &Client, policy: &Policy) -> Result<(), DbError> {
    client.batch_execute(BEGIN).await?;
    // Asks the catalog tables, as this session's name cache may predate the wait for the lock.
    let has_version_table = "SELECT FROM pg_tables WHERE schemaname = 'mcp_tasks' AND tablename = 'schema_version'";
    if first_row(client, has_version_table).await?.is_none() {
        create_schema(client, policy.from_db_variables).await?;
    }
    let stored = stored_version(client).await?;
    if (1..SCHEMA_VERSION).contains(&stored) {
        check_older_processes(client, policy).await?;
        lock_all(client).await?;
    }
    for (index, Migration { sql, oldest_writer }) in MIGRATIONS.iter().enumerate().skip(stored) {
        let version = index + 1;
        client.batch_execute(sql).await?;
        client.batch_execute(include_str!("write_guard.sql")).await?;
        let record =
            format!("UPDATE mcp_tasks.schema_version SET version = {version}, oldest_writer = {oldest_writer}");
        client.batch_execute(&record).await?;
        tracing::debug!(version, "migrated the schema");
    }
    Ok(client.batch_execute("COMMIT").await?)
}

/// One teammate's newer command must not stop a team's servers unasked.
async fn check_older_processes(client: &Client, policy: &Policy) -> Result<(), DbError> {
    let oldest_writer = MIGRATIONS[SCHEMA_VERSION - 1].oldest_writer;
    let older = format!(
        "SELECT FROM pg_stat_activity WHERE datname = current_database()
             AND substring(application_name FROM '^mcp-task-server/([0-9]{{1,9}})')::integer < {oldest_writer} LIMIT 1"
    );
    if first_row(client, &older).await?.is_none() {
        return Ok(());
    }
    if !(policy.is_private || policy.is_deliberate.load(Relaxed)) {
        return Err(DbError::unavailable(
            "this version needs a newer one, and an older mcp-task-server is using the database, which could then no \
             longer write. Upgrade the servers first, or run `mcp-task-server db migrate` to go ahead all the same",
        ));
    }
    tracing::warn!(
        "Upgrading the database, which an older mcp-task-server is using. That one can no longer write: restart it \
         with this version."
    );
    Ok(())
}

/// Tries again after a pause for as long as something, such as an export, is in the way.
async fn lock_all(client: &Client) -> Result<(), DbError> {
    let in_the_way = [SqlState::QUERY_CANCELED, SqlState::T_R_DEADLOCK_DETECTED];
    let mut pause = Duration::from_millis(50);
    loop {
        match client.batch_execute(LOCK_ALL).await {
            Err(error) if error.code().is_some_and(|code| in_the_way.contains(code)) => {}
            locked => return Ok(locked?),
        }
        client.batch_execute("ROLLBACK TO locking").await?;
        if pause < LONGEST_PAUSE && 2 * pause >= LONGEST_PAUSE {
            tracing::warn!("Waiting to upgrade the database: a long transaction, such as an export, is using it.");
        }
        pause = LONGEST_PAUSE.min(2 * pause);
        tokio::time::sleep(pause).await;
    }
}

async fn create_schema(client: &Client, from_db_variables: bool) -> Result<(), DbError> {
    // Checked first, because even IF NOT EXISTS needs the right to create schemas.
    if first_row(client, "SELECT FROM pg_namespace WHERE nspname = 'mcp_tasks'").await?.is_none() {
        if from_db_variables && let Some(table) = foreign_table(client).await? {
            return Err(DbError::unavailable(format!(
                "DB_HOST, DB_NAME and the like name a database that holds another application's tables, such as \
                 {table}. To use it all the same, name it in MCP_DATABASE_URL; to use the private database, unset them"
            )));
        }
        client.batch_execute("CREATE SCHEMA mcp_tasks").await?;
    }
    let create = "CREATE TABLE mcp_tasks.schema_version (version integer NOT NULL, oldest_writer integer NOT NULL);
                  ALTER TABLE mcp_tasks.schema_version REPLICA IDENTITY FULL;
                  INSERT INTO mcp_tasks.schema_version VALUES (0, 0)";
    Ok(client.batch_execute(create).await?)
}

/// A table that belongs to neither an extension nor the Java server, which is known by its sequence or its checks.
async fn foreign_table(client: &Client) -> Result<Option<String>, DbError> {
    let sql = "
        SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
          AND NOT (c.relname IN ('tasks', 'batch_jobs', 'flyway_schema_history') AND EXISTS (
              SELECT FROM pg_class WHERE relnamespace = n.oid AND relname IN ('task_sequence', 'idx_tasks_status')
              UNION ALL SELECT FROM pg_constraint WHERE connamespace = n.oid AND conname = 'chk_tasks_status'))
        ORDER BY c.relname LIMIT 1";
    Ok(first_row(client, sql).await?.and_then(|row| row.get(0).map(str::to_owned)))
}
