//! Binary `COPY` data in one buffer. The driver's own writer sends it 4 KiB at a time.

use bytes::{BufMut, BytesMut};
use tokio_postgres::types::{IsNull, ToSql, Type};

use super::Result;
use super::db::Conn;

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

/// Appends one field, with its length, to a row.
pub fn put_field(row: &mut BytesMut, value: impl ToSql, kind: &Type) {
    let start = row.len();
    row.put_i32(-1);
    if let IsNull::No = value.to_sql(kind, row).expect("a checked value fits its column") {
        let length = (row.len() - start - 4) as i32;
        row[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }
}

/// Rows for one table.
pub struct Copy {
    /// `table (column, ...)`
    target: String,
    columns: i16,
    data: BytesMut,
}

impl Copy {
    pub fn new(target: &str) -> Self {
        Self { target: target.into(), columns: target.split(',').count() as i16, data: BytesMut::from(HEADER) }
    }

    pub fn is_for(&self, target: &str) -> bool {
        self.target == target
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.data.reserve(bytes);
    }

    pub fn row(&mut self) -> &mut Self {
        self.data.put_i16(self.columns);
        self
    }

    pub fn field(&mut self, value: impl ToSql, kind: &Type) -> &mut Self {
        put_field(&mut self.data, value, kind);
        self
    }

    /// Fields that [`put_field`] wrote earlier.
    pub fn fields(&mut self, encoded: &[u8]) -> &mut Self {
        self.data.put_slice(encoded);
        self
    }

    /// The current row, for [`put_field`].
    pub fn buffer(&mut self) -> &mut BytesMut {
        &mut self.data
    }

    pub async fn send(mut self, tx: &Conn) -> Result<()> {
        if self.data.len() > HEADER.len() {
            self.data.put_i16(-1);
            tx.copy_in(&format!("COPY mcp_tasks.{} FROM STDIN (FORMAT binary)", self.target), self.data.freeze())
                .await?;
        }
        Ok(())
    }
}
