//! What a caller can say about a file.

use chrono_tz::Tz;

use super::intake::names::{ASSIGNABLE, Field, fold};
use crate::domain::text::quoted;
use crate::domain::words::words;

words! {
    DateOrder {
        DayFirst = 0 "DMY",
        MonthFirst = 1 "MDY",
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// For a file that is not UTF-8 and has no byte order mark.
    pub encoding: Option<String>,
    pub date_order: Option<DateOrder>,
    pub sheet: Option<String>,
    /// Columns whose meaning the caller gave.
    pub columns: Vec<(Field, String)>,
    /// For times that name no zone.
    pub timezone: Tz,
    /// Rows without ids match only rows that were imported under the same name.
    pub source: String,
}

/// Reads `title=Aufgabe` and the like.
pub fn assignments(columns: &[String]) -> Result<Vec<(Field, String)>, String> {
    let read = |assignment: &String| {
        let field_of = |name: &str| ASSIGNABLE.iter().find(|(known, _)| fold(known) == fold(name));
        let found = assignment.split_once('=').and_then(|(name, column)| Some((field_of(name)?.1, column.to_owned())));
        found.ok_or_else(|| {
            let fields: Vec<&str> = ASSIGNABLE.iter().map(|(name, _)| *name).collect();
            format!("columns: {} is not FIELD=COLUMN, where FIELD is one of {}", quoted(assignment), fields.join(", "))
        })
    };
    columns.iter().map(read).collect()
}
