//! A running process, and what it has printed.

use std::process::{ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::within;

/// Kills the process when its handle is dropped and, on Linux, when the test's thread ends in any way.
pub fn die_with_test(command: &mut Command) {
    command.kill_on_drop(true);
    // SAFETY: one system call, which is safe between fork and exec.
    #[cfg(target_os = "linux")]
    unsafe {
        command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?));
    }
}

/// Dropping it kills it. A failing test shows its log.
pub struct Process {
    pub(super) child: Child,
    pid: Pid,
    log: watch::Receiver<String>,
}

impl Process {
    /// Keeps stdin open, and logs both stdout and stderr.
    pub fn start(command: Command) -> Self {
        Self::spawn(command, true)
    }

    pub(super) fn spawn(mut command: Command, logs_stdout: bool) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.as_std()));
        let (sender, log) = watch::channel(String::new());
        if logs_stdout {
            tokio::spawn(collect(child.stdout.take().unwrap(), sender.clone()));
        }
        tokio::spawn(collect(child.stderr.take().unwrap(), sender));
        Self { pid: Pid::from_raw(child.id().unwrap().cast_signed()), child, log }
    }

    pub fn pid(&self) -> i32 {
        self.pid.as_raw()
    }

    /// What it has printed so far.
    pub fn log(&self) -> String {
        self.log.borrow().clone()
    }

    /// Waits for a printed line that holds `text`, and returns it.
    pub async fn logged(&self, text: &str) -> String {
        let mut log = self.log.clone();
        let found = within(&format!("the log line {text:?}"), log.wait_for(|log| log.contains(text))).await;
        let log = found.unwrap_or_else(|_| panic!("the process ended without printing {text:?}"));
        log.lines().find(|line| line.contains(text)).unwrap().to_owned()
    }

    pub fn signal(&self, signal: Signal) {
        assert!(self.child.id().is_some(), "the process has been reaped, and its id may be another's");
        kill(self.pid, signal).unwrap();
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// Sends SIGTERM and waits.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.exited().await
    }

    /// Waits for its end, after which the log is whole.
    pub async fn exited(&mut self) -> ExitStatus {
        let status = within("the process to exit", self.child.wait()).await.unwrap();
        within("its output to end", async { while self.log.changed().await.is_ok() {} }).await;
        status
    }

    /// Resident memory now, in KiB.
    pub fn memory_kib(&self) -> u64 {
        let ps = std::process::Command::new("ps").args(["-o", "rss=", "-p", &self.pid.to_string()]).output().unwrap();
        String::from_utf8_lossy(&ps.stdout).trim().parse().unwrap()
    }
}

async fn collect(output: impl AsyncRead + Unpin, log: watch::Sender<String>) {
    let mut lines = BufReader::new(output).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        log.send_modify(|log| log.extend([&*String::from_utf8_lossy(&line), "\n"]));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let log = self.log.borrow();
        if std::thread::panicking() && !log.is_empty() {
            let lines: Vec<_> = log.lines().collect();
            eprintln!("--- process {} ---\n{}", self.pid, lines[lines.len().saturating_sub(40)..].join("\n"));
        }
    }
}
