//! Every SQL statement, each beside the function that runs it.

pub mod adopt;
pub mod attendance;
pub mod board;
pub mod bookkeeping;
pub mod changes;
pub mod chunk;
pub mod copy;
pub mod db;
pub mod export;
pub mod find;
pub mod get;
pub mod insert;
pub mod jobs;
pub mod keys;
pub mod leases;
pub mod list;
mod new_rows;
pub mod opening;
pub mod projects;
pub mod references;
pub mod request_keys;
pub mod restore;
pub mod row;
pub mod save;
pub mod search;
pub mod sessions;
pub mod sign_ins;
pub mod source;
pub mod sources;
pub mod sql;
pub mod summary;
pub mod sync;
mod timestamp;
mod upkeep;
mod values;
pub mod writes;

use std::sync::Arc;

use chrono::NaiveDate;
use mcp_actors::group::Grouped;
use mcp_actors::writer::WriterPool;
use thread_local::ThreadLocal;
use tokio::sync::Notify;

use self::changes::{Changes, Throttle};
use self::db::Db;
use self::get::Lookups;
use self::insert::{Insert, Inserted, Inserts};
pub use crate::domain::Result;
use crate::domain::calendar::Clock;

/// A larger call would keep the small ones in its group waiting, and saves nothing by sharing a commit.
const GROUPED_BYTES: usize = 32 * 1024;

pub struct Store {
    pub db: Db,
    pub writers: WriterPool,
    pub changes: Changes,
    pub throttle: Throttle,
    inserts: Inserts,
    grouped_inserts: Grouped<Inserts>,
    /// Each thread that takes calls gathers its own.
    lookups: ThreadLocal<Grouped<Lookups>>,
    timezone: chrono_tz::Tz,
    /// Tells this process's job supervisor that there is work.
    pub job_wakes: Notify,
    indexer_wakes: Arc<Notify>,
}

impl Store {
    /// Starts its actors on the current arbiter; connects only when first used.
    pub fn start(db: Db, writers: WriterPool, timezone: chrono_tz::Tz) -> Self {
        let (throttle, indexer_wakes) = (Throttle::new(db.clone()), Arc::<Notify>::default());
        let inserts = Inserts { db: db.clone(), throttle: throttle.clone(), indexer: indexer_wakes.clone() };
        Self {
            changes: Changes::new(db.clone()),
            throttle,
            grouped_inserts: Grouped::start(inserts.clone(), Some(writers.clone())),
            inserts,
            lookups: ThreadLocal::new(),
            db,
            writers,
            timezone,
            job_wakes: Notify::new(),
            indexer_wakes,
        }
    }

    /// Small calls that arrive together share a commit.
    pub async fn insert(&self, call: Insert) -> Result<Inserted> {
        if call.chunk.bytes() <= GROUPED_BYTES {
            return self.grouped_inserts.submit(call).await;
        }
        let alone = self.inserts.clone();
        // Boxed, so that it does not add to the size of each call's future.
        Box::pin(
            self.writers.run(async move { Ok(mcp_actors::group::GroupWork::run(&alone, &[call]).await?.remove(0)) }),
        )
        .await
    }

    pub fn wake_supervisor(&self) {
        self.job_wakes.notify_one();
    }

    pub fn wake_indexer(&self) {
        self.indexer_wakes.notify_one();
    }

    pub fn clock(&self) -> Clock {
        Clock::now_in(self.timezone)
    }

    pub fn today(&self) -> NaiveDate {
        self.clock().today()
    }
}
