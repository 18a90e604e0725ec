//! A lead's work from a shell: steering, reviewing, reporting, and changing many tasks.

use itertools::Itertools;
use serde_json::json;

use crate::harness::App;
use crate::tasks::{assert_mentions, titled};

/// Runs a command whose arguments hold no spaces.
async fn run(app: &App, line: &str) -> String {
    app.cli(line.split(' ')).await.ok()
}

#[tokio::test]
async fn work_is_planned_reviewed_and_reported() {
    let app = App::new().await;
    for task in
        ["Login --review --details Spec", "Handler --parent #1 --acceptance Gives-401", "Table --parent 1 --blocks 2"]
    {
        run(&app, &format!("add {task}")).await;
    }
    run(&app, "add Later --priority urgent --defer-until someday").await;
    assert_mentions(&run(&app, "find --deferred").await, &["Later", "someday"]);
    assert_mentions(
        &run(&app, "claim --parent 1 --agent ann").await,
        &["#3 Table", "`show 1` has its details", "required"],
    );
    assert_mentions(&run(&app, "summary").await, &["In progress", "#3 Table: ann"]);
    let tree = run(&app, "tree 1").await;
    assert_mentions(
        &tree,
        &["#1 Login  (0 of 2 done)", "├─ [ ] #2 Handler  (blocked by #3)", "└─ [/] #3 Table  (held by ann)", "#3 → #2"],
    );

    assert_mentions(&run(&app, "finish 3 --agent ann --result Made").await, &["REVIEW"]);
    let nothing = app.cli(["claim", "--agent", "bob"]).await;
    assert_eq!(nothing.code, Some(4));
    assert_mentions(&nothing.stdout, &["Waiting on", "#3 Table"]);
    assert_mentions(&run(&app, "show 3").await, &["submitted by ann", "--verdict approve"]);
    assert_mentions(&run(&app, "update 3 --verdict approve").await, &["Now ready: 2"]);

    assert_mentions(&run(&app, "claim --agent bob").await, &["#2 Handler", "- Gives-401", "Made"]);
    run(&app, "finish 2 --agent bob --outcome needs-input --result Which?").await;
    assert_mentions(&run(&app, "show 2").await, &["--answer", "Which?"]);
    assert_eq!(app.cli(["update", "2", "--answer", " "]).await.code, Some(2));
    run(&app, "update 2 --answer This").await;
    assert_eq!(run(&app, "find --ready --ids").await, "2\n");
    assert_mentions(&run(&app, "report --since 2h").await, &["Table", "ann"]);
    assert_mentions(&run(&app, "update 1 --status cancelled").await, &["Cancelled with it: 2"]);
}

#[tokio::test]
async fn a_ref_works_wherever_an_id_does() {
    let app = App::new().await;
    run(&app, "add One").await;
    let shown = app.cli(["show", "#1", "--json"]).await.json();
    let reference = shown["tasks"][0]["ref"].as_str().unwrap();
    for line in [
        "show REF",
        "add Two --blocked-by REF",
        "tree REF",
        "update REF --note x",
        "claim REF",
        "finish REF",
        "delete REF",
    ] {
        run(&app, &line.replace("REF", reference)).await;
    }
    assert_eq!(run(&app, "find --deleted --ids").await, "1\n");
}

#[tokio::test]
async fn ids_go_through_a_pipe_past_the_size_of_a_page_and_of_a_call() {
    let app = App::new().await;
    app.write("many.json", json!(titled(5_010)).to_string());
    run(&app, "import many.json").await;
    let ids = run(&app, "find --ids").await;
    assert_eq!(ids.trim(), (1..=5_010).join("\n"));
    assert_eq!(run(&app, "find --ids --limit 2 --sort -id").await, "5010\n5009\n");
    assert_mentions(&app.cli(["update", "-", "--priority", "low"]).stdin(ids).await.ok(), &["Updated 5010 tasks"]);
    assert_eq!(run(&app, "find --ids --priority medium").await, "");
    assert_mentions(&app.cli(["delete", "-"]).stdin("").await.ok(), &["Deleted 0 tasks"]);
    assert_mentions(&app.cli(["delete", "-", "3"]).stdin("#1, 2\r\n").await.ok(), &["Deleted 3 tasks"]);
}

#[tokio::test]
async fn near_spellings_never_go_down_a_pipe() {
    let app = App::new().await;
    run(&app, "add Migration").await;
    assert_mentions(&run(&app, "find migartion").await, &["near spellings", "Migration"]);
    assert_eq!(run(&app, "find migartion --ids").await, "");
}

#[tokio::test]
async fn a_refusal_speaks_of_commands_and_flags() {
    let app = App::new().await;
    for line in ["add One", "add Two --blocked-by 1", "add Gone", "delete 3", "claim 1 --agent ann"] {
        run(&app, line).await;
    }
    let is_of_a_tool = regex::Regex::new(r"mcp-(tasks|job)|\b[a-z]+[A-Z]|index \d|\w: true").unwrap();
    for line in [
        "add x --due soon",
        "add x --defer-until soon",
        "add x --blocked-by 99",
        "show 3",
        "show 99",
        "show x",
        "update 1 --add-blocked-by 2",
        "update 1 --verdict approve",
        "update 1 --answer x",
        "update 1 --clear nothing",
        "update 1 --note x --expected-version 99",
        "claim 2",
        "finish 1",
        "finish 2",
        "finish 1-0123abcd",
        "find --sort size",
        "find --finished-since soon",
        "find --cursor x",
        "job x",
    ] {
        let output = app.cli(line.split(' ')).await;
        let said = output.stdout + &output.stderr;
        assert!(output.code != Some(0) && !is_of_a_tool.is_match(&said), "{line}: {said}");
    }
    assert_mentions(&app.cli(["update", "1", "--clear", "x"]).await.failure(), &["details, due, defer-until, labels"]);
    assert_mentions(&app.cli(["add", "x", "--due", "dueDate mcp-tasks"]).await.failure(), &["\"dueDate mcp-tasks\""]);
}

#[tokio::test]
async fn projects_are_listed_set_renamed_and_removed() {
    let app = App::new().await;
    for line in ["add Stays", "add Moves", "update 2 --move-to shop", "project set shop --review"] {
        run(&app, line).await;
    }
    assert_mentions(&run(&app, "project list").await, &["* default", "shop", "required"]);
    run(&app, "project rename shop store").await;
    for line in ["summary", "find", "show 2", "tree", "report", "export", "claim", "add Late", "call mcp-tasks-list {}"]
    {
        let refusal = app.with_env("MCP_PROJECT", "shop").cli(line.split(' ')).await.failure();
        assert_mentions(&refusal, &["renamed to \"store\""]);
    }
    run(&app, "claim 2 --project store").await;
    assert_mentions(&run(&app, "finish 2 --project store").await, &["REVIEW"]);

    let refusal = app.cli(["project", "remove", "store"]).stdin("y\n").await.failure();
    assert_mentions(&refusal, &["1 task", "--force"]);
    assert_eq!(run(&app, "find --ids --project store").await, "2\n");
    run(&app, "project remove store --force").await;
    assert!(!run(&app, "project list").await.contains("store"));
    assert_eq!(run(&app, "find --ids").await, "1\n");
    assert_mentions(&app.cli(["project", "remove", "store", "--force"]).await.failure(), &["store"]);
}
