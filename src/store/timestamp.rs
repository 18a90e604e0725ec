//! Times as PostgreSQL counts and spells them.

use std::error::Error;

use bytes::BytesMut;
use chrono::Datelike;
use serde::{Serialize, Serializer};
use tokio_postgres::types::{IsNull, ToSql, Type, accepts, to_sql_checked};

use super::db::SqlType;
use crate::domain::task::Time;

/// Since the year 2000.
pub type Microseconds = i64;
const YEAR_2000: i64 = 946_684_800_000_000;

pub fn microseconds(time: Time) -> Microseconds {
    time.timestamp_micros() - YEAR_2000
}

pub fn from_microseconds(time: Microseconds) -> Time {
    Time::from_timestamp_micros(time + YEAR_2000).unwrap_or_default()
}

/// A time that may come from a file. It is stored the same whether it travels in binary or in JSON.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp(pub Time);

impl SqlType for Timestamp {
    const TYPE: Type = Type::TIMESTAMPTZ;
    const ARRAY: Type = Type::TIMESTAMPTZ_ARRAY;
}

impl ToSql for Timestamp {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        microseconds(self.0).to_sql(kind, out)
    }

    accepts!(TIMESTAMPTZ);
    to_sql_checked!();
}

/// PostgreSQL would round a finer time, and refuses the sign that chrono gives a year before 0 or after 9999.
impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let time = from_microseconds(microseconds(self.0));
        let (is_common_era, year) = time.year_ce();
        let (month, day, clock, era) = (time.month(), time.day(), time.time(), if is_common_era { "" } else { " BC" });
        out.collect_str(&format_args!("{year:04}-{month:02}-{day:02} {clock}+00{era}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_has_a_time_as_postgresql_prints_it() {
        for (time, printed) in [
            ("2027-01-31T09:30:00.123456999Z", "2027-01-31 09:30:00.123456+00"),
            ("+10000-01-01T00:00:00Z", "10000-01-01 00:00:00+00"),
            ("0000-02-29T23:59:59Z", "0001-02-29 23:59:59+00 BC"),
        ] {
            assert_eq!(serde_json::json!(Timestamp(time.parse().unwrap())), printed);
        }
    }
}
