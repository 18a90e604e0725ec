//! `key`: named keys for HTTP callers. It works on the database itself, so no key can make another.

use std::io::Write;

use anyhow::{Context, bail};
use chrono::{DateTime, SecondsFormat, Utc};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use itertools::Itertools;
use mcp_actors::{Access, ToolError, audit};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::output;
use crate::access::{RESERVED_NAMES, TRUSTED_FOR};
use crate::domain::project::Project;
use crate::domain::text::quoted;
use crate::settings::{Settings, generate_key};
use crate::store::db::{Conn, Db};
use crate::store::keys::{self, Key};

const NAME_BYTES: usize = 64;

#[derive(Subcommand)]
pub enum KeyCommand {
    /// Make a key and print it; it cannot be shown again
    Create(NewKey),
    /// List the keys, revoked ones too
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Revoke a key on every replica, and end its open streams
    Revoke { name: String },
}

#[derive(Args)]
pub struct NewKey {
    /// Who or what holds it; shown in the audit log and on claims
    #[arg(value_parser = key_name)]
    name: String,
    /// admin also reaches files on the server and the utility and github toolsets
    #[arg(long, default_value = "write", value_parser = access_level())]
    access: Access,
    /// Limit it to these projects [default: all]
    // It takes the place of the global `--project`, which would leave the key unlimited without a word.
    #[arg(long, alias = "projects", value_delimiter = ',', value_parser = project_name)]
    project: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl KeyCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        let conn = Db::new(settings, 1, Handle::current()).conn().await.map_err(ToolError::from)?;
        let text = match self {
            Self::Create(new) => create(&conn, new).await?,
            Self::List { json: true } => Value::from_iter(keys::list(&conn).await?.iter().map(as_json)).to_string(),
            Self::List { json: false } => as_table(&keys::list(&conn).await?),
            Self::Revoke { name } => revoke(&conn, &name).await?,
        };
        output::print(&text)
    }
}

async fn create(conn: &Conn, NewKey { name, access, project, json }: NewKey) -> anyhow::Result<String> {
    let secret = generate_key();
    let projects: Vec<_> = project.into_iter().unique().collect();
    let projects = (!projects.is_empty()).then_some(&projects[..]);
    let key = keys::create(conn, &keys::hash(secret.expose()), &name, access, projects).await?;
    let key = key.with_context(|| format!("there is a key named {name} already; revoke it, or choose another name"))?;
    let (access, projects) = (access.as_str(), reach(&key));
    tracing::info!(target: audit::TARGET, event = "key-created", key = name, access, projects);
    if json {
        let mut shown = as_json(&key);
        shown["key"] = secret.expose().into();
        return Ok(shown.to_string());
    }
    writeln!(std::io::stderr(), "The key {name} has {access} access to {projects}. It cannot be shown again.")?;
    Ok(secret.expose().to_owned())
}

async fn revoke(conn: &Conn, name: &str) -> anyhow::Result<String> {
    if name == "admin" {
        bail!("the admin key is no named key: change MCP_API_KEY, or delete api-key in the data folder, and restart");
    }
    if !keys::revoke(conn, name).await? {
        bail!("no key in force is named {}; `key list` shows them", quoted(name));
    }
    tracing::info!(target: audit::TARGET, event = "key-revoked", key = name);
    tokio::time::sleep(TRUSTED_FOR).await;
    Ok(format!("Revoked the key {name}."))
}

fn reach(key: &Key) -> String {
    key.projects.as_ref().map_or_else(|| "all projects".to_owned(), |projects| output::line(&projects.join(", ")))
}

fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn as_json(key: &Key) -> Value {
    json!({
        "name": key.name,
        "access": key.access.as_str(),
        "projects": key.projects,
        "createdAt": timestamp(key.created_at),
        "revokedAt": key.revoked_at.map(timestamp),
    })
}

fn as_table(keys: &[Key]) -> String {
    if keys.is_empty() {
        return "There are no named keys. Make one with `key create NAME`.".to_owned();
    }
    let row = |key: &Key| {
        let revoked = key.revoked_at.map(timestamp).unwrap_or_default();
        [key.name.clone(), key.access.as_str().to_owned(), reach(key), timestamp(key.created_at), revoked]
    };
    output::table(["NAME", "ACCESS", "PROJECTS", "CREATED", "REVOKED"], keys.iter().map(row))
}

fn key_name(name: &str) -> Result<String, String> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._@-".contains(&byte));
    if !is_plain || !(1..=NAME_BYTES).contains(&name.len()) {
        return Err(format!("use 1 to {NAME_BYTES} letters, digits and . _ @ -"));
    }
    if RESERVED_NAMES.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
        return Err("the audit log uses that name for callers without a named key; choose another".to_owned());
    }
    Ok(name.to_owned())
}

fn project_name(name: &str) -> Result<String, String> {
    Project::named(name).map(|project| project.name.to_string())
}

fn access_level() -> impl TypedValueParser<Value = Access> {
    PossibleValuesParser::new(keys::LEVELS.map(Access::as_str)).map(|name| keys::access_named(&name))
}
