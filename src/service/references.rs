//! From the ways in which a caller names tasks to their ids.

use std::collections::HashMap;

use itertools::Itertools;
use mcp_actors::Principal;

use super::{Result, Service};
use crate::domain::project::Project;
use crate::domain::reference::{TaskRef, missing_id, no_such_task};
use crate::domain::task::TaskId;
use crate::domain::text::quoted;
use crate::store::references;

impl Service {
    pub(super) async fn ids_of_refs(&self, project: &Project, refs: Vec<&str>) -> Result<HashMap<String, TaskId>> {
        if refs.is_empty() {
            return Ok(HashMap::new());
        }
        Box::pin(references::look_up(&self.store.db.conn().await?, project, &refs)).await
    }

    /// Turns each ref into its task's id.
    pub async fn resolve<'a>(&self, project: &Project, names: impl IntoIterator<Item = &'a mut TaskRef>) -> Result<()> {
        let refs = names.into_iter().filter_map(|name| match name.clone() {
            TaskRef::Ref(text) => Some((name, text)),
            TaskRef::Id(_) => None,
        });
        let refs = refs.collect_vec();
        let ids = self.ids_of_refs(project, refs.iter().map(|(_, text)| &**text).collect()).await?;
        for (name, text) in refs {
            *name = TaskRef::Id(*ids.get(&text).ok_or_else(|| no_such_task(&text, project))?);
        }
        Ok(())
    }

    /// `None` for one that is not given.
    pub async fn id_of(&self, project: &Project, name: Option<TaskRef>) -> Result<Option<TaskId>> {
        let mut name = name.and_then(TaskRef::given);
        self.resolve(project, &mut name).await?;
        Ok(name.map(|name| name.id()))
    }

    /// Without repeats.
    pub async fn ids_of(&self, project: &Project, mut names: Vec<TaskRef>) -> Result<Vec<TaskId>> {
        self.resolve(project, &mut names).await?;
        Ok(names.iter().map(TaskRef::id).unique().collect())
    }

    /// Where a task was not found, says which project has it, if `principal` may see that.
    pub async fn located<T>(&self, outcome: Result<T>, principal: &Principal) -> Result<T> {
        let Err(mut error) = outcome else { return outcome };
        if let Some(id) = missing_id(&error) {
            let projects = Box::pin(references::projects_with(&self.store.db.conn().await?, id)).await?;
            if let Some(name) = projects.iter().find(|name| principal.may_see(name)) {
                let here = error.message.rsplit_once(';').map_or(&*error.message, |(here, _)| here);
                error.message = format!("{here}; it is in project {}.", quoted(name));
            }
        }
        Err(error)
    }
}
