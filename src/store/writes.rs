//! Writes to one project, joined into few statements. Each statement wakes both PostgreSQL and this process, which
//! costs more than a small write does.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use itertools::Itertools;
use serde::Serialize;

use super::db::{Conn, DbError, Param};
use super::sql::Params;

/// The writes of one statement run in no fixed order, and do not see each other. `$1` is the project.
pub struct Writes {
    pub project: i64,
    earlier: Vec<(String, Params)>,
    parts: Vec<String>,
    calls: Vec<String>,
    params: Params,
}

impl Writes {
    pub fn to(project: i64) -> Self {
        Self { project, earlier: Vec::new(), parts: Vec::new(), calls: Vec::new(), params: Params::of(project) }
    }

    /// Returns its placeholder.
    pub fn bind(&mut self, value: impl Param + Send + 'static) -> String {
        self.params.bind(value)
    }

    pub fn bind_json(&mut self, rows: &impl Serialize) -> String {
        self.bind(serde_json::to_string(rows).expect("rows are plain data")) + "::json"
    }

    /// Adds an `INSERT`, `UPDATE` or `DELETE`, and returns the name of the rows that it returns.
    pub fn add(&mut self, sql: &str) -> String {
        let name = format!("write_{}", self.parts.len());
        self.parts.push(format!("{name} AS ({sql})"));
        name
    }

    /// Adds the call of a function.
    pub fn call(&mut self, expression: String) {
        self.calls.push(expression);
    }

    /// The writes that follow will see the earlier ones.
    pub fn end_statement(&mut self) {
        if self.parts.is_empty() && self.calls.is_empty() {
            return;
        }
        let with = if self.parts.is_empty() { "" } else { "WITH" };
        let sql = format!("{with} {} SELECT {}", self.parts.drain(..).format(", "), self.calls.drain(..).format(", "));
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
