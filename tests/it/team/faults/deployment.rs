//! Three replicas behind nginx, on a primary and its synchronous standby; and the ways to break them.

use futures_util::future::join_all;

use crate::harness::{App, Http, Proxy, eventually};
use crate::team::programs::{Nginx, Postgres, free_port, replica};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillReplica,
    KillAllReplicas,
    RestartReplica,
    RestartPostgres,
    CrashPostgres,
    CutDatabaseConnections,
    CutClientConnections,
    PromoteStandby,
}

impl Fault {
    pub const ALL: [Self; 8] = [
        Self::KillReplica,
        Self::KillAllReplicas,
        Self::RestartReplica,
        Self::RestartPostgres,
        Self::CrashPostgres,
        Self::CutDatabaseConnections,
        Self::CutClientConnections,
        Self::PromoteStandby,
    ];
}

pub struct Deployment {
    pub nginx: Nginx,
    pub primary: Postgres,
    standby: Postgres,
    replicas: Vec<Http>,
    /// From nginx to each replica.
    client_links: Vec<Proxy>,
    /// From the replicas to each PostgreSQL.
    database_links: Vec<Proxy>,
    /// Of the replicas that have been replaced.
    old_logs: String,
    app: App,
}

impl Deployment {
    pub async fn start() -> Self {
        let app = App::new().await;
        let (primary, standby) = Postgres::synchronous_pair(&app).await;
        let database_links = join_all([primary.port, standby.port].map(Proxy::to_port)).await;
        let hosts: Vec<_> = database_links.iter().map(|link| format!("127.0.0.1:{}", link.port())).collect();
        let app = (app.with_env("MCP_DATABASE_URL", format!("postgres://postgres@{}/postgres", hosts.join(","))))
            .with_env("MCP_RATE_LIMITS", "*=off");
        let ports = [(); 3].map(|()| free_port());
        let replicas = join_all(ports.map(|port| replica(&app, port))).await;
        let client_links = join_all(ports.map(Proxy::to_port)).await;
        let nginx = Nginx::in_front_of(&app, std::array::from_fn(|at| client_links[at].port())).await;
        Self { nginx, primary, standby, replicas, client_links, database_links, old_logs: String::new(), app }
    }

    /// Returns once all is running again. `victim` picks the replica, where the fault needs one.
    pub async fn inflict(&mut self, fault: Fault, victim: usize) {
        match fault {
            Fault::KillReplica => {
                self.replicas[victim].process.kill().await;
                self.replace(victim).await;
            }
            Fault::KillAllReplicas => {
                join_all(self.replicas.iter_mut().map(|replica| replica.process.kill())).await;
                for index in 0..self.replicas.len() {
                    self.replace(index).await;
                }
            }
            Fault::RestartReplica => {
                assert!(self.replicas[victim].process.terminate().await.success());
                self.replace(victim).await;
            }
            Fault::RestartPostgres => {
                self.primary.stop().await;
                self.primary.start().await;
            }
            Fault::CrashPostgres => {
                self.primary.crash().await;
                self.primary.start().await;
            }
            Fault::CutDatabaseConnections => self.database_links.iter().for_each(Proxy::disconnect),
            Fault::CutClientConnections => self.client_links.iter().for_each(Proxy::disconnect),
            Fault::PromoteStandby => {
                self.primary.crash().await;
                self.standby.promote().await;
                std::mem::swap(&mut self.primary, &mut self.standby);
                self.standby.follow(&self.primary).await;
            }
        }
        self.primary.wait_for_standby().await;
        for replica in &self.replicas {
            let is_ready = async || replica.get("/ready").send().await.ok()?.error_for_status().ok();
            eventually("a replica to be ready", is_ready).await;
        }
    }

    async fn replace(&mut self, index: usize) {
        self.old_logs += &self.replicas[index].process.log();
        self.replicas[index] = replica(&self.app, self.replicas[index].port()).await;
    }

    /// An outage is a warning. An error is a fault of ours.
    pub fn assert_no_replica_logged_an_error(&self) {
        let logs = self.replicas.iter().fold(self.old_logs.clone(), |logs, replica| logs + &replica.process.log());
        let errors: Vec<_> =
            logs.lines().filter(|line| line.contains(" ERROR ") || line.contains("panicked")).collect();
        assert!(errors.is_empty(), "{errors:#?}");
    }
}
