//! `connect`: adds this server to an MCP client's config.

mod clients;
mod config;
mod launch;

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

pub use self::clients::Client;
use self::clients::KEY_VARIABLE;
pub use self::config::Config;
use self::launch::Launch;
use super::output;
use crate::settings::{Database, Settings, SettingsArgs};

const PROGRAM: &str = env!("CARGO_PKG_NAME");
/// The keys that say how a server is reached. Those that a new entry lacks are removed from an old one.
const TRANSPORT_KEYS: [&str; 7] = ["type", "command", "args", "url", "httpUrl", "serverUrl", "bearer_token_env_var"];

#[derive(Args)]
#[command(arg_required_else_help = true)]
pub struct ConnectCommand {
    /// The application whose config to change
    #[arg(ignore_case = true)]
    client: Client,
    /// Show the entry, and change nothing
    #[arg(long)]
    print: bool,
    /// Use the config for all your projects, in place of this repository's
    #[arg(long)]
    global: bool,
    /// Connect to a server that is running at this URL, in place of starting one
    #[arg(long)]
    url: Option<Url>,
    /// The server's name in the client
    #[arg(long, default_value = "tasks")]
    name: String,
    /// Replace another server that has this name
    #[arg(long)]
    force: bool,
}

/// Whether a config's entry starts this program.
pub fn starts_us(entry: &Value) -> bool {
    let command = Path::new(entry["command"].as_str().unwrap_or_default());
    command.file_name().is_some_and(|name| name == PROGRAM) || std::env::current_exe().is_ok_and(|own| own == command)
}

impl ConnectCommand {
    pub fn run(self, settings: &Settings, flags: &SettingsArgs) -> anyhow::Result<()> {
        let path = self.config_path()?;
        let mut notes = Vec::new();
        let mut write_secrets = None;
        let entry = if let Some(url) = &self.url {
            notes.push(match self.client {
                Client::Antigravity => "Put a key of that server in place of YOUR_KEY.".to_owned(),
                client => format!("Start {} with a key of that server in {KEY_VARIABLE}.", client.title()),
            });
            self.remote_entry(url)?
        } else {
            let follows_folder = self.global && self.client.starts_in_project() && flags.project.is_none();
            let mut launch = Launch::new(self.client, settings, flags, !follows_folder)?;
            let secrets = launch.secrets.keys().join(", ");
            if !secrets.is_empty() && self.print {
                notes.push(format!("Not shown, and needed as well: {secrets}."));
            } else if !secrets.is_empty() {
                let file = self.secrets_file(settings, &path);
                notes.push(format!("Kept out of the config, in {}: {secrets}.", file.display()));
                write_secrets = Some(launch.keep_secrets_in(file)?);
            }
            notes.extend((!follows_folder).then(|| format!("It works in the project `{}`.", settings.project)));
            notes.push(match &settings.database {
                Database::Private(_) => "It uses the private database.".to_owned(),
                Database::Configured { server, .. } => format!("It uses {server}."),
            });
            launch.entry(self.client)?
        };

        let notes = notes.join("\n");
        if self.print {
            let mut config = Config::parse(&path, String::new())?;
            config.apply(&self.patch(entry))?;
            eprintln!("{}", output::lines(format!("For {}\n{notes}", path.display()).trim_end()));
            return output::print(config.text().trim_end());
        }
        let config = self.edited(&path, entry).context("nothing was changed")?;
        write_secrets.map_or(Ok(()), |write| write())?;
        let (name, client, path) = (&self.name, self.client.title(), path.display());
        let done = if config.save()? {
            format!("Added `{name}` to {path}. Restart {client} to use it.")
        } else {
            format!("{path} already has `{name}`.")
        };
        output::print(&output::lines(format!("{done}\n{notes}").trim_end()))
    }

    fn config_path(&self) -> anyhow::Result<PathBuf> {
        let own = self.client.project_file(&std::env::current_dir()?).filter(|_| !self.global);
        own.or_else(|| self.client.user_file()).context("this user has no home folder; use --print")
    }

    fn secrets_file(&self, settings: &Settings, config: &Path) -> PathBuf {
        let entry = xxhash_rust::xxh3::xxh3_64(format!("{config:?}{}", self.name).as_bytes());
        settings.data_dir.join(format!("clients/{}-{entry:016x}.env", self.client.argument()))
    }

    fn remote_entry(&self, url: &Url) -> anyhow::Result<Value> {
        ensure!(matches!(url.scheme(), "http" | "https"), "--url must start with https:// or http://");
        let endpoint = if url.path() == "/" { url.join("mcp")? } else { url.clone() };
        self.client.remote_entry(endpoint.as_str()).with_context(|| {
            format!("{} takes a remote server only in its settings, under Connectors", self.client.title())
        })
    }

    fn patch(&self, entry: Value) -> Value {
        json!({ self.client.section(): { &self.name: entry } })
    }

    /// What the user has added to our entry stays.
    fn edited(&self, path: &Path, mut entry: Value) -> anyhow::Result<Config> {
        let mut config = Config::read(path)?;
        let existing = config.servers(self.client.section()).remove(&self.name).unwrap_or_default();
        let has_same_url =
            ["url", "httpUrl", "serverUrl"].iter().any(|key| entry.get(key).is_some_and(|url| *url == existing[key]));
        if has_same_url && let Some(entry) = entry.as_object_mut().filter(|_| existing.get("headers").is_some()) {
            entry.remove("headers");
        } else if !existing.is_null() && !has_same_url && !starts_us(&existing) {
            let (path, name) = (path.display(), &self.name);
            ensure!(
                self.force,
                "{path} has another server named `{name}`; choose a --name, or replace it with --force"
            );
            config.apply(&self.patch(Value::Null))?;
        }
        let local_only = self.url.is_some().then_some("env");
        for key in TRANSPORT_KEYS.into_iter().chain(local_only) {
            entry.as_object_mut().map(|entry| entry.entry(key).or_insert(Value::Null));
        }
        config.apply(&self.patch(entry))?;
        Ok(config)
    }
}
