//! When a recurring task is due again.

use chrono::{Datelike, NaiveDate, NaiveTime, TimeZone};
use rrule::{Frequency, NWeekday, RRule, Tz, Unvalidated};

use super::text::quoted;

const SHORTHANDS: [&str; 4] = ["daily", "weekly", "monthly", "yearly"];

/// The next occurrence of a task.
#[derive(Debug, PartialEq)]
pub struct Occurrence {
    pub due_date: NaiveDate,
    /// The rule for the new task: a `COUNT` is one less.
    pub rule: String,
}

/// Checks a rule and returns its stored spelling.
pub fn normalise(text: &str) -> Result<String, String> {
    let lower = text.trim().to_lowercase();
    if SHORTHANDS.contains(&lower.as_str()) {
        return Ok(lower);
    }
    let upper = lower.to_uppercase();
    let rule = upper.strip_prefix("RRULE:").unwrap_or(&upper);
    let early = NaiveDate::default();
    match parse(rule, early).and_then(|parsed| parsed.validate(midnight(early)).map_err(|error| error.to_string())) {
        Ok(_) => Ok(rule.to_owned()),
        Err(reason) => Err(format!(
            "{} is not daily, weekly, monthly, yearly or an RRULE such as FREQ=WEEKLY;BYDAY=MO ({})",
            quoted(text),
            super::text::head(&reason, 120)
        )),
    }
}

/// The first occurrence after both the finished task's due date and today, so that finishing late
/// leaves no pile of overdue copies. `None` when the rule has run out.
pub fn next(rule: &str, due_date: Option<NaiveDate>, today: NaiveDate) -> Option<Occurrence> {
    let start = due_date.unwrap_or(today);
    let parsed = parse(rule, start).ok()?;
    let rule = match parsed.get_count() {
        None => rule.to_owned(),
        Some(0 | 1) => return None,
        Some(count) => rule.replace(&format!("COUNT={count}"), &format!("COUNT={}", count - 1)),
    };
    // COUNT counts tasks made, so occurrences that were skipped do not use it up.
    let dates = parsed.count(u32::MAX).build(midnight(start)).ok()?.limit();
    let after = start.max(today);
    let due_date = dates.into_iter().map(|time| time.date_naive()).find(|date| *date > after)?;
    (due_date.year() <= 9999).then_some(Occurrence { due_date, rule })
}

fn parse(rule: &str, start: NaiveDate) -> Result<RRule<Unvalidated>, String> {
    // A plain monthly or yearly task falls on the month's last day where its own is missing.
    let or_last_day = |rule: RRule<Unvalidated>| {
        let day = start.day() as i8;
        rule.by_month_day((day.min(28)..=day).collect()).by_set_pos(vec![-1])
    };
    let parsed = match rule {
        "daily" => RRule::new(Frequency::Daily),
        "weekly" => RRule::new(Frequency::Weekly).by_weekday(vec![NWeekday::Every(start.weekday())]),
        "monthly" => or_last_day(RRule::new(Frequency::Monthly)),
        "yearly" => {
            let month = chrono::Month::try_from(start.month() as u8).map_err(|error| error.to_string())?;
            or_last_day(RRule::new(Frequency::Yearly).by_month(&[month]))
        }
        _ => rule.parse().map_err(|error: rrule::RRuleError| error.to_string())?,
    };
    if matches!(parsed.get_freq(), Frequency::Hourly | Frequency::Minutely | Frequency::Secondly) {
        return Err("a task recurs at most once a day".into());
    }
    // Due dates are days: times of day would only multiply the dates to walk through.
    let parsed = parsed.by_hour(vec![]).by_minute(vec![]).by_second(vec![]);
    Ok(match parsed.get_until().map(|until| until.date_naive()) {
        Some(last_day) => parsed.until(midnight(last_day)),
        None => parsed,
    })
}

fn midnight(date: NaiveDate) -> chrono::DateTime<Tz> {
    Tz::UTC.from_utc_datetime(&date.and_time(NaiveTime::MIN))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(rule: &str, due: &str, today: &str) -> Option<(String, String)> {
        let rule = normalise(rule).unwrap();
        next(&rule, due.parse().ok(), today.parse().unwrap()).map(|next| (next.due_date.to_string(), next.rule))
    }

    #[test]
    fn the_next_date_follows_the_due_date_and_today() {
        for (rule, due, today, expected) in [
            ("Daily", "2027-03-01", "2027-02-01", "2027-03-02"),
            ("daily", "", "2027-02-01", "2027-02-02"),
            ("weekly", "2027-03-01", "2027-03-20", "2027-03-22"),
            ("monthly", "2027-01-31", "2027-01-31", "2027-02-28"),
            ("monthly", "2027-01-15", "2027-01-10", "2027-02-15"),
            ("yearly", "2028-02-29", "2028-02-29", "2029-02-28"),
            ("RRULE:freq=weekly;byday=MO,FR", "2027-03-01", "2027-03-01", "2027-03-05"),
            ("FREQ=DAILY;UNTIL=20270302", "2027-03-01", "2027-03-01", "2027-03-02"),
        ] {
            assert_eq!(after(rule, due, today).unwrap().0, expected, "{rule} from {due}");
        }
    }

    #[test]
    fn a_rule_runs_out() {
        assert_eq!(after("FREQ=DAILY;COUNT=2", "2027-03-01", "2027-03-09").unwrap().1, "FREQ=DAILY;COUNT=1");
        assert_eq!(after("FREQ=DAILY;COUNT=1", "2027-03-01", "2027-03-01"), None);
        assert_eq!(after("FREQ=DAILY;UNTIL=20270301T120000Z", "2027-03-01", "2027-03-01"), None);
        assert_eq!(after("FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30", "2027-03-01", "2027-03-01"), None);
    }

    #[test]
    fn other_text_is_refused() {
        for rule in ["sometimes", "FREQ=SECONDLY", "FREQ=DAILY;BYMONTH=13"] {
            assert!(normalise(rule).unwrap_err().contains(rule), "{rule}");
        }
    }
}
