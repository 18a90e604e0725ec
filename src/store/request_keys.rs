//! `requestKey`: a repeated write returns its first result and changes nothing.

use serde::Serialize;
use serde_json::Value;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::db::{Conn, DbError};
use super::values::Values;
use super::writes::Writes;
use crate::domain::caller::Caller;
use crate::domain::text::quoted;

#[derive(Clone, Debug)]
pub struct RequestKey {
    project: i64,
    shown: String,
    pub id: Uuid,
    fingerprint: Uuid,
}

/// What the first use of a key has stored.
#[derive(Clone, Debug)]
pub struct FirstUse {
    /// `None` matches any request.
    fingerprint: Option<Uuid>,
    /// As JSON.
    result: String,
}

/// What keeps one tool's keys apart from another's, and for some tools one agent's from another's.
pub enum Namespace<'a> {
    Tool(&'a str),
    Agent { tool: &'a str, agent: &'a str },
}

impl<'a> From<&'a str> for Namespace<'a> {
    fn from(tool: &'a str) -> Self {
        Self::Tool(tool)
    }
}

fn hash(text: &str) -> Uuid {
    Uuid::from_u128(xxh3_128(text.as_bytes()))
}

/// Without the members that say nothing and in the order of their names, so that a new field changes no fingerprint.
fn canonical(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(canonical),
        Value::Object(members) => {
            members.values_mut().for_each(canonical);
            let is_empty = |value: &Value| {
                value.as_array().is_some_and(Vec::is_empty)
                    || value.as_object().is_some_and(|members| members.is_empty())
            };
            members.retain(|_, value| !(value.is_null() || *value == false || is_empty(value)));
            members.sort_keys();
        }
        _ => {}
    }
}

impl RequestKey {
    /// Keys are apart per project, credential and `namespace`. `request` is what a repeat must share with the first.
    pub fn new<'a>(
        key: Option<&str>,
        caller: &Caller,
        namespace: impl Into<Namespace<'a>>,
        request: impl Serialize,
    ) -> Option<Self> {
        let key = key.filter(|key| !key.is_empty())?;
        // This spelling is stored, as a hash.
        let namespace = match namespace.into() {
            Namespace::Tool(tool) => format!("{tool:?}"),
            Namespace::Agent { tool, agent } => format!("({tool:?}, {agent:?})"),
        };
        let mut request = serde_json::to_value(request).expect("a request is plain data");
        canonical(&mut request);
        Some(Self {
            project: caller.project.key,
            shown: quoted(key),
            id: hash(&format!("({:?}, {namespace}, {key:?})", caller.principal)),
            fingerprint: hash(&request.to_string()),
        })
    }

    pub fn used_for(&self, result: String) -> FirstUse {
        FirstUse { fingerprint: Some(self.fingerprint), result }
    }

    /// The result to give again, or the key as a message shows it if it was used for another request.
    pub fn repeat<'a>(&'a self, first: &'a FirstUse) -> Result<&'a str, KeyReused> {
        match first.fingerprint.is_none_or(|fingerprint| fingerprint == self.fingerprint) {
            true => Ok(&first.result),
            false => Err(KeyReused(self.shown.clone())),
        }
    }

    /// For a write that holds no project's lock: takes the key for `tx`, or waits for whoever has it.
    pub async fn take(&self, tx: &Conn) -> Result<Option<FirstUse>, DbError> {
        let sql = "INSERT INTO mcp_tasks.request_keys AS k (project, key, fingerprint) VALUES ($1, $2, $3)
                   ON CONFLICT (project, key) DO UPDATE SET result = k.result RETURNING fingerprint, result";
        Ok(first_use(&tx.one(sql, &[&self.project, &self.id, &self.fingerprint]).await?))
    }
}

pub struct KeyReused(String);

impl From<KeyReused> for mcp_actors::ToolError {
    fn from(KeyReused(key): KeyReused) -> Self {
        Self::conflict(format!(
            "requestKey {key} was used for a different request, and this one was not stored; send it with a new key."
        ))
    }
}

fn first_use(row: &tokio_postgres::Row) -> Option<FirstUse> {
    Some(FirstUse { fingerprint: row.get("fingerprint"), result: row.get::<_, Option<String>>("result")? })
}

pub async fn look_up(tx: &Conn, project: i64, keys: &[Uuid]) -> Result<Vec<(Uuid, FirstUse)>, DbError> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let sql = "SELECT k.* FROM unnest($2::uuid[]) wanted (key), LATERAL (
                   SELECT key, fingerprint, result FROM mcp_tasks.request_keys WHERE project = $1 AND key = wanted.key OFFSET 0
               ) k";
    let rows = tx.rows(sql, &[&project, &keys]).await?;
    Ok(rows.iter().filter_map(|row| Some((row.get("key"), first_use(row)?))).collect())
}

/// A repeat writes its key again, and commits before it answers: after a crash, the first write may be one that no
/// synchronous standby has yet.
pub fn remember(writes: &mut Writes, uses: Vec<(Uuid, FirstUse)>) {
    if uses.is_empty() {
        return;
    }
    let Values { from, columns } = writes.values(&uses, |row, (key, FirstUse { fingerprint, result })| {
        row.put("key", key).put("fingerprint", fingerprint).put("result", result);
    });
    writes.add(&format!(
        "INSERT INTO mcp_tasks.request_keys (project, {columns}) SELECT $1, * FROM {from}
         ON CONFLICT (project, key) DO UPDATE SET result = excluded.result"
    ));
}
