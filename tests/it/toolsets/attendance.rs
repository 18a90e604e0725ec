//! The `attendance` toolset.

use serde_json::{Value, json};

use super::sdk::Sdk;
use crate::harness::{App, Tools};

fn mark(student: &str, date: &str, status: &str) -> Value {
    json!({"studentId": student, "date": date, "status": status})
}

fn records(reply: &Value) -> Vec<Value> {
    let short =
        |record: &Value| json!({"studentId": record["studentId"], "date": record["date"], "status": record["status"]});
    reply["records"].as_array().unwrap().iter().map(short).collect()
}

#[tokio::test]
async fn a_record_outlives_the_server_and_marking_again_corrects_it() {
    let app = App::new().await.with_env("MCP_TOOLSETS", "attendance").with_env("MCP_TIMEZONE", "Pacific/Auckland");
    // With no handshake or session, as the attendance server's clients call.
    let first = app.http().await.call("mark_attendance", mark("17", "2026-03-01", "absent")).await;
    assert_eq!((&first["status"], &first["previousStatus"]), (&json!("absent"), &Value::Null));

    let client = Sdk::start(&app.with_env("MCP_AGENT", "office"), "attendance").await;
    let second = client.call("mark_attendance", json!({"studentId": 17, "date": "2026-03-01", "status": "Late"})).await;
    assert_eq!((&second["previousStatus"], &second["markedBy"]), (&json!("absent"), &json!("office")));
    let stored = client.call("get_attendance", json!({"studentId": " 17 "})).await;
    assert_eq!(records(&stored), [mark("17", "2026-03-01", "late")]);
    assert_eq!(client.call("get_attendance", json!({"project": "other"})).await["totals"]["total"], 0);

    let today = || json!(chrono::Utc::now().with_timezone(&chrono_tz::Pacific::Auckland).date_naive());
    let before = today();
    let undated = client.call("mark_attendance", json!({"studentId": "18", "status": "present"})).await;
    assert!([before, today()].contains(&undated["date"]));
}

#[tokio::test]
async fn marks_that_race_leave_one_record() {
    let server = App::new().await.with_env("MCP_TOOLSETS", "attendance").http().await;
    let marks = ["present", "absent", "late"].repeat(3).into_iter().map(|status| mark("S1", "2026-03-02", status));
    let replies = futures_util::future::join_all(marks.map(|mark| server.call("mark_attendance", mark))).await;
    assert_eq!(replies.iter().filter(|reply| reply["previousStatus"].is_null()).count(), 1);
    assert_eq!(server.call("get_attendance", json!({})).await["totals"]["total"], 1);
}

#[tokio::test]
async fn records_are_read_by_student_and_days_with_totals() {
    let app = App::new().await;
    let client = Sdk::start(&app, "attendance").await;
    let marks = [
        mark("S1", "2026-03-01", "present"),
        mark("S1", "2026-03-02", "late"),
        mark("S2", "2026-03-02", "absent"),
        mark("S1", "2026-03-03", "present"),
    ];
    for mark in marks.iter().rev() {
        client.call("mark_attendance", mark.clone()).await;
    }
    for (query, wanted, [present, absent, late]) in [
        (json!({"studentId": "S1"}), vec![0, 1, 3], [2, 0, 1]),
        (json!({"from": "2026-03-02", "to": "2026-03-02"}), vec![1, 2], [0, 1, 1]),
        (json!({"studentId": "S1", "from": "2026-03-02", "to": ""}), vec![1, 3], [1, 0, 1]),
        (json!({"studentId": "S3"}), vec![], [0, 0, 0]),
    ] {
        let reply = client.call("get_attendance", query).await;
        assert_eq!(reply["totals"], json!({"present": present, "absent": absent, "late": late, "total": wanted.len()}));
        assert_eq!(records(&reply), wanted.iter().map(|at| marks[*at].clone()).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn a_long_answer_comes_in_pages_that_share_their_totals() {
    let app = App::new().await;
    let client = Sdk::start(&app, "attendance").await;
    client.call("mark_attendance", mark("7b/1", "2026-03-01", "present")).await;
    let classmates = "INSERT INTO mcp_tasks.attendance (project, student, day, status, marked_by, marked_at)
                      SELECT project, '7b/' || n, day, status, marked_by, marked_at FROM mcp_tasks.attendance, generate_series(2, 250) n";
    app.execute(classmates).await;
    let first = client.call("get_attendance", json!({})).await;
    let second = client.call("get_attendance", json!({"cursor": first["nextCursor"]})).await;
    assert_eq!((&second["totals"]["present"], &second["nextCursor"]), (&json!(250), &Value::Null));
    let all = [records(&first), records(&second)].concat();
    assert_eq!((all.len(), all.iter().collect::<std::collections::HashSet<_>>().len()), (250, 250));
}

#[tokio::test]
async fn bad_arguments_are_named_and_store_nothing() {
    let app = App::new().await;
    let client = Sdk::start(&app, "attendance").await;
    for (tool, arguments, cause) in [
        ("mark_attendance", mark("S1", "2026-02-30", "late"), "date: \"2026-02-30\""),
        ("mark_attendance", mark("S1", "03/01/2026", "late"), "YYYY-MM-DD"),
        ("mark_attendance", mark("S1", "2026-03-01", "sick"), "present, absent, late"),
        ("mark_attendance", mark(" ", "2026-03-01", "late"), "studentId"),
        ("mark_attendance", mark("a\0b", "2026-03-01", "late"), "studentId"),
        ("mark_attendance", mark(&"x".repeat(256), "2026-03-01", "late"), "255"),
        ("mark_attendance", json!({"status": "late"}), "studentId"),
        ("get_attendance", json!({"from": "2026-03-02", "to": "2026-03-01"}), "is after"),
        ("get_attendance", json!({"cursor": "2"}), "cursor"),
    ] {
        let message = client.refused(tool, arguments, "VALIDATION_ERROR").await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(client.call("get_attendance", json!({})).await["totals"]["total"], 0);
}
