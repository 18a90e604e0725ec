//! Filters, orders and search.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Tasks, ids, indexed, titled};
use crate::harness::{App, Tools};

#[tokio::test]
async fn each_filter_pages_through_exactly_its_tasks_in_its_order() {
    let server = App::new().await.stdio().await;
    let (statuses, priorities) = (["TODO", "TODO", "IN_PROGRESS", "DONE", "CANCELLED"], ["URGENT", "HIGH", "MEDIUM"]);
    let due = |id: i64| (id % 4 > 0).then(|| format!("{}-01-01", [2020, 2021, 2999][(id % 7 % 3) as usize]));
    let task = |id: i64| {
        json!({"id": id, "title": format!("Task {}", ["red", "blue"][id as usize % 2]), "status": statuses[id as usize % 5],
            "priority": priorities[id as usize % 3], "dueDate": due(id), "labels": [format!("l{}", id % 2), format!("m{}", id % 3)],
            "assignee": (id % 11 == 0).then_some("Owner"), "parent": (id > 100).then_some(3)})
    };
    server.create((1..=120).map(task).collect()).await;
    let those = |wanted: &dyn Fn(i64) -> bool| (1..=120).filter(|id| wanted(*id)).collect_vec();
    let by_due = |ids: Vec<i64>| ids.into_iter().sorted_by_key(|id| (due(*id).is_none(), due(*id))).collect_vec();
    let is_past = |id| due(id).is_some_and(|due| *due < *"2022");
    for (mut filter, expected) in [
        (json!({}), those(&|_| true)),
        (json!({"status": "done"}), those(&|id| id % 5 == 3)),
        (json!({"priority": "high", "labels": ["l0", "m1"]}), those(&|id| id % 6 == 4)),
        (json!({"assignee": "owner"}), those(&|id| id % 11 == 0)),
        (json!({"parent": 3, "status": "TODO"}), those(&|id| id > 100 && id % 5 < 2)),
        (json!({"overdue": true}), by_due(those(&|id| is_past(id) && id % 5 < 3))),
        (json!({"overdue": true, "status": "DONE"}), vec![]),
        (json!({"dueBefore": "2022-01-01"}), by_due(those(&is_past))),
        (json!({"ready": true}), by_due(those(&|id| id % 5 < 2)).into_iter().sorted_by_key(|id| id % 3).collect()),
        (json!({"changedSince": "2020-01-01", "priority": "HIGH"}), those(&|id| id % 3 == 1)),
        (json!({"query": "blue", "status": "TODO"}), those(&|id| id % 2 == 1 && id % 5 < 2)),
    ] {
        filter["limit"] = 7.into();
        assert_eq!(server.all_found(filter.clone()).await, expected, "{filter}");
    }
    server.refused("mcp-tasks-find", json!({"cursor": "page2"}), "VALIDATION_ERROR").await;
}

#[tokio::test]
async fn search_gives_the_same_tasks_before_and_after_they_are_indexed() {
    let app = App::new().await;
    let tasks = json!([
        {"title": "Tidy up", "description": "The login page too"},
        {"title": "Fix failing logins"},
        {"title": "Café menu", "labels": ["frontend"]},
        {"title": "修复数据库连接"},
        {"title": "Notes", "details": "Call parseHttpHeader, 100% _sure_"},
    ]);
    // A command leaves so few tasks unindexed.
    app.cli(["call", "mcp-tasks", &json!({"tasks": tasks}).to_string()]).await.ok();
    let expected = [
        ("login", vec![2, 1]),
        ("fails fixed", vec![2]),
        ("FRONT cafe", vec![3]),
        ("数据库", vec![4]),
        ("header", vec![5]),
        ("lgoin pgae", vec![1]),
        ("%", vec![]),
        ("zeppelin", vec![]),
    ];
    for (query, tasks) in &expected {
        assert_eq!(&ids(&app.cli(["find", query, "--json"]).await.json()["tasks"]), tasks, "{query}");
    }
    assert!(app.scalar::<bool>("SELECT NOT EXISTS (TABLE mcp_tasks.search_words)").await);
    let server = app.stdio().await;
    indexed(&app).await;
    assert_eq!(server.found(json!({"labels": ["frontend"]})).await, [3]);
    assert_eq!(server.claim(json!({"labels": ["frontend"]})).await["task"]["id"], 3);
    for (query, tasks) in &expected {
        assert_eq!(&server.found(json!({"query": query})).await, tasks, "{query}");
    }
    server.update(json!({"id": 2, "title": "Zeppelin"})).await;
    for _ in ["before", "after"] {
        assert_eq!(server.found(json!({"query": "login"})).await, [1]);
        assert_eq!(server.found(json!({"query": "zeppelin"})).await, [2]);
        indexed(&app).await;
    }
}

#[tokio::test]
async fn search_reaches_every_block_and_past_long_details() {
    let app = App::new().await;
    let server = app.stdio().await;
    for _ in 0..4 {
        server.call("mcp-tasks", json!({"tasks": titled(5000)})).await;
    }
    let long = json!({"title": "Long", "details": format!("{} 4999", "-".repeat(250_000))});
    let long = server.create(Value::Array(vec![long; 20])).await;
    // The task with that id comes first.
    let expected = [4999, 5000, 10_000, 15_000, 20_000].into_iter().chain(long).collect_vec();
    assert_eq!(server.all_found(json!({"query": "4999"})).await, expected);
    indexed(&app).await;
    assert_eq!(server.all_found(json!({"query": "4999", "limit": 3})).await, expected);
}

#[tokio::test]
async fn the_best_matches_come_first_however_many_tasks_are_unindexed() {
    let app = App::new().await;
    let (server, indexer) = (app.stdio().await, app.sql().await);
    let mut expected = Vec::new();
    let mut task = |id: i64| {
        let (tier, task) = match id {
            _ if id % 450 == 0 => (0, json!({"title": "Paint it"})),
            _ if id % 190 == 0 => (1, json!({"title": "Painting"})),
            _ if id % 70 == 0 => (2, json!({"title": "Walls", "description": "Paint them"})),
            _ => return json!({"title": "Other"}),
        };
        expected.push((tier, id));
        task
    };
    server.call("mcp-tasks", json!({"tasks": (1..=700).map(&mut task).collect::<Value>()})).await;
    indexed(&app).await;
    // The indexer's own lock keeps it from the rest.
    indexer.batch_execute("SELECT pg_advisory_lock(1835233396, 3)").await.unwrap();
    server.call("mcp-tasks", json!({"tasks": (701..=3000).map(&mut task).collect::<Value>()})).await;
    let expected = expected.into_iter().sorted().map(|(_, id)| id).collect_vec();
    for limit in [2, 7, 20, 100] {
        assert_eq!(server.all_found(json!({"query": "paint", "limit": limit})).await, expected, "{limit} a page");
    }
    assert!(app.scalar::<bool>("SELECT EXISTS (TABLE mcp_tasks.search_backlog)").await);
}

#[tokio::test]
async fn projects_that_share_a_block_are_each_indexed_and_added_to() {
    let app = App::new().await;
    let (server, projects) = (app.stdio().await, ["one", "two", "three"]);
    for _ in ["a new block", "the same block"] {
        for project in projects {
            server.call("mcp-tasks", json!({"project": project, "tasks": [{"title": "Zeppelin"}]})).await;
        }
        indexed(&app).await;
    }
    for (first, project) in (1..).zip(projects) {
        assert_eq!(server.found(json!({"project": project, "query": "zeppelin"})).await, [first, first + 3]);
    }
}

#[tokio::test]
async fn changed_since_misses_no_late_commit_and_no_deletion() {
    let app = App::new().await;
    let server = app.stdio().await;
    server.create(titled(3)).await;
    let slow_writer = app.sql().await;
    slow_writer
        .batch_execute("BEGIN; UPDATE mcp_tasks.tasks SET changed_at = clock_timestamp(), version = 2 WHERE id = 1")
        .await
        .unwrap();
    let seen = server.call("mcp-tasks-find", json!({"changedSince": "2020-01-01"})).await;
    slow_writer.batch_execute("COMMIT").await.unwrap();
    server.call("mcp-tasks-delete", json!({"ids": [3]})).await;
    let changed = server.call("mcp-tasks-find", json!({"changedSince": seen["asOf"]})).await;
    assert_eq!((ids(&changed["tasks"]), &changed["deleted"]), (vec![1], &json!([3])));
    server.create(titled(2)).await;
    assert_eq!(server.all_found(json!({"changedSince": "2020-01-01", "limit": 1})).await, [2, 1, 4, 5]);
}

#[tokio::test]
async fn a_long_read_of_unindexed_tasks_misses_no_spelling() {
    let app = App::new().await;
    let mut tasks = super::items(&titled(40)).to_vec();
    tasks.extend([
        json!({"title": "CAFES"}),
        json!({"title": "Café"}),
        json!({"title": "a", "labels": ["my cafe"]}),
        json!({"title": "b", "details": "openCafe"}),
    ]);
    app.cli(["call", "mcp-tasks", &json!({"tasks": tasks}).to_string()]).await.ok();
    let found = app.cli(["find", "cafe", "--limit", "4", "--json"]).await.json();
    assert_eq!(ids(&found["tasks"]), [42, 41, 43, 44]);
}
