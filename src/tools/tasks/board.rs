//! `mcp-tasks-board`: what the dashboard shows, and the board as an MCP App.

use std::fmt::Write;

use itertools::Itertools;
use mcp_actors::{Access, Arguments, Call, Contents, Reply, Resource, Tool, ToolError, ToolOutput, WithText};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agent::Worktree;
use crate::dashboard::chat_page;
use crate::domain::board::{Card, Column};
use crate::domain::reference::TaskRef;
use crate::domain::task::Priority;
use crate::import::discover::backlogs;
use crate::service::board::{Shown, View as Asked};
use crate::tools::Context;

/// Small, because a model reads the result too.
const DEFAULT_LIMIT: i64 = 10;
const MOST: i64 = 200;
const MOST_NODES: i64 = 10_000;

pub struct Board(pub Context);

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    project: Option<String>,
    view: Option<View>,
    ids: Option<Vec<TaskRef>>,
    limit: Option<i64>,
    offset: Option<u32>,
    since: Option<String>,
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
    Tree,
    Report,
}

impl Tool for Board {
    type Input = Input;
    /// An output schema for all the views would cost every session several kilobytes.
    type Output = Reply;

    const NAME: &'static str = "mcp-tasks-board";
    const DESCRIPTION: &'static str =
        "Show the user the task board. Views cards, links and tree take ids; report takes since.";
    const ACCESS: Access = Access::Read;

    async fn call(&self, input: Input, call: Call) -> Result<Reply, ToolError> {
        let (service, project) = (&self.0.service, self.0.project(&call, input.project.as_deref()).await?);
        let view = input.view.unwrap_or(View::Board);
        let (default, most) =
            if matches!(view, View::Tree) { (10 * DEFAULT_LIMIT, MOST_NODES) } else { (DEFAULT_LIMIT, MOST) };
        // Models fill in 0 for a number that they do not want.
        let limit = input.limit.filter(|limit| *limit != 0).unwrap_or(default);
        let ids = input.ids.unwrap_or_default();
        if !(1..=most).contains(&limit) {
            return Err(ToolError::validation(format!("limit: {limit} is not from 1 to {most}.")));
        }
        if ids.len() > MOST as usize {
            return Err(ToolError::validation(format!("ids: {} is over {MOST}; ask in several calls.", ids.len())));
        }
        let ids = service.ids_of(&project, ids).await?;
        let asked = match (view, &ids[..]) {
            (View::Board, _) => Asked::Board,
            (View::Agents, _) => Asked::Agents,
            (View::Inbox, _) => Asked::Inbox { offset: input.offset.unwrap_or(0).into() },
            (View::Jobs, _) => Asked::Jobs,
            (View::Charts, _) => Asked::Charts,
            (View::Projects, _) => Asked::Projects,
            (View::Cards, _) => Asked::Cards(ids),
            (View::Links, [id]) => Asked::Links(*id),
            (View::Links, _) => return Err(ToolError::validation("ids: the view links needs exactly one id.")),
            (View::Tree, [] | [_]) => Asked::Tree(ids.first().copied().filter(|id| *id != 0)),
            (View::Tree, _) => return Err(ToolError::validation("ids: the view tree takes one id, or none.")),
            (View::Report, _) => {
                let since = self.0.store.clock().past(input.since.as_deref().unwrap_or("1d"));
                Asked::Report { since: since.map_err(crate::tools::refuse("since"))? }
            }
        };
        let board = service.board(&project, asked, limit, call.principal()).await;
        let board = service.located(board, call.principal()).await?;
        let mut data = serde_json::to_value(&board).map_err(ToolError::internal)?;
        if matches!(view, View::Jobs) && board.totals.is_empty() && service.default_project().await?.key == project.key
        {
            data["backlogs"] = backlogs_in(self.0.settings.worktree()).await?;
        }
        match board.shown {
            Shown::Board { columns } => WithText { text: as_text(&board.project, &columns), data }.into_reply(),
            Shown::Report { report } => WithText { text: report.markdown, data }.into_reply(),
            _ => data.into_reply(),
        }
    }

    fn meta(&self) -> Option<Value> {
        // The second key is the one that older hosts read.
        Some(json!({"ui": {"resourceUri": BoardPage::URI}, "ui/resourceUri": BoardPage::URI}))
    }
}

async fn backlogs_in(worktree: Option<Worktree>) -> Result<Value, ToolError> {
    let find = || worktree.map(|worktree| backlogs(&worktree.root));
    let found = mcp_actors::blocking(find).await?;
    serde_json::to_value(found.unwrap_or_default()).map_err(ToolError::internal)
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
