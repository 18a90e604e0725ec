//! The programs that a team runs around the server, on loopback.

mod nginx;
mod pgbouncer;
mod postgres;

use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::Command;

pub use self::nginx::Nginx;
pub use self::pgbouncer::PgBouncer;
pub use self::postgres::Postgres;
use crate::harness::{App, Cli, Http, die_with_test, eventually, scratch_dir};

/// Below the range that the system hands out, so that it is still free when its server restarts.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| AtomicU32::new(uuid::Uuid::new_v4().as_fields().0));
    let ports = std::iter::repeat_with(|| 20_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 12_000) as u16);
    ports.take(12_000).find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub async fn replica(app: &App, port: u16) -> Http {
    app.http_with(["serve", "--port", &port.to_string()]).await
}

async fn wait_for_port(port: u16) {
    eventually("a port to open", async || TcpStream::connect(("127.0.0.1", port)).await.ok()).await;
}

/// A folder for a program that refuses to run as root. It uses the shared PostgreSQL's account and programs.
pub struct Workspace {
    dir: TempDir,
    uid: u32,
    postgres_bin: PathBuf,
}

impl Workspace {
    pub async fn new(app: &App) -> Self {
        let (dir, uid) = (scratch_dir(), std::fs::metadata(app.socket_dir()).unwrap().uid());
        chown(&dir, Some(uid), None).unwrap();
        let postgres_bin: String = app.scalar("SELECT setting FROM pg_config WHERE name = 'BINDIR'").await;
        Self { dir, uid, postgres_bin: postgres_bin.into() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.path(name), text).unwrap();
        chown(self.path(name), Some(self.uid), None).unwrap();
        self.path(name)
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let search = format!("{}:{}:/usr/sbin", self.postgres_bin.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program.as_ref());
        command.env_clear().env("PATH", search).env("LC_ALL", "C").current_dir(&self.dir).uid(self.uid);
        die_with_test(&mut command);
        command
    }

    /// Runs a shell script that must succeed.
    pub async fn run(&self, script: &str) {
        let mut shell = self.command("sh");
        shell.args(["-ec", script]);
        Cli::new(shell).await.ok();
    }
}
