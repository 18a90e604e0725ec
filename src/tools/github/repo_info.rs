//! `get_repo_info`.

use std::sync::Arc;

use mcp_actors::{Access, Call, Hints, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::GitHub;
use super::names::{Name, Owner, Repo};
use super::{READS, Result};

pub struct GetRepoInfo(pub Arc<GitHub>);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Input {
    repo_owner: Owner,
    repo_name: Name,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all(serialize = "camelCase"))]
pub struct RepoInfo {
    name: String,
    full_name: String,
    description: Option<String>,
    private: bool,
    fork: bool,
    archived: bool,
    default_branch: String,
    language: Option<String>,
    #[serde(default)]
    topics: Vec<String>,
    #[serde(rename(deserialize = "stargazers_count"))]
    stars: u64,
    #[serde(rename(deserialize = "forks_count"))]
    forks: u64,
    /// GitHub counts pull requests among them.
    #[serde(rename(deserialize = "open_issues_count"))]
    open_issues: u64,
    #[serde(rename(deserialize = "html_url"))]
    url: String,
    created_at: Option<String>,
    updated_at: Option<String>,
    pushed_at: Option<String>,
}

impl Tool for GetRepoInfo {
    type Input = Input;
    type Output = RepoInfo;
    const NAME: &str = "get_repo_info";
    const DESCRIPTION: &str = "Describe a GitHub repository: its default branch, visibility, language and counts.";
    const ACCESS: Access = Access::Admin;
    const HINTS: Hints = READS;

    async fn call(&self, input: Input, _: Call) -> Result<RepoInfo> {
        Ok(self.0.get(&Repo::named(&input.repo_owner, &input.repo_name)?.route()).await?)
    }
}

/// Where a write goes.
#[derive(Deserialize)]
pub struct Target {
    /// Its name today. GitHub redirects from an old one, and only reads follow that.
    #[serde(rename = "full_name")]
    pub repo: Repo,
    pub default_branch: String,
}

impl Target {
    pub async fn find(github: &GitHub, repo: &Repo) -> Result<Self> {
        github.require_token()?;
        Ok(github.get(&repo.route()).await?)
    }
}
