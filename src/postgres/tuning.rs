//! Our lines in `postgresql.conf`. They are written once, and the user can change them.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;

const FILE: &str = "postgresql.conf";
const CONNECTIONS: &str = "
# mcp-task-server: bulk loads, and 300 processes with up to five connections each.
max_connections = 1600
# A load's log is then written while it goes on, and not all at its commit.
wal_writer_delay = 4ms
";
/// What release 0.1.0 wrote in its place.
const FIRST_CONNECTIONS: &str = "
# mcp-task-server: bulk loads, and dozens of processes with a few connections each.
max_connections = 300
";
/// Durability keeps PostgreSQL's defaults.
const OTHERS: &str = "\
shared_buffers = 256MB
wal_buffers = 32MB
work_mem = 16MB
max_wal_size = 2GB
min_wal_size = 64MB
checkpoint_timeout = 15min
wal_level = minimal
max_wal_senders = 0
max_parallel_workers_per_gather = 0
random_page_cost = 1.1
autovacuum_naptime = 15s
jit = off
# Details and statements can quote task text.
log_error_verbosity = terse
log_min_error_statement = panic
log_checkpoints = off
";

pub(super) fn append(data: &Path) -> std::io::Result<()> {
    let mut settings = File::options().append(true).open(data.join(FILE))?;
    settings.write_all([CONNECTIONS, OTHERS].concat().as_bytes())?;
    settings.sync_all()
}

/// Brings these lines to an older folder, unless the user has changed its connection limit.
pub(super) fn update(data: &Path) -> anyhow::Result<()> {
    let path = data.join(FILE);
    let settings = fs::read_to_string(&path)?;
    if settings.contains(FIRST_CONNECTIONS) {
        let (owner, mut draft) = (data.metadata()?, tempfile::NamedTempFile::new_in(data)?);
        draft.write_all(settings.replace(FIRST_CONNECTIONS, CONNECTIONS).as_bytes())?;
        fchown(draft.as_file(), Some(owner.uid()), None)?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
    }
    Ok(())
}
