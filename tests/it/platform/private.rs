//! The private database, as someone with nothing configured meets it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use futures_util::future::join_all;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, Uid, User};
use serde_json::{Value, json};

use super::task_count;
use crate::harness::{App, BINARY, Cli, Stdio, Tools, connect, eventually};

async fn status(app: &App) -> Value {
    app.cli(["db", "status", "--json"]).await.json()
}

async fn postmaster(app: &App) -> Pid {
    Pid::from_raw(status(app).await["pid"].as_i64().expect("it is running") as i32)
}

async fn parent_of(app: &App, child: Pid) -> Pid {
    let mut ps = app.program("ps");
    ps.args(["-o", "ppid=", "-p", &child.to_string()]);
    Pid::from_raw(Cli::new(ps).await.ok().trim().parse().unwrap())
}

async fn wait_until_stopped(app: &App) {
    eventually("the database to stop", async || (status(app).await["state"] == "stopped").then_some(())).await;
}

#[tokio::test]
async fn eight_processes_on_an_empty_folder_share_one_database() {
    let app = App::private();
    assert_eq!(status(&app).await["state"], "not created yet");
    let servers = join_all((0..8).map(|_| app.stdio())).await;
    let mut ids = join_all(servers.iter().map(|server| server.create(json!([{"title": "mine"}])))).await.concat();
    ids.sort_unstable();
    assert_eq!(ids, [1, 2, 3, 4, 5, 6, 7, 8]);

    let sql = connect(app.cli(["db", "url"]).await.ok().trim()).await.unwrap();
    let settings = "SELECT current_setting('fsync'), current_setting('synchronous_commit'),
                           current_setting('listen_addresses')";
    let row = sql.query_one(settings, &[]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2)), ("on", "on", ""));
    assert_eq!(fs::metadata(app.data_dir()).unwrap().mode() & 0o777, 0o700);
    assert_eq!(fs::read_dir(app.dir()).unwrap().count(), 0, "nothing is written into the working folder");

    drop(servers);
    assert!(app.cli(["db", "stop"]).await.ok().starts_with("Stopped"));
    assert_eq!(status(&app).await["state"], "stopped");
    assert!(app.cli(["db", "stop"]).await.ok().contains("not running"));
    assert_eq!(task_count(&app.stdio().await).await, 8);
}

#[tokio::test]
async fn it_outlives_the_process_group_that_started_it_and_stops_after_its_last_client() {
    let app = App::private().with_env("MCP_POSTGRES_LINGER_SECONDS", "1");
    let mut command = app.command();
    command.process_group(0);
    let mut first = Stdio::start(app.clone(), command);
    first.create(json!([{"title": "kept"}])).await;
    let mut second = app.stdio().await;
    assert_eq!(task_count(&second).await, 1);
    let before = postmaster(&app).await;

    killpg(Pid::from_raw(first.process.pid()), Signal::SIGKILL).unwrap();
    // This also shows that the database holds none of its starter's pipes open.
    first.finish().await;
    assert_eq!((task_count(&second).await, postmaster(&app).await), (1, before));

    second.process.kill().await;
    wait_until_stopped(&app).await;
}

#[tokio::test]
async fn killing_postgres_or_its_keeper_loses_nothing() {
    let app = App::private();
    let server = app.stdio().await;
    let count_after_recovery = async || {
        let summary = eventually("recovery", async || server.try_call("mcp-tasks-summary", json!({})).await.ok());
        summary.await["totalCount"].clone()
    };
    server.create(json!([{"title": "first"}])).await;
    let killed = postmaster(&app).await;
    kill(killed, Signal::SIGKILL).unwrap();
    eventually("a new postgres", async || {
        let _restarts_it = server.try_call("mcp-tasks-summary", json!({})).await;
        status(&app).await["pid"].as_i64().filter(|pid| *pid != i64::from(killed.as_raw()))
    })
    .await;
    assert_eq!(count_after_recovery().await, 1);

    kill(parent_of(&app, postmaster(&app).await).await, Signal::SIGKILL).unwrap();
    app.stdio().await.create(json!([{"title": "second"}])).await;
    app.cli(["db", "stop"]).await.ok();
    assert_eq!(count_after_recovery().await, 2);
}

#[tokio::test]
async fn an_ordinary_user_gets_one_in_the_home_folder_whatever_its_name_and_umask() {
    let app = App::private();
    let home = app.home().join(format!("Zoë's \"home\", {}", "long ".repeat(20)));
    fs::create_dir(&home).unwrap();
    // The build folder may be closed to other users.
    let binary = app.dir().join("server");
    fs::hard_link(BINARY, &binary).or_else(|_| fs::copy(BINARY, &binary).map(drop)).unwrap();
    let user = if Uid::effective().is_root() { User::from_name("nobody") } else { User::from_uid(Uid::effective()) };
    let user = user.unwrap().unwrap();
    chown(&home, Some(user.uid.as_raw()), None).unwrap();
    let app = app.with_env("HOME", &home).with_env("MCP_DATA_DIR", "");
    let run = |args: &[&str]| {
        let mut command = app.program("sh");
        command.args(["-c", r#"umask 077; exec "$0" "$@""#]).arg(&binary).args(args).uid(user.uid.as_raw());
        Cli::new(command)
    };

    run(&["call", "mcp-tasks", r#"{"tasks": [{"title": "mine"}]}"#]).await.ok();
    let status = run(&["db", "status", "--json"]).await.json();
    let folder = Path::new(status["folder"].as_str().unwrap());
    assert!(folder.starts_with(&home), "{status}");
    assert_eq!(fs::metadata(folder.join("data")).unwrap().uid(), user.uid.as_raw());
    run(&["db", "stop"]).await.ok();
    assert_eq!(run(&["call", "mcp-tasks-summary"]).await.json()["totalCount"], 1);
    run(&["db", "stop"]).await.ok();
}

#[tokio::test]
async fn a_failed_start_names_its_cause_and_touches_no_data() {
    let app = App::private();
    let refusal = async |app: &App| app.cli(["call", "mcp-tasks-summary"]).await.failure();
    assert!(refusal(&app.with_env("MCP_POSTGRES_BIN", app.dir())).await.contains("MCP_POSTGRES_BIN"));

    app.stdio().await.create(json!([{"title": "kept"}])).await;
    let sql = connect(app.cli(["db", "url"]).await.ok().trim()).await.unwrap();
    let programs: String =
        sql.query_one("SELECT setting FROM pg_config WHERE name = 'BINDIR'", &[]).await.unwrap().get(0);
    app.cli(["db", "stop"]).await.ok();
    let with_file = async |name: &str, text: &str| {
        let path = app.data_dir().join("db/data").join(name);
        let original = fs::read(&path).unwrap();
        fs::write(&path, text).unwrap();
        let refusal = refusal(&app.with_env("MCP_POSTGRES_BIN", &programs)).await;
        fs::write(&path, original).unwrap();
        refusal
    };
    assert!(with_file("PG_VERSION", "99\n").await.contains("PostgreSQL 99, which made its data"));
    assert!(with_file("postgresql.auto.conf", "no_such_setting = 1\n").await.contains("no_such_setting"));

    // A power cut leaves this file behind, and its process id may be a stranger's by now.
    let stale = app.data_dir().join("db/data/postmaster.pid");
    fs::write(&stale, format!("{}\n", std::process::id())).unwrap();
    fs::set_permissions(&stale, Permissions::from_mode(0o644)).unwrap();
    assert!(app.cli(["db", "stop"]).await.ok().contains("not running"));
    assert_eq!(task_count(&app.stdio().await).await, 1);
}
