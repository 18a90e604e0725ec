//! A call reads about as many rows as its answer needs, whatever the planner knew when it made its plan.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{Tasks, indexed, titled};
use crate::harness::{App, Stdio, Tools};

/// Too few for the server to analyse the table by itself.
const TASKS: i64 = 10_000;
/// The most that one call may read. Reading just the open tasks, or just the finished ones, is ten times as much.
const ROWS_PER_CALL: i64 = 500;

/// The last tasks are the rare ones: an epic, its part and their step, then one deferred and one to be deleted.
const EPIC: i64 = TASKS - 4;
const STEP: i64 = TASKS - 2;

fn task(id: i64) -> Value {
    let time = format!("2020-01-01T{:02}:{:02}:{:02}Z", id / 3600, id / 60 % 60, id % 60);
    let mut task = json!({"id": id, "title": format!("Common {id}"), "updatedAt": time});
    let more = match id - EPIC {
        0 => json!({"title": "Zeppelin", "labels": ["rare"], "assignee": "owner"}),
        1 => json!({"parent": EPIC, "blockedBy": [EPIC - 1]}),
        2 => json!({"parent": EPIC + 1}),
        _ if id <= TASKS / 2 => json!({"status": "DONE", "completedAt": time}),
        _ => json!({"dueDate": format!("{}-01-{:02}", 2099 + id / 28, 1 + id % 28)}),
    };
    task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    task
}

fn calls() -> Vec<(&'static str, Value)> {
    let filters = [
        json!({}),
        json!({"ready": true}),
        json!({"open": true}),
        json!({"blocked": true}),
        json!({"deferred": true}),
        json!({"deleted": true}),
        json!({"claimed": true}),
        json!({"needsInput": true}),
        json!({"status": "REVIEW"}),
        json!({"parent": EPIC}),
        json!({"under": EPIC}),
        json!({"labels": ["RARE"]}),
        json!({"assignee": "owner"}),
        json!({"query": "zeppelin"}),
        json!({"dueBefore": "2300-01-01"}),
        json!({"changedSince": "2020-01-01"}),
        json!({"finishedSince": "2020-01-01T01:00:00Z"}),
        json!({"finishedBefore": "2020-01-01T01:00:00Z"}),
        json!({"finishedSince": "2021-01-01"}),
    ];
    let sorts = ["id", "priority", "dueDate", "updatedAt", "completedAt"].into_iter();
    let sorts = sorts.flat_map(|sort| [json!({"sort": sort}), json!({"sort": format!("-{sort}")})]);
    let finds = filters.into_iter().chain(sorts).map(|mut filter| {
        filter["limit"] = 10.into();
        ("mcp-tasks-find", filter)
    });
    let others = [
        ("mcp-tasks-get", json!({"ids": [STEP], "history": true})),
        ("mcp-tasks-summary", json!({})),
        ("mcp-tasks-board", json!({"view": "tree", "ids": [EPIC]})),
        ("mcp-tasks-board", json!({"view": "report"})),
        ("mcp-tasks-claim", json!({})),
        ("mcp-tasks-claim", json!({"labels": ["rare"]})),
        ("mcp-tasks-claim", json!({"parent": EPIC})),
        ("mcp-tasks-claim", json!({"id": EPIC - 1})),
        ("mcp-tasks-finish", json!({"id": EPIC - 1, "claimNext": true})),
        ("mcp-tasks-update", json!({"updates": [{"id": EPIC, "priority": "URGENT"}]})),
        ("mcp-tasks-update", json!({"updates": [{"id": EPIC, "status": "CANCELLED"}]})),
        ("mcp-tasks-delete", json!({"ids": [1]})),
    ];
    finds.chain(others).collect()
}

/// On a database that only the test analyses.
async fn unanalysed() -> App {
    let app = App::new().await.with_env("MCP_AGENT", "worker").with_env("MCP_RATE_LIMITS", "*=off");
    app.execute(
        "DO $$ DECLARE name text; BEGIN
             FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'mcp_tasks' LOOP
                 EXECUTE format('ALTER TABLE mcp_tasks.%I SET (autovacuum_enabled = false)', name);
             END LOOP;
         END $$",
    )
    .await;
    app
}

async fn load(app: &App) {
    app.write("tasks.json", (1..=TASKS).map(task).collect::<Value>().to_string());
    let mut loader = app.stdio().await;
    let job = loader.call("mcp-tasks-from-file", json!({"filePath": "tasks.json", "waitSeconds": 45})).await;
    assert_eq!(job["status"], "COMPLETED");
    loader.update(json!({"id": TASKS - 1, "deferUntil": "someday"})).await;
    loader.call("mcp-tasks-delete", json!({"ids": [TASKS]})).await;
    indexed(app).await;
    loader.finish().await;
}

/// All that was read from our tables and their indexes by the sessions that have ended.
async fn rows_read(app: &App) -> i64 {
    app.scalar(
        "SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)::bigint
              + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)::bigint",
    )
    .await
}

/// What is read by the processes that `work` starts and ends.
async fn cost_of_processes(app: &App, work: impl Future<Output = ()>) -> i64 {
    app.until_disconnected().await;
    let before = rows_read(app).await;
    work.await;
    app.until_disconnected().await;
    rows_read(app).await - before
}

/// What a new process reads for `work`.
async fn cost(app: &App, work: impl AsyncFnOnce(&Stdio)) -> i64 {
    cost_of_processes(app, async {
        let mut server = app.stdio().await;
        work(&server).await;
        server.finish().await;
    })
    .await
}

async fn assert_cheap(app: &App, calls: Vec<(&str, Value)>) {
    let mut costly = Vec::new();
    for (tool, arguments) in calls {
        let rows = cost(app, async |server| drop(server.call(tool, arguments.clone()).await)).await;
        assert!(rows > 0, "PostgreSQL counts no reads");
        if rows > ROWS_PER_CALL {
            costly.push(format!("{tool} {arguments} read {rows} rows"));
        }
    }
    assert!(costly.is_empty(), "{}", costly.join("\n"));
}

#[tokio::test]
async fn on_a_table_that_was_just_loaded() {
    let app = unanalysed().await;
    load(&app).await;
    assert_cheap(&app, calls()).await;
}

#[tokio::test]
async fn on_a_large_table_with_statistics() {
    let app = unanalysed().await;
    load(&app).await;
    app.execute("VACUUM ANALYZE").await;
    assert_cheap(&app, calls()).await;
}

#[tokio::test]
async fn with_plans_that_were_made_for_an_empty_table() {
    let app = unanalysed().await;
    app.execute("VACUUM ANALYZE").await;
    let mut server = app
        .with_env("MCP_POOL_SIZE", "1")
        .with_env("MCP_DATABASE_URL", app.database_url() + "&application_name=early")
        .stdio()
        .await;
    for (tool, arguments) in calls() {
        _ = server.try_call(tool, arguments).await;
    }
    // Suspended, it keeps its plans and takes no part in the loading.
    let is_busy = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name LIKE '%early' AND state <> 'idle'";
    app.until("the server to rest", &format!("SELECT NOT EXISTS ({is_busy})")).await;
    server.process.signal(Signal::SIGSTOP);
    load(&app).await;
    let loaders = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name ~ '^mcp-task-server/\\d+$'";
    app.until("the loader's sessions to end", &format!("SELECT NOT EXISTS ({loaders})")).await;
    let before = rows_read(&app).await;
    server.process.signal(Signal::SIGCONT);

    for (tool, arguments) in calls() {
        server.call(tool, arguments).await;
    }
    server.finish().await;
    app.until_disconnected().await;
    let rows = rows_read(&app).await - before;
    assert!(rows < TASKS / 2, "all the calls together read {rows} rows");
}

#[tokio::test]
async fn with_statistics_from_before_any_task_was_added_singly() {
    let app = unanalysed().await;
    let add = async |count: usize, calls: usize| {
        cost(&app, async |server| {
            for _ in 0..calls {
                server.call("mcp-tasks", json!({"tasks": titled(count)})).await;
            }
            indexed(&app).await;
        })
        .await
    };
    add(5_000, 2).await;
    app.execute("VACUUM ANALYZE").await;
    add(500, 4).await;
    let mut calls = calls();
    calls.push(("mcp-tasks", json!({"tasks": [{"title": "Like no other"}]})));
    assert_cheap(&app, calls).await;
}

#[tokio::test]
async fn finishing_a_task_that_blocks_thousands_is_linear_on_a_new_database() {
    const BLOCKED: i64 = 4_999;
    let app = unanalysed().await;
    let blocked = (0..BLOCKED).map(|_| json!({"title": "Blocked", "blockedBy": ["first"]}));
    let tasks: Value = std::iter::once(json!({"key": "first", "title": "First"})).chain(blocked).collect();
    cost(&app, async |server| {
        server.call("mcp-tasks", json!({"tasks": tasks})).await;
        indexed(&app).await;
    })
    .await;
    let rows = cost(&app, async |server| {
        let claim = server.claim(json!({})).await;
        assert_eq!(server.finish_claim(&claim, json!({})).await["unblockedCount"], BLOCKED);
    })
    .await;
    assert!(rows < 20 * BLOCKED, "it read {rows} rows");
}

#[tokio::test]
async fn an_agent_reads_no_earlier_claims_or_keys_with_statistics_from_when_there_was_one() {
    const FINISHED: i64 = 400;
    let app = unanalysed().await;
    let work = async |server: &Stdio, keys: std::ops::Range<i64>| {
        let mut claim = server.claim(json!({})).await;
        for key in keys {
            let arguments = json!({"claimNext": true, "requestKey": key.to_string()});
            claim = server.finish_claim(&claim, arguments).await["next"].take();
        }
    };
    cost(&app, async |server| {
        server.call("mcp-tasks", json!({"tasks": titled(1_000)})).await;
        work(server, 0..1).await;
        indexed(&app).await;
    })
    .await;
    app.execute("VACUUM ANALYZE").await;
    let rows = cost(&app, async |server| work(server, 1..1 + FINISHED).await).await;
    assert!(rows < 40 * FINISHED, "it read {rows} rows");
}

/// These commands work in pages, and the table grows under the plan that the first page has made.
#[tokio::test]
async fn long_commands_are_linear_with_statistics_from_when_there_was_one_task() {
    const MANY: i64 = 40_000;
    let app = unanalysed().await;
    app.execute(
        "CREATE TABLE tasks AS SELECT id::bigint, 'Old' AS title, '' AS description, 'TODO' AS status, NULL::date AS due_date,
             localtimestamp AS created_at, localtimestamp AS updated_at FROM generate_series(1, 1) id;
         ALTER TABLE tasks ADD PRIMARY KEY (id)",
    )
    .await;
    let commands = [&["db", "adopt"][..], &["sync"]];
    for command in commands {
        app.cli(command).await.ok();
    }
    app.execute("VACUUM ANALYZE").await;
    app.execute(&format!(
        "INSERT INTO tasks SELECT n, title, description, status, due_date, created_at, updated_at
         FROM tasks, generate_series(2, {MANY}) n"
    ))
    .await;
    for command in commands {
        let rows = cost_of_processes(&app, async { drop(app.cli(command).await.ok()) }).await;
        assert!(rows < 4 * MANY, "{command:?} read {rows} rows");
    }
}
