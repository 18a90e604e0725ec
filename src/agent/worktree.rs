//! A git worktree, read from its files, as starting `git` would take longer than most calls.

use std::fs;
use std::path::{Path, PathBuf};

use crate::domain::project::Repository;

#[derive(Clone, Debug)]
pub struct Worktree {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

impl Worktree {
    /// The one that holds `dir`.
    pub fn find(dir: &Path) -> Option<Self> {
        let root = dir.ancestors().find(|dir| dir.join(".git").exists())?;
        // In a linked worktree or a submodule, `.git` is a file that names the folder.
        let git_dir = match fs::read_to_string(root.join(".git")) {
            Ok(link) => root.join(link.strip_prefix("gitdir:")?.trim()),
            Err(_) => root.join(".git"),
        };
        Some(Self { root: root.to_owned(), git_dir })
    }

    /// The git folder that all worktrees of the repository share.
    pub fn common_dir(&self) -> PathBuf {
        let link = fs::read_to_string(self.git_dir.join("commondir")).ok();
        link.and_then(|link| self.git_dir.join(link.trim()).canonicalize().ok()).unwrap_or_else(|| self.git_dir.clone())
    }

    /// It is named after its folder, and all its worktrees give the same one.
    pub fn repository(&self) -> Option<Repository> {
        let git_dir = self.common_dir();
        let folder: &Path = match git_dir == self.git_dir {
            true => &self.root,
            false if git_dir.file_name()?.as_encoded_bytes().starts_with(b".") => git_dir.parent()?,
            false => &git_dir,
        };
        let name = folder.file_name()?.to_string_lossy();
        let name = name.strip_suffix(".git").filter(|stem| !stem.is_empty()).unwrap_or(&name).to_owned();
        Some(Repository { name, git_dir })
    }

    /// The root of the repository's first worktree.
    pub fn main_root(&self) -> PathBuf {
        let common = self.common_dir();
        common.parent().filter(|_| common.ends_with(".git")).unwrap_or(&self.root).to_owned()
    }

    /// The branch that is checked out now.
    pub fn branch(&self) -> Option<String> {
        let head = fs::read_to_string(self.git_dir.join("HEAD")).ok()?;
        // A repository that keeps its refs in a reftable has this stand-in.
        head.trim().strip_prefix("ref: refs/heads/").filter(|name| *name != ".invalid").map(str::to_owned)
    }
}
