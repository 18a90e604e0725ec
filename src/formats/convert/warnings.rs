//! What was repaired, one line for each kind, so that a common one cannot crowd out a rare one.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Location;
use crate::domain::limits;
use crate::domain::text::{counted, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warning {
    SecondParent,
    MissingBlocker,
    SharedTitle,
    RepeatedId,
    RoundedId,
    Untitled,
    Status,
    List,
    Priority,
    NumericPriority,
    Date,
    Recurrence,
    LongTitle,
    LongDescription,
    LongText,
    LongList,
    Nul,
    Unmapped,
}

impl Warning {
    fn what_was_done(self) -> &'static str {
        match self {
            Self::SecondParent => "Left out a second parent, and kept its name in details",
            Self::MissingBlocker => {
                "Deferred a task whose blocker is missing or cancelled, as its own tool would not offer it"
            }
            Self::SharedTitle => "A link names a title that several rows have, and goes to the nearest above",
            Self::RepeatedId => "An id is repeated; each row became a task, and links go to the first",
            Self::RoundedId => "A spreadsheet has rounded an id, so the row is known by its content",
            Self::Untitled => "Gave a title to an item that had none",
            Self::Status => {
                "Kept an unknown status in details, and took the task as open unless it has a completion date; the \
                 argument values (--value), such as DONE=word or TODO=word, says what it means"
            }
            Self::List => {
                "Took a list whose name is no known status as a label; if it is a status, say which with the argument \
                 values (--value), such as DONE=name"
            }
            Self::Priority => {
                "Kept an unknown priority in details, and took it as MEDIUM; the argument \
                 values (--value), such as HIGH=word, says what it means"
            }
            Self::NumericPriority => {
                "Read a numeric priority as 1 HIGH, 2 MEDIUM, 3 or more LOW; the argument \
                 values (--value), such as URGENT=5, changes that"
            }
            Self::Date => "Kept in details what is not a whole date",
            Self::Recurrence => "Kept in details a repetition that could not be read",
            Self::LongTitle => "Cut a title at 255 characters; all of it is in details",
            Self::LongDescription => "Cut a description at 2,000 characters; all of it is in details",
            Self::LongText => "Text over 256 KiB goes on in notes",
            Self::LongList => "Moved labels, paths, criteria or a name that are over the limits to details",
            Self::Nul => "Dropped a NUL character",
            Self::Unmapped => "Kept in details what has no field here",
        }
    }

    fn examples(self) -> usize {
        match self {
            Self::SecondParent | Self::Status | Self::List | Self::Unmapped => limits::REPORTED,
            _ => 3,
        }
    }
}

#[derive(Default)]
struct Occurrences {
    count: usize,
    examples: Vec<(String, Location)>,
    has_more: bool,
}

#[derive(Default)]
pub struct Warnings(BTreeMap<Warning, Occurrences>);

impl Warnings {
    pub fn add(&mut self, warning: Warning, example: &str, location: &Location) {
        let seen = self.0.entry(warning).or_default();
        seen.count += 1;
        let is_known = || warning != Warning::SecondParent && seen.examples.iter().any(|(known, _)| known == example);
        if seen.has_more || is_known() {
            return;
        }
        seen.has_more = seen.examples.len() == warning.examples();
        if !seen.has_more {
            seen.examples.push((example.to_owned(), location.clone()));
        }
    }

    pub fn has(&self, warning: Warning) -> bool {
        self.0.contains_key(&warning)
    }

    pub fn into_lines(self) -> impl Iterator<Item = String> {
        self.0.into_iter().map(|(warning, Occurrences { count, examples, has_more })| {
            let shown = examples.iter().map(|(example, location)| match warning {
                Warning::Unmapped => quoted(example),
                _ => format!("{} ({location})", quoted(example)),
            });
            let shown = shown.chain(has_more.then(|| "…".to_owned())).join(", ");
            format!("{} ({}): {shown}", warning.what_was_done(), counted(count, "time"))
        })
    }
}
