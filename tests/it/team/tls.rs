//! Each `sslmode`, against a real server. libpq's own answer is the measure.

use futures_util::future::join_all;

use super::programs::Postgres;
use crate::harness::{App, Cli, eventually};

const PASSWORD: &str = "hunter2-of-the-tests";

const CERTIFICATES: &str = "
    new() { name=$1 subject=$2; shift 2
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$subject \
            -keyout $name.key -out $name.crt \"$@\"; }
    signed='-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE'
    new ca authority
    new stranger authority
    new self-signed localhost
    new issued database $signed -addext subjectAltName=DNS:localhost
    new client by_certificate $signed
    chmod 600 *.key";

const RULES: &str = "
    local     all postgres                 trust
    host      all either         127.0.0.1/32 scram-sha-256
    hostssl   all only_encrypted 127.0.0.1/32 scram-sha-256
    hostnossl all only_plain     127.0.0.1/32 scram-sha-256
    hostssl   all by_certificate 127.0.0.1/32 cert";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Plain,
    Encrypted,
    Refused,
}

struct Server {
    app: App,
    postgres: Postgres,
}

impl Server {
    async fn start() -> Self {
        let app = App::new().await;
        let mut postgres = Postgres::new(&app).await;
        postgres.initialise("hba_file = 'rules'\nssl_ca_file = '../ca.crt'\n").await;
        postgres.workspace.write("rules", RULES);
        postgres.workspace.run(CERTIFICATES).await;
        postgres.start().await;
        for role in ["either", "only_encrypted", "only_plain", "by_certificate"] {
            let create = format!("CREATE ROLE {role} LOGIN SUPERUSER PASSWORD '{PASSWORD}'");
            postgres.sql().await.batch_execute(&create).await.unwrap();
        }
        Self { app, postgres }
    }

    async fn present(&self, name: &str) {
        let sql = self.postgres.sql().await;
        for setting in
            [format!("ssl_cert_file = '../{name}.crt'"), format!("ssl_key_file = '../{name}.key'"), "ssl = on".into()]
        {
            sql.batch_execute(&format!("ALTER SYSTEM SET {setting}")).await.unwrap();
        }
        sql.batch_execute("SELECT pg_reload_conf()").await.unwrap();
        let is_loaded = format!("SELECT WHERE current_setting('ssl_cert_file') = '../{name}.crt'");
        eventually("the reload", async || self.postgres.sql().await.query(&is_loaded, &[]).await.unwrap().pop()).await;
    }

    fn url(&self, user_and_host: &str, options: &str) -> String {
        let options = options.replace("./", &self.postgres.workspace.path("").to_string_lossy());
        let (user, host) = user_and_host.split_once('@').unwrap();
        format!("postgres://{user}:{PASSWORD}@{host}:{}/postgres?{options}", self.postgres.port)
    }

    /// What we make of it, and what we say.
    async fn ours(&self, url: &str) -> (Outcome, String) {
        let output = self.app.with_env("MCP_DATABASE_URL", url).cli(["db", "status", "--json"]).await;
        assert!(!format!("{output:?}").contains(PASSWORD), "{output:?}");
        match output.code {
            Some(0) if output.stdout.contains(r#""encrypted":true"#) => (Outcome::Encrypted, output.stdout),
            Some(0) => (Outcome::Plain, output.stdout),
            _ => (Outcome::Refused, output.failure()),
        }
    }

    async fn libpqs(&self, url: &str) -> Outcome {
        let mut psql = self.postgres.workspace.command("psql");
        psql.env("HOME", self.postgres.workspace.path(""));
        psql.args([url, "-XAtc", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"]);
        match Cli::new(psql).await.stdout.trim() {
            "t" => Outcome::Encrypted,
            "f" => Outcome::Plain,
            _ => Outcome::Refused,
        }
    }

    async fn expect(&self, cases: &[(&str, &str, Outcome)]) {
        let check = async |(who, options, expected): &(&str, &str, Outcome)| {
            let url = self.url(who, options);
            let (ours, said) = self.ours(&url).await;
            assert_eq!((ours, self.libpqs(&url).await), (*expected, *expected), "{who} {options}: {said}");
        };
        join_all(cases.iter().map(check)).await;
    }
}

#[tokio::test]
async fn every_sslmode_means_what_it_means_to_libpq_and_no_message_has_the_password() {
    use Outcome::*;
    let server = Server::start().await;
    let either = "either@localhost";
    server.expect(&[(either, "sslmode=prefer", Plain), (either, "sslmode=require", Refused)]).await;

    server.present("self-signed").await;
    server
        .expect(&[
            (either, "", Encrypted),
            (either, "sslmode=disable", Plain),
            (either, "sslmode=allow", Plain),
            (either, "sslmode=require", Encrypted),
            (either, "sslmode=require&channel_binding=require", Encrypted),
            (either, "sslmode=verify-full", Refused),
            (either, "sslmode=verify-full&sslrootcert=./self-signed.crt", Encrypted),
            ("either@127.0.0.1", "sslmode=verify-full&sslrootcert=./self-signed.crt", Refused),
            ("only_encrypted@localhost", "sslmode=disable", Refused),
            ("only_encrypted@localhost", "sslmode=allow", Encrypted),
            ("only_plain@localhost", "sslmode=prefer", Plain),
            ("only_plain@localhost", "sslmode=require", Refused),
        ])
        .await;
    assert!(server.ours(&server.url(either, "sslmode=verify-full")).await.1.contains("sslrootcert=FILE"));

    server.present("issued").await;
    server
        .expect(&[
            (either, "sslmode=verify-full&sslrootcert=./ca.crt", Encrypted),
            ("either@127.0.0.1", "sslmode=verify-full&sslrootcert=./ca.crt", Refused),
            ("either@127.0.0.1", "sslmode=verify-ca&sslrootcert=./ca.crt", Encrypted),
            (either, "sslmode=verify-ca&sslrootcert=./stranger.crt", Refused),
            (either, "sslmode=require&sslrootcert=./stranger.crt", Refused),
            (either, "sslmode=verify-full&sslrootcert=system", Refused),
            ("by_certificate@localhost", "sslmode=require", Refused),
            ("by_certificate@localhost", "sslmode=require&sslcert=./client.crt&sslkey=./client.key", Encrypted),
        ])
        .await;

    let (outcome, said) = server.ours(&server.url(either, "").replace(PASSWORD, &format!("{PASSWORD}x"))).await;
    assert!(outcome == Refused && said.contains("password authentication failed"), "{said}");
}
