//! Reads all of a file and resolves its links, before its job is accepted.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::NaiveDate;
use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::give_back_memory;
use super::identity::Origins;
use super::matching::{Earlier, Match, Matcher, Matches};
use super::opened::Opened;
use crate::domain::calendar::Clock;
use crate::domain::draft::{Draft, Faults, Read};
use crate::domain::limits;
use crate::domain::plan::{Plan, Planner, Policy};
use crate::domain::readiness::Standing;
use crate::domain::task::{Content, Links, Priority, Status, TaskId};
use crate::domain::text::{counted, quoted};
use crate::domain::warnings::Warnings;
use crate::formats::{self, Format, Hold, Options, Skip};
use crate::store::jobs::Staging;

const PREVIEWED: usize = 5;
/// How many of the links that were left out a reply names.
const NAMED_LINKS: usize = 100;

/// One of the first tasks, as a dry run shows it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub title: String,
    pub status: Status,
    pub priority: Priority,
    pub due_date: Option<NaiveDate>,
    pub labels: Vec<String>,
}

/// What a job remembers of its file.
#[derive(Debug, Serialize, Deserialize)]
pub struct FileReport {
    pub file: String,
    pub format: Format,
    pub skipped: BTreeMap<Skip, u64>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub held: BTreeMap<Hold, u64>,
    pub warnings: Vec<String>,
}

pub struct Checked {
    pub total: usize,
    pub plan: Plan,
    pub report: FileReport,
    pub preview: Vec<Preview>,
}

pub struct Check<'a> {
    pub file: &'a Opened,
    pub format: Format,
    pub options: &'a Options,
    /// What earlier imports brought.
    pub earlier: &'a [Earlier],
    /// Few files hold an item twice, so the first check assumes that none does. If one does, it sets this and fails.
    pub has_versions: &'a AtomicBool,
    pub is_abandoned: &'a dyn Fn() -> bool,
}

#[derive(Default)]
struct Gathered<'a> {
    /// Rows that were read.
    rows: usize,
    /// Those that are new.
    total: usize,
    skipped: BTreeMap<Skip, u64>,
    /// The titles of the rows that were recognised by their id alone.
    retitled: Vec<String>,
    staging: Option<&'a mut Staging>,
    planner: Planner,
    faults: Faults,
    warnings: Warnings,
    preview: Vec<Preview>,
    /// Stored tasks that links lead to, and that this file may not hold.
    reached: HashSet<(String, TaskId)>,
}

impl Check<'_> {
    /// Blocks. A dry run has no `staging`.
    pub fn run(&self, staging: Option<&mut Staging>) -> Result<Checked, ToolError> {
        let (source, format, options) = (&self.file.source, self.format, self.options);
        let matcher = Matcher { source, format, options, on_row: &|index| self.on_row(index) };
        let matches = matcher.run(self.earlier, self.has_versions.load(Ordering::Relaxed))?;
        let mut all = Gathered { staging, warnings: Warnings::listing(NAMED_LINKS), ..Gathered::default() };
        let (mut origins, clock) = (Origins::new(format), Clock::now_in(options.timezone));
        let read = formats::read(source, format, options, &mut |mut read| {
            read.value.task.origin = origins.of(&read.value);
            self.take(&mut all, &matches, clock, read)
        })?;
        if read.has_versions && !matches.has_read_ahead() {
            self.has_versions.store(true, Ordering::Relaxed);
            return Err(ToolError::internal("a file that holds an item twice was not read ahead"));
        }
        let Gathered { total, mut skipped, retitled, mut planner, faults, mut warnings, preview, reached, .. } = all;
        self.refuse(&faults)?;
        skipped.extend(read.skipped);
        if total == 0 && skipped.keys().all(|reason| *reason == Skip::NotATask) {
            let name = source.quoted_name();
            return Err(ToolError::validation(format!("{name}, read as {format}, holds no task; nothing was stored")));
        }
        for (key, id) in reached {
            planner.add_known(&Links { key: Some(key), ..Links::default() }, id);
        }
        // A link to a task that has been deleted here is no fault of the file.
        let is_strict = format.is_own() && !matches.has_deleted();
        give_back_memory();
        let plan = planner.resolve(if is_strict { Policy::OwnFile } else { Policy::ForeignFile }, &mut warnings)?;
        let mut held = BTreeMap::new();
        for (_, reason) in read.held.iter().filter(|(index, _)| matches.of(*index as usize) == Match::New) {
            *held.entry(*reason).or_default() += 1;
        }
        let retitled = retitled.first().map(|title| {
            format!(
                "Took {} with a known id and another title for renamed, such as {}. If this is another list, give it a \
                 name of its own with the argument source (--source)",
                counted(retitled.len(), "row"),
                quoted(title)
            )
        });
        let warnings = warnings.into_lines().into_iter().chain(retitled).chain(read.warnings).collect();
        let report = FileReport { file: source.name().into(), format, skipped, held, warnings };
        Ok(Checked { total, plan, report, preview })
    }

    fn refuse(&self, faults: &Faults) -> Result<(), ToolError> {
        faults.check("task").map_err(|mut refusal| {
            let mut has_task = false;
            let _stopped = formats::read(&self.file.source, Format::AnyJson, self.options, &mut |_| {
                has_task = true;
                Err(ToolError::validation("One is enough"))
            });
            if has_task {
                refusal.message += " If these are tasks that another tool wrote, give the argument format (--format) as \
                                    anyjson, which takes the usual field names and repairs what does not fit.";
            }
            refusal
        })
    }

    fn on_row(&self, index: usize) -> Result<(), ToolError> {
        if index.is_multiple_of(1024) {
            self.file.progress.store(index, Ordering::Relaxed);
            if (self.is_abandoned)() {
                return Err(ToolError::unavailable("The import was given up, and nothing was stored."));
            }
        }
        if index >= limits::TASKS_PER_FILE {
            return Err(ToolError::validation("The file is over the limit of 5 million tasks; split it up"));
        }
        Ok(())
    }

    fn take(&self, all: &mut Gathered, matches: &Matches, clock: Clock, read: Read<Draft>) -> Result<(), ToolError> {
        let Read { value: Draft { task, links }, faults, had_nul } = read;
        let index = all.rows;
        all.rows += 1;
        self.on_row(index)?;
        match matches.of(index) {
            Match::New => {}
            Match::OlderVersion => {
                *all.skipped.entry(Skip::OlderVersion).or_default() += 1;
                return Ok(());
            }
            found @ (Match::Stored(id) | Match::Retitled(id)) => {
                *all.skipped.entry(Skip::AlreadyImported).or_default() += 1;
                id.into_iter().for_each(|id| all.planner.add_known(&links, id));
                all.retitled.extend(matches!(found, Match::Retitled(_)).then(|| task.title.clone()));
                return Ok(());
            }
        }
        if matches.has_read_ahead() && !self.format.is_own() {
            let names = links.parent.iter().chain(&links.blocked_by).chain(&links.blocks);
            all.reached.extend(names.filter_map(|name| Some((name.clone(), matches.task_named(name)?))));
        }
        all.total += 1;
        all.faults.add(index, &faults);
        if !all.faults.is_empty() {
            return if all.faults.is_full() { self.refuse(&all.faults) } else { Ok(()) };
        }
        if had_nul {
            all.warnings.dropped_nul("task", index);
        }
        all.planner.add(&links, Standing::of(&task, clock));
        match &mut all.staging {
            Some(staging) => staging.push(task)?,
            None if all.preview.len() < PREVIEWED => {
                let Content { title, status, priority, due_date, mut labels, .. } = task.content;
                labels.truncate(PREVIEWED);
                all.preview.push(Preview { title, status, priority, due_date, labels });
            }
            None => {}
        }
        Ok(())
    }
}
