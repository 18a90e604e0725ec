//! Merging a project with what another copy, GitHub or an export says of it.

mod entries;
mod exchange;
mod merging;
mod pull;
mod report;

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use mcp_actors::ToolError;
use serde::Serialize;

pub use self::exchange::Exchange;
pub use self::merging::Local;
use self::merging::Merging;
pub use self::pull::{Pull, Side, Theirs};
pub use self::report::Report;
use super::edit::{Applied, Edit, Editor, Needs, Operation};
use super::{Result, Service};
use crate::domain::caller::Caller;
use crate::domain::merge::file::NewFile;
use crate::domain::project::Project;
use crate::domain::reference::TaskRef;
use crate::domain::task::{TaskId, Time};
use crate::domain::workspace::Workspace;
use crate::store::opening::Opening;
use crate::store::source::StoredProject;
use crate::store::sync::remotes::{Remote, SyncStatus};
use crate::store::sync::tasks;
use crate::store::{Store, find, references};

/// One project's tasks, as a sync reads and changes them.
pub struct Backlog {
    store: Arc<Store>,
    editor: Editor,
    /// It holds no claim, so every holder is told of what a merge changes.
    caller: Caller,
}

impl Service {
    /// The history names `agent` for what is merged.
    pub fn backlog(&self, project: Project, agent: &str) -> Backlog {
        Backlog { store: self.store.clone(), editor: self.editor.clone(), caller: Caller::on_behalf_of(agent, project) }
    }

    /// One for each place that the project syncs with.
    pub async fn sync_statuses(&self, project: &Project) -> Result<Vec<SyncStatus>> {
        let mut statuses = self.store.sync_statuses(project).await?;
        if let Some(folder) = statuses.iter_mut().find(|status| status.remote == Remote::FOLDER) {
            let conn = self.store.db.conn().await?;
            let watermark = exchange::State::read(&conn, project).await?.watermark;
            folder.pending = tasks::count_unshared(&conn, project, watermark).await?;
        }
        Ok(statuses)
    }
}

impl Backlog {
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn project(&self) -> &Project {
        &self.caller.project
    }

    pub fn agent(&self) -> &str {
        &self.caller.agent
    }

    /// The refs of the tasks that were written from `since` on, and the time to ask from next.
    pub async fn changed(&self, since: Option<Time>) -> Result<(Vec<String>, Option<Time>)> {
        let conn = self.store.db.conn().await?;
        let watermark = find::watermark(&conn).await?;
        // The tasks of a running import are passed over, and must be found again.
        let is_importing = !Opening::read(&conn, self.project()).await?.overview.importing.is_empty();
        Ok((tasks::changed(&conn, self.project(), since).await?, if is_importing { since } else { Some(watermark) }))
    }

    /// Of those that are not deleted.
    pub async fn refs(&self, ids: &[TaskId]) -> Result<HashMap<TaskId, String>> {
        tasks::refs(&self.store.db.conn().await?, self.project(), ids).await
    }

    pub async fn ref_of(&self, task: &TaskRef) -> Result<String> {
        let id = match task {
            TaskRef::Id(id) => Some(*id),
            TaskRef::Ref(name) => {
                references::look_up(&self.store.db.conn().await?, self.project(), &[name]).await?.remove(name)
            }
        };
        let reference = self.refs(id.as_slice()).await?.into_values().next();
        reference.ok_or_else(|| {
            ToolError::not_found(format!("There is no task {} in this project.", serde_json::json!(task)))
        })
    }

    /// By ref, deleted ones included.
    pub async fn snapshots(&self, refs: &[String]) -> Result<HashMap<String, Local>> {
        let mut reader = self.reader().await?;
        let mut merging = Merging::new(&mut reader.work, &reader.tx, true);
        let ids = merging.look_up(&refs.iter().map(String::as_str).collect_vec()).await?;
        let locals = merging.locals(ids.into_values().collect()).await?;
        reader.close().await.map(|()| locals)
    }

    pub async fn pull(&self, pull: Pull) -> Result<Report> {
        let is_dry_run = pull.is_dry_run;
        Ok(self.merge(Merge::Pull(pull), is_dry_run).await?.report)
    }

    /// Also returns the files to write.
    pub async fn exchange(&self, exchange: Exchange) -> Result<(Report, Vec<NewFile>)> {
        let is_dry_run = exchange.is_dry_run;
        let Merged { report, files } = self.merge(Merge::Exchange(exchange), is_dry_run).await?;
        Ok((report, files))
    }

    async fn merge(&self, merge: Merge, is_dry_run: bool) -> Result<Merged> {
        if !is_dry_run {
            return self.editor.run(self.caller.clone(), None, merge).await?.first();
        }
        let mut reader = self.reader().await?;
        let mut merging = Merging::new(&mut reader.work, &reader.tx, true);
        merge.run(&mut merging).await?;
        let report = merging.report;
        reader.close().await.map(|()| Merged { report, files: Vec::new() })
    }

    async fn reader(&self) -> Result<Reader> {
        let tx = self.store.db.conn().await?.snapshot().await?;
        let source = Arc::new(StoredProject { conn: tx.shared(), project: self.project().key });
        let overview = Opening::read(&tx, self.project()).await?.overview;
        Ok(Reader {
            work: Workspace::new(source, self.caller.clone(), self.store.clock(), self.editor.terms(), overview),
            tx,
        })
    }
}

/// A workspace that takes no lock, and is never written.
struct Reader {
    work: Workspace,
    tx: crate::store::db::Tx,
}

impl Reader {
    async fn close(self) -> Result<()> {
        drop(self.work);
        Ok(self.tx.commit().await?)
    }
}

enum Merge {
    Pull(Pull),
    Exchange(Exchange),
}

#[derive(Serialize)]
struct Merged {
    report: Report,
    #[serde(skip)]
    files: Vec<NewFile>,
}

impl Merge {
    async fn run(&self, merging: &mut Merging<'_>) -> Result<Vec<NewFile>> {
        match self {
            Self::Pull(pull) => pull.run(merging).await.map(|()| Vec::new()),
            Self::Exchange(exchange) => exchange.run(merging).await,
        }
    }
}

impl Operation for Merge {
    type Output = Merged;

    fn needs(&self) -> Needs {
        Needs { own_batch: true, ..Needs::default() }
    }

    async fn apply(&self, edit: &mut Edit) -> Result<Applied<Merged>> {
        let mut merging = Merging::new(&mut edit.work, &edit.tx, false);
        let files = self.run(&mut merging).await?;
        let (report, afterwards) = merging.finish();
        edit.flush().await?;
        afterwards.write(&edit.tx, &edit.work.caller.project, &edit.work.caller.agent).await?;
        Ok(Applied::Done(Merged { report, files }))
    }
}
