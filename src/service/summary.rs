//! A project's counts, and the briefing that an agent starts from.

use std::collections::BTreeMap;

use chrono::{NaiveDate, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Result, Service};
use crate::domain::brief::Brief;
use crate::domain::caller::Caller;
use crate::domain::fit::{cut_list, fit};
use crate::domain::task::{Status, TaskId, Time};
use crate::domain::text::shorten;
use crate::store::projects;
use crate::store::summary::{self, Line};

const BYTES: usize = 1_950;
const LISTED: usize = 5;

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub total_count: i64,
    #[schemars(with = "BTreeMap<String, i64>")]
    pub count_by_status: BTreeMap<Status, i64>,
    pub earliest_due_date: Option<NaiveDate>,
    pub latest_due_date: Option<NaiveDate>,
    pub generated_at: Time,
    pub project: String,
    /// Given when this project is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_projects: Vec<String>,
    pub my_claims: Vec<OwnClaim>,
    pub next_ready: Vec<Brief>,
    pub needs_input: Vec<Question>,
    /// What other agents hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_progress: Vec<OthersClaim>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_review: Vec<Submitted>,
    /// The lists above that have more entries; mcp-tasks-find has them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub more: Vec<&'static str>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnClaim {
    pub id: TaskId,
    pub title: String,
    pub claim_id: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OthersClaim {
    pub id: TaskId,
    pub title: String,
    pub agent: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Submitted {
    pub id: TaskId,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Question {
    pub id: TaskId,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
}

impl Service {
    /// `may_see` says which other projects the caller may hear of.
    pub async fn summary(&self, caller: &Caller, may_see: impl Fn(&str) -> bool) -> Result<Summary> {
        let read = async || summary::read(&self.store.db.conn().await?, caller, LISTED + 1).await;
        let mut facts = read().await?;
        if facts.has_due {
            Box::pin(self.editor.judge_due_tasks(&caller.project)).await;
            facts = read().await?;
        }
        let mut others = Vec::new();
        if facts.counts.total() == 0 {
            projects::check_name(&self.store.db.conn().await?, &caller.project).await?;
            others = self.project_names().await?;
        }
        let lengths = [
            ("myClaims", facts.own_claims.len()),
            ("nextReady", facts.ready.len()),
            ("needsInput", facts.questions.len()),
            ("inProgress", facts.other_claims.len()),
            ("inReview", facts.in_review.len()),
        ];
        let first = |lines: Vec<Line>| lines.into_iter().take(LISTED);
        let mut summary = Summary {
            total_count: facts.counts.total(),
            count_by_status: facts.counts.by_status(&[Status::Review, Status::Cancelled]),
            earliest_due_date: facts.earliest_due_date,
            latest_due_date: facts.latest_due_date,
            generated_at: Utc::now().trunc_subsecs(3),
            project: caller.project.name.to_string(),
            other_projects: others.into_iter().filter(|name| may_see(name) && *name != *caller.project.name).collect(),
            my_claims: first(facts.own_claims)
                .map(|Line { id, title, text }| OwnClaim { id, title, claim_id: text.unwrap_or_default() })
                .collect(),
            next_ready: facts.ready.into_iter().take(LISTED).collect(),
            needs_input: first(facts.questions)
                .map(|Line { id, title, text }| Question { id, title, question: text })
                .collect(),
            in_progress: first(facts.other_claims)
                .map(|Line { id, title, text }| OthersClaim { id, title, agent: text.unwrap_or_default() })
                .collect(),
            in_review: first(facts.in_review)
                .map(|Line { id, title, text }| Submitted { id, title, author: text })
                .collect(),
            more: lengths.into_iter().filter(|(_, length)| *length > LISTED).map(|(list, _)| list).collect(),
        };
        if cut_list(&mut summary.other_projects, 1_000) {
            summary.more.push("otherProjects");
        }
        Ok(fit(summary, BYTES, Summary::cut))
    }
}

impl Summary {
    fn cut(&mut self, bytes: usize) {
        let claims = self.my_claims.iter_mut().map(|claim| Some(&mut claim.title));
        let questions = self.needs_input.iter_mut().flat_map(|asked| [Some(&mut asked.title), asked.question.as_mut()]);
        let held = self.in_progress.iter_mut().flat_map(|held| [Some(&mut held.title), Some(&mut held.agent)]);
        let submitted = self.in_review.iter_mut().flat_map(|task| [Some(&mut task.title), task.author.as_mut()]);
        claims.chain(questions).chain(held).chain(submitted).flatten().for_each(|text| _ = shorten(text, bytes));
        self.next_ready.iter_mut().for_each(|task| task.cut(bytes));
        let cut = [
            ("nextReady", cut_list(&mut self.next_ready, 20 * bytes)),
            ("inProgress", cut_list(&mut self.in_progress, 6 * bytes)),
            ("inReview", cut_list(&mut self.in_review, 6 * bytes)),
        ];
        for (list, _) in cut.into_iter().filter(|(_, is_cut)| *is_cut) {
            self.more.extend((!self.more.contains(&list)).then_some(list));
        }
    }
}
