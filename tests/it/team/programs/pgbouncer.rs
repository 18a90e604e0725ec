//! PgBouncer at its strictest: transaction mode, two server connections, no prepared statements.

use super::{Workspace, free_port, wait_for_port};
use crate::harness::{App, Cli, Process};

pub struct PgBouncer {
    pub url: String,
    _process: Process,
    _workspace: Workspace,
}

impl PgBouncer {
    pub async fn in_front_of(app: &App) -> Self {
        let (workspace, port) = (Workspace::new(app).await, free_port());
        let (socket_dir, database) = (app.socket_dir().display(), app.database_name());
        let mut version = workspace.command("pgbouncer");
        version.arg("--version");
        let version = Cli::new(version).await.ok();
        let minor: u32 = version.split('.').nth(1).unwrap().parse().unwrap();
        // Before 1.21 it had none, and no setting for them.
        let no_prepared = if minor >= 21 { "max_prepared_statements = 0" } else { "" };
        let settings = format!(
            "[databases]\ntasks = host={socket_dir} dbname={database} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = 2\nmax_client_conn = 500\nserver_round_robin = 1\n{no_prepared}\n"
        );
        let mut command = workspace.command("pgbouncer");
        command.arg(workspace.write("pgbouncer.ini", settings));
        let process = Process::start(command);
        wait_for_port(port).await;
        Self { url: format!("postgres://postgres@127.0.0.1:{port}/tasks"), _process: process, _workspace: workspace }
    }
}
