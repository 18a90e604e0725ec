//! `list_commits`.

use std::sync::Arc;

use mcp_actors::{Access, Call, Hints, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::GitHub;
use super::names::{self, Name, Owner, Repo};
use super::paging::Paging;
use super::{READS, Result};
use crate::domain::text::shorten;

/// A squashed merge can carry a whole changelog.
const MESSAGE_BYTES: usize = 1_000;

pub struct ListCommits(pub Arc<GitHub>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    repo_owner: Owner,
    repo_name: Name,
    /// A branch, tag or commit. Default: the default branch
    branch: Option<String>,
    /// Only commits that changed this file or folder
    path: Option<String>,
    /// From 1
    page: Option<u32>,
    /// Up to 100. Default: 30
    per_page: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Commits {
    commits: Vec<Commit>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct Commit {
    sha: String,
    /// Ends in … where it was cut.
    message: String,
    author: Option<String>,
    date: Option<String>,
    url: String,
}

#[derive(Deserialize)]
struct Listed {
    sha: String,
    html_url: String,
    commit: Details,
}

#[derive(Deserialize)]
struct Details {
    message: String,
    author: Option<Signature>,
}

#[derive(Default, Deserialize)]
struct Signature {
    name: Option<String>,
    date: Option<String>,
}

impl From<Listed> for Commit {
    fn from(Listed { sha, html_url, commit: Details { mut message, author } }: Listed) -> Self {
        shorten(&mut message, MESSAGE_BYTES);
        let Signature { name, date } = author.unwrap_or_default();
        Self { sha, message, author: name, date, url: html_url }
    }
}

impl Tool for ListCommits {
    type Input = Input;
    type Output = Commits;
    const NAME: &str = "list_commits";
    const DESCRIPTION: &str = "List the commits of a branch on GitHub, newest first, a page at a time.";
    const ACCESS: Access = Access::Admin;
    const HINTS: Hints = READS;

    async fn call(&self, input: Input, _: Call) -> Result<Commits> {
        let (repo, paging) =
            (Repo::named(&input.repo_owner, &input.repo_name)?, Paging::new(input.page, input.per_page)?);
        let branch = input.branch.as_deref().map(|branch| names::branch("branch", branch)).transpose()?;
        let path = names::path_or_top(input.path.as_deref())?;
        let route = branch.map_or_else(|| repo.at("/commits"), |name| repo.thing_at("/commits", "the branch", name));
        let (listed, has_more) =
            match self.0.get_page(&paging.of(route.query(&[("sha", branch), ("path", path)]))).await {
                Err(refusal) if refusal.is_empty_repository() => (Vec::new(), false),
                page => page?,
            };
        Ok(Commits { commits: listed.into_iter().map(Listed::into).collect(), paging: paging.followed(has_more) })
    }
}
