//! Tasks finished per day, and what is overdue.

use chrono::{Days, NaiveDate};
use chrono_tz::Tz;
use serde::Serialize;

use super::cards::Card;
use super::{COUNT_CAP, Reader};
use crate::domain::task::Time;
use crate::store::Result;
use crate::store::rows::firsts;

const DAYS: usize = 30;

#[derive(Debug, Serialize)]
pub struct DayCount {
    pub date: NaiveDate,
    pub count: i64,
}

/// Open tasks by how late they are: up to 7 days, up to 30, and more.
#[derive(Debug, Serialize)]
pub struct Overdue {
    pub week: i64,
    pub month: i64,
    pub older: i64,
    /// Those that have been overdue longest.
    pub tasks: Vec<Card>,
}

impl Reader<'_> {
    /// The last 30 days in `zone`, ending with `today`.
    pub async fn finished_per_day(self, today: NaiveDate, zone: Tz) -> Result<Vec<DayCount>> {
        let sql = "
            SELECT (SELECT count(*) FROM (
                SELECT FROM mcp_tasks.tasks
                WHERE project = $1 AND completed_at >= day.start AND completed_at < day.stop AND status + 0 = 2
                ORDER BY completed_at LIMIT $4) t)
            FROM unnest($2::timestamptz[], $3::timestamptz[]) WITH ORDINALITY day (start, stop, place) ORDER BY place";
        let days: Vec<NaiveDate> = (today - Days::new(DAYS as u64 - 1)).iter_days().take(DAYS + 1).collect();
        let starts: Vec<Time> = days.iter().map(|day| start_of(*day, zone)).collect();
        let rows = self.conn.rows(sql, &[&self.project.key, &&starts[..DAYS], &&starts[1..], &COUNT_CAP]).await?;
        Ok(days.into_iter().zip(firsts(rows)).map(|(date, count)| DayCount { date, count }).collect())
    }

    pub async fn overdue(self, today: NaiveDate) -> Result<Overdue> {
        let bands = "
            SELECT least(sum((SELECT count(*) FROM (
                SELECT FROM mcp_tasks.tasks
                WHERE project = $1 AND status = open.status AND due_date >= band.start AND due_date < band.stop
                ORDER BY due_date LIMIT $3) t))::bigint, $3)
            FROM (VALUES ($2 - 7, $2), ($2 - 30, $2 - 7), ('-infinity'::date, $2 - 30)) band (start, stop),
                 (VALUES (0::smallint), (1::smallint)) open (status)
            GROUP BY band.stop ORDER BY band.stop DESC";
        let longest = "
            SELECT t.id FROM (VALUES (0::smallint), (1::smallint)) open (status), LATERAL (
                SELECT id, due_date FROM mcp_tasks.tasks
                WHERE project = $1 AND status = open.status AND due_date < $2 ORDER BY due_date LIMIT $3
            ) t ORDER BY t.due_date, t.id LIMIT $3";
        let counts: Vec<i64> = firsts(self.conn.rows(bands, &[&self.project.key, &today, &COUNT_CAP]).await?);
        let ids = firsts(self.conn.rows(longest, &[&self.project.key, &today, &self.limit]).await?);
        Ok(Overdue { week: counts[0], month: counts[1], older: counts[2], tasks: self.cards(&ids).await? })
    }
}

/// Where the clocks go forward at midnight, a day starts at one.
fn start_of(day: NaiveDate, zone: Tz) -> Time {
    let hours = (0..).map(|hour| day.and_time(chrono::NaiveTime::MIN) + chrono::TimeDelta::hours(hour));
    let mut moments = hours.filter_map(|time| time.and_local_timezone(zone).earliest());
    moments.next().expect("the hours never end").to_utc()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_with_no_midnight_starts_at_its_first_hour() {
        let start = |day: &str| start_of(day.parse().unwrap(), Tz::America__Santiago).to_rfc3339();
        assert_eq!(start("2024-09-07"), "2024-09-07T04:00:00+00:00");
        assert_eq!(start("2024-09-08"), "2024-09-08T04:00:00+00:00");
        assert_eq!(start("2024-09-09"), "2024-09-09T03:00:00+00:00");
    }
}
