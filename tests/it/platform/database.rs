//! Setting up a configured database, and keeping out of those that are not ours.

use futures_util::future::join_all;
use mcp_task_server::store::db::SCHEMA_VERSION;
use serde_json::json;

use super::task_count;
use crate::harness::{App, Cli, Tools, eventually};

const HAS_SCHEMA: &str = "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'mcp_tasks')";

/// The app's database, reached as a new role that has no rights yet.
async fn as_new_role(app: &App) -> (App, String) {
    let role = format!("role_of_{}", app.database_name());
    app.execute(&format!("CREATE ROLE {role} LOGIN")).await;
    (app.with_env("MCP_DATABASE_URL", app.database_url().replacen("postgres@", &format!("{role}@"), 1)), role)
}

fn through_db_variables(app: &App) -> App {
    (app.with_env("MCP_DATABASE_URL", "").with_env("DB_USER", "postgres"))
        .with_env("DB_HOST", app.socket_dir())
        .with_env("DB_NAME", app.database_name())
}

#[tokio::test]
async fn processes_that_start_together_migrate_once() {
    let app = App::unmigrated().await;
    let servers = join_all((0..8).map(|_| app.stdio())).await;
    join_all(servers.iter().map(|server| server.create(json!([{"title": "mine"}])))).await;
    assert_eq!(task_count(&servers[0]).await, 8);
    assert_eq!(app.scalar::<i32>("SELECT version FROM mcp_tasks.schema_version").await, SCHEMA_VERSION as i32);
    let outside = "SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace";
    assert_eq!(app.scalar::<i64>(outside).await, 0);
}

#[tokio::test]
async fn a_role_needs_no_more_than_a_schema_of_its_own() {
    let (app, role) = as_new_role(&App::unmigrated().await).await;
    let server = app.stdio().await;
    let refusal = server.refused("mcp-tasks-summary", json!({}), "UNAVAILABLE").await;
    assert!(refusal.contains("CREATE SCHEMA mcp_tasks AUTHORIZATION"), "{refusal}");

    let rights = format!("CREATE SCHEMA mcp_tasks AUTHORIZATION {role}; REVOKE ALL ON SCHEMA public FROM PUBLIC");
    app.execute(&rights).await;
    let database = app.database_name();
    app.execute(&format!("REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC")).await;
    app.write("tasks.json", super::backlog("imported", 3));
    let job = server.call("mcp-tasks-from-file", json!({"filePath": "tasks.json", "waitSeconds": 45})).await;
    assert_eq!(job["status"], "COMPLETED");
    let claim = server.call("mcp-tasks-claim", json!({})).await;
    server.call("mcp-tasks-finish", json!({"claimId": claim["claimId"]})).await;
    assert_eq!(server.call("mcp-tasks-find", json!({"query": "imported 2"})).await["tasks"][0]["id"], 3);
    server.result("resources/read", json!({"uri": "db://stats"})).await;
}

#[tokio::test]
async fn a_database_with_no_room_for_more_connections_is_served_by_the_open_ones() {
    let (app, role) = as_new_role(&App::unmigrated().await).await;
    app.execute(&format!("CREATE SCHEMA mcp_tasks AUTHORIZATION {role}")).await;
    let server = app.http().await;
    server.create(json!([{"title": "mine"}])).await;
    app.execute(&format!("ALTER ROLE {role} CONNECTION LIMIT 1")).await;
    let read = async || (server.call("mcp-tasks-get", json!({"ids": [1]})).await, task_count(&server).await);
    for (gotten, count) in join_all((0..8).map(|_| read())).await {
        assert_eq!((&gotten["tasks"][0]["title"], count), (&json!("mine"), 1));
    }
}

#[tokio::test]
async fn a_binary_too_old_for_the_schema_reads_and_refuses_to_write() {
    let app = App::new().await;
    let running = app.stdio().await;
    let ids = running.create(json!([{"title": "before"}])).await;
    app.execute("UPDATE mcp_tasks.schema_version SET version = version + 1").await;
    running.create(json!([{"title": "after an upgrade that old binaries may ignore"}])).await;

    app.execute("UPDATE mcp_tasks.schema_version SET oldest_writer = version").await;
    app.write("tasks.json", super::backlog("imported", 3));
    for server in [running, app.stdio().await] {
        for (tool, arguments) in [
            ("mcp-tasks", json!({"tasks": [{"title": "refused"}]})),
            ("mcp-tasks-from-file", json!({"filePath": "tasks.json"})),
            ("mcp-tasks-update", json!({"updates": [{"id": ids[0], "title": "refused"}]})),
            ("mcp-tasks-delete", json!({"ids": ids})),
            ("mcp-tasks-claim", json!({})),
        ] {
            let refusal = server.refused(tool, arguments, "UNAVAILABLE").await;
            assert!(refusal.contains("too old to write") && refusal.contains("Upgrade"), "{tool}: {refusal}");
        }
        assert_eq!(task_count(&server).await, 2);
        assert_eq!(server.call("mcp-tasks-find", json!({"query": "before"})).await["tasks"][0]["title"], "before");
    }
    assert_eq!(app.cli(["db", "status", "--json"]).await.json()["writable"], false);
}

#[tokio::test]
async fn db_variables_never_put_our_schema_beside_another_applications_tables() {
    let app = App::unmigrated().await;
    app.execute("CREATE TABLE invoices (id int)").await;
    let by_variables = through_db_variables(&app);
    let refusal = by_variables.stdio().await.refused("mcp-tasks-summary", json!({}), "UNAVAILABLE").await;
    assert!(refusal.contains("invoices") && refusal.contains("MCP_DATABASE_URL"), "{refusal}");
    assert!(!app.scalar::<bool>(HAS_SCHEMA).await);

    app.execute("DROP TABLE invoices; CREATE TABLE tasks (id bigint); CREATE SEQUENCE task_sequence").await;
    assert_eq!(task_count(&by_variables.stdio().await).await, 0, "the Java server's tables are no stranger's");
}

#[tokio::test]
async fn the_repositorys_own_database_settings_are_left_alone() {
    let theirs = App::unmigrated().await;
    let app = App::private().with_env("DATABASE_URL", theirs.database_url());
    app.write(".env", format!("MCP_DATABASE_URL={}", theirs.database_url()));
    let status = app.cli(["db", "status", "--json"]).await;
    assert_eq!(status.stderr.matches("DATABASE_URL is ignored").count(), 1, "{status:?}");
    assert_eq!(status.json()["database"], "private");
    assert!(!theirs.scalar::<bool>(HAS_SCHEMA).await);

    assert_eq!(app.cli(["db", "status", "--json", "--env-file", ".env"]).await.json()["writable"], true);
    assert!(app.cli(["db", "stop", "--env-file", ".env"]).await.failure().contains("only the private one"));
}

#[tokio::test]
async fn a_database_that_acknowledges_before_the_disk_does_is_overruled() {
    let app = App::new().await;
    let database = app.database_name();
    app.execute(&format!(
        "ALTER DATABASE {database} SET synchronous_commit = off;
         CREATE TABLE public.seen (setting text);
         CREATE FUNCTION public.note() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN INSERT INTO public.seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
         CREATE TRIGGER note AFTER INSERT ON mcp_tasks.tasks EXECUTE FUNCTION public.note()"
    ))
    .await;
    app.stdio().await.create(json!([{"title": "durable"}])).await;
    assert_eq!(app.scalar::<String>("SELECT DISTINCT setting FROM public.seen").await, "on");
}

#[tokio::test]
async fn a_server_whose_stdin_ends_leaves_no_session() {
    let app = App::new().await;
    let mut server = app.stdio().await;
    server.create(json!([{"title": "one"}])).await;
    server.call("mcp-tasks-claim", json!({})).await;
    let sessions = "SELECT count(*) FROM pg_stat_activity
                    WHERE datname = current_database() AND application_name LIKE 'mcp-task-server%'";
    assert!(app.scalar::<i64>(sessions).await > 0);
    assert!(server.finish().await.0.success());
    eventually("the sessions to end", async || (app.scalar::<i64>(sessions).await == 0).then_some(())).await;
}

#[tokio::test]
async fn a_dump_of_the_schema_restores_tasks_claims_and_keys() {
    let (original, copy) = (App::new().await, App::unmigrated().await);
    let server = original.http().await;
    server.create(json!([{"title": "backed up"}, {"title": "too"}])).await;
    let claim = server.call("mcp-tasks-claim", json!({})).await;
    let key = original.cli(["key", "create", "ci"]).await.ok();

    let programs: String = original.scalar("SELECT setting FROM pg_config WHERE name = 'BINDIR'").await;
    let mut shell =
        original.with_env("NEW_DATABASE_URL", copy.database_url()).with_env("PATH", programs).program("/bin/sh");
    let manual = include_str!("../../../docs/operations.md").lines().filter(|line| line.starts_with("pg_"));
    shell.args(["-ec", &manual.collect::<Vec<_>>().join("\n")]);
    Cli::new(shell).await.ok();

    let server = copy.http().await;
    let client = server.with_key(key.trim());
    assert_eq!(client.call("mcp-tasks-find", json!({"query": "backed"})).await["tasks"][0]["id"], 1);
    server.call("mcp-tasks-finish", json!({"claimId": claim["claimId"]})).await;
    assert_eq!((client.create(json!([{"title": "next"}])).await, task_count(&client).await), (vec![3], 3));
}
