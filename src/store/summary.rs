//! A project's counts, and the briefing that an agent starts from.

use std::collections::BTreeMap;

use chrono::{NaiveDate, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::changes::Counts;
use super::find::{BRIEF_COLUMNS, Brief, Filter, Params, Position};
use super::rows::Columns;
use super::{Caller, Result, Store};
use crate::domain::fit::{cut_list, fit};
use crate::domain::task::{Status, TaskId, Time};
use crate::domain::text::shorten;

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
pub struct Question {
    pub id: TaskId,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
}

impl Store {
    /// `may_see` says which other projects the caller may hear of.
    pub async fn summary(&self, caller: &Caller, may_see: impl Fn(&str) -> bool) -> Result<Summary> {
        let due = "
            SELECT min(first), max(last) FROM unnest('{0,1,2,3}'::smallint[]) s (code), LATERAL (
                SELECT min(due_date), max(due_date) FROM mcp_tasks.tasks WHERE project = $1 AND status = s.code
            ) d (first, last)";
        let claims = format!(
            "SELECT task, (SELECT title FROM mcp_tasks.tasks WHERE project = $1 AND id = task), id FROM mcp_tasks.claims
             WHERE project = $1 AND NOT lapsed AND agent = $2 AND principal = $3 ORDER BY claimed_at LIMIT {LISTED} + 1"
        );
        let questions = format!(
            "SELECT id, title,
                 (SELECT left(text, 200) FROM mcp_tasks.notes WHERE project = $1 AND task = t.id ORDER BY id DESC LIMIT 1)
             FROM (SELECT id, title FROM mcp_tasks.tasks WHERE project = $1 AND needs_input OFFSET 0) t
             ORDER BY id LIMIT {LISTED} + 1"
        );
        let project = caller.project.key;
        let mut params = Params::of(project);
        let rows = Filter { ready: true, current_on: Some(self.today()), ..Filter::default() }.page(
            &mut params,
            Position::START,
            LISTED + 1,
        );
        let ready = format!("SELECT {} FROM {rows}", *BRIEF_COLUMNS);

        let conn = self.db.conn().await?;
        let (counts, due, claims, ready, questions) = tokio::try_join!(
            Counts::read(&conn, &caller.project),
            async { Ok(conn.one(due, &[&project]).await?) },
            async { Ok(conn.rows(&claims, &[&project, &caller.agent, &caller.principal]).await?) },
            async { Ok(conn.rows(&ready, &params.all()).await?) },
            async { Ok(conn.rows(&questions, &[&project]).await?) },
        )?;
        drop(conn);
        let others = if counts.total() == 0 { self.project_names().await? } else { Vec::new() };
        let others: Vec<String> = others.into_iter().filter(|name| may_see(name)).collect();
        let lengths = [("myClaims", claims.len()), ("nextReady", ready.len()), ("needsInput", questions.len())];
        let mut summary = Summary {
            total_count: counts.total(),
            count_by_status: counts.by_status(),
            earliest_due_date: due.get(0),
            latest_due_date: due.get(1),
            generated_at: Utc::now().trunc_subsecs(3),
            project: caller.project.name.to_string(),
            other_projects: others,
            my_claims: (claims.iter().take(LISTED).map(Columns::of))
                .map(|mut row| OwnClaim { id: row.take(), title: row.take(), claim_id: row.take() })
                .collect(),
            next_ready: ready.iter().take(LISTED).map(|row| Brief::read(&mut Columns::of(row))).collect(),
            needs_input: (questions.iter().take(LISTED).map(Columns::of))
                .map(|mut row| Question { id: row.take(), title: row.take(), question: row.take() })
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
        claims.chain(questions).flatten().for_each(|text| _ = shorten(text, bytes));
        self.next_ready.iter_mut().for_each(|task| task.cut(bytes));
        if cut_list(&mut self.next_ready, 20 * bytes) && !self.more.contains(&"nextReady") {
            self.more.push("nextReady");
        }
    }
}
