//! Running an agent, a check or a setup command so that it cannot outlive the run.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::lock::Lock;
use crate::agent::git;

/// Ways to the tracker that would go around the run.
const CREDENTIALS: [&str; 9] = [
    "MCP_DATABASE_URL",
    "MCP_DATABASE_LISTEN_URL",
    "DB_HOST",
    "DB_PORT",
    "DB_NAME",
    "DB_USER",
    "DB_PASSWORD",
    "MCP_URL",
    "MCP_API_KEY",
];

/// Leads the process group, and ends it when its stdin closes, which happens however the run ends. Hosts start
/// commands in groups of their own, and need a moment after SIGTERM to end those.
const WATCHDOG: &str = "trap '' INT TERM HUP; read -r _; kill -TERM 0; sleep 1; kill -KILL 0";
/// From asking a process to stop until it is killed.
const GRACE: Duration = Duration::from_secs(5);

/// A command with the user's environment, less what a worktree's programs must not have.
pub fn command(program: impl AsRef<OsStr>, dir: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null());
    for name in CREDENTIALS.iter().chain(&git::LOCATIONS) {
        command.env_remove(name);
    }
    command
}

/// A process and all that it starts. Dropping it kills them.
pub struct Group {
    child: Child,
    id: Pid,
    /// Not reaped before the group is killed, so the group's id cannot have become another's.
    _watchdog: Child,
}

impl Group {
    /// The watchdog shares `lock`, so whoever gets that next finds the group gone.
    pub fn spawn(mut command: Command, log: &Log, lock: &Lock) -> std::io::Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).current_dir("/").process_group(0);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(lock.share()?).stderr(Stdio::null()).spawn()?;
        let id = Pid::from_raw(watchdog.id().expect("it has not been waited for").cast_signed());
        let output = File::options().append(true).create(true).open(&log.path)?;
        let child = command.process_group(id.as_raw()).stdout(output.try_clone()?).stderr(output).spawn()?;
        Ok(Self { child, id, _watchdog: watchdog })
    }

    /// Waits for the process to end. If `stop` comes first, ends it with `signal` and returns what `stop` gave.
    pub async fn wait_or<T>(mut self, stop: impl Future<Output = T>, signal: Signal) -> std::io::Result<Exit<T>> {
        let reason = tokio::select! {
            biased;
            status = self.child.wait() => return status.map(Exit::Ended),
            reason = stop => reason,
        };
        _ = killpg(self.id, signal);
        if tokio::time::timeout(GRACE, self.child.wait()).await.is_err() {
            self.child.kill().await?;
        }
        Ok(Exit::Stopped(reason))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        _ = killpg(self.id, Signal::SIGKILL);
    }
}

pub enum Exit<T> {
    Ended(ExitStatus),
    Stopped(T),
}

/// The part of a log file that one process writes.
#[derive(Clone)]
pub struct Log {
    path: PathBuf,
    start: u64,
}

impl Log {
    pub fn append_to(path: PathBuf, heading: &str) -> anyhow::Result<Self> {
        use std::io::Write;
        let opened = File::options().append(true).create(true).open(&path);
        let mut file = opened.with_context(|| format!("cannot write {}", path.display()))?;
        writeln!(file, "--- {} {heading}", chrono::Utc::now().format("%FT%TZ"))?;
        Ok(Self { start: file.metadata()?.len(), path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn open(&self) -> std::io::Result<File> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        Ok(file)
    }

    /// The last `bytes`, where a failure is usually explained.
    pub fn tail(&self, bytes: u64) -> std::io::Result<String> {
        let mut file = File::open(&self.path)?;
        let from = file.metadata()?.len().saturating_sub(bytes).max(self.start);
        file.seek(SeekFrom::Start(from))?;
        let mut tail = Vec::new();
        file.take(bytes).read_to_end(&mut tail)?;
        let cut = if from > self.start { "…" } else { "" };
        Ok(format!("{cut}{}", String::from_utf8_lossy(&tail).replace('\0', "").trim()))
    }
}
