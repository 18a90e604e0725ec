//! One project, process or statement in trouble does not take others with it.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::join_all;
use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_json::json;

use super::{Tasks, assert_mentions, indexed, items, titled};
use crate::harness::{App, Gate, Tools, eventually};

#[tokio::test]
async fn a_locked_project_delays_no_other() {
    let app = App::new().await;
    let server = app.http().await;
    server.create(titled(20)).await;
    let holder = app.sql().await;
    holder.batch_execute("BEGIN; SELECT pg_advisory_xact_lock(id) FROM mcp_tasks.projects").await.unwrap();

    let mut claims = pin!(join_all((0..20).map(|_| server.claim(json!({})))));
    let elsewhere = async {
        let is_waiting = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory')";
        app.until("the claims to meet the lock", is_waiting).await;
        server.call("mcp-tasks", json!({"tasks": titled(1), "project": "other"})).await;
        server.claim(json!({"project": "other"})).await
    };
    tokio::select! {
        _ = &mut claims => panic!("the claims did not wait for the project's lock"),
        claim = elsewhere => assert_eq!(claim["task"]["id"], 21),
    }
    holder.batch_execute("COMMIT").await.unwrap();
    assert!(claims.await.iter().map(|claim| claim["task"]["id"].as_i64().unwrap()).all_unique());
}

#[tokio::test]
async fn a_claim_gets_no_task_of_an_import_that_starts_between_its_reads() {
    let app = App::new().await;
    let (agent, importer) = tokio::join!(app.stdio(), app.stdio());
    importer.create(json!([{"title": "Closed", "status": "DONE"}])).await;
    app.write("tasks.json", titled(3).to_string());
    // The claim's read of tasks needs this table, and an import without links does not.
    let holder = app.sql().await;
    holder.batch_execute("BEGIN; LOCK TABLE mcp_tasks.links").await.unwrap();
    let (claim, ()) = tokio::join!(agent.claim(json!({})), async {
        let is_waiting = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation')";
        app.until("the claim to meet the lock", is_waiting).await;
        importer.call("mcp-tasks-from-file", json!({"filePath": "tasks.json"})).await;
        app.until("the tasks to be loaded", "SELECT count(*) = 4 FROM mcp_tasks.tasks").await;
        holder.batch_execute("COMMIT").await.unwrap();
    });
    assert_mentions(claim["message"].as_str().expect("it was given a task"), &["an import is still running"]);
}

#[tokio::test]
async fn a_process_that_is_suspended_in_mid_write_loses_the_lock() {
    let app = App::new().await;
    let (sleeper, other) = tokio::join!(app.stdio(), app.stdio());
    other.create(titled(2)).await;
    let gate = Gate::before(&app, "INSERT", "notes").await;
    let note = json!({"updates": [{"id": 2, "note": "Once"}], "requestKey": "k"});
    let (interrupted, ()) = tokio::join!(sleeper.try_call("mcp-tasks-update", note.clone()), async {
        gate.reached().await;
        sleeper.process.signal(Signal::SIGSTOP);
        gate.open().await;
        // The promise is 10 s. This leaves room for a crowded machine, and is well under the statement timeout.
        let claim = tokio::time::timeout(Duration::from_secs(25), other.claim(json!({}))).await;
        sleeper.process.signal(Signal::SIGCONT);
        assert_eq!(claim.expect("the claim was held up")["task"]["id"], 1);
    });
    if let Err(error) = interrupted {
        assert_eq!(error["code"], "UNAVAILABLE", "{error}");
    }
    sleeper.call("mcp-tasks-update", note).await;
    assert_eq!(items(&other.task(2).await["notes"]).len(), 1);
}

#[tokio::test]
async fn one_refusal_or_failure_in_a_batch_does_not_fail_the_others() {
    let app = App::new().await;
    let server = app.http().await;
    server.create(titled(12)).await;
    app.execute("ALTER TABLE mcp_tasks.tasks ADD CHECK (title <> 'Breaks a rule of the database')").await;
    let gate = Gate::before(&app, "INSERT", "notes").await;
    let first = server.update(json!({"id": 12, "note": "The others queue behind this"}));
    let updates = (1..=9).map(|id| match id {
        3 => json!([{"id": id, "title": "Changed"}, {"id": 10, "blockedBy": [11]}, {"id": 11, "blockedBy": [10]}]),
        5 => json!([{"id": id, "title": "Changed"}, {"id": 99, "title": "Missing"}]),
        7 => json!([{"id": id, "title": "Breaks a rule of the database"}]),
        _ => json!([{"id": id, "title": "Changed"}]),
    });
    let queued = join_all(updates.map(|updates| server.try_call("mcp-tasks-update", json!({"updates": updates}))));
    let (_, outcomes) = tokio::join!(first, async {
        gate.reached().await;
        let open_behind_them = async {
            let have_queued = async || {
                let metrics = server.get("/metrics").send().await.unwrap().text().await.unwrap();
                metrics.contains("mcp_calls_in_flight 10").then_some(())
            };
            eventually("the calls to queue", have_queued).await;
            gate.open().await;
        };
        tokio::join!(biased; queued, open_behind_them).0
    });
    assert_eq!(outcomes.iter().positions(Result::is_err).map(|at| at + 1).collect_vec(), [3, 5, 7], "{outcomes:?}");
    assert_eq!(server.found(json!({"query": "changed"})).await, [1, 2, 4, 6, 8, 9]);
    assert_eq!(server.ready().await.len(), 12);
}

#[tokio::test]
async fn a_write_that_meets_a_deadlock_is_tried_again() {
    let app = App::new().await;
    let server = app.stdio().await;
    server.create(titled(2)).await;
    app.execute(
        "CREATE SEQUENCE public.writes;
         CREATE FUNCTION public.deadlock() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('public.writes') = 1 THEN RAISE deadlock_detected; END IF;
             RETURN NULL;
         END $$;
         CREATE TRIGGER deadlock AFTER INSERT OR UPDATE OR DELETE ON mcp_tasks.tasks
             FOR EACH ROW EXECUTE FUNCTION public.deadlock();
         CREATE TRIGGER deadlock AFTER INSERT ON mcp_tasks.job_chunks FOR EACH ROW EXECUTE FUNCTION public.deadlock()",
    )
    .await;
    for (tool, arguments) in [
        ("mcp-tasks", json!({"tasks": titled(1)})),
        ("mcp-tasks", json!({"tasks": [{"title": "Linked", "parent": 1}]})),
        ("mcp-tasks", json!({"tasks": titled(300)})),
        ("mcp-tasks-update", json!({"updates": [{"id": 2, "note": "Once"}]})),
        ("mcp-tasks-claim", json!({"id": 2})),
        ("mcp-tasks-finish", json!({"id": 2})),
    ] {
        app.execute("SELECT setval('public.writes', 1, false)").await;
        server.call(tool, arguments).await;
        assert!(app.scalar::<i64>("SELECT last_value FROM public.writes").await > 1, "{tool} met no deadlock");
    }
    assert_eq!(server.summary().await["totalCount"], 304);
    assert_eq!(items(&server.task(2).await["notes"]).len(), 1);
}

#[tokio::test]
async fn every_create_of_a_binary_that_is_too_old_says_to_upgrade() {
    let app = App::new().await.with_env("MCP_RATE_LIMITS", "*=off");
    let server = app.stdio().await;
    server.create(titled(1)).await;
    app.execute("UPDATE mcp_tasks.schema_version SET version = version + 1, oldest_writer = version + 1").await;
    for attempt in 0..40 {
        let refusal = server.refused("mcp-tasks", json!({"tasks": titled(1 + attempt % 2)}), "UNAVAILABLE").await;
        assert_mentions(&refusal, &["Upgrade"]);
    }
}

#[tokio::test]
async fn a_chunk_that_always_times_out_fails_its_job_and_indexing_goes_on() {
    let app = App::new().await;
    app.execute(
        "CREATE FUNCTION public.time_out() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN RAISE query_canceled USING MESSAGE = 'canceling statement due to statement timeout'; END $$;
         CREATE TRIGGER time_out BEFORE INSERT ON mcp_tasks.tasks
             FOR EACH ROW WHEN (NEW.title = 'Slow') EXECUTE FUNCTION public.time_out()",
    )
    .await;
    app.write("todo.txt", "Quick\nSlow\n");
    let server = app.stdio().await;
    let job = server.call("mcp-tasks-from-file", json!({"filePath": "todo.txt"})).await["jobId"].take();
    server.call("mcp-tasks", json!({"tasks": titled(1), "project": "other"})).await;
    assert_eq!(server.call("mcp-job-status", json!({"jobId": job, "waitSeconds": 45})).await["status"], "FAILED");
    assert_eq!(server.summary().await["totalCount"], 0);
    indexed(&app).await;
}
