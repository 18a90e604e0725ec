//! The tools that only read.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::repository::{FILE, Repository};
use super::{routes, shop, start};
use crate::harness::Tools;

fn column(items: &Value, name: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[name].clone()).collect()
}

#[tokio::test]
async fn a_repository_is_described_also_under_its_old_name() {
    let (_github, _app, client) = start(Repository::sample()).await;
    let time = "2026-03-01T09:30:00Z";
    let described = json!({
        "name": "shop", "fullName": "octo/shop", "description": null, "private": true, "fork": false, "archived": false,
        "defaultBranch": "main", "language": "Rust", "topics": [], "stars": 5, "forks": 2, "openIssues": 3,
        "url": "https://github.test/octo/shop", "createdAt": time, "updatedAt": time, "pushedAt": time,
    });
    for name in ["shop", "old-name"] {
        assert_eq!(client.call("get_repo_info", shop(json!({"repoName": name}))).await, described);
    }
}

#[tokio::test]
async fn branches_and_commits_come_a_page_at_a_time() {
    let mut repository = Repository::sample();
    for number in 1..=31 {
        repository.push("fix/#1&2", &format!("Step {number}"), &[(&format!("{number}.txt"), FILE, b"")]);
    }
    let tip = repository.push("next", &"Long ".repeat(1_000), &[]);
    let (_github, _app, client) = start(repository).await;

    let first = client.call("list_branches", shop(json!({"perPage": 2}))).await;
    assert_eq!((column(&first["branches"], "name"), &first["nextPage"]), (json!(["fix/#1&2", "main"]), &json!(2)));
    assert_eq!(
        client.call("list_branches", shop(json!({"perPage": "2", "page": 2}))).await,
        json!({"branches": [{"name": "next", "commit": {"sha": tip}, "protected": false}], "page": 2, "perPage": 2, "nextPage": null})
    );

    let commits = async |arguments| client.call("list_commits", shop(arguments)).await;
    let newest = commits(json!({"branch": "fix/#1&2"})).await;
    assert_eq!((&newest["commits"][29]["message"], &newest["nextPage"]), (&json!("Step 2"), &json!(2)));
    for (arguments, message) in [
        (json!({}), "Start"),
        (json!({"branch": "fix/#1&2", "page": 2}), "Step 1"),
        (json!({"branch": "fix/#1&2", "path": "7.txt"}), "Step 7"),
        (json!({"branch": "next"}), &format!("{}…", "Long ".repeat(200))),
    ] {
        assert_eq!(column(&commits(arguments).await["commits"], "message"), json!([message]));
    }
    assert_eq!(
        (&newest["commits"][0]["author"], &newest["commits"][0]["date"]),
        (&json!("octo"), &json!("2026-03-01T09:30:00Z"))
    );
}

#[tokio::test]
async fn every_kind_of_path_is_read() {
    let (odd, text, image) = ("docs/50% off? #1 + é&.md", "héllo\n".repeat(40), [0x89, b'P', 0, 0xff]);
    let mut repository = Repository::sample();
    repository.push("main", "More", &[(odd, FILE, text.as_bytes()), ("logo.png", FILE, &image), ("empty", FILE, b"")]);
    repository.push("draft", "Other", &[("README.md", FILE, b"Draft")]);
    let (_github, _app, client) = start(repository).await;
    let read = async |arguments| client.call("get_file_contents", shop(arguments)).await;

    for (arguments, encoding, content) in [
        (json!({"path": odd}), "utf-8", text.as_str()),
        (json!({"path": "/README.md", "branch": "draft"}), "utf-8", "Draft"),
        (json!({"path": "./empty"}), "utf-8", ""),
        (json!({"path": "logo.png"}), "base64", "iVAA/w=="),
    ] {
        let file = read(arguments).await;
        assert_eq!(
            [&file["encoding"], &file["content"], &file["truncated"]],
            [&json!(encoding), &json!(content), &json!(false)]
        );
    }
    assert_eq!(
        read(json!({"path": "src/"})).await["entries"],
        json!([{"path": "src/main.rs", "type": "file", "size": 13}])
    );
    assert_eq!(column(&read(json!({})).await["entries"], "path")[0], "README.md");
    assert_eq!(read(json!({"path": "latest"})).await["target"], "releases/2");
    assert_eq!(read(json!({"path": "vendor/lib"})).await["target"], "https://github.test/octo/lib.git");
    let missing = client.refused("get_file_contents", shop(json!({"path": "absent.md"})), "NOT_FOUND").await;
    assert!(missing.contains("\"absent.md\" in octo/shop"), "{missing}");
}

#[tokio::test]
async fn a_large_file_comes_in_parts_that_add_up_to_it() {
    let (text, binary) = ("日本".repeat(200_000).into_bytes(), (0..=250).cycle().take(1_100_000).collect::<Vec<u8>>());
    let mut repository = Repository::default();
    repository.push("main", "Data", &[("text", FILE, &text), ("binary", FILE, &binary)]);
    let (_github, _app, client) = start(repository).await;

    for (path, encoding, whole) in [("text", "utf-8", text), ("binary", "base64", binary)] {
        let first = client.call("get_file_contents", shop(json!({"path": path}))).await;
        let second = client.call("get_file_contents", shop(json!({"path": path, "offset": first["nextOffset"]}))).await;
        assert_eq!(second["nextOffset"], Value::Null);
        let parts = [first, second].map(|part| {
            assert_eq!((&part["encoding"], &part["truncated"]), (&json!(encoding), &json!(true)));
            let content = part["content"].as_str().unwrap();
            if encoding == "base64" { BASE64_STANDARD.decode(content).unwrap() } else { content.into() }
        });
        assert!(parts.concat() == whole, "{path} came out changed");
    }
    client.refused("get_file_contents", shop(json!({"path": "text", "offset": 2_000_000})), "VALIDATION_ERROR").await;
}

#[tokio::test]
async fn a_folder_that_github_cuts_is_marked() {
    let names: Vec<String> = (0..1_001).map(|number| format!("many/{number}")).collect();
    let mut repository = Repository::default();
    repository.push("main", "Many", &names.iter().map(|name| (name.as_str(), FILE, &b""[..])).collect::<Vec<_>>());
    let (_github, _app, client) = start(repository).await;
    assert_eq!(client.call("get_file_contents", shop(json!({"path": "many"}))).await["truncated"], true);
}

#[tokio::test]
async fn content_that_is_shorter_than_its_stated_size_has_no_next_part() {
    let (github, _app, client) = start(Repository::sample()).await;
    github.before_next("GET", |repository, request| {
        let mut reply = routes::answer(repository, request)?;
        reply.body.as_mut().ok()?["size"] = 5_000_000.into();
        Some(reply)
    });
    let file = client.call("get_file_contents", shop(json!({"path": "README.md"}))).await;
    assert_eq!((&file["content"], &file["nextOffset"]), (&json!("# Shop\n"), &Value::Null));
}
