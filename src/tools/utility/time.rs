//! Time zones and the time in them.

use chrono::{FixedOffset, Utc};
use chrono_tz::{TZ_VARIANTS, Tz};
use itertools::Itertools;
use mcp_actors::ToolError;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Answer;
use crate::domain::text::quoted;
use crate::settings::Settings;

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// Part of the name, in any letter case, such as europe or new york. Default: all
    filter: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Zone {
    /// An IANA name such as Asia/Tokyo, or an offset such as +05:30. Default: the server's
    timezone: Option<String>,
}

pub fn zones(_: &Settings, Filter { filter }: Filter) -> Answer {
    let filter = filter.unwrap_or_default();
    let names = containing(&filter).map(Tz::name).sorted().join("\n");
    Ok(if names.is_empty() { format!("No time zone's name contains {}.", quoted(&filter)) } else { names })
}

pub fn now(settings: &Settings, Zone { timezone }: Zone) -> Answer {
    let given = timezone.as_deref().map(str::trim).filter(|name| !name.is_empty()).unwrap_or(settings.timezone.name());
    let (local, name) = match containing(given).find(|zone| zone.name().eq_ignore_ascii_case(given)) {
        Some(zone) => (Utc::now().with_timezone(&zone).naive_local(), zone.name()),
        None => (Utc::now().with_timezone(&offset(given).ok_or_else(|| unknown(given))?).naive_local(), given),
    };
    Ok(format!("{} ({name})", local.format("%Y-%m-%d %H:%M:%S")))
}

fn containing(part: &str) -> impl Iterator<Item = Tz> {
    let part = part.trim().to_lowercase().replace(' ', "_");
    TZ_VARIANTS.into_iter().filter(move |zone| zone.name().to_lowercase().contains(&part))
}

/// `+05:30`, `-08`, `UTC+8` or `GMT-3:30`.
fn offset(given: &str) -> Option<FixedOffset> {
    let (sign, clock) = given.trim_start_matches("UTC").trim_start_matches("GMT").split_at_checked(1)?;
    let (hours, minutes) = clock.split_once(':').unwrap_or((clock, "00"));
    let written = format!("{sign}{hours:0>2}:{minutes}");
    // chrono ignores whatever follows an offset.
    written.parse().ok().filter(|_| written.len() == "+00:00".len() && !hours.is_empty())
}

fn unknown(given: &str) -> ToolError {
    let advice = match containing(given).next() {
        Some(zone) => format!("Did you mean {zone}?"),
        None => "list_timezones gives the names.".to_owned(),
    };
    ToolError::validation(format!("{} is not a time zone. {advice}", quoted(given)))
}
