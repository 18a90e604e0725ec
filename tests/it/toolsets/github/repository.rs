//! A git repository in memory. Equal content has an equal id, as in git.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use sha2::{Digest, Sha256};

pub const FILE: &str = "100644";
pub const EXECUTABLE: &str = "100755";
pub const SYMLINK: &str = "120000";
pub const SUBMODULE: &str = "160000";
pub const FOLDER: &str = "040000";

/// The mode and id of everything but folders, by its whole path.
pub type Tree = BTreeMap<String, (String, String)>;

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: String,
    pub parent: Option<String>,
    pub message: String,
}

#[derive(Default)]
pub struct Repository {
    pub blobs: HashMap<String, Vec<u8>>,
    pub trees: HashMap<String, Tree>,
    pub commits: HashMap<String, Commit>,
    pub branches: BTreeMap<String, String>,
}

fn id(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..20])
}

fn store<T: Debug>(objects: &mut HashMap<String, T>, object: T) -> String {
    let id = id(format!("{object:?}").as_bytes());
    objects.insert(id.clone(), object);
    id
}

impl Repository {
    /// With one commit on `main`, which has one of each kind of entry.
    pub fn sample() -> Self {
        let mut repository = Self::default();
        let files: [(_, _, &[u8]); 5] = [
            ("README.md", FILE, b"# Shop\n"),
            ("src/main.rs", FILE, b"fn main() {}\n"),
            ("tools/ci/run.sh", EXECUTABLE, b"exit 0\n"),
            ("latest", SYMLINK, b"releases/2"),
            ("vendor/lib", SUBMODULE, b"https://github.test/octo/lib.git"),
        ];
        repository.push("main", "Start", &files);
        repository
    }

    pub fn add_blob(&mut self, bytes: &[u8]) -> String {
        self.blobs.insert(id(bytes), bytes.to_vec());
        id(bytes)
    }

    pub fn add_tree(&mut self, tree: Tree) -> String {
        store(&mut self.trees, tree)
    }

    pub fn add_commit(&mut self, commit: Commit) -> String {
        store(&mut self.commits, commit)
    }

    /// Commits files, each a path, a mode and its content, on top of a branch.
    pub fn push(&mut self, branch: &str, message: &str, files: &[(&str, &str, &[u8])]) -> String {
        let parent = self.branches.get(branch).cloned();
        let mut tree = self.tree_of(branch).cloned().unwrap_or_default();
        for (path, mode, bytes) in files {
            tree.insert((*path).to_owned(), ((*mode).to_owned(), self.add_blob(bytes)));
        }
        let tree = self.add_tree(tree);
        let tip = self.add_commit(Commit { tree, parent, message: message.to_owned() });
        self.branches.insert(branch.to_owned(), tip.clone());
        tip
    }

    pub fn tree_of(&self, branch: &str) -> Option<&Tree> {
        Some(&self.trees[&self.commits[self.branches.get(branch)?].tree])
    }

    /// The mode and content of a file on `main`.
    pub fn file(&self, path: &str) -> (&str, &[u8]) {
        let (mode, blob) = &self.tree_of("main").unwrap()[path];
        (mode, &self.blobs[blob])
    }

    /// A commit and its ancestors, newest first.
    pub fn history(&self, tip: &str) -> Vec<String> {
        std::iter::successors(Some(tip.to_owned()), |id| self.commits[id].parent.clone()).collect()
    }

    /// What lies directly in the folder that `prefix` names with its final slash.
    pub fn children(&mut self, tree: &Tree, prefix: &str) -> Tree {
        let (mut children, mut folders) = (Tree::new(), BTreeMap::<&str, Tree>::new());
        for (path, node) in tree.iter().filter_map(|(path, node)| Some((path.strip_prefix(prefix)?, node.clone()))) {
            match path.split_once('/') {
                Some((folder, rest)) => folders.entry(folder).or_default().insert(rest.to_owned(), node),
                None => children.insert(path.to_owned(), node),
            };
        }
        children.extend(
            folders.into_iter().map(|(name, tree)| (name.to_owned(), (FOLDER.to_owned(), self.add_tree(tree)))),
        );
        children
    }
}
