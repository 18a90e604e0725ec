//! File locks, which hold between processes and end with their holders.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::process::Stdio;

use anyhow::Context;

pub struct Lock(File);

impl Lock {
    pub async fn acquire(path: &Path) -> anyhow::Result<Self> {
        if let Some(lock) = Self::try_acquire(path)? {
            return Ok(lock);
        }
        let file = open(path)?;
        Ok(mcp_actors::blocking(move || file.lock().map(|()| Self(file))).await??)
    }

    pub fn try_acquire(path: &Path) -> anyhow::Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    /// A child that has this as a standard stream holds the lock until it ends, even if this process is killed.
    pub fn share(&self) -> std::io::Result<Stdio> {
        self.0.try_clone().map(Stdio::from)
    }
}

fn open(path: &Path) -> anyhow::Result<File> {
    let opened = File::options().read(true).append(true).create(true).open(path);
    opened.with_context(|| format!("cannot open {}", path.display()))
}
