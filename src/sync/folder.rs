//! `sync` with `.tasks/`. Its files are written once and never edited, so git has nothing to merge.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use mcp_actors::ToolError;

use crate::agent::Worktree;
use crate::domain::merge::file::{self, NewFile, ReadFile, Summary};
use crate::domain::text::quoted;
use crate::service::Service;
use crate::service::sync::{Backlog, Exchange, Report};
use crate::store::Result;
use crate::store::sync::remotes::Remote;

const NAME: &str = ".tasks";

/// At the top of the checkout that holds `dir`, or else in `dir`.
fn locate(dir: &Path) -> PathBuf {
    Worktree::find(dir).map_or_else(|| dir.to_owned(), |worktree| worktree.root).join(NAME)
}

/// Syncs only a project that has done so before, and only with a folder that is its own.
pub async fn sync_if_set_up(service: &Service, dir: &Path) -> Result<Option<Report>> {
    let folder = locate(dir);
    if !folder.is_dir() {
        return Ok(None);
    }
    let backlog = &service.backlog(service.default_project().await?, super::AGENT);
    if backlog.store().sync_state(&Remote::folder(backlog.project())).await?.is_none() {
        return Ok(None);
    }
    let names: HashSet<String> = list(&folder).map_err(failed(&folder))?.into_iter().map(|(name, _)| name).collect();
    let known = backlog.store().sync_files(backlog.project()).await?;
    if !names.is_empty() && !known.iter().any(|file| names.contains(&file.name)) {
        return Ok(None);
    }
    sync(backlog, dir, false).await.map(Some)
}

pub async fn sync(backlog: &Backlog, dir: &Path, is_dry_run: bool) -> Result<Report> {
    let outcome = exchange(backlog, locate(dir), is_dry_run).await;
    if !is_dry_run {
        let error = outcome.as_ref().map_or_else(|error| Some(&error.message), |report| report.errors.first());
        let noted = backlog.store().end_sync(&Remote::folder(backlog.project()), None, error.map(String::as_str)).await;
        return outcome.and_then(|report| noted.map(|()| report));
    }
    outcome
}

async fn exchange(backlog: &Backlog, folder: PathBuf, is_dry_run: bool) -> Result<Report> {
    if folder.is_symlink() {
        let message =
            format!("{} is a link, and could lead out of the repository. Make it a folder.", folder.display());
        return Err(ToolError::validation(message));
    }
    let _lock = on_folder(&folder, move |folder| lock(folder, is_dry_run)).await?;
    let known = backlog.store().sync_files(backlog.project()).await?;
    let Scan { read, missing, errors } = on_folder(&folder, move |folder| scan(folder, known)).await?;
    let names = read.iter().map(|file| file.summary.name.as_str()).collect_vec();
    if let Some(owner) = backlog.store().other_project_of_files(backlog.project(), &names).await? {
        return Err(ToolError::conflict(format!(
            "{} belongs to the project {}, and holds no other. Nothing was synced.",
            folder.display(),
            quoted(&owner)
        )));
    }
    let (mut report, written) = backlog.exchange(Exchange { read, missing, is_dry_run }).await?;
    errors.into_iter().for_each(|error| report.fail(error));
    // The database has them already. Should this fail, the next run finds them missing and writes them.
    report.files = written.iter().map(|file| file.summary.name.clone()).collect();
    on_folder(&folder, move |folder| write(folder, &written)).await?;
    Ok(report)
}

fn failed(folder: &Path) -> impl Fn(io::Error) -> ToolError {
    move |error| ToolError::unavailable(format!("Cannot use {}: {error}.", folder.display()))
}

async fn on_folder<T: Send + 'static>(
    folder: &Path,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let folder = folder.to_owned();
    mcp_actors::blocking(move || work(&folder).map_err(failed(&folder))).await?
}

/// Without it, a second run would take the files that the first is about to write for missing.
fn lock(folder: &Path, is_dry_run: bool) -> io::Result<Option<File>> {
    if is_dry_run {
        return Ok(None);
    }
    fs::create_dir_all(folder)?;
    let handle = File::open(folder)?;
    // NFS cannot lock a folder. The worst that follows is a needless file.
    Ok(handle.lock().ok().map(|()| handle))
}

fn list(folder: &Path) -> io::Result<Vec<(String, fs::Metadata)>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(file::EXTENSION) && !name.starts_with('.') {
            files.push((name, entry.metadata()?));
        }
    }
    files.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(files)
}

struct Scan {
    read: Vec<ReadFile>,
    /// Files that this project has seen, and whose edits the folder lacks.
    missing: BTreeSet<String>,
    errors: Vec<String>,
}

fn scan(folder: &Path, known: Vec<Summary>) -> io::Result<Scan> {
    let known: HashMap<&str, &Summary> = known.iter().map(|file| (file.name.as_str(), file)).collect();
    let missing = known.values().flat_map(|file| file.stands_for()).cloned().collect();
    let mut scan = Scan { read: Vec::new(), missing, errors: Vec::new() };
    for (name, metadata) in list(folder)? {
        let mut count_as_present =
            |file: &Summary| file.stands_for().iter().for_each(|name| _ = scan.missing.remove(name));
        match known.get(name.as_str()).filter(|file| file.has_size(metadata.len())) {
            Some(file) => count_as_present(file),
            None => match read(folder, &name, &metadata) {
                Ok(file) => {
                    count_as_present(&file.summary);
                    scan.read.push(file);
                }
                Err(why) => scan.errors.push(format!("{NAME}/{name} was left out: {why}.")),
            },
        }
    }
    Ok(scan)
}

fn read(folder: &Path, name: &str, metadata: &fs::Metadata) -> Result<ReadFile, String> {
    if !metadata.is_file() || metadata.len() > file::MOST_BYTES {
        return Err("it is not a plain file of up to 1 GiB".into());
    }
    file::read(name, &fs::read(folder.join(name)).map_err(|error| error.to_string())?)
}

/// None appears before all are whole.
fn write(folder: &Path, files: &[NewFile]) -> io::Result<()> {
    let mut temporaries = Vec::new();
    for file in files {
        let mut temporary = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        temporary.write_all(file.text.as_bytes())?;
        temporary.as_file().sync_all()?;
        temporaries.push(temporary);
    }
    for (temporary, file) in temporaries.into_iter().zip(files) {
        temporary.persist(folder.join(&file.summary.name))?;
    }
    Ok(())
}
