//! `import`

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::ensure;
use cap_std::fs::Dir;
use clap::Args;
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use mcp_actors::{CallOptions, ToolError, Transport};
use serde::Serialize;

use super::{Shell, job, output};
use crate::domain::limits;
use crate::domain::text::counted;
use crate::formats::{DateOrder, Format, Skip, Source};
use crate::import::restore::restore;
use crate::import::{self, Imported, Opened};

#[derive(Args)]
pub struct ImportArgs {
    /// Files, or a Backlog.md folder; - is standard input. Each is a job of its own
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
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

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Arguments<'a> {
    file_path: &'a str,
    #[serde(flatten)]
    reading: &'a Reading,
}

impl ImportArgs {
    pub async fn run(self, shell: &Shell) -> anyhow::Result<u8> {
        ensure!(!self.restore || self.files.len() == 1, "--restore takes one file");
        let mut has_failed = false;
        for path in &self.files {
            let outcome = if self.restore { self.restore(shell, path).await } else { self.import(shell, path).await };
            match outcome {
                Ok(has_succeeded) => has_failed |= !has_succeeded,
                Err(error) if self.files.len() == 1 => return Err(error),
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
        shell.reported(open(path, &shell.app.settings.data_dir, most_bytes), self.json)
    }

    async fn import(&self, shell: &Shell, path: &Path) -> anyhow::Result<bool> {
        let file = self.open(shell, path)?;
        let arguments = Arguments { file_path: file.source.name(), reading: &self.reading };
        let call = shell.call_with(import::TOOL, &arguments, CallOptions::new().context(file.clone()));
        let mut imported: Imported = shell.reported(with_spinner(&file, call).await, self.json)?.parse()?;
        if let Some(id) = imported.job_id {
            job::follow(shell, &id.to_string()).await?;
            if let Some(job) = shell.app.store.job(id).await? {
                imported = Imported::of_job(job)?;
            }
        }
        if self.json {
            output::print(&output::json(&serde_json::to_string(&imported)?))?;
        } else {
            output::print(&describe(file.source.name(), &imported))?;
            imported.warnings.iter().for_each(|warning| eprintln!("warning: {}", output::line(warning)));
        }
        Ok(imported.success)
    }

    async fn restore(&self, shell: &Shell, path: &Path) -> anyhow::Result<bool> {
        let file = self.open(shell, path)?;
        let (agent, is_dry_run) = (agent(shell), self.reading.dry_run);
        let restored = with_spinner(&file, restore(&shell.app.store, file.clone(), &agent, is_dry_run)).await;
        let restored = shell.reported(restored, self.json)?;
        let text = if self.json {
            serde_json::to_string(&restored)?
        } else {
            let verb = if is_dry_run { "Would restore" } else { "Restored" };
            format!("{verb} {restored}")
        };
        output::print(&text).map(|()| true)
    }
}

/// The name that a command writes under when it calls no tool.
pub fn agent(shell: &Shell) -> String {
    shell.app.context().default_agent(shell.client.principal(), Transport::Local, None)
}

/// The command reads whatever its user can.
fn open(path: &Path, data_dir: &Path, most_bytes: u64) -> Result<Arc<Opened>, ToolError> {
    let name = path.to_string_lossy().into_owned();
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => ToolError::not_found(format!("File not found: {name}")),
        _ => ToolError::validation(format!("Cannot read {name}: {error}")),
    };
    if name == "-" {
        return spooled(io::stdin().lock().take(most_bytes), "stdin".into(), data_dir);
    }
    let file = File::open(path).map_err(unreadable)?;
    let kind = file.metadata().map_err(unreadable)?.file_type();
    // A pipe can be read only once, and its path names no content.
    if !kind.is_file() && !kind.is_dir() {
        return spooled(file.take(most_bytes), name, data_dir);
    }
    let canonical = path.canonicalize().ok();
    let source = if kind.is_dir() {
        Source::Folder { dir: Dir::from_std_file(file), name }
    } else {
        Source::File { file, name }
    };
    Ok(Opened::new(source, canonical))
}

fn spooled(mut stream: impl Read, name: String, data_dir: &Path) -> Result<Arc<Opened>, ToolError> {
    let mut file = import::spool(data_dir)?;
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

fn describe(name: &str, imported: &Imported) -> String {
    let mut lines = vec![output::line(&format!("{name} ({}): {}", imported.format, imported.message))];
    let skipped = |(reason, count): (&Skip, &u64)| match reason {
        Skip::AlreadyImported => format!("{count} imported before"),
        Skip::Deleted => format!("{count} deleted"),
        Skip::PullRequest => counted(*count, "pull request"),
        Skip::NotATask => format!("{} of another kind", counted(*count, "item")),
    };
    if !imported.skipped.is_empty() {
        lines.push(format!("Skipped: {}", imported.skipped.iter().map(skipped).join(", ")));
    }
    if !imported.preview.is_empty() {
        let rows = imported.preview.iter().map(|task| {
            let (title, labels) = (output::line(&task.title), output::line(&task.labels.join(", ")));
            [title, task.status.to_string(), task.priority.to_string(), task.due_date.iter().join(""), labels]
        });
        lines.push(output::table(["TITLE", "STATUS", "PRIORITY", "DUE", "LABELS"], rows));
    }
    if let Some(id) = imported.job_id.filter(|_| imported.success && imported.total_tasks > 0) {
        lines.push(format!("To take it back: {} job {id} --undo", env!("CARGO_PKG_NAME")));
    }
    lines.join("\n")
}
