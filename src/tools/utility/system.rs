//! The machine that the server runs on.

use mcp_actors::{NoArguments, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use sysinfo::System;

use super::Answer;
use crate::domain::text::quoted;
use crate::settings::Settings;

/// The server's own credentials stay out of replies, even if the operator lists them.
const SECRETS: &[&str] = &[
    "MCP_API_KEY",
    "MCP_DATABASE_URL",
    "MCP_DATABASE_LISTEN_URL",
    "DB_PASSWORD",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "GITHUB_TOKEN",
];

#[derive(Deserialize, JsonSchema)]
pub struct Variable {
    name: String,
}

pub fn describe(_: &Settings, _: NoArguments) -> Answer {
    let mut system = System::new().map_err(ToolError::internal)?;
    system.refresh_memory();
    Ok(format!(
        "OS:       {} {}\nJava:     none (mcp-task-server {})\nCPUs:     {}\nMemory:   {} MB used / {} MB total",
        System::long_os_version().map_err(ToolError::internal)?,
        System::cpu_arch(),
        env!("CARGO_PKG_VERSION"),
        std::thread::available_parallelism().map_err(ToolError::internal)?,
        system.used_memory() >> 20,
        system.total_memory() >> 20,
    ))
}

pub fn variable(settings: &Settings, Variable { name }: Variable) -> Answer {
    let shown = quoted(&name);
    if SECRETS.contains(&name.as_str()) {
        return Err(ToolError::forbidden(format!(
            "{shown} holds one of the server's credentials, and is never shown."
        )));
    }
    if !settings.env_allowlist.contains(&name) {
        let listed = if settings.env_allowlist.is_empty() { "empty".into() } else { settings.env_allowlist.join(", ") };
        return Err(ToolError::forbidden(format!(
            "{shown} is not in MCP_ENV_ALLOWLIST ({listed}). The server's operator can add it there."
        )));
    }
    match std::env::var_os(&name) {
        Some(value) => Ok(format!("{name} = {}", value.to_string_lossy())),
        None => Err(ToolError::not_found(format!("{shown} is not set in the server's environment."))),
    }
}

pub fn random_uuid(_: &Settings, _: NoArguments) -> Answer {
    Ok(uuid::Uuid::new_v4().to_string())
}
