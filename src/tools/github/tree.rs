//! Git's objects, and what a commit's paths hold before it.

use std::collections::{BTreeSet, HashMap};

use futures_util::{StreamExt, TryStreamExt, stream};
use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Result;
use super::api::GitHub;
use super::names::Repo;
use crate::domain::text::quoted;

/// Well under the 100 at once that GitHub allows.
const PARALLEL_READS: usize = 8;
const PLAIN_FILE: &str = "100644";
const FOLDER: &str = "040000";

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
pub enum Encoding {
    #[default]
    #[serde(rename = "utf-8", alias = "utf8")]
    Utf8,
    #[serde(rename = "base64")]
    Base64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Object {
    pub sha: String,
}

#[derive(Deserialize)]
struct Listing {
    tree: Vec<Node>,
    truncated: bool,
}

#[derive(Deserialize)]
struct Node {
    path: String,
    mode: String,
    sha: String,
}

/// What lies at some paths, and at the folders above them.
pub struct Existing(HashMap<String, Node>);

impl Existing {
    /// Reads a level at a time, as GitHub cuts the recursive listing of a large repository.
    pub async fn read(github: &GitHub, repo: &Repo, top: &str, paths: &[&str]) -> Result<Self> {
        let above: BTreeSet<&str> = paths.iter().flat_map(|path| folders_above(path)).collect();
        let wanted: BTreeSet<&str> = paths.iter().chain(&above).copied().collect();
        let (mut found, mut level) = (HashMap::new(), vec![(String::new(), top.to_owned())]);
        while !level.is_empty() {
            let reads = stream::iter(level).map(|(prefix, sha)| list(github, repo, prefix, sha, &wanted));
            let nodes: Vec<Node> = reads.buffer_unordered(PARALLEL_READS).try_concat().await?;
            level = (nodes.iter())
                .filter(|node| node.mode == FOLDER && above.contains(node.path.as_str()))
                .map(|node| (format!("{}/", node.path), node.sha.clone()))
                .collect();
            found.extend(nodes.into_iter().map(|node| (node.path.clone(), node)));
        }
        Ok(Self(found))
    }

    /// The mode for a file at `path`. GitHub would silently put it in the place of a whole folder, or the reverse.
    pub fn mode_for(&self, path: &str) -> Result<&str> {
        let mode = |path| self.0.get(path).map(|node| node.mode.as_str());
        let in_the_way = folders_above(path).find(|folder| mode(*folder).is_some_and(|mode| mode != FOLDER));
        let obstacle = match (in_the_way, mode(path)) {
            (Some(folder), _) => format!("{} is not a folder", quoted(folder)),
            (None, Some(FOLDER)) => "it is a folder".to_owned(),
            (None, Some("160000")) => "it is a submodule".to_owned(),
            (None, Some("120000")) => "it is a symlink, so name the file that it leads to".to_owned(),
            (None, Some("100755")) => return Ok("100755"),
            (None, _) => return Ok(PLAIN_FILE),
        };
        Err(ToolError::conflict(format!("Cannot write {}: {obstacle}. Nothing was committed.", quoted(path))))
    }
}

pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

async fn list(github: &GitHub, repo: &Repo, prefix: String, sha: String, wanted: &BTreeSet<&str>) -> Result<Vec<Node>> {
    let listing: Listing = github.get(&repo.at(&format!("/git/trees/{sha}"))).await?;
    if listing.truncated {
        return Err(ToolError::conflict(format!(
            "The folder {} has more entries than GitHub lists, so their modes cannot be kept. Commit there with git.",
            quoted(&format!("/{prefix}"))
        )));
    }
    let nodes = listing.tree.into_iter().map(|node| Node { path: format!("{prefix}{}", node.path), ..node });
    Ok(nodes.filter(|node| wanted.contains(node.path.as_str())).collect())
}
