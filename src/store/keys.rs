//! Named keys. Only a key's hash is stored.

use chrono::{DateTime, Utc};
use mcp_actors::Access;
use sha2::{Digest, Sha256};

use super::db::{Conn, DbError, Row};

/// A key has 244 random bits, so a slow hash would add nothing.
pub type KeyHash = [u8; 32];

pub fn hash(key: &str) -> KeyHash {
    Sha256::digest(key).into()
}

pub const LEVELS: [Access; 3] = [Access::Read, Access::Write, Access::Admin];

/// A name that this binary does not know grants the least.
pub fn access_named(name: &str) -> Access {
    LEVELS.into_iter().find(|level| level.as_str() == name).unwrap_or(Access::Read)
}

pub struct Key {
    pub name: String,
    pub access: Access,
    /// `None` means all.
    pub projects: Option<Vec<String>>,
    pub created_at: DateTime<Utc>,
    pub revoked_at: Option<DateTime<Utc>>,
}

impl From<Row> for Key {
    fn from(row: Row) -> Self {
        Self {
            name: row.get("name"),
            access: access_named(row.get("access")),
            projects: row.get("projects"),
            created_at: row.get("created_at"),
            revoked_at: row.get("revoked_at"),
        }
    }
}

/// `None` if a key in force has this name.
pub async fn create(
    conn: &Conn,
    hash: &KeyHash,
    name: &str,
    access: Access,
    projects: Option<&[String]>,
) -> Result<Option<Key>, DbError> {
    let sql = "INSERT INTO mcp_tasks.keys (hash, name, access, projects) VALUES ($1, $2, $3, $4)
               ON CONFLICT DO NOTHING RETURNING *";
    Ok(conn.opt(sql, &[&&hash[..], &name, &access.as_str(), &projects]).await?.map(Key::from))
}

pub async fn list(conn: &Conn) -> Result<Vec<Key>, DbError> {
    let rows = conn.rows("SELECT * FROM mcp_tasks.keys ORDER BY name, created_at", &[]).await?;
    Ok(rows.into_iter().map(Key::from).collect())
}

/// Whether a key in force had this name.
pub async fn revoke(conn: &Conn, name: &str) -> Result<bool, DbError> {
    let sql = "UPDATE mcp_tasks.keys SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL";
    Ok(conn.execute(sql, &[&name]).await? > 0)
}

/// Those of `hashes` whose keys are in force.
pub async fn in_force(conn: &Conn, hashes: &[KeyHash]) -> Result<Vec<(KeyHash, Key)>, DbError> {
    let sql = "SELECT * FROM mcp_tasks.keys WHERE hash = ANY ($1) AND revoked_at IS NULL";
    let hashes: Vec<&[u8]> = hashes.iter().map(|hash| &hash[..]).collect();
    let rows = conn.rows(sql, &[&hashes]).await?;
    Ok(rows.into_iter().filter_map(|row| Some((row.get::<_, &[u8]>("hash").try_into().ok()?, row.into()))).collect())
}
