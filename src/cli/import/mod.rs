//! `import`

mod choose;
mod describe;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressStyle};
use mcp_actors::{CallOptions, Reply, ToolError};
use serde::Serialize;
use serde_json::json;

use self::describe::describe;
use super::remote::Remote;
use super::{Shell, job, output};
use crate::domain::limits;
use crate::formats::{self, DateOrder, Format, Options, Source};
use crate::import::restore::restore;
use crate::import::{self, Imported, Opened};

#[derive(Args)]
pub struct ImportArgs {
    /// Files or folders; - is standard input. Each is a job of its own. With none, looks through the repository
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// With no file: import every backlog that is found, without asking
    #[arg(long, short, conflicts_with_all = ["files", "format", "sheet", "source"])]
    yes: bool,
    #[command(flatten)]
    reading: Reading,
    /// Bring a backup made by `export` into an empty database, with its ids and projects
    #[arg(long, conflicts_with_all = ["format", "columns", "values", "date_order", "encoding", "sheet", "source"])]
    restore: bool,
    /// Print each file's result as a line of JSON
    #[arg(long)]
    json: bool,
}

/// The arguments of the tool.
#[derive(Args, Serialize)]
#[serde(rename_all = "camelCase")]
struct Reading {
    /// Check the file and say what would happen, but store nothing
    #[arg(long)]
    dry_run: bool,
    /// Also apply what has changed in the rows that were imported before
    #[arg(long, conflicts_with = "restore")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    update: bool,
    /// Recognised from the content if left out
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Format::WORDS))]
    format: Option<String>,
    /// What a column holds, such as title=Aufgabe; may be repeated
    #[arg(long = "column", alias = "columns", value_name = "FIELD=COLUMN")]
    columns: Vec<String>,
    /// What a status or priority of the file means, such as DONE=Fertig or HIGH=3; may be repeated
    #[arg(long = "value", alias = "values", value_name = "OURS=THEIRS")]
    values: Vec<String>,
    /// Whether 01/02/2027 has the day or the month first
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(DateOrder::WORDS))]
    date_order: Option<String>,
    /// Of a file that is not UTF-8, such as windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// The workbook's sheet to read
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// Names the file in place of its path, so that its rows are matched after a move or from standard input
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
}

impl ImportArgs {
    pub async fn run(self, shell: &Shell) -> anyhow::Result<u8> {
        ensure!(!self.restore || self.files.len() == 1, "--restore takes one file");
        let files = match self.files.is_empty() {
            true => choose::choose(self.yes || self.reading.dry_run, self.json)?,
            false => self.files.clone(),
        };
        let mut has_failed = false;
        for path in &files {
            let outcome = if self.restore { self.restore(shell, path).await } else { self.import(shell, path).await };
            match outcome {
                Ok(has_succeeded) => has_failed |= !has_succeeded,
                Err(error) if files.len() == 1 => return Err(error),
                Err(error) => {
                    eprintln!("error: {}", output::lines(&format!("{}: {error:#}", path.display())));
                    has_failed = true;
                }
            }
        }
        Ok(has_failed.into())
    }

    fn open(&self, shell: &Shell, path: &Path) -> anyhow::Result<Arc<Opened>> {
        // One byte over the limit is enough for the reader to refuse.
        let most_bytes = if self.restore { u64::MAX } else { limits::FILE_BYTES + 1 };
        let spool = || match shell.remote() {
            Some(_) => tempfile::tempfile().map_err(ToolError::internal),
            None => import::spool(&shell.settings.data_dir),
        };
        shell.reported(open(path, spool, most_bytes), self.json)
    }

    async fn import(&self, shell: &Shell, path: &Path) -> anyhow::Result<bool> {
        let file = self.open(shell, path)?;
        let reply = match shell.remote() {
            Some(remote) => self.upload(remote, &file).await,
            None => {
                let mut arguments = json!(self.reading);
                arguments["filePath"] = file.source.name().into();
                let options = CallOptions::new().context(file.clone());
                with_spinner(&file, shell.local("import")?.call_with(import::TOOL, &arguments, options)).await
            }
        };
        let mut imported: Imported = shell.reported(reply, self.json)?.parse()?;
        if let Some(id) = imported.job_id {
            imported = imported.ended_as(Imported::of_job(job::follow(shell, &id.to_string()).await?)?);
        }
        if self.json {
            output::print(&output::json(&serde_json::to_string(&imported)?))?;
        } else {
            output::print(&describe(file.source.name(), &imported))?;
            imported.warnings.iter().for_each(|warning| eprintln!("warning: {}", output::line(warning)));
        }
        Ok(imported.success)
    }

    async fn upload(&self, remote: &Remote, opened: &Opened) -> Result<Reply, ToolError> {
        let Source::File { file, name } = &opened.source else {
            return Err(ToolError::validation(
                "A folder cannot be sent to a server. Import it with the database's address in place of --url",
            ));
        };
        let mut parameters = json!(self.reading);
        parameters["name"] = name.as_str().into();
        // The server sees no path. But a tracker's ids match across files, which a source would keep apart.
        if let Some(path) =
            opened.path.as_ref().filter(|_| self.reading.source.is_none() && !self.has_global_ids(opened))
        {
            parameters["source"] = import::names_of(path).into_iter().next().into();
        }
        remote.upload(file.try_clone().map_err(ToolError::internal)?, &parameters).await
    }

    fn has_global_ids(&self, file: &Opened) -> bool {
        let Reading { format, encoding, sheet, columns, .. } = &self.reading;
        let options = Options {
            encoding: encoding.clone(),
            sheet: sheet.clone(),
            ..Options::assigning(columns, &[]).unwrap_or_default()
        };
        let format = format.as_ref().and_then(|name| name.parse().ok());
        format.or_else(|| formats::recognise(&file.source, &options).ok()).is_some_and(Format::has_global_ids)
    }

    async fn restore(&self, shell: &Shell, path: &Path) -> anyhow::Result<bool> {
        let store = &shell.local("--restore")?.app.store;
        let file = self.open(shell, path)?;
        let (agent, is_dry_run) = (shell.agent(), self.reading.dry_run);
        let restored = with_spinner(&file, restore(store, file.clone(), &agent, is_dry_run)).await;
        let restored = shell.reported(restored, self.json)?;
        let text = if self.json {
            serde_json::to_string(&restored)?
        } else {
            let verb = if is_dry_run { "Would restore" } else { "Restored" };
            restored.warnings.iter().for_each(|warning| eprintln!("warning: {}", output::line(warning)));
            format!("{verb} {}", restored.totals)
        };
        output::print(&text).map(|()| true)
    }
}

/// The command reads whatever its user can.
fn open(path: &Path, spool: impl Fn() -> Result<File, ToolError>, most_bytes: u64) -> Result<Arc<Opened>, ToolError> {
    let name = path.to_string_lossy().into_owned();
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => ToolError::not_found(format!("File not found: {name}")),
        _ => ToolError::validation(format!("Cannot read {name}: {error}")),
    };
    if name == "-" {
        return spooled(io::stdin().lock().take(most_bytes), "stdin".into(), spool()?);
    }
    let file = File::open(path).map_err(unreadable)?;
    let kind = file.metadata().map_err(unreadable)?.file_type();
    // A pipe can be read only once, and its path names no content.
    if !kind.is_file() && !kind.is_dir() {
        return spooled(file.take(most_bytes), name, spool()?);
    }
    Opened::at(path, file).map_err(unreadable)
}

fn spooled(mut stream: impl Read, name: String, mut file: File) -> Result<Arc<Opened>, ToolError> {
    io::copy(&mut stream, &mut file).map_err(import::no_room)?;
    Ok(Opened::new(Source::File { file, name }, None))
}

async fn with_spinner<T>(file: &Opened, work: impl Future<Output = T>) -> T {
    let style = ProgressStyle::with_template("{spinner} read {human_pos} tasks").expect("a valid template");
    let spinner = ProgressBar::new_spinner().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let mut work = std::pin::pin!(work);
    loop {
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(100), &mut work).await {
            return outcome;
        }
        spinner.set_position(file.progress.load(Ordering::Relaxed) as u64);
    }
}
