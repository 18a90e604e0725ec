//! Creating tasks, and reading them back.

use futures_util::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Tasks, assert_mentions, ids, items, titled};
use crate::harness::{App, Tools};

#[tokio::test]
async fn an_agent_reads_the_schema_loads_a_thousand_tasks_and_pages_through_them() {
    let server = App::new().await.stdio().await;
    let schema = server.call("mcp-schema-tasks", json!({})).await;
    assert_eq!(
        (&schema["title"], &schema["$schema"]),
        (&json!("Task"), &json!("http://json-schema.org/draft-07/schema#"))
    );
    let statuses = ["TODO", "IN_PROGRESS", "DONE"];
    let task = |n: usize| json!({"title": format!("Aufgabe {n} 任务"), "status": statuses[n % 3], "dueDate": format!("2027-03-{:02}", n % 28 + 1)});
    let tasks: Vec<Value> = (0..1000).map(task).collect();
    assert!(
        tasks.iter().all(|task| jsonschema::is_valid(&schema, task))
            && !jsonschema::is_valid(&schema, &json!({"title": " "}))
    );

    let created = server.call("mcp-tasks", json!({"tasks": tasks})).await;
    assert_eq!(
        (&created["insertedCount"], &created["status"], &created["firstId"]),
        (&json!(1000), &json!("COMPLETED"), &json!(1))
    );
    let job = server.call("mcp-job-status", json!({"jobId": created["jobId"]})).await;
    assert_eq!((&job["processedTasks"], &job["progressPercent"]), (&json!(1000), &json!(100)));

    let summary = server.summary().await;
    assert_eq!(summary["countByStatus"], json!({"TODO": 334, "IN_PROGRESS": 333, "DONE": 333}));
    assert_eq!((&summary["earliestDueDate"], &summary["latestDueDate"]), (&json!("2027-03-01"), &json!("2027-03-28")));
    let pages = server.pages("mcp-tasks-list", json!({"pageSize": 300})).await;
    let titles = pages.iter().flat_map(|page| items(&page["tasks"])).map(|task| &task["title"]).collect_vec();
    assert_eq!(titles, tasks.iter().map(|task| &task["title"]).collect_vec());
    assert_eq!(server.call("mcp-tasks-list", json!({"pageSize": 300, "page": 3})).await, pages[3]);
    let done = server.call("mcp-tasks-list", json!({"status": "done", "page": 3})).await;
    assert_eq!((&done["total"], &done["totalPages"], ids(&done["tasks"])[0]), (&json!(333), &json!(4), 903));
}

#[tokio::test]
async fn a_bad_task_stores_nothing_and_the_refusal_names_each_fault() {
    let server = App::new().await.stdio().await;
    let tasks = json!([{"title": "ok"}, {"title": " ", "dueDate": "2027-02-30"}, {"title": "x", "priorty": "high"}, {"title": "x", "description": "d".repeat(2001)}]);
    let refusal = server.refused("mcp-tasks", json!({"tasks": tasks}), "VALIDATION_ERROR").await;
    assert_mentions(&refusal, &["index 1: title", "2027-02-30", "index 2: priorty", "priority?", "index 3", "details"]);
    assert_mentions(
        &server.refused("mcp-tasks", json!({"tasks": titled(5001)}), "VALIDATION_ERROR").await,
        &["5001", "5000"],
    );
    let dangling = json!({"tasks": [{"title": "a"}, {"title": "b", "blockedBy": [999]}]});
    assert_mentions(&server.refused("mcp-tasks", dangling, "NOT_FOUND").await, &["blockedBy", "999"]);
    assert_eq!(server.summary().await["totalCount"], 0);
}

#[tokio::test]
async fn a_plan_goes_in_with_its_links_and_is_ready_in_order() {
    let server = App::new().await.stdio().await;
    let stored = server.create(json!([{"title": "Stored", "priority": "low"}])).await[0];
    let plan = json!([
        {"key": "build", "title": "Build", "parent": "epic", "blockedBy": ["design"]},
        {"key": "design", "title": "Design", "parent": "epic"},
        {"key": "epic", "title": "Epic", "blockedBy": [stored, "build"]},
        {"title": "Later", "dueDate": "2030-01-01"},
        {"title": "Sooner", "dueDate": "2029-01-01"},
        {"title": "Urgent", "priority": "Urgent"},
    ]);
    let [build, design, epic, later, sooner, urgent] = server.create(plan).await[..] else { panic!() };
    assert_eq!(server.ready().await, [urgent, sooner, later, stored]);
    assert_mentions(server.task(design).await["notReady"].as_str().unwrap(), &[&format!("ancestor {epic}")]);
    for (finished, unblocked) in [(stored, design), (design, build), (build, epic)] {
        assert_eq!(server.call("mcp-tasks-finish", json!({"id": finished})).await["unblocked"], json!([unblocked]));
    }
}

#[tokio::test]
async fn creates_that_arrive_together_each_get_their_own_task() {
    let server = App::new().await.http().await;
    let created = join_all((0..100).map(|n| server.create(json!([{"title": n}, {"title": "its twin"}])))).await;
    let listed = server.call("mcp-tasks-list", json!({"pageSize": 1000})).await;
    assert_eq!(listed["total"], 200);
    for (n, ids) in created.iter().enumerate() {
        assert_eq!((&listed["tasks"][ids[0] as usize - 1]["title"], ids[1]), (&json!(n.to_string()), ids[0] + 1));
    }
}

#[tokio::test]
async fn a_repeated_request_key_returns_the_first_result_from_any_process() {
    let app = App::new().await;
    let servers = join_all([app.stdio(), app.stdio(), app.stdio()]).await;
    let request = json!({"tasks": titled(2), "requestKey": "plan-1"});
    let replies = join_all(servers.iter().map(|server| server.call("mcp-tasks", request.clone()))).await;
    assert!(replies.iter().all_equal());
    assert_eq!(servers[0].summary().await["totalCount"], 2);
    servers[0].refused("mcp-tasks", json!({"tasks": titled(3), "requestKey": "plan-1"}), "CONFLICT").await;
}

#[tokio::test]
async fn a_task_that_was_read_can_be_sent_back() {
    let server = App::new().await.stdio().await;
    let whole = json!({"title": "All", "description": "d", "details": "# D", "priority": "HIGH", "dueDate": "2027-01-31",
        "labels": ["x"], "paths": ["src"], "assignee": "someone", "recurrence": "weekly"});
    let id = server.create(json!([whole])).await[0];
    server.update(json!({"id": id, "note": "n"})).await;
    let read = server.task(id).await;
    server.update(read.clone()).await;
    assert_eq!(server.task(id).await, read);
    let copy = server.task(server.create(json!([read])).await[0]).await;
    whole.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&copy[field], value, "{field}"));
}

#[tokio::test]
async fn prompts_and_resources_show_the_live_tasks() {
    let server = App::new().await.stdio().await;
    server.call("mcp-tasks", json!({"tasks": titled(1001)})).await;
    let prompt = json!({"name": "summarize-tasks-by-status", "arguments": {"status": "todo"}});
    let prompt = server.result("prompts/get", prompt).await;
    assert_mentions(prompt["messages"][0]["content"]["text"].as_str().unwrap(), &["  - TODO: 1001", "Focus on TODO"]);
    let read = async |uri: &str| -> Value {
        let read = server.result("resources/read", json!({"uri": uri})).await;
        serde_json::from_str(read["contents"][0]["text"].as_str().unwrap()).unwrap()
    };
    let all = read("task://all").await;
    assert_eq!(ids(&all), (1..=1000).collect_vec());
    assert_mentions(all[999]["listTruncated"].as_str().unwrap(), &["1000 of 1001"]);
    assert_eq!(
        (&read("task://7").await["title"], &read("db://stats").await["totalCount"]),
        (&json!("Task 6"), &json!(1001))
    );
}

#[tokio::test]
async fn an_empty_project_names_the_others() {
    let server = App::new().await.stdio().await;
    server.call("mcp-tasks", json!({"tasks": titled(1), "project": "shop"})).await;
    let summary = server.summary().await;
    assert_eq!((&summary["project"], &summary["otherProjects"]), (&json!("default"), &json!(["shop"])));
    server.refused("mcp-tasks-get", json!({"ids": [1]}), "NOT_FOUND").await;
}
