//! `requestKey`: a repeated write returns its first result and changes nothing.

use std::borrow::Cow;
use std::fmt::Debug;

use mcp_actors::ToolError;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_128;

use super::db::Conn;
use super::{Caller, Result};
use crate::domain::text::quoted;

#[derive(Clone, Debug)]
pub struct RequestKey {
    project: i64,
    shown: String,
    key: Uuid,
    fingerprint: Uuid,
}

/// The result of a write, or of the write that it repeats.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Once<T> {
    First(T),
    Repeat(Box<RawValue>),
}

impl<T> Once<T> {
    /// The result of a write that had no key, and so repeats nothing.
    pub fn first(self) -> Result<T> {
        match self {
            Self::First(result) => Ok(result),
            Self::Repeat(_) => Err(ToolError::internal("a write without a request key was taken for a repeat")),
        }
    }
}

impl<T: JsonSchema> JsonSchema for Once<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

fn hash(value: impl Debug) -> Uuid {
    Uuid::from_u128(xxh3_128(format!("{value:?}").as_bytes()))
}

impl RequestKey {
    /// Keys are apart per project, credential and `scope`. `request` is what a repeat must share with the first.
    pub fn new(key: Option<&str>, caller: &Caller, scope: impl Debug, request: impl Debug) -> Option<Self> {
        key.filter(|key| !key.is_empty()).map(|key| Self {
            project: caller.project.key,
            shown: quoted(key),
            key: hash((&caller.principal, scope, key)),
            fingerprint: hash(request),
        })
    }

    /// Takes the key for `tx`, or waits for whoever has it and returns their result.
    ///
    /// Commit before passing that on: after a crash, the first write may be one that no synchronous standby has yet.
    pub async fn recall(&self, tx: &Conn) -> Result<Option<Box<RawValue>>> {
        let take = "INSERT INTO mcp_tasks.request_keys AS k (project, key, fingerprint) VALUES ($1, $2, $3)
                    ON CONFLICT (project, key) DO UPDATE SET result = k.result RETURNING fingerprint, result";
        let row = tx.one(take, &[&self.project, &self.key, &self.fingerprint]).await?;
        if row.get::<_, Uuid>(0) != self.fingerprint {
            return Err(ToolError::conflict(format!(
                "requestKey {} was used for a different request, and this one was not stored; send it with a new key.",
                self.shown
            )));
        }
        row.get::<_, Option<String>>(1).map(RawValue::from_string).transpose().map_err(ToolError::internal)
    }

    pub async fn remember(&self, tx: &Conn, result: &(impl Serialize + Sync)) -> Result<()> {
        let result = serde_json::to_string(result).map_err(ToolError::internal)?;
        let sql = "UPDATE mcp_tasks.request_keys SET result = $3 WHERE project = $1 AND key = $2";
        tx.execute(sql, &[&self.project, &self.key, &result]).await?;
        Ok(())
    }
}
