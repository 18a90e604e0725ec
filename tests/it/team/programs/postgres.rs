//! A PostgreSQL on TCP that a test may configure, crash, copy and promote.

use nix::sys::signal::Signal;
use tokio_postgres::Client;

use super::{Workspace, free_port};
use crate::harness::{App, Process, connect, eventually};

pub struct Postgres {
    process: Option<Process>,
    pub port: u16,
    pub workspace: Workspace,
}

impl Postgres {
    /// With no data yet.
    pub async fn new(app: &App) -> Self {
        Self { process: None, port: free_port(), workspace: Workspace::new(app).await }
    }

    /// Creates the cluster, with `settings` added to `postgresql.conf`.
    pub async fn initialise(&self, settings: &str) {
        self.workspace.write("extra.conf", settings);
        let initdb = "initdb -D data -U postgres -A trust -E UTF8 --locale=C --no-sync --wal-segsize=1";
        self.workspace.run(&format!("{initdb}; cat extra.conf >> data/postgresql.conf")).await;
    }

    /// A primary whose commits wait for its standby, and that standby.
    pub async fn synchronous_pair(app: &App) -> (Self, Self) {
        let (mut primary, mut standby) = (Self::new(app).await, Self::new(app).await);
        let settings =
            "synchronous_standby_names = 'walreceiver'\nwal_keep_size = 256MB\nwal_retrieve_retry_interval = 100ms\n";
        primary.initialise(settings).await;
        primary.start().await;
        standby.follow(&primary).await;
        (primary, standby)
    }

    pub async fn start(&mut self) {
        let mut postgres = self.workspace.command("postgres");
        // Tests crash the server and never the machine, so nothing depends on the disk.
        postgres.args(["-D", "data", "-F", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-k"]);
        postgres.arg(self.workspace.path("")).arg("--dynamic_shared_memory_type=mmap");
        self.process.insert(Process::start(postgres)).logged("database system is ready to accept").await;
    }

    /// Stops it with no checkpoint and no goodbye.
    pub async fn crash(&mut self) {
        self.stop_with(Signal::SIGQUIT).await;
    }

    pub async fn stop(&mut self) {
        self.stop_with(Signal::SIGINT).await;
    }

    async fn stop_with(&mut self, signal: Signal) {
        let mut process = self.process.take().expect("it is running");
        process.signal(signal);
        process.exited().await;
    }

    /// Replaces its data with a copy of `primary`, and starts as its standby.
    pub async fn follow(&mut self, primary: &Self) {
        let copy = format!("pg_basebackup -D data -h 127.0.0.1 -p {} -U postgres -R -c fast --no-sync", primary.port);
        self.workspace.run(&format!("rm -rf data; {copy} --no-manifest")).await;
        self.start().await;
        primary.wait_for_standby().await;
    }

    pub async fn wait_for_standby(&self) {
        let sql = self.sql().await;
        let in_step = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'";
        eventually("the standby", async || sql.query(in_step, &[]).await.unwrap().pop()).await;
    }

    pub async fn promote(&self) {
        assert!(self.sql().await.query_one("SELECT pg_promote()", &[]).await.unwrap().get::<_, bool>(0));
    }

    /// A superuser's connection, on the socket.
    pub async fn sql(&self) -> Client {
        let socket_dir = self.workspace.path("");
        connect(&format!("host={} port={} user=postgres", socket_dir.display(), self.port)).await.unwrap()
    }
}

impl Drop for Postgres {
    /// SIGKILL would leave its shared memory behind.
    fn drop(&mut self) {
        if let Some(process) = &self.process {
            process.signal(Signal::SIGQUIT);
            for _ in (0..500).take_while(|_| self.workspace.path("data/postmaster.pid").exists()) {
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
    }
}
