//! What an operator wants to know about the database in use.

use super::{Db, DbError, SCHEMA_VERSION};

pub struct Facts {
    pub server_version: String,
    pub schema_version: i32,
    /// It is no standby, and this binary is new enough for its schema.
    pub may_write: bool,
    /// `None` behind a pooler, where PostgreSQL sees only the pooler's connection.
    pub is_encrypted: Option<bool>,
    pub is_pooled: bool,
}

impl Db {
    pub async fn facts(&self) -> Result<Facts, DbError> {
        let conn = self.conn().await?;
        let sql = "SELECT split_part(current_setting('server_version'), ' ', 1), version,
                          oldest_writer <= $1 AND current_setting('transaction_read_only') = 'off',
                          (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())
                   FROM mcp_tasks.schema_version";
        let row = conn.one(sql, &[&(SCHEMA_VERSION as i32)]).await?;
        Ok(Facts {
            server_version: row.get(0),
            schema_version: row.get(1),
            may_write: row.get(2),
            is_encrypted: if conn.is_direct() { row.get(3) } else { None },
            is_pooled: !conn.is_direct(),
        })
    }
}
