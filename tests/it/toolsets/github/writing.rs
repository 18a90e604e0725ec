//! `commit_changes` and `create_branch`.

use serde_json::json;

use super::repository::{EXECUTABLE, FILE, Repository};
use super::server::Reply;
use super::{commit_of, routes, shop, start};
use crate::harness::Tools;

const WRITES: &str = "POST PUT PATCH";

#[tokio::test]
async fn several_files_make_one_commit_that_keeps_other_files_and_modes() {
    let (github, _app, client) = start(Repository::sample()).await;
    let (parent, before) = (github.tip(), github.repository().tree_of("main").unwrap().clone());
    let mut arguments = commit_of(&[("tools/ci/run.sh", "exit 1\r\n"), ("./new/50% é #1?.md", "日本"), ("empty", "")]);
    let files = arguments["filesToCommit"].as_array_mut().unwrap();
    files.push(json!({"path": "logo.png", "content": "iVAA/w==", "encoding": "base64"}));
    arguments["repoName"] = "old-name".into();

    let reply = client.call("commit_changes", arguments).await;
    assert_eq!((&reply["committed"], &reply["sha"]), (&json!(true), &json!(github.tip())));
    let repository = github.repository();
    let commit = &repository.commits[&repository.branches["main"]];
    assert_eq!((&commit.parent, commit.message.as_str()), (&Some(parent), "Change things"));
    assert_eq!(repository.file("tools/ci/run.sh"), (EXECUTABLE, &b"exit 1\r\n"[..]));
    assert_eq!(repository.file("new/50% é #1?.md"), (FILE, "日本".as_bytes()));
    assert_eq!(repository.file("empty"), (FILE, &b""[..]));
    assert_eq!(repository.file("logo.png"), (FILE, &[0x89, b'P', 0, 0xff][..]));
    let after = repository.tree_of("main").unwrap();
    assert!(before.iter().all(|(path, node)| path == "tools/ci/run.sh" || after[path] == *node));
}

#[tokio::test]
async fn a_push_that_comes_between_is_never_overwritten() {
    let (github, _app, client) = start(Repository::sample()).await;
    github.before_next("PATCH", |repository, _| {
        repository.push("main", "Theirs", &[("README.md", FILE, b"theirs")]);
        None
    });
    let message = client.refused("commit_changes", commit_of(&[("README.md", "ours")]), "CONFLICT").await;
    assert!(message.contains("Nothing was committed"), "{message}");
    assert_eq!(github.count("PATCH"), 1);
    assert_eq!(github.repository().file("README.md").1, b"theirs");
}

#[tokio::test]
async fn a_write_whose_answer_is_lost_is_not_repeated_and_is_safe_to_call_again() {
    let (github, _app, client) = start(Repository::sample()).await;
    github.before_next("PATCH", |repository, request| {
        routes::answer(repository, request).map(|_| Reply::error(502, "Server Error"))
    });
    let message = client.refused("commit_changes", commit_of(&[("a", "1")]), "UNAVAILABLE").await;
    assert!(message.contains("may have been made"), "{message}");

    let tip = github.tip();
    let again = client.call("commit_changes", commit_of(&[("a", "1")])).await;
    assert_eq!((&again["committed"], &again["sha"], github.count("PATCH")), (&json!(false), &json!(tip), 1));
    assert_eq!(github.repository().history(&tip).len(), 2);
}

#[tokio::test]
async fn a_file_never_takes_the_place_of_something_else() {
    let (github, _app, client) = start(Repository::sample()).await;
    for (path, cause) in [
        ("tools/ci", "it is a folder"),
        ("README.md/inside", "\"README.md\" is not a folder"),
        ("vendor/lib", "submodule"),
        ("vendor/lib/inside", "\"vendor/lib\" is not a folder"),
        ("latest", "symlink"),
    ] {
        let message = client.refused("commit_changes", commit_of(&[("fine", ""), (path, "x")]), "CONFLICT").await;
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(github.count(WRITES), 0);
}

#[tokio::test]
async fn a_branch_starts_from_the_default_or_a_named_one_and_is_never_moved() {
    let (github, _app, client) = start(Repository::sample()).await;
    let (name, main) = ("fix/é#1%", github.tip());
    assert_eq!(
        client.call("create_branch", shop(json!({"branchName": name}))).await,
        json!({"branch": name, "baseBranch": "main", "sha": main})
    );
    let mut commit = commit_of(&[("a", "1")]);
    commit["branchName"] = format!("refs/heads/{name}").into();
    let tip = client.call("commit_changes", commit).await["sha"].clone();
    assert_eq!(client.call("create_branch", shop(json!({"branchName": "next", "baseBranch": name}))).await["sha"], tip);

    assert!(
        client.refused("create_branch", shop(json!({"branchName": name})), "CONFLICT").await.contains("already has")
    );
    let missing =
        client.refused("create_branch", shop(json!({"branchName": "b", "baseBranch": "gone"})), "NOT_FOUND").await;
    assert!(missing.contains("the branch \"gone\""), "{missing}");
    assert_eq!(json!(github.repository().branches), json!({name: tip, "main": main, "next": tip}));
}

#[tokio::test]
async fn an_empty_repository_lists_nothing_and_starts_with_one_file() {
    let (github, _app, client) = start(Repository::default()).await;
    assert_eq!(client.call("list_branches", shop(json!({}))).await["branches"], json!([]));
    assert_eq!(client.call("list_commits", shop(json!({}))).await["commits"], json!([]));
    client.refused("get_file_contents", shop(json!({})), "NOT_FOUND").await;
    assert!(
        client.refused("create_branch", shop(json!({"branchName": "b"})), "CONFLICT").await.contains("commit_changes")
    );
    assert!(
        client.refused("commit_changes", commit_of(&[("a", ""), ("b", "")]), "CONFLICT").await.contains("one file")
    );
    assert_eq!(github.count(WRITES), 0);

    let first = client.call("commit_changes", commit_of(&[("read me?.md", "é")])).await;
    assert_eq!(first["sha"], github.tip());
    assert_eq!(github.repository().file("read me?.md").1, "é".as_bytes());
}
