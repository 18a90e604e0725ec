//! `run`

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args, value_parser};
use futures_util::future::LocalBoxFuture;
use mcp_actors::{Reply, ToolError};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Shell, output};
use crate::domain::task::TaskId;
use crate::run::{self, Agent, Ended, Host, Limits, Options, Scope};
use crate::settings::Settings;
use crate::signals::stop_on_signal;

const BETWEEN_SYNCS: std::time::Duration = std::time::Duration::from_mins(1);
const TASK_COST: f64 = 20.0;
const RUN_COST: f64 = 200.0;
/// Of minutes and of dollars.
const LARGEST_LIMIT: f64 = 1e6;
const WAITING: u8 = 4;
const INTERRUPTED: u8 = 130;

#[derive(Args)]
#[command(
    group = ArgGroup::new("worker").args(["with", "program"]).multiple(true).required(true),
    after_help = "Exit codes: 0 all done, 4 the rest waits for a person, 1 stopped by a fault, 130 interrupted."
)]
pub struct RunArgs {
    /// The agent program to use
    #[arg(long, value_name = "HOST", ignore_case = true)]
    with: Option<Host>,
    /// How many agents work at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=64))]
    agents: u16,
    /// The shell command that must pass before a task lands [env: MCP_RUN_CHECK]
    #[arg(long, value_name = "COMMAND", value_parser = script)]
    check: Option<String>,
    /// A shell command that prepares each new worktree [env: MCP_RUN_SETUP]
    #[arg(long, value_name = "COMMAND", value_parser = script)]
    setup: Option<String>,
    /// The branch to land on. A new one is made from HEAD
    #[arg(long, value_name = "BRANCH", default_value = "agents")]
    into: String,
    /// Attempts at a task before it waits for a person
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..=1000))]
    attempts: u32,
    /// The agents' time on a task, over all its attempts
    #[arg(long, value_name = "MINUTES", default_value_t = 60.0, value_parser = limit)]
    task_minutes: f64,
    /// What a task may cost, over all its attempts [default: 20]
    #[arg(long, value_name = "DOLLARS", value_parser = limit)]
    task_cost: Option<f64>,
    /// What this run may cost [default: 200]
    #[arg(long, value_name = "DOLLARS", value_parser = limit)]
    max_cost: Option<f64>,
    /// Only work under this task
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Only tasks with this label; repeat it to ask for several
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// Also take the tasks assigned to this name; * takes anyone's
    #[arg(long, value_name = "NAME")]
    assignee: Option<String>,
    /// Show what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Stay for new work, answers and approvals
    #[arg(long)]
    wait: bool,
    /// The agent's command or, after --with, more arguments for that program
    #[arg(last = true, value_name = "COMMAND")]
    program: Vec<OsString>,
}

impl RunArgs {
    pub async fn run(self, shell: &Shell) -> anyhow::Result<u8> {
        let is_dry_run = self.dry_run;
        let options = self.options(shell).await?;
        if is_dry_run {
            return output::print(&output::lines(&run::dry_run(&options, shell).await?)).map(|()| 0);
        }
        let interrupted = CancellationToken::new();
        let insisted = stop_on_signal(|| interrupted.cancel())?;
        let sync = async || {
            if let Ok(local) = shell.local("sync") {
                super::sync::keep_current(&local.app).await;
            }
        };
        sync().await;
        let syncing = async {
            loop {
                tokio::time::sleep(BETWEEN_SYNCS).await;
                sync().await;
            }
        };
        let ended = tokio::select! {
            ended = run::run(options, shell, interrupted.clone()) => ended,
            () = insisted => return Ok(INTERRUPTED),
            never = syncing => never,
        };
        sync().await;
        Ok(match ended? {
            Ended::AllDone => 0,
            Ended::Waiting => WAITING,
            Ended::Interrupted => INTERRUPTED,
        })
    }

    async fn options(self, shell: &Shell) -> anyhow::Result<Options> {
        if let Some(host) = self.with.filter(|host| !host.reports_cost()) {
            ensure!(
                self.task_cost.or(self.max_cost).is_none(),
                "{} reports no price, so a limit on cost could not be kept. Use --task-minutes and --attempts.",
                host.program()
            );
        }
        let mut words = self.with.map(|host| host.program().into()).into_iter().chain(self.program);
        let program = find_program(words.next().context("name an agent with --with, or a command after --")?)?;
        let server = std::env::current_exe()?.to_string_lossy().into_owned();
        let settings = &shell.settings;
        Ok(Options {
            agent: Agent { host: self.with, program, arguments: words.collect(), server },
            slots: self.agents.into(),
            into: self.into,
            check: self.check.or_else(|| settings.run_check.clone()),
            setup: self.setup.or_else(|| settings.run_setup.clone()),
            limits: Limits {
                attempts: self.attempts,
                task_seconds: ((self.task_minutes * 60.0).round() as u64).max(1),
                task_cost: self.task_cost.unwrap_or(TASK_COST),
                run_cost: self.max_cost.unwrap_or(RUN_COST),
            },
            scope: Scope {
                parent: find_parent(shell, self.parent).await?,
                labels: self.labels,
                assignee: self.assignee.or_else(|| settings.agent.clone()),
            },
            wait: self.wait,
            folder: settings.data_dir.join("runs"),
        })
    }
}

impl run::Tools for Shell {
    fn call(&self, tool: &'static str, arguments: Value) -> LocalBoxFuture<'_, Result<Reply, ToolError>> {
        Box::pin(async move { Shell::call(self, tool, &arguments).await })
    }
}

/// Whether a run's agent has started this process for its tools.
pub fn is_for_agent(settings: &Settings) -> bool {
    settings.url.is_some() && std::env::var_os("MCP_TASK_ID").is_some()
}

pub async fn serve_agent(shell: &Shell) -> anyhow::Result<u8> {
    run::serve_stdio(shell).await;
    Ok(0)
}

/// Also shows at once that the tracker can be reached: later, the run would wait for it.
async fn find_parent(shell: &Shell, parent: Option<String>) -> anyhow::Result<Option<TaskId>> {
    let reply = match &parent {
        Some(parent) => shell.call("mcp-tasks-get", &json!({"ids": [parent]})).await,
        None => shell.call("mcp-tasks-find", &json!({"limit": 1})).await,
    };
    let reply: Value = shell.reported(reply, false)?.parse()?;
    Ok(parent.and(reply["tasks"][0]["id"].as_i64()))
}

/// Agents start in their worktrees, where a relative path would mean something else.
fn find_program(name: OsString) -> anyhow::Result<OsString> {
    let is_executable =
        |path: &Path| path.is_file() && nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok();
    let found = if name.as_encoded_bytes().contains(&b'/') {
        Some(Path::new(&name).to_owned()).filter(|path| is_executable(path))
    } else {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders).map(|folder| folder.join(&name)).find(|path| is_executable(path))
    };
    let found =
        found.with_context(|| format!("cannot start {}: it is not found, or not executable", name.display()))?;
    Ok(std::path::absolute(found)?.into())
}

fn limit(text: &str) -> Result<f64, String> {
    let number = text.trim_start_matches('$').parse().ok().filter(|number| *number > 0.0 && *number <= LARGEST_LIMIT);
    number.ok_or_else(|| "use a number above 0, up to a million".to_owned())
}

/// An unset variable in `--check "$CHECK"` must not let everything pass.
fn script(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("give a command".to_owned()) } else { Ok(text.to_owned()) }
}
