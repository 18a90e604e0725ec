//! The admin key in the data folder.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, ensure};

use super::{Secret, create_private_dir};

pub(super) const FILE_NAME: &str = "api-key";

/// Tells our keys from OAuth tokens, and lets secret scanners find them.
pub const KEY_PREFIX: &str = "mts_";

/// A new key with 244 random bits.
pub fn generate_key() -> Secret {
    Secret(format!("{KEY_PREFIX}{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple()))
}

pub(super) fn read_or_create(data_dir: &Path) -> anyhow::Result<Secret> {
    let path = data_dir.join(FILE_NAME);
    if !path.exists() {
        create_private_dir(data_dir)?;
        create(data_dir, &path).with_context(|| format!("cannot write {}; or set MCP_API_KEY", path.display()))?;
    }
    let key = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(!key.trim().is_empty(), "{} is empty: delete it to get a new key", path.display());
    Ok(Secret(key.trim().to_owned()))
}

/// The file appears whole, with mode 0600. Of several processes that start together, one wins.
fn create(data_dir: &Path, path: &Path) -> std::io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
    writeln!(file, "{}", generate_key().expose())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(refusal) if refusal.error.kind() != ErrorKind::AlreadyExists => Err(refusal.error),
        _ => Ok(()),
    }
}
