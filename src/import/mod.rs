//! A file on its way into a job. The tool, the `import` command and `POST /import` all come through here.

mod check;
pub mod discover;
mod identity;
mod matching;
mod opened;
mod pairing;
mod reply;
pub mod restore;
mod scope;
mod update;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use mcp_actors::{Call, ToolError};
use tokio::sync::Semaphore;
use uuid::Uuid;

pub use self::check::Preview;
use self::check::{Check, Checked};
use self::matching::Earlier;
pub use self::opened::{Opened, no_room, spool};
pub use self::reply::Imported;
use self::scope::Scope;
pub use self::scope::names_of;
pub use self::update::Comparison;
use crate::domain::caller::Caller;
use crate::domain::job::Job;
use crate::domain::limits;
use crate::domain::project::Project;
use crate::formats::{self, Format, Options};
use crate::service::jobs::await_job;
use crate::store::Store;
use crate::store::jobs::{NewJob, Staging};
use crate::store::request_keys::RequestKey;
use crate::store::sources::{Known, Lookup};

pub const TOOL: &str = "mcp-tasks-from-file";

/// Each holds a core and the links of its file.
static READERS: Semaphore = Semaphore::const_new(2);

pub struct Import {
    pub file: Arc<Opened>,
    /// Recognised from the content when not given.
    pub format: Option<Format>,
    /// Its `source` is the caller's name for the file, if any.
    pub options: Options,
    pub is_dry_run: bool,
    pub caller: Caller,
    pub key: Option<RequestKey>,
}

pub enum Outcome {
    DryRun(Imported),
    Accepted(Job),
}

/// Runs `work` on a thread of its own, once few enough others are reading.
pub async fn reading<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let permit = READERS.acquire().await.map_err(ToolError::internal)?;
    let work = move || {
        let _permit = permit;
        work()
    };
    mcp_actors::blocking(work).await?
}

/// The allocator does so only in the course of later allocations, and a large file's lists are few and big.
fn give_back_memory() {
    mimalloc::collect(true);
}

impl Import {
    pub async fn run(self, store: &Arc<Store>, call: &Call) -> Result<(Outcome, Comparison), ToolError> {
        let Self { file, format, mut options, is_dry_run, caller, key } = self;
        let (started, opened) = (Instant::now(), file.clone());
        let (format, scopes, options) = reading(move || {
            let format = format.map_or_else(|| formats::recognise(&opened.source, &options), Ok)?;
            let scopes = scope::scopes(&opened, format, &options)?;
            options.source = scopes.first().map(|scope| scope.name.clone()).unwrap_or_default();
            Ok((format, scopes, Arc::new(options)))
        })
        .await?;

        let abandoned = call.cancelled().child_token();
        let _stops_the_reader = abandoned.clone().drop_guard();
        let has_versions = Arc::new(AtomicBool::new(false));
        loop {
            let earlier = Arc::new(earlier_rows(store, call, &caller.project, &scopes).await?);
            let seen = earlier.first().map(|first| first.known.source);
            let had_versions = has_versions.load(Ordering::Relaxed);
            let check = {
                let earlier = earlier.clone();
                let (file, options, abandoned, has_versions) =
                    (file.clone(), options.clone(), abandoned.clone(), has_versions.clone());
                move |staging: Option<&mut Staging>| {
                    let is_abandoned = &|| abandoned.is_cancelled();
                    Check {
                        file: &file,
                        format,
                        options: &options,
                        earlier: &earlier,
                        has_versions: &has_versions,
                        is_abandoned,
                    }
                    .run(staging)
                }
            };
            let outcome = if is_dry_run {
                reading(move || check(None)).await.map(|checked| Outcome::DryRun(Imported::of_dry_run(checked)))
            } else {
                let ((mut staging, staged), owner) = (Staging::open(), caller.clone());
                let read = reading(move || {
                    let Checked { plan, report, .. } = check(Some(&mut staging))?;
                    let report = serde_json::to_value(report).map_err(ToolError::internal)?;
                    staging.finish(NewJob { caller: owner, plan, report, source: seen, started })
                });
                match (tokio::join!(store.accept_job(staged, key.clone()), read), seen) {
                    ((Ok(Some(job)), _), _) => Ok(Outcome::Accepted(job)),
                    ((Ok(None), read), _) => {
                        Err(read.err().unwrap_or_else(|| ToolError::internal("no job came of a file")))
                    }
                    // Another import of the source came first, and may have brought some of these rows.
                    ((Err(_), _), Some(seen)) if store.has_changed(&caller.project, seen).await? => continue,
                    ((Err(error), _), _) => Err(error),
                }
            };
            give_back_memory();
            if outcome.is_ok() || has_versions.load(Ordering::Relaxed) == had_versions {
                let comparison = Comparison { file, format, options, earlier, has_versions: had_versions };
                return outcome.map(|outcome| (outcome, comparison));
            }
        }
    }
}

async fn earlier_rows(
    store: &Store,
    call: &Call,
    project: &Project,
    scopes: &[Scope],
) -> Result<Vec<Earlier>, ToolError> {
    let mut earlier = Vec::<Earlier>::new();
    for scope in scopes {
        let known = match earlier.iter().find(|other| other.scope.source == scope.source) {
            Some(other) => other.known.clone(),
            None => {
                let known = known_rows(store, call, project, scope.source).await?;
                Arc::new(if scope.is_by_ref {
                    Known { rows: store.known_refs(project).await?, ..known }
                } else {
                    known
                })
            }
        };
        earlier.push(Earlier { scope: scope.clone(), known });
    }
    Ok(earlier)
}

async fn known_rows(store: &Store, call: &Call, project: &Project, source: Uuid) -> Result<Known, ToolError> {
    loop {
        let running = match store.known_rows(project, source).await? {
            Lookup::Known(known) => return Ok(known),
            Lookup::Importing(job) => job,
        };
        if let Some(job) = store.job(running).await?
            && !await_job(store, job, limits::WAIT_SECONDS, call).await?.status.is_final()
        {
            return Err(ToolError::conflict(format!(
                "Job {running} is still importing from the same source. Import again once it has ended."
            )));
        }
    }
}
