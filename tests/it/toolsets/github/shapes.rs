//! GitHub's JSON, with every field that its description requires.

use serde_json::{Value, json};

use super::repository::{Commit, FOLDER, SUBMODULE, SYMLINK, Tree};

const URL: &str = "https://github.test/octo/shop";
const TIME: &str = "2026-03-01T09:30:00Z";

/// Adds the fields that no tool reads: each of `links` as `NAME_url`, and each of `others` with its value.
fn padded(mut object: Value, links: &str, others: &[(&str, Value)]) -> Value {
    links.split_whitespace().for_each(|name| object[format!("{name}_url")] = URL.into());
    for (names, value) in others {
        names.split_whitespace().for_each(|name| object[name] = value.clone());
    }
    padded_with_address(object)
}

fn padded_with_address(mut object: Value) -> Value {
    (object["url"], object["html_url"], object["node_id"]) = (URL.into(), URL.into(), "node".into());
    object
}

pub fn error(message: &str) -> Value {
    json!({"message": message, "documentation_url": URL})
}

pub fn repository() -> Value {
    let owner = padded(
        json!({"login": "octo", "id": 1, "type": "User", "site_admin": false, "gravatar_id": null}),
        "avatar events followers following gists organizations received_events repos starred subscriptions",
        &[],
    );
    let repository = json!({
        "name": "shop", "full_name": "octo/shop", "owner": owner, "private": true, "default_branch": "main",
        "language": "Rust", "stargazers_count": 5, "forks_count": 2, "open_issues_count": 3,
    });
    let links = "archive assignees blobs branches clone collaborators comments commits compare contents contributors \
                 deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment issue_events \
                 issues keys labels languages merges milestones mirror notifications pulls releases ssh stargazers \
                 statuses subscribers subscription svn tags teams trees";
    let others = [
        ("description homepage license", Value::Null),
        ("fork archived disabled has_issues has_projects has_wiki has_pages has_discussions", false.into()),
        ("id forks open_issues size watchers watchers_count network_count subscribers_count", 1.into()),
        ("created_at updated_at pushed_at", TIME.into()),
    ];
    padded(repository, links, &others)
}

pub fn object(sha: &str) -> Value {
    padded_with_address(json!({"sha": sha}))
}

pub fn reference(branch: &str, sha: &str) -> Value {
    let target = padded_with_address(json!({"type": "commit", "sha": sha}));
    padded_with_address(json!({"ref": format!("refs/heads/{branch}"), "object": target}))
}

pub fn commit(sha: &str, Commit { tree, parent, message }: &Commit) -> Value {
    let signature = json!({"name": "octo", "email": "octo@github.test", "date": TIME});
    padded_with_address(json!({
        "sha": sha, "message": message, "tree": object(tree), "parents": Value::from_iter(parent.as_deref().map(object)),
        "author": signature, "committer": signature, "comment_count": 0,
        "verification": {"verified": false, "reason": "unsigned", "signature": null, "payload": null, "verified_at": null},
    }))
}

/// The top-level author is null where the commit's address belongs to no account.
pub fn listed_commit(sha: &str, stored: &Commit) -> Value {
    let details = commit(sha, stored);
    let listed =
        json!({"sha": sha, "parents": details["parents"], "commit": details, "author": null, "committer": null});
    padded(listed, "comments", &[])
}

pub fn tree(sha: &str, children: &Tree) -> Value {
    let kind = |mode: &str| match mode {
        FOLDER => "tree",
        SUBMODULE => "commit",
        _ => "blob",
    };
    let nodes =
        children.iter().map(|(path, (mode, sha))| json!({"path": path, "mode": mode, "type": kind(mode), "sha": sha}));
    json!({"sha": sha, "tree": nodes.collect::<Value>(), "truncated": false})
}

pub fn content(path: &str, mode: &str, sha: &str, size: usize) -> Value {
    let kind = match mode {
        FOLDER => "dir",
        SYMLINK => "symlink",
        SUBMODULE => "submodule",
        _ => "file",
    };
    let links = json!({"git": URL, "html": URL, "self": URL});
    let name = path.rsplit('/').next();
    padded(
        json!({"type": kind, "name": name, "path": path, "sha": sha, "size": size, "_links": links}),
        "git download",
        &[],
    )
}
