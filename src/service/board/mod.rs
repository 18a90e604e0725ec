//! The views of `mcp-tasks-board`.

mod report;
mod tree;

use chrono::{Days, NaiveDate};
use itertools::Itertools;
use mcp_actors::Principal;
use serde::Serialize;

pub use self::report::Report;
pub use self::tree::Tree;
use super::projects::ProjectDetails;
use super::{Result, Service};
use crate::domain::board::{Activity, Card, Column, DayCount, Links, LiveClaim, Overdue, Question, Review, Totals};
use crate::domain::calendar::{Clock, Time, start_of};
use crate::domain::job::Job;
use crate::domain::project::Project;
use crate::domain::reference::no_such_task;
use crate::domain::task::{Status, TaskId};
use crate::domain::work::Usage;
use crate::store::board::Reader;
use crate::store::projects::check_name;
use crate::store::sync::remotes::SyncStatus;
use crate::store::{find, jobs};

const PROJECTS: usize = 1_000;

pub enum View {
    Board,
    Agents,
    Inbox { offset: i64 },
    Jobs,
    Charts,
    Projects,
    Cards(Vec<TaskId>),
    Links(TaskId),
    Tree(Option<TaskId>),
    Report { since: Time },
}

#[derive(Serialize)]
pub struct Board {
    pub project: String,
    pub today: NaiveDate,
    #[serde(flatten)]
    pub totals: Totals,
    #[serde(flatten)]
    pub shown: Shown,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub enum Shown {
    Board { columns: Vec<Column> },
    Agents { claims: Vec<LiveClaim>, activity: Vec<Activity> },
    Inbox { questions: Vec<Question>, reviews: Vec<Review> },
    Jobs { jobs: Vec<Job>, syncs: Vec<SyncStatus> },
    Charts { finished_per_day: Vec<DayCount>, overdue: Overdue, usage: Usage },
    Projects { projects: Vec<String>, project_details: Vec<ProjectDetails> },
    Cards { cards: Vec<Card> },
    Links { links: Links },
    Tree { tree: Tree },
    Report { report: Report },
}

impl Service {
    /// `limit` is the most entries in any one list.
    pub async fn board(&self, project: &Project, view: View, limit: i64, viewer: &Principal) -> Result<Board> {
        let projects = if matches!(view, View::Projects) { self.projects().await? } else { Vec::new() };
        let syncs = if matches!(view, View::Jobs) { self.sync_statuses(project).await? } else { Vec::new() };
        if find::has_due(&self.store.db.conn().await?, project).await? {
            self.editor.judge_due_tasks(project).await;
        }
        // Without a snapshot, a task that moves meanwhile could stand in two columns.
        let snapshot = self.store.db.conn().await?.snapshot().await?;
        let (reader, clock) = (Reader { conn: &snapshot, project, limit }, self.store.clock());
        let totals = reader.totals().await?;
        if totals.is_empty() && !matches!(view, View::Projects) {
            check_name(&snapshot, project).await?;
        }
        let shown = match view {
            View::Board => Shown::Board { columns: columns(reader, &totals).await? },
            View::Agents => Shown::Agents { claims: reader.claims().await?, activity: reader.activity().await? },
            View::Inbox { offset } => {
                Shown::Inbox { questions: reader.questions(offset).await?, reviews: reader.reviews(offset).await? }
            }
            View::Jobs => Shown::Jobs { jobs: jobs::imports(&snapshot, project, limit).await?, syncs },
            View::Charts => charts(reader, clock).await?,
            View::Projects => {
                let details =
                    projects.into_iter().filter(|project| viewer.may_see(&project.name)).take(PROJECTS).collect_vec();
                // A key's own projects are there to switch to even while they are empty.
                let names = details.iter().map(|project| &project.name).chain(viewer.scopes.iter().flatten());
                Shown::Projects { projects: names.cloned().sorted().dedup().collect(), project_details: details }
            }
            View::Cards(ids) => Shown::Cards { cards: reader.cards(&ids).await? },
            View::Links(id) => Shown::Links { links: reader.links(id).await? },
            View::Tree(root) => {
                let missing = |id| no_such_task(id, project);
                let tree = Tree::read(reader, root).await?;
                root.filter(|_| tree.nodes.is_empty()).map_or(Ok(Shown::Tree { tree }), |id| Err(missing(id)))?
            }
            View::Report { since } => Shown::Report { report: Report::read(reader, &totals, since, clock).await? },
        };
        snapshot.commit().await?;
        Ok(Board { project: project.name.to_string(), today: clock.today(), totals, shown })
    }
}

async fn columns(reader: Reader<'_>, totals: &Totals) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for status in Status::ALL {
        if let Some(count) = totals.counts.get(status).filter(|count| *status != Status::Cancelled || **count > 0) {
            columns.push(reader.column(*status, *count).await?);
        }
    }
    Ok(columns)
}

async fn charts(reader: Reader<'_>, clock: Clock) -> Result<Shown> {
    let finished_per_day = reader.finished_per_day(clock.today(), clock.zone).await?;
    let first_day = clock.today() - Days::new(finished_per_day.len() as u64 - 1);
    let (_, usage) = reader.usage(start_of(first_day, clock.zone)).await?;
    Ok(Shown::Charts { finished_per_day, overdue: reader.overdue(clock.today()).await?, usage })
}
