//! What a command that calls tools does before and after.

use mcp_actors::{CallOptions, Client, Principal, Reply, ToolError, Transport};
use serde::Serialize;
use serde_json::Value;

use super::{catch_up, output};
use crate::app::App;
use crate::settings::{Settings, SettingsArgs, Toolset};

/// A search reads fewer tasks than this faster than they are indexed.
const WORTH_INDEXING: i64 = 200;
/// More would keep the user waiting.
const INDEXED_BEFORE_EXIT: i64 = 20_000;

pub struct Shell {
    pub app: App,
    pub client: Client,
}

impl Shell {
    /// Runs `command`, which returns its exit code.
    pub async fn run(
        mut settings: Settings,
        flags: &SettingsArgs,
        command: impl AsyncFnOnce(&Self) -> anyhow::Result<u8>,
    ) -> anyhow::Result<u8> {
        // The setting says what agents are offered; the commands work regardless.
        if !settings.toolsets.contains(&Toolset::Tasks) {
            settings.toolsets.push(Toolset::Tasks);
        }
        let app = App::start(settings, false)?;
        let shell = Self { client: app.server.client(Principal::local()), app };
        let outcome = command(&shell).await;
        if shell.app.store.db.pool_state().connections > 0 {
            // The command's own outcome stands, and the next command tries again.
            _ = shell.tidy_up(flags).await;
        }
        shell.app.stop().await;
        outcome
    }

    pub async fn call(&self, tool: &str, arguments: &impl Serialize) -> Result<Reply, ToolError> {
        self.call_with(tool, arguments, CallOptions::new()).await
    }

    pub async fn call_with(
        &self,
        tool: &str,
        arguments: &impl Serialize,
        options: CallOptions,
    ) -> Result<Reply, ToolError> {
        if tool.starts_with("mcp-tasks-") {
            // No server may be running, and the reply should not show claims that have run out.
            let (app, user) = (&self.app, Principal::local());
            app.store.leases.note_call(&user.id, &app.context().default_agent(&user, Transport::Local, None), None);
            app.store.tend_leases().await?;
        }
        self.client.call_with(tool, arguments, options).await
    }

    /// Prints the reply as JSON, or as `describe` words it. Returns it.
    pub async fn show(
        &self,
        tool: &str,
        arguments: &Value,
        as_json: bool,
        describe: impl FnOnce(&Value) -> String,
    ) -> anyhow::Result<Value> {
        let reply: Value = self.reported(self.call(tool, arguments).await, as_json)?.parse()?;
        if as_json {
            output::print(&output::json(&reply.to_string()))?;
        } else {
            output::print(&describe(&reply))?;
            for warning in reply["warnings"].as_array().into_iter().flatten() {
                eprintln!("warning: {}", output::cell(warning));
            }
        }
        Ok(reply)
    }

    /// A program that asked for JSON gets a failure as JSON too.
    pub fn reported<T>(&self, outcome: Result<T, ToolError>, as_json: bool) -> anyhow::Result<T> {
        if let (Err(error), true) = (&outcome, as_json) {
            output::print(&output::json(&serde_json::to_string(error)?))?;
        }
        outcome.map_err(|error| anyhow::anyhow!(in_shell_terms(error.message)))
    }

    async fn tidy_up(&self, flags: &SettingsArgs) -> anyhow::Result<()> {
        let store = &self.app.store;
        store.tend_leases().await?;
        let (has_jobs, unindexed) = (store.has_unfinished_jobs().await?, store.unindexed_tasks().await?);
        if has_jobs || unindexed > INDEXED_BEFORE_EXIT {
            catch_up::spawn(flags)?;
        } else if unindexed >= WORTH_INDEXING {
            store.catch_up().await?;
        }
        Ok(())
    }
}

/// The tools' advice names other tools; a person at a shell needs the commands.
pub fn in_shell_terms(message: String) -> String {
    const TERMS: [(&str, &str); 9] = [
        ("mcp-tasks-update with restore: true", "`update --restore`"),
        ("mcp-tasks-update", "`update`"),
        ("mcp-tasks-find", "`find`"),
        ("mcp-tasks-get", "`show`"),
        ("mcp-tasks-claim", "`claim`"),
        ("mcp-tasks-summary", "`summary`"),
        ("mcp-job-status", "`job --wait`"),
        ("with undo: true", "with --undo"),
        ("with waitSeconds", "with --wait"),
    ];
    TERMS.iter().fold(message, |message, (tool, command)| message.replace(tool, command))
}
