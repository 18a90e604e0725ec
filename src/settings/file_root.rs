//! The only tree that tools read and write.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use cap_std::fs::Dir;
use mcp_actors::ToolError;

/// Every method blocks on the file system. Paths are relative to the root, or absolute and inside it.
#[derive(Clone, Debug)]
pub struct FileRoot {
    root: Option<PathBuf>,
    hidden: Vec<PathBuf>,
}

pub enum Entry {
    File(File),
    Dir(Dir),
}

/// A path that passed the checks. It is opened through `root`, so a symlink swapped in since cannot lead outside.
struct Place {
    root: Dir,
    relative: PathBuf,
    canonical: PathBuf,
}

impl FileRoot {
    /// `hidden` are files and folders that stay out of reach even when they lie under `root`.
    pub fn new(root: Option<PathBuf>, hidden: Vec<PathBuf>) -> Self {
        Self { root, hidden }
    }

    /// Opens a regular file or a folder, and gives its canonical path.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<(Entry, PathBuf), ToolError> {
        let path = path.as_ref();
        let Place { root, relative, canonical } = self.locate(path)?;
        let entry = root.metadata(&relative).and_then(|metadata| match metadata {
            _ if metadata.is_dir() => root.open_dir(&relative).map(Entry::Dir),
            _ if metadata.is_file() => root.open(&relative).map(|file| Entry::File(file.into_std())),
            _ => Err(not_a_file()),
        });
        Ok((entry.map_err(|error| refusal(path, &error))?, canonical))
    }

    pub fn open_file(&self, path: impl AsRef<Path>) -> Result<(File, PathBuf), ToolError> {
        match self.open(&path)? {
            (Entry::File(file), canonical) => Ok((file, canonical)),
            (Entry::Dir(_), _) => Err(refusal(path.as_ref(), &io::Error::other("it is a folder, not a file"))),
        }
    }

    /// Open its entries with [`Self::open`], or check them with [`Self::hides`].
    pub fn open_dir(&self, path: impl AsRef<Path>) -> Result<(Dir, PathBuf), ToolError> {
        match self.open(&path)? {
            (Entry::Dir(dir), canonical) => Ok((dir, canonical)),
            (Entry::File(_), _) => Err(refusal(path.as_ref(), &io::Error::other("it is a file, not a folder"))),
        }
    }

    /// Creates or replaces a file, and any missing folder above it. A failure leaves the old content.
    pub fn write(&self, path: impl AsRef<Path>, content: &[u8]) -> Result<PathBuf, ToolError> {
        let path = path.as_ref();
        let place = self.locate(path)?;
        place.replace(content).map_err(|error| refusal(path, &error))?;
        Ok(place.canonical)
    }

    /// Whether a canonical path belongs to the server's own data, logs or settings.
    pub fn hides(&self, canonical: &Path) -> bool {
        self.hidden.iter().filter_map(|path| resolve(path).ok()).any(|hidden| canonical.starts_with(hidden))
    }

    fn locate(&self, path: &Path) -> Result<Place, ToolError> {
        let Some(root) = &self.root else {
            return Err(ToolError::forbidden(
                "This server has no file root, as it was started in / or the home folder. \
                 Set MCP_FILE_ROOT to the folder that tools may use.",
            ));
        };
        let unusable = |error| ToolError::validation(format!("Cannot open the file root {root:?}: {error}"));
        let root = root.canonicalize().map_err(unusable)?;
        let outside = || {
            ToolError::forbidden(format!(
                "{path:?} is outside the file root {root:?}. Move the file there, or change MCP_FILE_ROOT."
            ))
        };
        // One answer for all that is outside, so that it does not tell which files exist there.
        let canonical = resolve(&root.join(path)).map_err(|_| outside())?;
        let relative = Path::new(".").join(canonical.strip_prefix(&root).map_err(|_| outside())?);
        if self.hides(&canonical) {
            return Err(ToolError::forbidden(format!("{path:?} belongs to the server's own data, logs or settings.")));
        }
        let root = Dir::open_ambient_dir(&root, cap_std::ambient_authority()).map_err(unusable)?;
        Ok(Place { root, relative, canonical })
    }
}

impl Place {
    fn replace(&self, content: &[u8]) -> io::Result<()> {
        let old = self.root.metadata(&self.relative).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(not_a_file());
        }
        if old.as_ref().is_some_and(|old| old.permissions().readonly()) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let folder = self.relative.parent().ok_or_else(not_a_file)?;
        self.root.create_dir_all(folder)?;
        let draft = folder.join(format!(".{}.tmp", uuid::Uuid::new_v4().simple()));
        let written = self.root.create(&draft).and_then(|mut file| {
            old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            io::Write::write_all(&mut file, content)?;
            file.sync_all()?;
            self.root.rename(&draft, &self.root, &self.relative)
        });
        written.inspect_err(|_| drop(self.root.remove_file(&draft)))
    }
}

/// Like `canonicalize`, for a path whose end may not exist yet. Fails on a dangling symlink.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        if component == Component::ParentDir {
            resolved.pop();
            continue;
        }
        resolved.push(component);
        if resolved.symlink_metadata().is_ok() {
            resolved = resolved.canonicalize()?;
        }
    }
    Ok(resolved)
}

fn not_a_file() -> io::Error {
    io::Error::other("it is not a regular file")
}

fn refusal(path: &Path, error: &io::Error) -> ToolError {
    match error.kind() {
        ErrorKind::NotFound => ToolError::not_found(format!("{path:?} does not exist in the file root.")),
        _ => ToolError::validation(format!("Cannot use {path:?}: {error}.")),
    }
}
