//! How a client must start this program to get the server that the user's shell would get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};

use super::{Client, config};
use crate::settings::{Settings, SettingsArgs, Toolset, Transports, create_private_dir};

const PLAIN_VARIABLES: [&str; 4] = ["MCP_TOOLSETS", "MCP_TIMEZONE", "MCP_LEASE_SECONDS", "MCP_RATE_LIMITS"];
const PATH_VARIABLES: [&str; 3] = ["MCP_DATA_DIR", "MCP_FILE_ROOT", "MCP_POSTGRES_BIN"];
const DATABASE_VARIABLES: [&str; 7] =
    ["MCP_DATABASE_URL", "MCP_DATABASE_LISTEN_URL", "DB_HOST", "DB_PORT", "DB_NAME", "DB_USER", "DB_PASSWORD"];
const GITHUB_VARIABLES: [&str; 3] = ["GITHUB_PERSONAL_ACCESS_TOKEN", "GITHUB_TOKEN", "GITHUB_API_URL"];

type Variables = BTreeMap<String, String>;

/// A client does not see the shell's environment, so what matters in it is written down.
pub struct Launch {
    command: String,
    args: Vec<String>,
    env: Variables,
    env_file: Option<PathBuf>,
    /// Never written into a client's config, which is often shared.
    pub secrets: Variables,
}

fn from_environment(names: &[&str]) -> Variables {
    let set = |name: &&str| Some((name.to_string(), std::env::var(name).ok().filter(|value| !value.is_empty())?));
    names.iter().filter_map(set).collect()
}

fn absolute(path: impl AsRef<Path>) -> anyhow::Result<String> {
    let path = std::path::absolute(path)?;
    path.to_str().map(str::to_owned).with_context(|| format!("the path {} is not UTF-8", path.display()))
}

impl Launch {
    pub fn new(client: Client, settings: &Settings, flags: &SettingsArgs, pins_project: bool) -> anyhow::Result<Self> {
        let mut env = from_environment(&PLAIN_VARIABLES);
        for (name, path) in from_environment(&PATH_VARIABLES) {
            env.insert(name, absolute(path)?);
        }
        let file_root = settings.file_root.as_ref().filter(|_| pins_project && !client.starts_in_project());
        let pinned = [
            ("MCP_PROJECT", pins_project.then(|| settings.project.clone())),
            ("MCP_AGENT", flags.agent.clone()),
            ("MCP_FILE_ROOT", file_root.map(absolute).transpose()?),
            ("MCP_DATA_DIR", flags.data_dir.as_ref().map(absolute).transpose()?),
            ("MCP_TRANSPORT", (settings.transport != Transports::Stdio).then(|| "stdio".to_owned())),
        ];
        env.extend(pinned.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));

        let mut secrets = from_environment(&DATABASE_VARIABLES);
        secrets.extend(flags.database_url.clone().map(|url| ("MCP_DATABASE_URL".to_owned(), url)));
        if settings.toolsets.contains(&Toolset::Github) {
            secrets.extend(from_environment(&GITHUB_VARIABLES));
        }
        let config = flags.config.as_ref().map(absolute).transpose()?;
        Ok(Self {
            command: absolute(std::env::current_exe()?)?,
            args: config.into_iter().flat_map(|file| ["--config".to_owned(), file]).collect(),
            env,
            env_file: flags.env_file.clone(),
            secrets,
        })
    }

    /// Has the entry read the secrets from a file of their own, and returns the way to write that file.
    pub fn keep_secrets_in(&mut self, file: PathBuf) -> anyhow::Result<impl FnOnce() -> anyhow::Result<()> + use<>> {
        // Only one file can be named, so it takes in the user's own.
        let mut variables = match self.env_file.replace(file.clone()) {
            Some(own) => dotenvy::from_path_iter(own)?.collect::<Result<_, _>>()?,
            None => Variables::new(),
        };
        variables.extend(self.secrets.clone());
        let quoted =
            |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\n', r"\n");
        let text: String = variables.iter().map(|(name, value)| format!("{name}=\"{}\"\n", quoted(value))).collect();
        Ok(move || {
            file.parent().map_or(Ok(()), create_private_dir)?;
            config::replace_file(&file, &text).with_context(|| format!("cannot write {}", file.display()))
        })
    }

    pub fn entry(&self, client: Client) -> anyhow::Result<Value> {
        let env_file = self.env_file.as_ref().map(absolute).transpose()?;
        let mut args = self.args.clone();
        args.extend(env_file.into_iter().flat_map(|file| ["--env-file".to_owned(), file]));
        let mut entry = json!({ "command": self.command, "args": args });
        if client.names_transport() {
            entry["type"] = "stdio".into();
        }
        if !self.env.is_empty() {
            entry["env"] = json!(self.env);
        }
        Ok(entry)
    }
}
