//! What is imported, and its bytes as text.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use cap_std::fs::Dir;
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use mcp_actors::ToolError;

use super::Options;
use crate::domain::limits;
use crate::domain::text::quoted;

/// A reader may go through it more than once.
#[derive(Debug)]
pub enum Source {
    File { file: File, name: String },
    Folder { dir: Dir, name: String },
}

impl Source {
    pub fn name(&self) -> &str {
        let (Self::File { name, .. } | Self::Folder { name, .. }) = self;
        name
    }

    pub(super) fn extension(&self) -> String {
        Path::new(self.name()).extension().unwrap_or_default().to_string_lossy().to_lowercase()
    }

    pub(super) fn file(&self) -> Result<&File, ToolError> {
        let Self::File { file, .. } = self else {
            return Err(ToolError::validation(format!("{} is a folder; name a file in it", quoted(self.name()))));
        };
        check_size(file.metadata().map_err(unreadable)?.len())?;
        Ok(file)
    }

    /// The file from its start.
    pub fn bytes(&self) -> Result<impl Read + '_, ToolError> {
        Ok(Cursor { file: self.file()?, position: 0 }.take(limits::FILE_BYTES))
    }

    /// The file from its start, as UTF-8 that the caller has yet to check.
    pub(super) fn text(&self, options: &Options) -> Result<Box<dyn Read + '_>, ToolError> {
        decoded(self.bytes()?, options)
    }
}

pub(super) fn decoded<'a>(bytes: impl Read + 'a, options: &Options) -> Result<Box<dyn Read + 'a>, ToolError> {
    let named = |label: &str| {
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            ToolError::validation(format!("encoding: {} is unknown; try windows-1252 or utf-16le", quoted(label)))
        })
    };
    // UTF-8 is passed through, so that a bad byte is refused and not replaced.
    let encoding = options.encoding.as_deref().map(named).transpose()?.filter(|named| *named != encoding_rs::UTF_8);
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes)))
}

pub fn check_size(bytes: u64) -> Result<(), ToolError> {
    if bytes > limits::FILE_BYTES {
        return Err(ToolError::validation("The file is over the limit of 1 GiB; split it up"));
    }
    Ok(())
}

pub(super) fn unreadable(error: io::Error) -> ToolError {
    ToolError::validation(format!("File not readable: {error}"))
}

pub(super) fn not_utf8(line: impl std::fmt::Display) -> ToolError {
    ToolError::validation(format!(
        "Line {line} is not UTF-8. Save the file as UTF-8, or name its encoding with the argument encoding \
         (--encoding), such as windows-1252"
    ))
}

/// Keeps its own position, so that one reader can look ahead while another is under way.
struct Cursor<'a> {
    file: &'a File,
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}
