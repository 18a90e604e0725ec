//! `watch`: a line for each claim, change and step of an import, as it happens.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use chrono::Utc;
use clap::Args;
use mcp_actors::{Event, Principal, ToolError};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::output;
use crate::app::App;
use crate::domain::job::{Job, JobStatus};
use crate::domain::project::Project;
use crate::domain::task::{NoteKind, Status};
use crate::domain::text::counted;
use crate::store::Store;
use crate::store::board::Reader;
use crate::store::changes::TasksChanged;
use crate::store::db::Conn;

/// A change to more tasks than this gets one line for all.
const NAMED_TASKS: usize = 5;
const LISTED_CLAIMS: i64 = 50;
const NOTE_CHARS: i32 = 160;

#[derive(Args)]
pub struct WatchCommand {
    /// Print each event of the feed as a line of JSON
    #[arg(long)]
    json: bool,
}

impl WatchCommand {
    /// Runs until it is interrupted, or its reader has gone.
    pub async fn run(self, app: &App) -> anyhow::Result<()> {
        let project = Project::named(&app.settings.project).map_err(ToolError::validation)?;
        let viewer = Principal { scopes: Some(vec![project.name.to_string()]), ..Principal::local() };
        // A database that cannot be reached is an error now, and not a silence.
        drop(app.store.db.conn().await.map_err(ToolError::from)?);
        let mut feed = app.events.subscribe(Arc::new(viewer)).await;
        app.follow_changes();
        let mut narrator = Narrator { store: &app.store, project, tenths: HashMap::new() };
        let mut told = Vec::new();
        loop {
            let event = &feed.next().await.event;
            let lines = if self.json {
                vec![output::json(&json!({"event": event.name, "data": event.data}).to_string())]
            } else {
                let time = Utc::now().with_timezone(&app.settings.timezone).format("%H:%M:%S");
                let lines = narrator.tell(event).await.unwrap_or_else(|error| vec![format!("{}: {error}", event.name)]);
                // During an outage, each attempt to reconnect would say the same again.
                if lines == told && event.data["action"].is_null() {
                    continue;
                }
                told = lines;
                // Agents wrote this text, and it must not drive the terminal.
                told.iter().map(|line| format!("{time}  {}", output::line(line))).collect()
            };
            match lines.iter().try_for_each(|line| writeln!(io::stdout(), "{line}")) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
                written => written?,
            }
        }
    }
}

struct Narrator<'a> {
    store: &'a Store,
    project: Project,
    /// How far each running import was when it was last mentioned.
    tenths: HashMap<Uuid, i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JobNews {
    job_id: Uuid,
    status: JobStatus,
    progress_percent: i64,
    message: String,
}

type Lines = Result<Vec<String>, ToolError>;

impl Narrator<'_> {
    async fn tell(&mut self, event: &Event) -> Lines {
        match event.name {
            "connected" => Ok(Vec::new()),
            "tasks-changed" => match TasksChanged::deserialize(&event.data).map_err(ToolError::internal)? {
                // This comes first, and again whenever changes may have been missed.
                news if news.action.is_empty() => self.standing().await,
                news => self.change(news).await,
            },
            _ => self.job(JobNews::deserialize(&event.data).map_err(ToolError::internal)?).await,
        }
    }

    fn reader<'a>(&'a self, conn: &'a Conn) -> Reader<'a> {
        Reader { conn, project: &self.project, limit: LISTED_CLAIMS }
    }

    async fn standing(&self) -> Lines {
        let snapshot = self.store.db.conn().await?.snapshot().await?;
        let (totals, claims) = (self.reader(&snapshot).totals().await?, self.reader(&snapshot).claims().await?);
        let [todo, in_progress, done] =
            [Status::Todo, Status::InProgress, Status::Done].map(|status| totals.counts[&status]);
        let (project, asking) = (&self.project.name, totals.needs_input);
        let summary =
            format!("{project}: {todo} to do, {in_progress} in progress, {done} done; {asking} waiting for a person");
        let held = claims.into_iter().filter_map(|claim| {
            Some(format!("{} holds #{} {}", claim.task.holder?.agent, claim.task.id, claim.task.title))
        });
        Ok([summary].into_iter().chain(held).collect())
    }

    async fn change(&self, TasksChanged { action, agent, count, ids, .. }: TasksChanged) -> Lines {
        let deed = match action.as_str() {
            // The import's own events say it better.
            "imported" => return Ok(Vec::new()),
            "asked" => format!("{agent} asked about"),
            "failed" => format!("{agent} failed at"),
            "lapsed" => "the claim lapsed on".to_owned(),
            _ => format!("{agent} {action}"),
        };
        if ids.is_empty() || ids.len() > NAMED_TASKS {
            return Ok(vec![format!("{deed} {}", counted(count.unwrap_or(ids.len()), "task"))]);
        }
        let conn = self.store.db.conn().await?;
        let cards = self.reader(&conn).cards(&ids).await?;
        let notes = self.reader(&conn).last_notes(&cards, NOTE_CHARS).await?;
        let is_outcome = matches!(action.as_str(), "finished" | "failed" | "released" | "asked");
        let line = |(place, id): (usize, &i64)| {
            let Some((card, note)) = cards.iter().zip(&notes).find(|(card, _)| card.id == *id) else {
                return format!("{deed} #{id}");
            };
            let task = format!("#{id} {}", card.title);
            match note.as_ref().filter(|note| note.kind != NoteKind::Remark && note.author == agent) {
                // A finish also names the next occurrence that it made, and the task that it claimed next.
                _ if is_outcome && place > 0 && card.status == Status::Todo => format!("{agent} created {task}"),
                _ if is_outcome && place > 0 => format!("{agent} claimed {task}"),
                Some(note) if is_outcome => format!("{deed} {task}: {}", note.text),
                _ if action == "updated" => format!("{deed} {task} ({})", card.status),
                _ => format!("{deed} {task}"),
            }
        };
        Ok(ids.iter().enumerate().map(line).collect())
    }

    async fn job(&mut self, news: JobNews) -> Lines {
        let JobNews { job_id, status, progress_percent, message } = news;
        let tenth = progress_percent / 10;
        if status.is_final() {
            self.tenths.remove(&job_id);
        } else if self.tenths.insert(job_id, tenth) == Some(tenth) {
            return Ok(Vec::new());
        }
        // A job with no report is a call, which has been told as a change.
        let Some(Job { report: Some(report), tasks_per_second, .. }) = self.store.job(job_id).await? else {
            return Ok(Vec::new());
        };
        let name = report["file"].as_str().unwrap_or("a file");
        let rate = tasks_per_second.filter(|_| tenth > 0).map(|rate| format!(", {rate} a second")).unwrap_or_default();
        Ok(vec![format!("import of {name} is {status}: {message}{rate}")])
    }
}
