//! Asking git what a repository's files do not say. All of it blocks.

use std::path::Path;
use std::process::{Command, Stdio};

/// The output of a command that succeeds, in the repository whose git folder is `git_dir`.
pub fn read(git_dir: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    // A git hook that runs us sets these for its own repository.
    command.env_remove("GIT_WORK_TREE").env_remove("GIT_COMMON_DIR").env_remove("GIT_INDEX_FILE");
    let output = command.arg("--git-dir").arg(git_dir).args(arguments).stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn first_commit(git_dir: &Path) -> Option<String> {
    read(git_dir, &["rev-list", "--max-parents=0", "--first-parent", "HEAD"])
}
