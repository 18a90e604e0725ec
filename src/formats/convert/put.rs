//! Reads one value of an item into its field.

use std::borrow::Cow;
use std::fmt::Write;

use itertools::Itertools;
use unicode_normalization::{UnicodeNormalization, is_nfc};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::names::{Field, fold};
use super::values::{self, State};
use super::warnings::Warning;
use super::{Converter, Parsed, dates, jira_markup};
use crate::domain::reference::TaskRef;
use crate::domain::task::{NewNote, Status, Time};
use crate::domain::text::head;
use crate::domain::work::Work;
use crate::domain::{fields, limits};
use crate::formats::json::has_too_many_values;
use crate::formats::{Format, own};

impl Converter<'_> {
    /// `name` is what the file calls the value.
    pub fn put(&mut self, field: Field, name: &str, text: &str) -> Parsed {
        if text.is_empty() || field == Field::Ignored {
            return Ok(());
        }
        let text = self.cleaned(text);
        if !text.is_empty() && is_part_of_context(field, name) {
            self.add_to_context(&text);
        }
        let is_prose = matches!(field, Field::Title | Field::Description | Field::Details | Field::Other);
        if text.is_empty() || (!is_prose && !self.is_verbatim && values::is_placeholder(&text)) {
            return Ok(());
        }
        let is_markup = self.format == Format::Jira && matches!(field, Field::Description | Field::Acceptance);
        let text = if is_markup { jira_markup::to_markdown(&text) } else { Cow::Borrowed(&*text) };
        match field {
            Field::Description | Field::Details if field.is_taken(&self.entry) => self.add_section(name, &text),
            _ if field.is_taken(&self.entry) => self.other(name, &text),
            _ => self.set(field, name, &text)?,
        }
        Ok(())
    }

    fn set(&mut self, field: Field, name: &str, text: &str) -> Parsed {
        let (task, links, zone) = (&mut self.entry.task, &mut self.entry.links, self.options.timezone);
        let is_set = || values::flag(text) != Some(false);
        let ids = || values::list(text).into_iter().map(|name| values::id(&name).to_owned());
        match field {
            Field::Title => task.title = text.into(),
            Field::Description => task.description = Some(text.into()),
            Field::Details => task.details = Some(text.into()),
            Field::LongText => self.add_section(name, text),
            Field::Acceptance if self.is_verbatim => task.acceptance.extend(values::list(text)),
            Field::Acceptance => task.acceptance.extend(values::criteria(text)),
            Field::Kind => self.entry.kinds.push(text.into()),
            Field::DeferUntil => self.defer(name, text)?,
            Field::Held => self.hold_flag(name, text),
            Field::Review => task.review = is_set(),
            Field::Ref => match text.parse() {
                Ok(TaskRef::Ref(reference)) if reference.len() <= limits::NAME_CHARS => {
                    task.reference = Some(reference)
                }
                _ => self.other(name, text),
            },
            Field::Author => task.submission.author = Some(head(text, limits::NAME_CHARS).into()),
            Field::Approved => task.submission.approved = is_set(),
            Field::Work => match work(text) {
                Some(work) => task.submission.work = Some(work.into()),
                None => self.other(name, text),
            },
            Field::Status | Field::StatusCategory | Field::Resolution => self.state(field, name, text),
            Field::List | Field::Section => self.list(field, text),
            Field::Priority => self.priority(name, text),
            Field::Due => self.entry.task.due_date = self.moment(name, text)?.map(|due| due.local.date()),
            Field::DueInstant => self.entry.task.due_date = self.moment(name, text)?.map(|due| due.day_in(zone)),
            Field::Recurrence => self.recurrence(name, text),
            Field::Label => task.labels.push(text.into()),
            Field::Labels => task.labels.extend(values::list(text)),
            Field::Paths => task.paths.extend(values::list(text)),
            Field::Assignee => task.assignee = Some(text.into()),
            Field::Id => self.id(name, text),
            Field::SecondId => links.id = Some(values::id(text).into()),
            Field::ExternalId => task.external_id = Some(text.into()),
            Field::Parent => links.parent = Some(values::id(text).into()),
            Field::BlockedBy => links.blocked_by.extend(ids()),
            Field::Blocks => links.blocks.extend(ids()),
            Field::Comment => self.comment("", "", text)?,
            Field::JiraComment => match text.splitn(3, ';').collect_tuple() {
                Some((at, author, text)) if dates::read(at).is_some() => {
                    let author = if is_account_id(author) { "Jira user" } else { author };
                    self.comment(author, at, &jira_markup::to_markdown(text))?;
                }
                _ => self.comment("", "", &jira_markup::to_markdown(text))?,
            },
            Field::Notes if has_too_many_values(text) => self.comment("", "", text)?,
            Field::Notes => match serde_json::from_str(text).ok().and_then(|notes| own::notes(notes).ok()) {
                Some(notes) => task.notes.extend(notes),
                None => self.comment("", "", text)?,
            },
            Field::Created => self.entry.task.created_at = self.time(name, text)?,
            Field::Updated => self.entry.task.updated_at = self.time(name, text)?,
            Field::Completed | Field::Cancelled => self.ending(field, name, text)?,
            Field::Archived => self.entry.is_archived |= is_set(),
            Field::Deleted => self.entry.is_deleted |= is_set(),
            Field::NeedsInput => task.needs_input = is_set(),
            Field::Other => self.other(name, text),
            Field::Ignored => {}
        }
        Ok(())
    }

    /// Makes the same text the same, whichever system saved it.
    fn cleaned<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let mut text = Cow::Borrowed(text);
        // One pass, without branches, clears the usual value.
        if text.bytes().fold(false, |found, byte| found | (byte == 0) | (byte == b'\r') | !byte.is_ascii()) {
            if text.contains('\0') {
                text = text.replace('\0', "").into();
                self.warn_of(Warning::Nul, &text);
            }
            if !self.is_verbatim && text.contains('\r') {
                text = text.replace("\r\n", "\n").replace('\r', "\n").into();
            }
            if !self.is_verbatim && !is_nfc(&text) {
                text = text.nfc().collect::<String>().into();
            }
        }
        match text {
            _ if self.is_verbatim => text,
            Cow::Borrowed(text) => text.trim().into(),
            Cow::Owned(text) => text.trim().to_owned().into(),
        }
    }

    pub fn comment(&mut self, author: &str, at: &str, text: &str) -> Parsed {
        let (author, at, text) = (self.cleaned(author), self.cleaned(at), self.cleaned(text));
        if !text.is_empty() {
            let at = if at.is_empty() { None } else { self.time("Comment date", &at)? };
            let author = (!author.is_empty()).then(|| author.into());
            self.entry.task.notes.push(NewNote { author, at, text: text.into(), ..NewNote::default() });
        }
        Ok(())
    }

    /// For a format in which an item can have several.
    pub fn parent(&mut self, name: &str) {
        match &self.entry.links.parent {
            None => self.entry.links.parent = Some(name.into()),
            Some(first) if first == name => {}
            Some(_) => {
                let name = self.cleaned(name);
                self.warn_of(Warning::SecondParent, &name);
                self.keep("Second parent", &name);
            }
        }
    }

    pub fn warn_of_shared_title(&mut self, title: &str) {
        self.warn_of(Warning::SharedTitle, title);
    }

    /// Adds a line to `details`.
    pub(super) fn keep(&mut self, name: &str, text: &str) {
        if text.contains('\n') {
            return self.add_section(name, text);
        }
        self.entry.other_fields.extend(["- ", name, ": ", text, "\n"]);
    }

    pub(super) fn add_section(&mut self, name: &str, text: &str) {
        write!(self.entry.sections, "## {name}\n\n{text}\n\n").expect("a string takes any text");
    }

    fn other(&mut self, name: &str, text: &str) {
        // Whoever has a Trello card's address can post to the card.
        if text.contains("@boards.trello.com") {
            return;
        }
        self.add_to_context(text);
        self.warn_of(Warning::Unmapped, name);
        self.keep(name, text);
    }

    fn add_to_context(&mut self, text: &str) {
        // A sum, so that the order of the columns does not matter.
        self.entry.context = self.entry.context.wrapping_add(xxh3_64_with_seed(text.as_bytes(), 0));
    }

    fn time(&mut self, name: &str, text: &str) -> Parsed<Option<Time>> {
        let time = self.moment(name, text)?.map(|moment| moment.instant(self.options.timezone));
        // Some tools write the first day of the calendar for "never".
        Ok(time.filter(|time| chrono::Datelike::year(time) > 1))
    }

    fn id(&mut self, name: &str, text: &str) {
        if text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok() {
            self.warn_of(Warning::RoundedId, text);
            return self.keep(name, text);
        }
        let id = values::id(text);
        self.entry.links.key = Some(id.into());
        if !self.is_verbatim {
            self.entry.task.external_id.get_or_insert_with(|| id.into());
        }
    }

    pub fn state_of(&self, word: &str) -> Option<State> {
        self.options.status_of(word).map(State::Near).or_else(|| values::state(word))
    }

    /// The same for the value of a status field, which may go on with a comment.
    pub fn read_status(&self, text: &str) -> Option<State> {
        self.state_of(text).or_else(|| values::state_with_comment(text))
    }

    fn state(&mut self, field: Field, name: &str, text: &str) {
        let state = self.read_status(text);
        self.has_statuses = true;
        let (entry, status) = (&mut self.entry, state.and_then(State::status));
        entry.is_dropped |= status == Some(Status::Cancelled);
        match (field, state) {
            (Field::StatusCategory, _) => entry.category = status,
            (Field::Resolution, _) => {}
            (_, Some(State::Archived)) => entry.is_archived = true,
            (_, Some(State::Deleted)) => entry.is_deleted = true,
            (_, None) if entry.category.is_none() => {
                entry.has_unknown_status = true;
                self.warn_of(Warning::Status, text);
            }
            (_, Some(State::Held(reason))) => {
                entry.status = status;
                self.hold(reason);
            }
            _ => entry.status = status,
        }
        // The caller's word overrides the tracker's category.
        if field == Field::Status && self.options.status_of(text).is_some() {
            self.entry.category = None;
        }
        let is_our_word = text.eq_ignore_ascii_case(Status::Review.as_str());
        if !is_our_word && matches!(state, None | Some(State::Near(_) | State::Held(_))) {
            self.keep(name, text);
        }
    }

    fn list(&mut self, field: Field, text: &str) {
        let state = self.state_of(text);
        let may_end = field == Field::List || self.options.status_of(text).is_some();
        let hint = state.and_then(State::status).filter(|status| may_end || status.is_open());
        self.entry.hint = self.entry.hint.max(hint);
        self.has_statuses |= field == Field::List;
        match state {
            Some(State::Held(reason)) => self.hold(reason),
            None if field == Field::List => self.warn_of(Warning::List, text),
            _ => {}
        }
        let says_no_more = matches!(state, Some(State::Is(status)) if hint == Some(status));
        if !says_no_more && !["(no section)", "untitled section"].iter().any(|blank| blank.eq_ignore_ascii_case(text)) {
            self.entry.task.labels.push(text.into());
        }
    }

    fn priority(&mut self, name: &str, text: &str) {
        self.entry.priority = self.options.priority_of(text).or_else(|| values::priority(text));
        if self.entry.priority.is_none() {
            // 0 is the highest to some and none to others.
            let rank = values::id(text).parse().ok().filter(|rank| (1..=5).contains(rank));
            self.entry.priority = rank.map(values::priority_of_rank);
            self.warn_of(
                if self.entry.priority.is_some() { Warning::NumericPriority } else { Warning::Priority },
                text,
            );
            self.keep(name, text);
        }
    }

    fn recurrence(&mut self, name: &str, text: &str) {
        self.entry.task.recurrence = (text.len() <= limits::NAME_CHARS).then(|| values::recurrence(text)).flatten();
        if self.entry.task.recurrence.is_none() && values::flag(text) != Some(false) {
            self.warn_of(Warning::Recurrence, text);
            self.keep(name, text);
        }
    }

    fn ending(&mut self, field: Field, name: &str, text: &str) -> Parsed {
        let has_ended = match values::flag(text) {
            Some(flag) => {
                self.entry.is_ticked |= flag && field == Field::Completed;
                flag
            }
            None => {
                let time = self.time(name, text)?;
                self.entry.task.completed_at = self.entry.task.completed_at.or(time);
                time.is_some()
            }
        };
        self.entry.is_dropped |= has_ended && field == Field::Cancelled && self.entry.status.is_none();
        Ok(())
    }
}

fn work(text: &str) -> Option<Work> {
    let mut value = serde_json::from_str(head(text, limits::DESCRIPTION_CHARS)).ok()?;
    fields::drop_nul(&mut value);
    Work::parse(value).ok()?
}

/// Stored origins count these values as they count those that have no field.
fn is_part_of_context(field: Field, name: &str) -> bool {
    matches!(field, Field::Kind | Field::DeferUntil | Field::Held)
        || field == Field::Acceptance && fold(name) != "acceptancecriteria"
}

/// Such as `5b10ac8d82e05b22cc7d4ef5`, or a number, a colon and a UUID.
fn is_account_id(author: &str) -> bool {
    author.len() >= 24 && author.bytes().all(|byte| byte.is_ascii_hexdigit() || b":-".contains(&byte))
}
