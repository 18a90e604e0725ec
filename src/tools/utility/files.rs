//! Files beneath the file root.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use chrono::{DateTime, SecondsFormat, Utc};
use itertools::Itertools;
use mcp_actors::ToolError;
use nix::unistd::{AccessFlags, access};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Answer;
use crate::domain::escape;
use crate::domain::text::quoted;
use crate::settings::{Entry, FileRoot, Settings};

const FILE_BYTES: usize = 10 << 20;
const LISTED_ENTRIES: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
pub struct Location {
    /// Relative to the file root, or absolute and inside it
    path: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Folder {
    /// Relative to the file root, or absolute and inside it. Default: the root itself
    path: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct NewContent {
    /// Relative to the file root, or absolute and inside it
    path: String,
    /// The whole new text
    content: String,
}

pub fn read(settings: &Settings, Location { path }: Location) -> Answer {
    let (file, _) = settings.files().open_file(&path)?;
    let mut bytes = Vec::new();
    file.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable(&path))?;
    if bytes.len() > FILE_BYTES {
        return Err(too_large(&quoted(&path)));
    }
    // A byte order mark switches this to UTF-16, as some Windows programs save text.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        return Err(ToolError::validation(format!(
            "{} is binary, or text in a legacy encoding. Save it as UTF-8 to read it.",
            quoted(&path)
        )));
    }
    Ok(text.into_owned())
}

pub fn write(settings: &Settings, NewContent { path, content }: NewContent) -> Answer {
    if content.len() > FILE_BYTES {
        return Err(too_large("content"));
    }
    if path.ends_with('/') {
        return Err(ToolError::validation(format!("{} names a folder. Add the file's name.", quoted(&path))));
    }
    let written = settings.files().write(&path, content.as_bytes())?;
    Ok(format!("✅ Written {} bytes to {}", content.len(), written.display()))
}

pub fn list(settings: &Settings, Folder { path }: Folder) -> Answer {
    let (files, path) = (settings.files(), path.unwrap_or_else(|| ".".to_owned()));
    let (dir, folder) = files.open_dir(&path)?;
    let mut total = 0;
    let names: Vec<OsString> = (dir.entries().map_err(unreadable(&path))?)
        .map_ok(|entry| entry.file_name())
        .process_results(|names| names.inspect(|_| total += 1).k_smallest(LISTED_ENTRIES).collect())
        .map_err(unreadable(&path))?;

    let mut lines = Vec::new();
    for name in names.iter().filter(|name| !files.hides(&folder.join(name))) {
        // Another program may have removed it since.
        let Ok(own) = dir.symlink_metadata(name) else { continue };
        let target = own.is_symlink().then(|| inspect(&files, &folder.join(name)).ok()).flatten();
        let (is_dir, bytes) = target.map_or((own.is_dir(), own.len()), |(target, _)| (target.is_dir(), target.len()));
        let (icon, size) = match bytes {
            _ if is_dir => ('📁', "0 B".to_owned()),
            ..=1024 => ('📄', format!("{bytes} B")),
            _ => ('📄', format!("{} KB", bytes / 1024)),
        };
        lines.push(format!("{icon}  {}  ({size})", escape::line(&name.to_string_lossy())));
    }
    if total > LISTED_ENTRIES {
        lines.push(format!("… cut: these are the first {LISTED_ENTRIES} of {total} entries."));
    }
    Ok(if lines.is_empty() { "(empty directory)".to_owned() } else { lines.join("\n") })
}

pub fn describe(settings: &Settings, Location { path }: Location) -> Answer {
    let (metadata, canonical) = inspect(&settings.files(), path.as_ref())?;
    let modified = DateTime::<Utc>::from(metadata.modified().map_err(unreadable(&path))?);
    let is_writable = !metadata.permissions().readonly() && access(&canonical, AccessFlags::W_OK).is_ok();
    Ok(format!(
        "{}: {}\nSize: {} bytes\nLast modified: {}\nReadable: yes\nWritable: {}",
        if metadata.is_dir() { "📁 Directory" } else { "📄 File" },
        escape::line(&path),
        metadata.len(),
        modified.to_rfc3339_opts(SecondsFormat::AutoSi, true),
        if is_writable { "yes" } else { "no" },
    ))
}

fn inspect(files: &FileRoot, path: &Path) -> Result<(Metadata, PathBuf), ToolError> {
    let (file, canonical) = match files.open(path)? {
        (Entry::File(file), canonical) => (file, canonical),
        (Entry::Dir(dir), canonical) => (dir.into_std_file(), canonical),
    };
    Ok((file.metadata().map_err(unreadable(&path.to_string_lossy()))?, canonical))
}

fn unreadable(path: &str) -> impl Fn(io::Error) -> ToolError {
    move |error| ToolError::validation(format!("Cannot read {}: {error}.", quoted(path)))
}

fn too_large(what: &str) -> ToolError {
    ToolError::validation(format!("{what} is over the limit of {} MiB. Split it into smaller files.", FILE_BYTES >> 20))
}
