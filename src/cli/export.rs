//! `export`

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Shell, output};
use crate::domain::project::Project;
use crate::formats::export::ExportFormat;
use crate::transfer::Download;

#[derive(Args)]
pub struct ExportArgs {
    /// [default: the extension of --output, else jsonl]. jsonl is a full backup, of every project unless one is named
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(ExportFormat::WORDS).try_map(|word| word.parse::<ExportFormat>()))]
    format: Option<ExportFormat>,
    /// Write to this file, which is replaced only once the export is whole
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Export every project
    #[arg(long)]
    all_projects: bool,
}

impl ExportArgs {
    pub async fn run(self, shell: &Shell) -> anyhow::Result<u8> {
        let settings = &shell.app.settings;
        let path = self.output.filter(|path| path.as_os_str() != "-");
        let format = self.format.or_else(|| path.as_ref()?.extension()?.to_str()?.parse().ok()).unwrap_or_default();
        let project = Project::named(&settings.project).map_err(anyhow::Error::msg)?;
        let takes_all = self.all_projects || (format.is_backup() && !settings.is_project_named);
        let mut download =
            Download::start(&shell.app.store, format, |name| takes_all || *project.name == *name).await?;
        let written = match &path {
            None => copy(&mut download, io::stdout().lock()).await,
            Some(path) => {
                save(&mut download, path).await.with_context(|| format!("cannot export to {}", path.display()))
            }
        };
        match written {
            // A reader that has left, such as `head`, is no failure.
            Err(error)
                if error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == ErrorKind::BrokenPipe) => {}
            Err(error) => return Err(error),
            Ok(()) => eprintln!("{}", output::line(&format!("Exported {}", download.totals))),
        }
        Ok(0)
    }
}

async fn copy(download: &mut Download, mut out: impl Write) -> anyhow::Result<()> {
    while let Some(piece) = download.next().await? {
        out.write_all(&piece)?;
    }
    Ok(out.flush()?)
}

/// A failure leaves the last backup as it was.
async fn save(download: &mut Download, path: &Path) -> anyhow::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return copy(download, File::options().write(true).open(path)?).await;
    }
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    copy(download, &mut draft).await?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(&path).map(drop)?)
}
