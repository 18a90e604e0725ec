//! The dashboard's sessions. Nothing stored here lets anyone in without the browser's secret.

use super::Result;
use super::db::Db;
use crate::domain::task::Time;

/// Beyond this, signing in with a key ends its oldest session.
const SESSIONS_OF_A_KEY: i64 = 100;

pub struct SignIn {
    pub id: Vec<u8>,
    pub sealed_key: Vec<u8>,
    /// The principal whose sessions it is counted among.
    pub owner: String,
    /// The sign-in link that it came from.
    pub link: Option<Vec<u8>>,
    pub expires_at: Time,
}

/// False if its link has been used.
pub async fn create(db: &Db, SignIn { id, sealed_key, owner, link, expires_at }: SignIn) -> Result<bool> {
    let sql = "
        WITH tidied AS (
            DELETE FROM mcp_tasks.sign_ins WHERE expires_at < now() OR id IN (
                SELECT id FROM mcp_tasks.sign_ins WHERE owner = $3 AND link IS NULL
                ORDER BY expires_at DESC OFFSET $6 - 1)
        )
        INSERT INTO mcp_tasks.sign_ins (id, sealed_key, owner, link, expires_at)
        VALUES ($1, $2, $3, $4, $5) ON CONFLICT (link) DO NOTHING";
    Ok(db.conn().await?.execute(sql, &[&id, &sealed_key, &owner, &link, &expires_at, &SESSIONS_OF_A_KEY]).await? == 1)
}

pub async fn sealed_key(db: &Db, id: &[u8]) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT sealed_key FROM mcp_tasks.sign_ins WHERE id = $1 AND expires_at > now()";
    Ok(db.conn().await?.opt(sql, &[&id]).await?.and_then(|row| row.get(0)))
}

/// The row stays until it expires, so that its link stays used.
pub async fn end(db: &Db, id: &[u8]) -> Result<()> {
    db.conn().await?.execute("UPDATE mcp_tasks.sign_ins SET sealed_key = NULL WHERE id = $1", &[&id]).await?;
    Ok(())
}
