//! What `mcp-tasks-board` shows. Every statement reads a bounded number of rows, however many tasks there are.

pub mod agents;
pub mod cards;
pub mod charts;
pub mod links;

use std::collections::BTreeMap;

use mcp_actors::Principal;
use serde::Serialize;

use self::cards::Card;
use super::Result;
use super::changes::Counts;
use super::db::Conn;
use super::jobs::{JOB_COLUMNS, job_of_row};
use super::rows::{Columns, firsts};
use crate::domain::job::Job;
use crate::domain::project::Project;
use crate::domain::task::{Note, Status, TaskId, Time};

/// Counting stops here, and a result of this size means "more than 10,000".
const COUNT_CAP: i64 = 10_001;
const PROJECTS: usize = 1_000;
const QUESTION_CHARS: i32 = 4_000;

/// Reads one project.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub conn: &'a Conn,
    pub project: &'a Project,
    /// The most entries in any one list.
    pub limit: i64,
}

/// What every view says of the project as a whole.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub now: Time,
    pub counts: BTreeMap<Status, i64>,
    /// How many agents hold a claim.
    pub agents: i64,
    pub needs_input: i64,
    /// How many imports are running.
    pub importing: i64,
}

#[derive(Debug, Serialize)]
pub struct Question {
    pub task: Card,
    /// The last thing that an agent said about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<Note>,
}

impl Reader<'_> {
    pub async fn totals(self) -> Result<Totals> {
        let sql = "
            SELECT now(),
                (SELECT count(DISTINCT agent) FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed),
                (SELECT count(*) FROM (SELECT FROM mcp_tasks.tasks WHERE project = $1 AND needs_input LIMIT $2) t),
                (SELECT count(*) FROM mcp_tasks.jobs WHERE project = $1 AND status < 2)";
        let counts = Counts::read(self.conn, self.project).await?;
        let row = self.conn.one(sql, &[&self.project.key, &COUNT_CAP]).await?;
        let counts = Status::ALL.iter().map(|status| (*status, counts.of(*status))).collect();
        Ok(Totals { now: row.get(0), counts, agents: row.get(1), needs_input: row.get(2), importing: row.get(3) })
    }

    /// The names of the projects that hold tasks, as far as `principal` may see them.
    pub async fn projects(self, principal: &Principal) -> Result<Vec<String>> {
        let sql = "
            SELECT name FROM mcp_tasks.projects p
            WHERE (SELECT sum(todo + in_progress + done + cancelled) FROM mcp_tasks.counts WHERE project = p.id) > 0
            ORDER BY name";
        let names: Vec<String> = firsts(self.conn.rows(sql, &[]).await?);
        Ok(names.into_iter().filter(|name| principal.may_see(name)).take(PROJECTS).collect())
    }

    /// The jobs that read a file, newest first.
    pub async fn imports(self) -> Result<Vec<Job>> {
        let sql = format!(
            "SELECT {JOB_COLUMNS} FROM mcp_tasks.jobs j WHERE j.project = $1 AND j.report IS NOT NULL
             ORDER BY j.id DESC LIMIT $2"
        );
        Ok(self.conn.rows(&sql, &[&self.project.key, &self.limit]).await?.iter().map(job_of_row).collect())
    }

    pub async fn questions(self) -> Result<Vec<Question>> {
        let cards = self.cards(&self.ids(cards::NEEDING_INPUT).await?).await?;
        let notes = self.last_notes(&cards, QUESTION_CHARS).await?;
        Ok(cards.into_iter().zip(notes).map(|(task, note)| Question { task, note }).collect())
    }

    /// For each card, the start of its newest note.
    pub async fn last_notes(self, cards: &[Card], chars: i32) -> Result<Vec<Option<Note>>> {
        let sql = "
            SELECT n.at, n.author, n.kind, left(n.text, $3) || CASE WHEN length(n.text) > $3 THEN '…' ELSE '' END
            FROM unnest($2::bigint[]) WITH ORDINALITY wanted (id, place) LEFT JOIN LATERAL (
                SELECT * FROM mcp_tasks.notes WHERE project = $1 AND task = wanted.id ORDER BY id DESC LIMIT 1
            ) n ON true ORDER BY place";
        let ids: Vec<TaskId> = cards.iter().map(|card| card.id).collect();
        let rows = self.conn.rows(sql, &[&self.project.key, &ids, &chars]).await?;
        let note = |mut row: Columns| {
            Some(Note { at: row.take::<Option<Time>>()?, author: row.take(), kind: row.take(), text: row.take() })
        };
        Ok(rows.iter().map(Columns::of).map(note).collect())
    }

    /// Runs a statement that takes the project and the limit, and gives ids.
    async fn ids(self, sql: &str) -> Result<Vec<TaskId>> {
        Ok(firsts(self.conn.rows(sql, &[&self.project.key, &self.limit]).await?))
    }
}
