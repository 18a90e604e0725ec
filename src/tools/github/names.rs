//! Repositories, branches and paths as callers name them, checked so that none can steer a request elsewhere.

use std::fmt;

use mcp_actors::ToolError;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Result;
use super::api::Route;
use crate::domain::text::quoted;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const NAME_BYTES: usize = 255;
const PATH_BYTES: usize = 4_096;

/// The user or organisation
#[derive(Deserialize, JsonSchema)]
pub struct Owner(String);

/// The repository's name, without its owner
#[derive(Deserialize, JsonSchema)]
pub struct Name(String);

/// `owner/name`.
#[derive(Deserialize)]
pub struct Repo(String);

impl Repo {
    pub fn named(Owner(owner): &Owner, Name(name): &Name) -> Result<Self> {
        for (argument, value) in [("repoOwner", owner), ("repoName", name)] {
            let is_plain = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
            if !is_plain || !is_segment(value) || value.len() > NAME_BYTES {
                return Err(ToolError::validation(format!(
                    "{argument}: {} is not a name of letters, digits, -, _ and dots. \
                     For github.com/octo/shop, repoOwner is octo and repoName is shop.",
                    quoted(value)
                )));
            }
        }
        Ok(Self(format!("{owner}/{name}")))
    }

    pub fn route(&self) -> Route {
        self.at("")
    }

    /// `rest` is empty or starts with a slash, and is escaped here.
    pub fn at(&self, rest: &str) -> Route {
        let path = utf8_percent_encode(&format!("/repos/{self}{rest}"), ESCAPED).to_string();
        Route { path, subject: format!("the repository {self}") }
    }

    /// Like [`Self::at`], for one thing in the repository that a refusal should name.
    pub fn thing_at(&self, rest: &str, kind: &str, name: &str) -> Route {
        Route { subject: format!("{kind} {} in {self}", quoted(name)), ..self.at(rest) }
    }
}

impl fmt::Display for Repo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A branch's name without `refs/heads/`, by the rules of `git check-ref-format`.
pub fn branch<'a>(argument: &str, given: &'a str) -> Result<&'a str> {
    let name = given.strip_prefix("refs/heads/").unwrap_or(given);
    let is_bad = name.len() > NAME_BYTES
        || name == "@"
        || name.ends_with('.')
        || ["..", "@{"].iter().any(|pair| name.contains(pair))
        || name.contains(|character: char| character.is_ascii_control() || " ~^:?*[\\".contains(character))
        || name.split('/').any(|part| part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
    if is_bad {
        return Err(ToolError::validation(format!(
            "{argument}: git does not allow {} as a branch's name. Use one like fix/login-page.",
            quoted(given)
        )));
    }
    Ok(name)
}

/// A path from the repository's top, without a leading `./` or `/`.
pub fn path(given: &str) -> Result<&str> {
    let path = given.trim_start_matches("./").trim_start_matches('/');
    let is_allowed = |part: &str| is_segment(part) && !part.eq_ignore_ascii_case(".git") && !part.contains('\0');
    if path.len() > PATH_BYTES || !path.split('/').all(is_allowed) {
        return Err(ToolError::validation(format!(
            "path: {} is not a path in a repository. Write it from the top, like src/main.rs, without .. or .git.",
            quoted(given)
        )));
    }
    Ok(path)
}

/// Like [`path`], where a folder may be meant. `None` is the top.
pub fn path_or_top(given: Option<&str>) -> Result<Option<&str>> {
    given.map(|given| given.trim_end_matches('/')).filter(|given| !matches!(*given, "" | ".")).map(path).transpose()
}

fn is_segment(part: &str) -> bool {
    !matches!(part, "" | "." | "..")
}
