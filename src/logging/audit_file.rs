//! `audit.log`, shared by any number of processes.
//!
//! Each line is one append, so lines never mix and none waits in a buffer when a process is killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing_subscriber::fmt::MakeWriter;

use crate::settings::create_private_dir;

const MAX_BYTES: u64 = 16 << 20;
const OLD_FILES: u32 = 7;
/// How long we may go on appending to a file that is full, or that another process has renamed.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct AuditFile {
    dir: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    file: Option<File>,
    checked: Option<Instant>,
    is_failing: bool,
}

impl AuditFile {
    /// Creates nothing until the first line.
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), state: Mutex::default() }
    }

    /// Generation 0 is the one being written.
    fn path(&self, generation: u32) -> PathBuf {
        self.dir.join(if generation == 0 { "audit.log".to_owned() } else { format!("audit.log.{generation}") })
    }

    fn append(&self, state: &mut State, line: &[u8]) -> anyhow::Result<()> {
        let mut file = match state.file.take() {
            Some(file) if state.checked.is_some_and(|checked| checked.elapsed() < CHECK_INTERVAL) => file,
            _ => {
                state.checked = Some(Instant::now());
                self.open_current()?
            }
        };
        file.write_all(line)?;
        state.file = Some(file);
        Ok(())
    }

    fn open_current(&self) -> anyhow::Result<File> {
        create_private_dir(&self.dir)?;
        let open = || File::options().append(true).create(true).mode(0o600).open(self.path(0));
        let file = open()?;
        let opened = file.metadata()?;
        // Whoever holds the full file's lock rotates it, unless an earlier holder has.
        if opened.len() < MAX_BYTES || file.try_lock().is_err() {
            return Ok(file);
        }
        if fs::metadata(self.path(0)).is_ok_and(|named| named.ino() == opened.ino()) {
            for generation in (0..OLD_FILES).rev().filter(|generation| self.path(*generation).exists()) {
                fs::rename(self.path(generation), self.path(generation + 1))?;
            }
        }
        Ok(open()?)
    }
}

impl Write for &AuditFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut state = self.state.lock();
        let outcome = self.append(&mut state, line);
        let was_failing = std::mem::replace(&mut state.is_failing, outcome.is_err());
        if let (Err(error), false) = (outcome, was_failing) {
            writeln!(io::stderr(), "cannot write the audit log {}: {error:#}; set LOG_PATH", self.path(0).display())?;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> MakeWriter<'a> for AuditFile {
    type Writer = &'a Self;

    fn make_writer(&'a self) -> &'a Self {
        self
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn writers_that_meet_a_full_file_rotate_it_once_and_lose_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let log = AuditFile::new(dir.path());
        File::create(log.path(0)).unwrap().set_len(MAX_BYTES).unwrap();
        for generation in 1..=OLD_FILES {
            fs::write(log.path(generation), generation.to_string()).unwrap();
        }
        std::thread::scope(|scope| {
            for writer in 0..8 {
                let own = AuditFile::new(dir.path());
                scope.spawn(move || {
                    (0..100).for_each(|n| (&own).write_all(format!("{writer}:{n}\n").as_bytes()).unwrap())
                });
            }
        });
        let text = fs::read_to_string(log.path(1)).unwrap().split_off(MAX_BYTES as usize)
            + &fs::read_to_string(log.path(0)).unwrap();
        assert_eq!(text.lines().collect::<HashSet<_>>().len(), 800);
        assert_eq!(fs::read_to_string(log.path(OLD_FILES)).unwrap(), (OLD_FILES - 1).to_string());
        assert!(!log.path(OLD_FILES + 1).exists());
    }
}
