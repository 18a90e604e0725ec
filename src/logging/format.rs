//! How an event is written. Both forms add the id of the call that is being served.

use std::fmt;

use chrono::{SecondsFormat, Utc};
use mcp_actors::CorrelationId;
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_serde::fields::AsMap;
use tracing_subscriber::field::RecordFields;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;

/// The current id, unless the event names one itself.
fn implied_id(fields: &impl RecordFields) -> Option<CorrelationId> {
    let current = CorrelationId::current()?;
    let mut is_named = false;
    fields.record(&mut |field: &Field, _: &dyn fmt::Debug| is_named |= field.name() == "correlation_id");
    (!is_named).then_some(current)
}

pub(super) struct TextFields;

impl<'w> FormatFields<'w> for TextFields {
    fn format_fields<R: RecordFields>(&self, mut writer: Writer<'w>, fields: R) -> fmt::Result {
        DefaultFields::new().format_fields(writer.by_ref(), &fields)?;
        implied_id(&fields).map_or(Ok(()), |id| write!(writer, " correlation_id={id}"))
    }
}

/// One flat JSON object on a line.
pub(super) struct JsonLine;

impl<S, N> FormatEvent<S, N> for JsonLine
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let time = Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true);
        let (level, target) = (event.metadata().level(), event.metadata().target());
        write!(line, r#"{{"timestamp":"{time}","level":"{level}","target":"{target}","pid":{}"#, std::process::id())?;
        if let Some(id) = implied_id(&event) {
            write!(line, r#","correlation_id":"{id}""#)?;
        }
        let fields = serde_json::to_string(&event.field_map()).map_err(|_| fmt::Error)?;
        match fields.trim_start_matches('{') {
            "}" => writeln!(line, "}}"),
            members => writeln!(line, ",{members}"),
        }
    }
}
