//! Every route and tool, with no key, a revoked key, a read key and another project's key.

use std::collections::BTreeSet;

use mcp_actors::Access::{self, Admin, Read, Write};
use reqwest::Method;
use serde_json::{Value, json};

use super::keys::new_key;
use crate::harness::{App, Http, HttpClient, Sse, Tools};
use crate::platform::backlog;

/// The server's default project, which the outsider's key is not for.
const THEIRS: &str = "hush";
/// It is in every piece of text of that project.
const SECRET: &str = "Classified";

const OPEN_ROUTES: [&str; 4] = ["/", "/health", "/mcp/health", "/ready"];
const KEYED_ROUTES: [(Method, &str); 15] = [
    (Method::POST, "/mcp"),
    (Method::POST, "/mcp/"),
    (Method::GET, "/mcp"),
    (Method::DELETE, "/mcp"),
    (Method::GET, "/events"),
    (Method::GET, "/sse"),
    (Method::POST, "/message"),
    (Method::GET, "/mcp/status"),
    (Method::GET, "/metrics"),
    (Method::POST, "/import"),
    (Method::GET, "/export"),
    (Method::GET, "/dashboard/session"),
    (Method::POST, "/dashboard/session"),
    (Method::DELETE, "/dashboard/session"),
    (Method::POST, "/dashboard/markdown"),
];

/// Everything of that project that a call could change.
const SNAPSHOT: &str = "
    SELECT string_agg(text, E'\\n' ORDER BY text) FROM (
        SELECT project, t::text FROM mcp_tasks.tasks t UNION ALL SELECT project, t::text FROM mcp_tasks.deleted_tasks t
        UNION ALL SELECT project, t::text FROM mcp_tasks.notes t UNION ALL SELECT project, t::text FROM mcp_tasks.links t
        UNION ALL SELECT project, t::text FROM mcp_tasks.jobs t UNION ALL SELECT project, id FROM mcp_tasks.claims
        UNION ALL SELECT project, t::text FROM mcp_tasks.attendance t
    ) rows (project, text) WHERE project = (SELECT id FROM mcp_tasks.projects WHERE name = 'hush')";

struct Team {
    app: App,
    server: Http,
    /// Calls of every tool on a project, aimed at what the project holds.
    calls: Vec<(&'static str, Access, Value)>,
    job: Value,
    before: String,
}

impl Team {
    async fn start() -> Self {
        let app = (App::new().await.with_env("MCP_PROJECT", THEIRS).with_env("MCP_RATE_LIMITS", "*=off"))
            .with_env("MCP_TOOLSETS", "tasks,todo,utility,attendance,github");
        let server = app.http().await;
        let task = json!({"title": SECRET, "details": SECRET, "labels": [SECRET], "assignee": SECRET});
        assert_eq!(server.create(json!([task, task, task, task])).await, [1, 2, 3, 4]);
        server.call("mcp-tasks-update", json!({"updates": [{"id": 1, "note": SECRET, "addBlockedBy": [2]}]})).await;
        server.call("mcp-tasks-delete", json!({"ids": [4]})).await;
        let claim = server.call("mcp-tasks-claim", json!({"id": 2, "agent": SECRET})).await["claimId"].take();
        server.call("mark_attendance", json!({"studentId": SECRET, "status": "present"})).await;
        let file = app.write(format!("{SECRET}.json"), backlog(SECRET, 2));
        let job =
            server.call("mcp-tasks-from-file", json!({"filePath": file, "waitSeconds": 45})).await["jobId"].take();

        let mut calls = vec![
            ("mcp-help", Read, json!({})),
            ("mcp-schema-tasks", Read, json!({})),
            ("mcp-job-status", Read, json!({"jobId": job})),
            ("mcp-tasks-summary", Read, json!({})),
            ("mcp-tasks-list", Read, json!({})),
            ("mcp-tasks-find", Read, json!({"query": "classifid"})),
            ("mcp-tasks-find", Read, json!({"jobId": job})),
            ("mcp-tasks-find", Read, json!({"parent": 1})),
            ("mcp-tasks-get", Read, json!({"ids": [1, 2], "history": true})),
            ("list_tasks", Read, json!({})),
            ("list_todos", Read, json!({})),
            ("get_attendance", Read, json!({})),
            ("mcp-tasks-board", Read, json!({"view": "cards", "ids": [1, 2]})),
            ("mcp-tasks-board", Read, json!({"view": "links", "ids": [1]})),
            ("mcp-tasks", Write, json!({"tasks": [{"title": "child", "parent": 1, "blockedBy": [3]}]})),
            ("mcp-job-cancel", Write, json!({"jobId": job, "undo": true})),
            ("mcp-tasks-update", Write, json!({"updates": [{"id": 1, "title": "changed", "note": "seen"}]})),
            ("mcp-tasks-update", Write, json!({"updates": [{"id": 4, "restore": true}]})),
            ("mcp-tasks-delete", Write, json!({"ids": [3]})),
            ("mcp-tasks-claim", Write, json!({})),
            ("mcp-tasks-claim", Write, json!({"id": 2})),
            ("mcp-tasks-finish", Write, json!({"claimId": claim, "claimNext": true})),
            ("mcp-tasks-finish", Write, json!({"id": 3})),
            ("mcp-tasks-from-file", Admin, json!({"filePath": file, "dryRun": true})),
            ("add_task", Write, json!({"title": "new"})),
            ("add_todo", Write, json!({"title": "new"})),
            ("complete_task", Write, json!({"task_id": 3})),
            ("mark_attendance", Write, json!({"studentId": "new", "status": "late"})),
        ];
        let views = ["board", "agents", "inbox", "jobs", "charts", "projects"];
        calls.extend(views.map(|view| ("mcp-tasks-board", Read, json!({"view": view}))));
        Self { before: app.scalar(SNAPSHOT).await, app, server, calls, job }
    }

    async fn holder(&self, key: &[&str]) -> HttpClient {
        self.server.with_key(&new_key(&self.app, key).await)
    }

    /// Every tool that [`Self::calls`] leaves out, so that a new one is taken to need admin until it is listed there.
    async fn admin_tools(&self) -> BTreeSet<String> {
        let mut tools = tools_of(&self.server).await;
        tools.retain(|tool| self.calls.iter().all(|(listed, ..)| listed != tool));
        assert!(["env_var", "read_file", "commit_changes"].iter().all(|tool| tools.contains(*tool)));
        tools
    }

    async fn assert_unchanged(&self) {
        assert_eq!(self.app.scalar::<String>(SNAPSHOT).await, self.before);
    }
}

async fn tools_of(client: &HttpClient) -> BTreeSet<String> {
    let listed = client.result("tools/list", json!({})).await;
    listed["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_tells_nothing(answer: impl ToString) {
    let answer = answer.to_string();
    assert!(!answer.contains(SECRET) && !answer.contains(THEIRS), "{answer}");
}

#[tokio::test]
async fn no_key_and_a_revoked_key_reach_only_the_open_routes() {
    let team = Team::start().await;
    let revoked = team.holder(&["gone", "--access", "admin"]).await;
    revoked.call("mcp-tasks-list", json!({})).await;
    team.app.cli(["key", "revoke", "gone"]).await.ok();

    for client in [team.server.without_key(), revoked] {
        for (method, path) in KEYED_ROUTES {
            let response = client.route(method.clone(), path).json(&json!([{"title": "new"}])).send().await.unwrap();
            assert_eq!(response.status(), 401, "{method} {path}");
            assert_tells_nothing(response.text().await.unwrap());
        }
        for tool in tools_of(&team.server).await {
            assert_eq!(client.rpc("tools/call", json!({"name": tool})).send().await.unwrap().status(), 401, "{tool}");
        }
        for path in OPEN_ROUTES {
            assert_tells_nothing(
                client.get(path).send().await.unwrap().error_for_status().unwrap().text().await.unwrap(),
            );
        }
    }
    team.assert_unchanged().await;
}

#[tokio::test]
async fn a_read_key_reads_everything_and_changes_nothing() {
    let team = Team::start().await;
    let (reader, writer) = (team.holder(&["reader", "--access", "read"]).await, team.holder(&["writer"]).await);
    for (tool, access, arguments) in team.calls.clone() {
        match access {
            Read => _ = reader.call(tool, arguments).await,
            Write => _ = reader.refused(tool, arguments, "FORBIDDEN").await,
            Admin => _ = writer.refused(tool, arguments, "FORBIDDEN").await,
        }
    }
    for tool in team.admin_tools().await {
        for client in [&reader, &writer] {
            assert!(client.refused(&tool, json!({}), "FORBIDDEN").await.contains("needs admin"), "{tool}");
        }
    }
    let readable = team.calls.iter().filter(|(_, access, _)| *access == Read).map(|(tool, ..)| tool.to_string());
    assert_eq!(tools_of(&reader).await, readable.collect());

    assert_eq!(reader.post("/import?name=a.json").body(backlog("new", 2)).send().await.unwrap().status(), 403);
    assert!(reader.get("/export").send().await.unwrap().text().await.unwrap().contains(SECRET));
    assert!(reader.request("tasks/cancel", json!({"taskId": team.job})).await.get("error").is_some());
    reader.events().await;
    team.assert_unchanged().await;
}

#[tokio::test]
async fn another_projects_key_finds_nothing_through_tools_resources_prompts_or_exports() {
    let team = Team::start().await;
    let outsider = team.holder(&["outsider", "--project", "own"]).await;
    for (tool, _, mut arguments) in team.calls.clone() {
        assert_tells_nothing(format!("{tool}: {:?}", outsider.try_call(tool, arguments.clone()).await));
        if !matches!(tool, "mcp-help" | "mcp-schema-tasks") {
            arguments["project"] = format!(" {THEIRS}").into();
            // A job is found by its id alone.
            outsider
                .refused(tool, arguments, if tool.starts_with("mcp-job") { "NOT_FOUND" } else { "FORBIDDEN" })
                .await;
        }
    }

    let mut requests = vec![("tasks/get", json!({"taskId": team.job})), ("tasks/cancel", json!({"taskId": team.job}))];
    for (list, field) in [("resources/list", "resources"), ("prompts/list", "prompts")] {
        requests.push((list, json!({})));
        for entry in outsider.result(list, json!({})).await[field].as_array().unwrap() {
            requests.extend(entry.get("uri").map(|uri| ("resources/read", json!({"uri": uri}))));
            for argument in entry["arguments"].as_array().into_iter().flatten() {
                let (prompt, argument) = (json!({"type": "ref/prompt", "name": entry["name"]}), &argument["name"]);
                requests
                    .push(("completion/complete", json!({"ref": prompt, "argument": {"name": argument, "value": ""}})));
                requests.push(("prompts/get", json!({"name": entry["name"]})));
            }
        }
    }
    requests.push(("resources/read", json!({"uri": "task://1"})));
    for (method, params) in requests {
        let reply = outsider.request(method, params).await;
        assert!(!method.starts_with("tasks/") || reply.get("error").is_some(), "{reply}");
        assert_tells_nothing(reply);
    }
    let named = json!({"name": "task-report-template", "arguments": {"project": THEIRS}});
    assert!(outsider.request("prompts/get", named).await.get("error").is_some());
    let ids = json!({"ref": {"type": "ref/resource", "uri": "task://{id}"}, "argument": {"name": "id", "value": "2"}});
    assert_eq!(outsider.result("completion/complete", ids).await["completion"]["values"], json!([]));

    for path in ["/export", "/export?format=csv", "/dashboard/session", "/mcp/status"] {
        assert_tells_nothing(
            outsider.get(path).send().await.unwrap().error_for_status().unwrap().text().await.unwrap(),
        );
    }
    let upload = outsider.post(&format!("/import?name=a.json&project={THEIRS}")).body(backlog("new", 2));
    for request in [outsider.get(&format!("/export?project={THEIRS}")), outsider.get("/metrics"), upload] {
        assert_eq!(request.send().await.unwrap().status(), 403);
    }
    team.assert_unchanged().await;
}

#[tokio::test]
async fn another_projects_key_hears_nothing_live_or_replayed() {
    let team = Team::start().await;
    let outsider = team.holder(&["outsider", "--project", "own"]).await;
    let mut feed = Sse::open(outsider.get("/events").header("Last-Event-ID", "0")).await;
    let mut session = Sse::open(outsider.get("/sse")).await;
    let endpoint = session.until("endpoint").await.data;
    for uri in ["task://1", "task://all"] {
        let subscribe = json!({"jsonrpc": "2.0", "id": 1, "method": "resources/subscribe", "params": {"uri": uri}});
        outsider.post(&endpoint).json(&subscribe).send().await.unwrap();
        session.next().await;
    }
    let hijack = team.server.post(&endpoint).json(&json!({"jsonrpc": "2.0", "id": 2, "method": "ping"}));
    assert_eq!(hijack.send().await.unwrap().status(), 404, "a session is its key's alone");

    let mut insider = team.server.events().await;
    team.server.call("mcp-tasks-update", json!({"updates": [{"id": 1, "note": SECRET}], "agent": SECRET})).await;
    team.server.create(json!([{"title": SECRET}, {"title": SECRET}])).await;
    insider.until("job-completed").await;
    let own = outsider.call("mcp-tasks", json!({"tasks": [{"title": "a"}, {"title": "b"}]})).await;

    loop {
        let event = feed.next().await.unwrap();
        assert_tells_nothing(&event.data);
        if event.name == "job-completed" {
            assert_eq!(event.json()["jobId"], own["jobId"]);
            break;
        }
    }
    assert_eq!(session.next().await.unwrap().json()["params"]["uri"], "task://all");
}
