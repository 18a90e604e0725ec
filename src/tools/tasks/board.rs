//! `mcp-tasks-board`: what the dashboard shows, and the board as an MCP App.

use std::fmt::Write;

use chrono::NaiveDate;
use itertools::Itertools;
use mcp_actors::{Access, Arguments, Call, Contents, Reply, Resource, Tool, ToolError, ToolOutput, WithText};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dashboard::chat_page;
use crate::domain::job::Job;
use crate::domain::task::{Priority, Status, TaskId};
use crate::store::board::agents::{Activity, Claim};
use crate::store::board::cards::{Card, Column};
use crate::store::board::charts::{DayCount, Overdue};
use crate::store::board::links::Links;
use crate::store::board::{Question, Reader, Totals};
use crate::tools::Context;

/// Small, because a model reads the result too.
const DEFAULT_LIMIT: i64 = 10;
const MOST: i64 = 200;

pub struct Board(pub Context);

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    project: Option<String>,
    view: Option<View>,
    ids: Option<Vec<TaskId>>,
    limit: Option<i64>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum View {
    Board,
    Agents,
    Inbox,
    Jobs,
    Charts,
    Projects,
    Cards,
    Links,
}

#[derive(Serialize)]
struct Output<'a> {
    project: &'a str,
    today: NaiveDate,
    #[serde(flatten)]
    totals: Totals,
    #[serde(flatten)]
    shown: Shown,
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Shown {
    Board { columns: Vec<Column> },
    Agents { claims: Vec<Claim>, activity: Vec<Activity> },
    Inbox { questions: Vec<Question> },
    Jobs { jobs: Vec<Job> },
    Charts { finished_per_day: Vec<DayCount>, overdue: Overdue },
    Projects { projects: Vec<String> },
    Cards { cards: Vec<Card> },
    Links { links: Links },
}

impl Tool for Board {
    type Input = Input;
    /// An output schema for all the views would cost every session several kilobytes.
    type Output = Reply;

    const NAME: &'static str = "mcp-tasks-board";
    const DESCRIPTION: &'static str = "Show the user the task board. Views cards and links take ids.";
    const ACCESS: Access = Access::Read;

    async fn call(&self, input: Input, call: Call) -> Result<Reply, ToolError> {
        let Context { store, settings, .. } = &self.0;
        let project = self.0.project(&call, input.project.as_deref())?;
        // Models fill in 0 for a number that they do not want.
        let limit = input.limit.filter(|limit| *limit != 0).unwrap_or(DEFAULT_LIMIT);
        let ids = input.ids.unwrap_or_default();
        if !(1..=MOST).contains(&limit) {
            return Err(ToolError::validation(format!("limit: {limit} is not from 1 to {MOST}.")));
        }
        if ids.len() > MOST as usize {
            return Err(ToolError::validation(format!("ids: {} is over {MOST}; ask in several calls.", ids.len())));
        }
        // Without a snapshot, a task that moves meanwhile could stand in two columns.
        let snapshot = store.db.conn().await?.snapshot().await?;
        let reader = Reader { conn: &snapshot, project: &project, limit };
        let (totals, today) = (reader.totals().await?, store.today());
        let shown = match input.view.unwrap_or(View::Board) {
            View::Board => Shown::Board { columns: columns(reader, &totals).await? },
            View::Agents => Shown::Agents { claims: reader.claims().await?, activity: reader.activity().await? },
            View::Inbox => Shown::Inbox { questions: reader.questions().await? },
            View::Jobs => Shown::Jobs { jobs: reader.imports().await? },
            View::Charts => Shown::Charts {
                finished_per_day: reader.finished_per_day(today, settings.timezone).await?,
                overdue: reader.overdue(today).await?,
            },
            View::Projects => Shown::Projects { projects: reader.projects(call.principal()).await? },
            View::Cards => Shown::Cards { cards: reader.cards(&ids).await? },
            View::Links => match ids[..] {
                [id] => Shown::Links { links: reader.links(id).await? },
                _ => return Err(ToolError::validation("ids: the view links needs exactly one id.")),
            },
        };
        snapshot.commit().await?;

        let output = Output { project: &project.name, today, totals, shown };
        let data = serde_json::to_value(&output).map_err(ToolError::internal)?;
        match &output.shown {
            Shown::Board { columns } => WithText { text: as_text(output.project, columns), data }.into_reply(),
            _ => data.into_reply(),
        }
    }

    fn meta(&self) -> Option<Value> {
        // The second key is the one that older hosts read.
        Some(json!({"ui": {"resourceUri": BoardPage::URI}, "ui/resourceUri": BoardPage::URI}))
    }
}

async fn columns(reader: Reader<'_>, totals: &Totals) -> Result<Vec<Column>, ToolError> {
    let mut columns = Vec::new();
    for (status, count) in &totals.counts {
        if *status != Status::Cancelled || *count > 0 {
            columns.push(reader.column(*status, *count).await?);
        }
    }
    Ok(columns)
}

/// The board for a client that cannot show the page.
fn as_text(project: &str, columns: &[Column]) -> String {
    let mut text = format!("Board of {project}\n");
    for Column { status, count, has_more, tasks } in columns {
        _ = writeln!(text, "\n{status} ({count})");
        for card in tasks {
            // A line break in a title must not pass for another task.
            _ = writeln!(text, "- {}", as_line(card).split_whitespace().join(" "));
        }
        if *has_more {
            _ = writeln!(text, "- and {} more; see mcp-tasks-find", count - tasks.len() as i64);
        }
    }
    text
}

fn as_line(card: &Card) -> String {
    let remarks = [
        Some(card.priority).filter(|priority| *priority != Priority::default()).map(|priority| priority.to_string()),
        card.due_date.map(|date| format!("due {date}")),
        card.state.clone(),
        card.holder.as_ref().map(|holder| format!("held by {}", holder.agent)),
        card.assignee.as_ref().map(|name| format!("assigned to {name}")),
    ];
    match remarks.into_iter().flatten().join(", ") {
        remarks if remarks.is_empty() => format!("#{} {}", card.id, card.title),
        remarks => format!("#{} {} ({remarks})", card.id, card.title),
    }
}

/// The page that a chat shows the tool's result in.
pub struct BoardPage;

impl Resource for BoardPage {
    const URI: &'static str = "ui://tasks/board.html";
    const NAME: &'static str = "board";
    const DESCRIPTION: &'static str = "The page that shows mcp-tasks-board in a chat";
    const MIME_TYPE: &'static str = "text/html;profile=mcp-app";

    async fn read(&self, _: Arguments, _: Call) -> Result<Contents, ToolError> {
        chat_page().map(Contents::Text).map_err(ToolError::internal)
    }

    fn meta(&self) -> Option<Value> {
        Some(json!({"ui": {"prefersBorder": true}}))
    }
}
