//! What GitHub does with each request about `octo/shop`.

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde_json::{Value, json};

use super::repository::{Commit, FILE, FOLDER, Repository, SUBMODULE, SYMLINK};
use super::server::{Reply, Request};
use super::shapes;

const INLINE_BYTES: usize = 1_000_000;
const LISTED_ENTRIES: usize = 1_000;

/// `None` is a 404.
pub fn answer(repository: &mut Repository, request: &Request) -> Option<Reply> {
    let rest = request.path.strip_prefix("/repos/octo/shop")?;
    if repository.branches.is_empty() && (rest.starts_with("/git/") || rest == "/commits") {
        return Some(Reply::error(409, "Git Repository is empty."));
    }
    let text = |name: &str| request.body[name].as_str().unwrap();
    let segments: Vec<&str> = rest.split('/').skip(1).collect();
    Some(match (request.method.as_str(), segments.as_slice()) {
        ("GET", []) => Reply::json(200, shapes::repository()),
        ("GET", ["branches"]) => {
            let branch = |(name, tip): (&String, &String)| json!({"name": name, "commit": shapes::object(tip), "protected": false});
            page(request, repository.branches.iter().map(branch))
        }
        ("GET", ["commits"]) => page(request, commits(repository, request)?.into_iter()),
        ("GET", ["contents", path @ ..]) => Reply::json(200, contents(repository, request, &path.join("/"))?),
        ("PUT", ["contents", path @ ..]) => {
            let bytes = BASE64_STANDARD.decode(text("content")).unwrap();
            let tip = repository.push(text("branch"), text("message"), &[(&path.join("/"), FILE, &bytes)]);
            Reply::json(201, json!({"content": null, "commit": shapes::commit(&tip, &repository.commits[&tip])}))
        }
        ("GET", ["git", "ref", "heads", branch @ ..]) => {
            Reply::json(200, shapes::reference(&branch.join("/"), repository.branches.get(&branch.join("/"))?))
        }
        ("GET", ["git", "commits", sha]) => Reply::json(200, shapes::commit(sha, repository.commits.get(*sha)?)),
        ("GET", ["git", "trees", sha]) => Reply::json(200, listing(repository, sha)?),
        ("GET", ["git", "blobs", sha]) if request.accepts("raw") => Reply::raw(repository.blobs.get(*sha)?.clone()),
        ("POST", ["git", "blobs"]) if text("encoding") == "base64" => {
            Reply::json(201, shapes::object(&repository.add_blob(&BASE64_STANDARD.decode(text("content")).unwrap())))
        }
        ("POST", ["git", "trees"]) => Reply::json(201, create_tree(repository, &request.body)?),
        ("POST", ["git", "commits"]) => {
            let parent = request.body["parents"][0].as_str().map(str::to_owned);
            let sha =
                repository.add_commit(Commit { tree: text("tree").into(), parent, message: text("message").into() });
            Reply::json(201, shapes::commit(&sha, &repository.commits[&sha]))
        }
        ("POST", ["git", "refs"]) => {
            let branch = text("ref").strip_prefix("refs/heads/")?;
            if repository.branches.contains_key(branch) {
                return Some(Reply::error(422, "Reference already exists"));
            }
            repository.branches.insert(branch.to_owned(), text("sha").to_owned());
            Reply::json(201, shapes::reference(branch, text("sha")))
        }
        ("PATCH", ["git", "refs", "heads", branch @ ..]) => {
            let branch = branch.join("/");
            if request.body["force"] != true && !repository.history(text("sha")).contains(&repository.branches[&branch])
            {
                return Some(Reply::error(422, "Update is not a fast forward"));
            }
            repository.branches.insert(branch.clone(), text("sha").to_owned());
            Reply::json(200, shapes::reference(&branch, text("sha")))
        }
        _ => return None,
    })
}

fn page(request: &Request, items: impl Iterator<Item = Value>) -> Reply {
    let number = |name, default| request.query.get(name).map_or(default, |text| text.parse().unwrap());
    let (size, page): (usize, usize) = (number("per_page", 30), number("page", 1));
    let mut rest = items.skip((page - 1) * size);
    let reply = Reply::json(200, rest.by_ref().take(size).collect());
    let link = |page, relation| format!("<https://github.test/list?page={page}>; rel=\"{relation}\"");
    let links = [(page > 1).then(|| link(page - 1, "prev")), rest.next().map(|_| link(page + 1, "next"))];
    reply.with_header("link", links.into_iter().flatten().join(", "))
}

fn commits(repository: &Repository, request: &Request) -> Option<Vec<Value>> {
    let tip = repository.branches.get(request.query.get("sha").map_or("main", String::as_str))?;
    let changes_path = |commit: &Commit| {
        let Some(path) = request.query.get("path") else { return true };
        let version = |commit: &Commit| repository.trees[&commit.tree].get(path);
        version(commit) != commit.parent.as_ref().and_then(|parent| version(&repository.commits[parent]))
    };
    let history = repository.history(tip).into_iter().filter(|sha| changes_path(&repository.commits[sha]));
    Some(history.map(|sha| shapes::listed_commit(&sha, &repository.commits[&sha])).collect())
}

fn contents(repository: &mut Repository, request: &Request, path: &str) -> Option<Value> {
    assert!(request.accepts("object"), "only this form works for every size of file");
    let tree = repository.tree_of(request.query.get("ref").map_or("main", String::as_str))?.clone();
    let Some((mode, sha)) = tree.get(path) else {
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let children = Some(repository.children(&tree, &prefix)).filter(|children| !children.is_empty())?;
        let entries = children.iter().take(LISTED_ENTRIES).map(|(name, (mode, sha))| {
            shapes::content(&format!("{prefix}{name}"), mode, sha, repository.blobs.get(sha).map_or(0, Vec::len))
        });
        let mut folder = shapes::content(path, FOLDER, "folder", 0);
        folder["entries"] = entries.collect();
        return Some(folder);
    };
    let bytes = &repository.blobs[sha];
    let mut found = shapes::content(path, mode, sha, bytes.len());
    match mode.as_str() {
        SYMLINK => found["target"] = String::from_utf8_lossy(bytes).into(),
        SUBMODULE => found["submodule_git_url"] = String::from_utf8_lossy(bytes).into(),
        _ if bytes.len() > INLINE_BYTES => (found["encoding"], found["content"]) = ("none".into(), "".into()),
        _ => {
            let lines = bytes.chunks(45).map(|line| BASE64_STANDARD.encode(line) + "\n");
            (found["encoding"], found["content"]) = ("base64".into(), lines.collect::<String>().into());
        }
    }
    Some(found)
}

fn listing(repository: &mut Repository, sha: &str) -> Option<Value> {
    let tree = repository.trees.get(sha)?.clone();
    Some(shapes::tree(sha, &repository.children(&tree, "")))
}

fn create_tree(repository: &mut Repository, body: &Value) -> Option<Value> {
    let mut tree = body["base_tree"].as_str().map(|base| repository.trees[base].clone()).unwrap_or_default();
    for entry in body["tree"].as_array()? {
        let sha = match (entry["content"].as_str(), entry["sha"].as_str()) {
            (Some(text), None) => repository.add_blob(text.as_bytes()),
            (None, Some(sha)) if repository.blobs.contains_key(sha) => sha.to_owned(),
            _ => return None,
        };
        tree.insert(entry["path"].as_str()?.to_owned(), (entry["mode"].as_str()?.to_owned(), sha));
    }
    let sha = repository.add_tree(tree);
    listing(repository, &sha)
}
