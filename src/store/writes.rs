//! Writes to one project, joined into few statements. Each statement wakes both PostgreSQL and this process, which
//! costs more than a small write does.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use itertools::Itertools;

use super::db::{Conn, DbError, Param};
use super::sql::Params;
use super::values::{RowWriter, Values};

/// The writes of one statement run in no fixed order, and do not see each other. `$1` is the project.
pub struct Writes {
    project: i64,
    earlier: Vec<(String, Params)>,
    /// The statement so far, and how many writes it has.
    sql: String,
    writes: usize,
    calls: Vec<String>,
    params: Params,
}

impl Writes {
    pub fn to(project: i64) -> Self {
        Self {
            project,
            earlier: Vec::new(),
            sql: String::new(),
            writes: 0,
            calls: Vec::new(),
            params: Params::of(project),
        }
    }

    /// Returns its placeholder.
    pub fn bind(&mut self, value: impl Param + Send + 'static) -> String {
        self.params.bind(value)
    }

    pub fn values<T>(&mut self, rows: &[T], put: impl Fn(&mut RowWriter, &T)) -> Values {
        Values::bind(&mut self.params, rows, put)
    }

    /// Adds `rows`, if there are any, to one of the project's tables.
    pub fn insert<T>(&mut self, table: &str, rows: &[T], put: impl Fn(&mut RowWriter, &T)) {
        if !rows.is_empty() {
            let Values { from, columns } = self.values(rows, put);
            self.add(&format!("INSERT INTO mcp_tasks.{table} (project, {columns}) SELECT $1, * FROM {from}"));
        }
    }

    /// Adds an `INSERT`, `UPDATE` or `DELETE`, and returns the name of the rows that it returns.
    pub fn add(&mut self, sql: &str) -> String {
        let (name, before) = (format!("write_{}", self.writes), if self.writes == 0 { "WITH " } else { ", " });
        self.sql.extend([before, &name, " AS (", sql, ")"]);
        self.writes += 1;
        name
    }

    /// Adds the call of a function.
    pub fn call(&mut self, expression: String) {
        self.calls.push(expression);
    }

    /// The writes that follow will see the earlier ones.
    pub fn end_statement(&mut self) {
        if std::mem::take(&mut self.writes) == 0 && self.calls.is_empty() {
            return;
        }
        let sql = std::mem::take(&mut self.sql) + " SELECT " + &self.calls.drain(..).join(", ");
        self.earlier.push((sql, std::mem::replace(&mut self.params, Params::of(self.project))));
    }

    /// Sends everything when it is first polled.
    pub fn send(mut self, tx: &Conn) -> Statement<'_> {
        self.end_statement();
        let run =
            |(sql, params): (String, Params)| async move { tx.execute(&sql, &params.all()).await.map(drop) }.boxed();
        pipeline(self.earlier.into_iter().map(run).collect()).boxed()
    }
}

pub type Statement<'a> = BoxFuture<'a, Result<(), DbError>>;

/// Sends all of `statements` at once, in order.
pub async fn pipeline(statements: Vec<Statement<'_>>) -> Result<(), DbError> {
    // `try_join_all` polls a longer list in no fixed order.
    let mut running = statements.into_iter().map(Some).collect_vec();
    std::future::poll_fn(|context| {
        for slot in &mut running {
            if let Some(std::task::Poll::Ready(outcome)) = slot.as_mut().map(|statement| statement.poll_unpin(context))
            {
                *slot = None;
                outcome?;
            }
        }
        if running.iter().all(Option::is_none) { std::task::Poll::Ready(Ok(())) } else { std::task::Poll::Pending }
    })
    .await
}
