//! The default project follows its repository, not its folder's name.

use std::fs;

use serde_json::{Value, json};

use super::{Tasks, titled};
use crate::harness::{App, Cli, Tools};

async fn git(app: &App, arguments: &[&str]) -> String {
    let mut command = app.program("git");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]).args(arguments);
    Cli::new(command).await.ok()
}

async fn empty_repository(app: &App, path: &str) -> App {
    let folder = app.in_dir(path);
    git(&folder, &["init", "--quiet"]).await;
    folder
}

async fn commit(folder: &App) {
    git(folder, &["commit", "--quiet", "--allow-empty", "--message", &folder.dir().to_string_lossy()]).await;
}

async fn repository(app: &App, path: &str) -> App {
    let folder = empty_repository(app, path).await;
    commit(&folder).await;
    folder
}

/// Adds a task, and returns the project that it went to.
async fn add(folder: &App) -> Value {
    let server = folder.stdio().await;
    server.task(server.create(titled(1)).await[0]).await["project"].take()
}

async fn project(folder: &App) -> Value {
    folder.cli(["summary", "--json"]).await.json()["project"].take()
}

#[tokio::test]
async fn unrelated_repositories_of_one_name_get_two_projects() {
    let app = App::new().await;
    let (work, home) = (repository(&app, "work/app").await, repository(&app, "home/app").await);
    assert_eq!(add(&work).await, "app");
    assert_eq!(home.cli(["claim"]).await.code, Some(3));
    let other = add(&home).await;
    assert_ne!(other, "app");
    assert_eq!((project(&work).await, project(&home).await), (json!("app"), other));
    assert_eq!(project(&home.with_env("MCP_PROJECT", "app")).await, "app");
}

#[tokio::test]
async fn a_git_hook_of_another_repository_does_not_lend_it_its_project() {
    let app = App::new().await;
    let (hooked, other) = (repository(&app, "hooked").await, repository(&app, "other").await);
    git(&hooked, &["remote", "add", "origin", "https://example.invalid/hooked"]).await;
    assert_eq!(add(&hooked).await, "hooked");
    let git_dir = hooked.dir().join(".git");
    assert_eq!(add(&other.with_env("GIT_DIR", &git_dir).with_env("GIT_COMMON_DIR", &git_dir)).await, "other");
}

#[tokio::test]
async fn clones_worktrees_and_a_renamed_folder_share_one_project() {
    let app = App::new().await;
    let original = repository(&app, "shop").await;
    commit(&original).await;
    let files = async || {
        let mut find = original.program("find");
        find.args([".", "-type", "f", "-exec", "cksum", "{}", "+"]);
        Cli::new(find).await.ok()
    };
    let before = files().await;
    assert_eq!(add(&original).await, "shop");
    assert_eq!(files().await, before, "nothing is written into the repository");

    git(&app, &["clone", "--quiet", "shop", "copy"]).await;
    git(&app, &["clone", "--quiet", "--depth=1", &format!("file://{}", original.dir().display()), "shallow"]).await;
    git(&original, &["worktree", "add", "--quiet", "../feature"]).await;
    for folder in ["copy", "shallow", "feature", "shop/src/deep"] {
        assert_eq!(project(&app.in_dir(folder)).await, "shop", "{folder}");
    }
    fs::rename(original.dir(), app.in_dir("archive").dir().join("store")).unwrap();
    assert_eq!(project(&app.in_dir("archive/store")).await, "shop");
}

#[tokio::test]
async fn a_repository_keeps_its_project_through_its_first_commit_and_a_rewrite_of_it() {
    let app = App::new().await;
    let (work, home) = (empty_repository(&app, "work/app").await, empty_repository(&app, "home/app").await);
    let projects = [add(&work).await, add(&home).await];
    assert_ne!(projects[0], projects[1]);
    for (folder, expected) in [home, work].iter().zip(projects.iter().rev()) {
        commit(folder).await;
        assert_eq!(project(folder).await, *expected);
        git(folder, &["commit", "--quiet", "--amend", "--allow-empty", "--message", &expected.to_string()]).await;
        assert_eq!(project(folder).await, *expected);
    }
}

#[tokio::test]
async fn a_stored_project_stays_with_the_first_repository_that_opens_it() {
    let app = App::new().await;
    add(&app.with_env("MCP_PROJECT", "app")).await;
    let (first, second) = (repository(&app, "first/app").await, repository(&app, "second/app").await);
    assert_eq!(project(&first).await, "app");
    assert_ne!(project(&second).await, "app");
    assert_eq!(first.stdio().await.ready().await, [1]);
}

#[tokio::test]
async fn repositories_that_start_at_once_are_still_kept_apart() {
    let app = App::new().await;
    let (work, home) = (repository(&app, "work/app").await, repository(&app, "home/app").await);
    let (a, b, c, d) = tokio::join!(add(&work), add(&home), add(&work), add(&home));
    assert!(a == c && b == d && a != b, "{a} {b} {c} {d}");
}
