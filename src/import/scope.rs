//! Where to look for the rows that earlier imports of a file have brought.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use mcp_actors::ToolError;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::opened::Opened;
use crate::agent::{Worktree, git};
use crate::formats::{self, Format, Options};

/// Uploads and standard input, whose names say nothing.
const NO_PATH: &str = "\0no path";

/// One name under which a file's rows may be stored. Stored sources depend on every byte of it.
#[derive(Clone, Debug)]
pub struct Scope {
    pub source: Uuid,
    /// Part of the origin of each row that has no id.
    pub name: String,
    /// What the file was read as.
    pub format: Format,
    /// No other file has this name.
    pub is_exclusive: bool,
    /// Its rows are all the tasks of the project, known by their refs.
    pub is_by_ref: bool,
}

/// New rows go to the first. The others are names that the file has had, here or in an earlier release. Blocks.
pub fn scopes(file: &Opened, format: Format, options: &Options) -> Result<Vec<Scope>, ToolError> {
    let by_ref = has_refs(file, format, options).then(|| Scope {
        source: Uuid::from_u128(xxh3_128(b"ref")),
        name: String::new(),
        format,
        is_exclusive: true,
        is_by_ref: true,
    });
    let names = match &file.path {
        _ if format.is_own() => return Ok(by_ref.into_iter().collect()),
        _ if !options.source.is_empty() => vec![options.source.clone()],
        Some(path) => names_of(path),
        None => vec![NO_PATH.into(), file.digest()?],
    };
    let scope = |name: &String, format: Format, is_exclusive: bool| {
        let of = if format.has_global_ids() { &options.source } else { name };
        let source = Uuid::from_u128(xxh3_128(format!("{}\0{of}", format.family()).as_bytes()));
        Scope {
            source,
            name: name.clone(),
            format,
            is_exclusive: is_exclusive || format.has_global_ids(),
            is_by_ref: false,
        }
    };
    let list = formats::list_name(&file.source, format, options)?;
    let of_list =
        names.iter().filter_map(|name| Some(scope(&format!("{name}\0{}", list.as_ref()?), format, name != NO_PATH)));
    let of_file = names.iter().map(|name| scope(name, format, name != NO_PATH && list.is_none()));
    // Release 0.1.0 took some of these files for another format.
    let formerly = match format.family() {
        Format::Markdown => Some(Format::Csv),
        Format::AnyJson => Some(Format::TaskMaster),
        Format::Tickets => Some(Format::Backlog),
        _ => None,
    };
    let misread = names.iter().filter(|name| *name != NO_PATH).filter_map(|name| Some(scope(name, formerly?, true)));
    Ok(of_list.chain(of_file).chain(misread).chain(by_ref).collect())
}

/// Whether it starts as our own export, to which a few tasks may have been added.
fn has_refs(file: &Opened, format: Format, options: &Options) -> bool {
    const LOOKED_AT: usize = 100;
    let (mut rows, mut has_ref) = (0, false);
    if format.is_own() || format.family() == Format::Csv {
        // A fault of the file is met again when all of it is read.
        let _stopped = formats::read(&file.source, format, options, &mut |read| {
            rows += 1;
            has_ref |= read.value.task.reference.is_some();
            if has_ref || rows == LOOKED_AT { Err(ToolError::validation("Seen enough")) } else { Ok(()) }
        });
    }
    has_ref
}

/// First what is the same in every clone and worktree, last the path itself. Blocks.
pub fn names_of(path: &Path) -> Vec<String> {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let worktree = Worktree::find(folder);
    let inside =
        worktree.as_ref().and_then(|worktree| Some((&worktree.git_dir, path.strip_prefix(&worktree.root).ok()?)));
    let mut names = Vec::new();
    if let Some((git_dir, relative)) = inside {
        names.extend(git::first_commit(git_dir).map(|commit| format!("git:{commit}:{}", relative.display())));
        let worktrees = git::read(git_dir, &["worktree", "list", "--porcelain"]).unwrap_or_default();
        let checkout = worktrees.lines().find_map(|line| line.strip_prefix("worktree ")).map(PathBuf::from);
        names.extend(
            checkout.map(|top| top.join(relative).components().collect::<PathBuf>().to_string_lossy().into_owned()),
        );
    }
    names.into_iter().chain([path.to_string_lossy().into_owned()]).unique().collect()
}
