//! The files of a folder that holds one for each task.

use std::io::BufReader;
use std::sync::mpsc::{SyncSender, sync_channel};

use cap_std::fs::Dir;
use itertools::Itertools;
use mcp_actors::ToolError;

use super::Options;
use super::convert::Parsed;
use super::source::{check_size, decoded, unreadable, whole_text};
use crate::domain::text::quoted;

const READ_AHEAD_BYTES: usize = 32 * 1024;

/// The paths of the files in `folder` and up to `depth` levels below, a folder's own first, and 2 before 10.
pub fn files(dir: &Dir, folder: &str, extension: &str, depth: usize) -> Parsed<Vec<String>> {
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for entry in dir.read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type().map_err(unreadable)?);
        if kind.is_file() && name.rsplit_once('.').is_some_and(|(_, last)| last.eq_ignore_ascii_case(extension)) {
            files.push(name);
        } else if kind.is_dir() && depth > 0 && !name.starts_with('.') && name != "node_modules" {
            folders.push(name);
        }
    }
    files.sort_by_cached_key(|name| (numbers(name), name.clone()));
    let path = |name: String| if folder == "." { name } else { format!("{folder}/{name}") };
    let mut paths: Vec<String> = files.into_iter().map(path).collect();
    for name in folders.into_iter().sorted() {
        paths.extend(self::files(dir, &path(name), extension, depth - 1)?);
    }
    Ok(paths)
}

/// The numbers in an id, or in the id that starts a file's name.
pub fn numbers(id: &str) -> Vec<u64> {
    let id = id.split(' ').next().unwrap_or_default();
    id.split(|letter: char| !letter.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn text(dir: &Dir, path: &str, options: &Options) -> Parsed<String> {
    let text = dir.open(path).map_err(unreadable).and_then(|file| whole_text(decoded(BufReader::new(file), options)?));
    text.map_err(|error| ToolError::validation(format!("{}: {error}", quoted(path))))
}

/// Gives `each` the path and the text of every file. Another thread reads them, as that takes as long as parsing does.
pub fn each_text(dir: &Dir, paths: &[String], options: &Options, mut each: impl FnMut(&str, &str) -> Parsed) -> Parsed {
    std::thread::scope(|scope| {
        let (batches, received) = sync_channel(1);
        scope.spawn(move || read_ahead(dir, paths, options, &batches));
        let mut bytes = 0;
        for (path, text) in paths.iter().zip(received.into_iter().flatten()) {
            let text = text?;
            bytes += text.len() as u64;
            check_size(bytes)?;
            each(path, &text)?;
        }
        Ok(())
    })
}

/// Ends early if nobody takes the texts any more.
fn read_ahead(dir: &Dir, paths: &[String], options: &Options, batches: &SyncSender<Vec<Parsed<String>>>) {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for path in paths {
        let text = text(dir, path, options);
        bytes += size_of_val(&text) + text.as_ref().map_or(0, String::len);
        batch.push(text);
        if bytes >= READ_AHEAD_BYTES {
            bytes = 0;
            if batches.send(std::mem::take(&mut batch)).is_err() {
                return;
            }
        }
    }
    _ = batches.send(batch);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_come_in_order_until_a_file_or_its_reader_fails() {
        let folder = tempfile::tempdir().unwrap();
        let dir = Dir::open_ambient_dir(folder.path(), cap_std::ambient_authority()).unwrap();
        let content = |path: &str| path.repeat(READ_AHEAD_BYTES / 50);
        let paths = (0..100).map(|number| format!("{number}.md")).collect_vec();
        paths.iter().for_each(|path| dir.write(path, content(path)).unwrap());
        dir.write("90.md", b"\xff").unwrap();
        let read_until = |last: &str| {
            let mut count = 0;
            let outcome = each_text(&dir, &paths, &Options::default(), |path, text| {
                assert_eq!(text, content(path));
                count += 1;
                if path == last { Err(ToolError::validation("Enough")) } else { Ok(()) }
            });
            (count, outcome.unwrap_err().message)
        };
        assert_eq!(read_until("2.md"), (3, "Enough".into()));
        let (count, refusal) = read_until("99.md");
        assert!(count == 90 && refusal.starts_with(r#""90.md": The text in line 1 is not UTF-8"#), "{count} {refusal}");
    }
}
