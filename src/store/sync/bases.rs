//! Each task as it was when it last agreed with GitHub, or with its row in a file.

use std::collections::HashMap;

use itertools::Itertools;
use mcp_actors::ToolError;

use super::remotes::Remote;
use crate::domain::merge::Bases;
use crate::store::db::Conn;
use crate::store::sql::{found_by, sql};
use crate::store::{Result, Store};

pub async fn read(conn: &Conn, remote: &Remote, refs: &[String]) -> Result<HashMap<String, Bases>> {
    let sql = sql!(
        "SELECT ref, bases FROM mcp_tasks.sync_bases WHERE {}",
        found_by("sync_bases", "remote = $2 AND ref = wanted", "$3::text[]")
    );
    let rows = conn.rows(sql, &[&remote.project.key, &remote.name, &refs]).await?;
    let bases = rows.iter().map(|row| Ok((row.get("ref"), serde_json::from_str(row.get("bases"))?)));
    bases.try_collect().map_err(|error: serde_json::Error| ToolError::internal(error))
}

pub async fn save(conn: &Conn, remote: &Remote, bases: &[(&str, &Bases)]) -> Result<()> {
    let sql = "INSERT INTO mcp_tasks.sync_bases (project, remote, ref, bases) SELECT $1, $2, * FROM unnest($3::text[], $4::text[])
               ON CONFLICT (project, remote, ref) DO UPDATE SET bases = excluded.bases";
    let refs = bases.iter().map(|(reference, _)| *reference).collect_vec();
    let texts: Vec<_> =
        bases.iter().map(|(_, bases)| serde_json::to_string(bases)).try_collect().map_err(ToolError::internal)?;
    Ok(conn.execute(sql, &[&remote.project.key, &remote.name, &refs, &texts]).await.map(drop)?)
}

impl Store {
    pub async fn sync_bases(&self, remote: &Remote, refs: &[String]) -> Result<HashMap<String, Bases>> {
        read(&self.db.conn().await?, remote, refs).await
    }

    pub async fn save_sync_bases(&self, remote: &Remote, reference: &str, bases: &Bases) -> Result<()> {
        save(&self.db.conn().await?, remote, &[(reference, bases)]).await
    }
}
