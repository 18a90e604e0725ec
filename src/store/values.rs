//! Rows that a statement takes from this process.
//!
//! One or two are parameters, which PostgreSQL takes in soonest. More are one JSON list, so that a statement does not
//! need a plan for each number of rows.

use std::error::Error;
use std::io::Write;

use bytes::BytesMut;
use itertools::Itertools;
use serde::Serialize;
use tokio_postgres::types::{IsNull, ToSql, Type, to_sql_checked};

use super::db::Param;
use super::sql::Params;

const MOST_ROWS_AS_PARAMETERS: usize = 2;

/// A `FROM` item named `r`.
pub struct Values {
    pub from: String,
    /// The names of its columns, as a list.
    pub columns: String,
}

/// Takes the columns of each row, always the same ones and in the same order.
pub struct RowWriter<'a> {
    params: &'a mut Params,
    is_json: bool,
    /// The JSON, or the placeholders.
    text: Vec<u8>,
    columns: Vec<(&'static str, Type)>,
    /// How many columns the current row has so far.
    written: usize,
}

impl RowWriter<'_> {
    pub fn put(&mut self, column: &'static str, value: impl Param + Serialize) -> &mut Self {
        if self.written == self.columns.len() {
            self.columns.push((column, value.sql_type()));
        }
        if self.written > 0 {
            self.text.push(b',');
        }
        self.written += 1;
        if self.is_json {
            self.text.extend([b"\"", column.as_bytes(), b"\":"].into_iter().flatten());
            serde_json::to_writer(&mut self.text, &value).expect("a row is plain data");
        } else {
            write!(self.text, "${}", self.params.push(Encoded::of(&value))).expect("memory takes any write");
        }
        self
    }

    fn finish(self) -> Values {
        let rows = String::from_utf8(self.text).expect("JSON and placeholders are text");
        let columns = self.columns.iter().map(|(name, _)| name).join(", ");
        let from = if self.is_json {
            let definitions = self.columns.iter().map(|(name, kind)| format!("{name} {}", kind.name())).join(", ");
            format!("json_to_recordset({}::json) r ({definitions})", self.params.bind(format!("[{rows}]")))
        } else {
            format!("(VALUES {rows}) r ({columns})")
        };
        Values { from, columns }
    }
}

impl Values {
    /// There must be a row.
    pub fn bind<T>(params: &mut Params, rows: &[T], put: impl Fn(&mut RowWriter, &T)) -> Self {
        let is_json = rows.len() > MOST_ROWS_AS_PARAMETERS;
        let (open, close) = if is_json { (b'{', b'}') } else { (b'(', b')') };
        let mut writer =
            RowWriter { params, is_json, text: Vec::with_capacity(128), columns: Vec::with_capacity(32), written: 0 };
        for row in rows {
            writer.text.push(open);
            writer.written = 0;
            put(&mut writer, row);
            writer.text.extend([close, b',']);
        }
        writer.text.pop();
        writer.finish()
    }
}

/// A parameter that no longer borrows its value.
#[derive(Debug)]
struct Encoded {
    kind: Type,
    /// `None` for `NULL`.
    bytes: Option<BytesMut>,
}

impl Encoded {
    fn of(value: &dyn Param) -> Self {
        let (kind, mut bytes) = (value.sql_type(), BytesMut::new());
        let is_null = value.as_sql().to_sql_checked(&kind, &mut bytes).expect("a checked value fits its column");
        Self { kind, bytes: matches!(is_null, IsNull::No).then_some(bytes) }
    }
}

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(bytes) = &self.bytes else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl Param for Encoded {
    fn sql_type(&self) -> Type {
        self.kind.clone()
    }

    fn as_sql(&self) -> &(dyn ToSql + Sync) {
        self
    }
}
