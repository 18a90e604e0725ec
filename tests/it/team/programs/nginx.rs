//! nginx with the example configuration that we ship, on other ports.

use super::{Workspace, free_port, wait_for_port};
use crate::harness::{App, HttpClient, Process};

pub struct Nginx {
    /// Speaks plain HTTP to it.
    pub client: HttpClient,
    pub tls_port: u16,
    pub certificate: reqwest::Certificate,
    _process: Process,
    _workspace: Workspace,
}

impl Nginx {
    pub async fn in_front_of(app: &App, replicas: [u16; 3]) -> Self {
        let (workspace, port, tls_port) = (Workspace::new(app).await, free_port(), free_port());
        workspace
            .run(
                "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tasks.example \
                 -addext subjectAltName=DNS:tasks.example -addext basicConstraints=critical,CA:FALSE \
                 -keyout tasks.example.key -out tasks.example.crt",
            )
            .await;
        let mut site = include_str!("../../../../config/nginx.conf")
            .replace("listen 443 ssl;", &format!("listen 127.0.0.1:{port}; listen 127.0.0.1:{tls_port} ssl;"))
            .replace("/etc/ssl/", "");
        for (example, port) in (8071..).zip(replicas) {
            site = site.replace(&format!(":{example}"), &format!(":{port}"));
        }
        let spools =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}\nhttp {{ access_log off; {} {site} }}",
            spools.concat()
        );
        let mut command = workspace.command("nginx");
        command
            .args(["-e", "stderr", "-p"])
            .arg(workspace.path(""))
            .arg("-c")
            .arg(workspace.write("nginx.conf", settings));
        let process = Process::start(command);
        wait_for_port(port).await;
        let certificate = std::fs::read(workspace.path("tasks.example.crt")).unwrap();
        let certificate = reqwest::Certificate::from_pem(&certificate).unwrap();
        Self { client: HttpClient::new(port), tls_port, certificate, _process: process, _workspace: workspace }
    }
}
