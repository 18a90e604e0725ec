//! Projects as a whole: listing, setting, renaming and removing them.

use std::collections::BTreeMap;

use mcp_actors::ToolError;
use serde::Serialize;

use super::edit::{Applied, Edit, Needs, Operation};
use super::{Result, Service};
use crate::domain::announcement::Announcement;
use crate::domain::caller::Caller;
use crate::domain::project::Project;
use crate::domain::task::Status;
use crate::domain::text::quoted;
use crate::store::db::Conn;
use crate::store::opening::lock_project;
use crate::store::projects;
pub use crate::store::projects::Contents;

#[derive(Debug, Serialize)]
pub struct ProjectDetails {
    pub name: String,
    pub counts: BTreeMap<Status, i64>,
    pub review: bool,
}

enum Change {
    Review(bool),
    Rename(Project),
    Remove,
}

async fn contents(conn: &Conn, project: &Project) -> Result<Contents> {
    let missing = || ToolError::not_found(format!("There is no project {}.", quoted(&project.name)));
    projects::contents(conn, project).await?.ok_or_else(missing)
}

/// An import's chunks are loaded without the project's lock.
async fn refuse_running_imports(tx: &Conn, project: &Project) -> Result<()> {
    match contents(tx, project).await?.running_imports {
        0 => Ok(()),
        _ => Err(ToolError::conflict(format!(
            "An import into {} is still running. Wait for it, or cancel it.",
            quoted(&project.name)
        ))),
    }
}

impl Operation for Change {
    type Output = ();

    fn needs(&self) -> Needs {
        Needs { own_batch: true, ..Needs::default() }
    }

    async fn apply(&self, edit: &mut Edit) -> Result<Applied<()>> {
        let project = edit.work.caller.project.clone();
        if !matches!(self, Self::Review(_)) {
            refuse_running_imports(&edit.tx, &project).await?;
        }
        edit.announcement.merge(Announcement::of_anything(&project.name));
        edit.flush_with_books().await?;
        match self {
            Self::Review(review) => projects::set_review(&edit.tx, &project, *review).await?,
            Self::Remove => projects::remove(&edit.tx, &project).await?,
            Self::Rename(to) => {
                lock_project(&edit.tx, to).await?;
                if *to == project
                    || projects::contents(&edit.tx, to).await?.is_some_and(|held| held != Contents::default())
                {
                    return Err(ToolError::conflict(format!(
                        "There is a project {} already. To put tasks into it, move them there.",
                        quoted(&to.name)
                    )));
                }
                projects::rename(&edit.tx, &project, to).await?;
            }
        }
        Ok(Applied::Done(()))
    }
}

impl Service {
    /// Those that have tasks or a setting, by name.
    pub async fn projects(&self) -> Result<Vec<ProjectDetails>> {
        let projects = projects::list(&self.store.db.conn().await?).await?.into_iter();
        let details = projects.map(|project| ProjectDetails {
            counts: project.counts.by_status(&[Status::Review, Status::Cancelled]),
            name: project.name,
            review: project.review,
        });
        Ok(details.collect())
    }

    pub async fn project_names(&self) -> Result<Vec<String>> {
        Ok(self.projects().await?.into_iter().map(|project| project.name).collect())
    }

    /// What removing it would take.
    pub async fn project_contents(&self, project: &Project) -> Result<Contents> {
        contents(&self.store.db.conn().await?, project).await
    }

    pub async fn set_project_review(&self, project: &Project, review: bool) -> Result<()> {
        self.change_project(project, Change::Review(review)).await
    }

    /// Its repositories and the keys that name it follow.
    pub async fn rename_project(&self, project: &Project, to: Project) -> Result<()> {
        self.change_project(project, Change::Rename(to)).await
    }

    pub async fn remove_project(&self, project: &Project) -> Result<()> {
        self.change_project(project, Change::Remove).await
    }

    async fn change_project(&self, project: &Project, change: Change) -> Result<()> {
        self.editor.run(Caller::on_behalf_of("server", project.clone()), None, change).await?.first()
    }
}
