//! The default project, which follows its repository and not its folder's name.
//!
//! A repository is known by marks: its git folder, which survives a move, and its first commit and its remote, which
//! its clones share. Nothing is written into it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, UNIX_EPOCH};

use mcp_actors::ToolError;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{Result, Service};
use crate::agent::git;
use crate::domain::project::{Project, Repository};
use crate::store::projects;

/// How soon a running process follows a project that is renamed.
const TRUSTED: Duration = Duration::from_secs(1);

pub struct DefaultProject {
    name: String,
    repository: Option<Repository>,
    /// Found when the process starts, as the folder may be moved later.
    folder_mark: Option<String>,
    known: Mutex<Option<(Project, Instant)>>,
}

impl DefaultProject {
    pub fn new(name: &str, repository: Option<Repository>) -> Self {
        let folder_mark = repository.as_ref().and_then(|repository| folder_mark(&repository.git_dir));
        Self { name: name.into(), repository, folder_mark, known: Mutex::default() }
    }
}

fn mark(kind: &str, value: &str) -> String {
    // A remote's address may hold a password.
    format!("{kind}:{}", hex::encode(&Sha256::digest(value)[..16]))
}

/// An inode's number is used again, but hardly with the same moment of birth. Without that moment, only its path is safe.
fn folder_mark(git_dir: &Path) -> Option<String> {
    let (metadata, host) = (git_dir.metadata().ok()?, nix::unistd::gethostname().unwrap_or_default());
    Some(match metadata.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()) {
        Some(birth) => mark("folder", &format!("{} {}", metadata.ino(), birth.as_nanos())),
        None => mark("folder", &format!("{} {}", host.display(), git_dir.display())),
    })
}

/// `git@host:owner/name.git` and `https://user@host/owner/name` are one remote.
fn plain_remote(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split_once('@').map_or(rest, |(_, rest)| rest);
    rest.trim_end_matches('/').trim_end_matches(".git").replacen(':', "/", 1).to_lowercase()
}

/// Those that its clones have too. It blocks.
fn shared_marks(git_dir: &Path) -> Vec<String> {
    // The first commit that a shallow clone has is not the repository's.
    let root = (!git_dir.join("shallow").exists()).then(|| git::first_commit(git_dir));
    let remote = git::read(git_dir, &["config", "--get", "remote.origin.url"]).and_then(|url| {
        match Path::new(url.strip_prefix("file://").unwrap_or(&url)) {
            path if path.is_absolute() => folder_mark(&path.join(".git")).or_else(|| folder_mark(path)),
            _ => Some(mark("remote", &plain_remote(&url))),
        }
    });
    remote.into_iter().chain(root.flatten().map(|commit| mark("commit", &commit))).collect()
}

impl Service {
    pub async fn default_project(&self) -> Result<Project> {
        let DefaultProject { name, repository, folder_mark, known } = &self.default_project;
        let (Some(repository), Some(folder_mark)) = (repository, folder_mark) else {
            return Project::named(name).map_err(ToolError::validation);
        };
        let earlier = known.lock().clone();
        if let Some((project, _)) = earlier.as_ref().filter(|(_, since)| since.elapsed() < TRUSTED) {
            return Ok(project.clone());
        }
        let project = Box::pin(self.project_of(repository, folder_mark, earlier.is_none())).await?;
        *known.lock() = Some((project.clone(), Instant::now()));
        Ok(project)
    }

    async fn project_of(&self, repository: &Repository, folder_mark: &str, is_first_use: bool) -> Result<Project> {
        let named = |name: &str| Project::named(name).map_err(ToolError::validation);
        let known = projects::of_mark(&self.store.db.conn().await?, folder_mark).await?;
        // A repository that had no commit when it was first opened may have one by now.
        if let Some(known) = known.as_ref().filter(|known| known.has_commit || !is_first_use) {
            return named(&known.name);
        }
        let git_dir = repository.git_dir.clone();
        let shared = mcp_actors::blocking(move || shared_marks(&git_dir)).await?;
        let marks = [vec![folder_mark.to_owned()], shared].concat();
        match projects::bind(&self.store.db, repository, &marks).await {
            // A process that may not write still reads.
            Err(_) if !self.store.db.facts().await?.may_write => {
                named(known.as_ref().map_or(&repository.name, |known| &known.name))
            }
            outcome => outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_the_same_however_it_is_reached() {
        let urls = [
            "git@example.com:Team/App.git",
            "https://name:secret@example.com/team/app/",
            "ssh://git@example.com/team/app.git",
        ];
        assert_eq!(urls.map(plain_remote), ["example.com/team/app"; 3]);
    }
}
