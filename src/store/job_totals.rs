//! The jobs of all projects, in numbers.

use super::db::{Db, DbError};

#[derive(Clone, Copy, Default)]
pub struct JobTotals {
    pub active: i64,
    pub remaining_tasks: i64,
    pub oldest_age_seconds: i64,
    /// Completed, failed and cancelled since the first update.
    pub ended: [u64; 3],
    last_event: Option<i64>,
}

impl JobTotals {
    pub async fn update(&mut self, db: &Db) -> Result<(), DbError> {
        let sql = "
            SELECT * FROM (
                SELECT count(*), coalesce(sum(total - processed), 0)::bigint,
                    coalesce(extract(epoch FROM now() - min(created_at)), 0)::bigint
                FROM mcp_tasks.jobs WHERE status < 2
            ) active, (
                SELECT count(*) FILTER (WHERE status = 2), count(*) FILTER (WHERE status = 3),
                    count(*) FILTER (WHERE status = 4), (SELECT coalesce(max(event), 0) FROM mcp_tasks.jobs)
                FROM mcp_tasks.jobs WHERE event > $1
            ) ended";
        let row = db.conn().await?.one(sql, &[&self.last_event]).await?;
        *self = Self {
            active: row.get(0),
            remaining_tasks: row.get(1),
            oldest_age_seconds: row.get(2),
            ended: std::array::from_fn(|at| self.ended[at] + row.get::<_, i64>(3 + at).cast_unsigned()),
            last_event: row.get(6),
        };
        Ok(())
    }
}
