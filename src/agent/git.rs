//! Asking git what a repository's files do not say. All of it blocks.

use std::path::Path;
use std::process::{Command, Stdio};

/// A git hook that runs us sets these, and git would then act on that hook's repository wherever it is run.
pub const LOCATIONS: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];

/// The output of a command that succeeds.
fn output(mut command: Command) -> Option<String> {
    LOCATIONS.iter().for_each(|name| _ = command.env_remove(name));
    let output = command.stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Asks the repository whose git folder is `git_dir`.
pub fn read(git_dir: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    command.arg("--git-dir").arg(git_dir).args(arguments);
    output(command)
}

/// `file` is relative to `dir`.
pub fn is_tracked(dir: &Path, file: &str) -> bool {
    let mut command = Command::new("git");
    command.current_dir(dir).args(["ls-files", "--error-unmatch", file]);
    dir.join(file).exists() && output(command).is_some()
}

pub fn first_commit(git_dir: &Path) -> Option<String> {
    read(git_dir, &["rev-list", "--max-parents=0", "--first-parent", "HEAD"])
}
