use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use crate::harness::{App, Tools, within};

struct Watch {
    lines: Lines<BufReader<ChildStdout>>,
    _child: Child,
}

impl Watch {
    fn start(app: &App, flags: &[&str]) -> Self {
        let mut child =
            app.command().arg("watch").args(flags).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), _child: child }
    }

    async fn line(&mut self) -> String {
        within("a line of watch", self.lines.next_line()).await.unwrap().unwrap()
    }

    /// The next line, without its time.
    async fn said(&mut self) -> String {
        self.line().await.split_once("  ").unwrap().1.to_owned()
    }
}

#[tokio::test]
async fn it_tells_what_agents_do_in_its_project_as_plain_text() {
    let app = App::new().await.with_env("MCP_AGENT", "worker");
    let agent = app.stdio().await;
    agent.create(json!([{"title": "First"}, {"title": "Second\u{1b}[2J"}])).await;
    let claim = agent.call("mcp-tasks-claim", json!({})).await;
    let mut watch = Watch::start(&app, &[]);
    assert_eq!(watch.said().await, "default: 1 to do, 1 in progress, 0 done; 0 waiting for a person");
    assert_eq!(watch.said().await, "worker holds #1 First");

    agent.call("mcp-tasks", json!({"tasks": [{"title": "Elsewhere"}], "project": "other"})).await;
    let finish = json!({"claimId": claim["claimId"], "outcome": "NEEDS_INPUT", "result": "Which?", "claimNext": true});
    agent.call("mcp-tasks-finish", finish).await;
    assert_eq!(watch.said().await, "worker asked about #1 First: Which?");
    assert_eq!(watch.said().await, r"worker claimed #2 Second\u{1b}[2J");
    agent.create(json!(vec![json!({"title": "Many"}); 6])).await;
    assert_eq!(watch.said().await, "worker created 6 tasks");

    app.write("plan.json", r#"[{"title": "From a file"}]"#);
    agent.call("mcp-tasks-from-file", json!({"filePath": "plan.json"})).await;
    while !watch.said().await.starts_with("import of plan.json is COMPLETED: Stored 1 of 1") {}
}

#[tokio::test]
async fn json_gives_the_events_of_the_feed() {
    let app = App::new().await;
    let mut watch = Watch::start(&app, &["--json"]);
    let mut event = async || serde_json::from_str::<Value>(&watch.line().await).unwrap();
    assert_eq!(event().await["event"], "connected");
    // This one says that it has begun to listen.
    assert_eq!(event().await["event"], "tasks-changed");
    let ids = app.stdio().await.create(json!([{"title": "One"}])).await;
    let created = event().await;
    assert_eq!((&created["data"]["action"], &created["data"]["ids"]), (&json!("created"), &json!(ids)));
}
