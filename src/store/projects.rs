//! Projects as a whole: their settings and repositories, and moving or removing their rows.

use std::ops::Range;

use itertools::Itertools;

use super::Result;
use super::bookkeeping::{Bookkeeping, COUNTS, counts_of, use_project};
use super::db::{Conn, Db, Row};
use super::sql::{INDEXER_LOCK, IS_ACTIVE_JOB, LOCKS, REPOSITORIES_LOCK, each_task, found_by, only_column, sql};
use super::writes::Writes;
use crate::domain::counts::Counts;
use crate::domain::project::{Project, Repository};
use crate::domain::task::{Status, TaskId};

pub struct ProjectState {
    pub name: String,
    pub counts: Counts,
    pub review: bool,
}

/// Those that have tasks or a setting, by name.
pub async fn list(conn: &Conn) -> Result<Vec<ProjectState>> {
    let sql = sql!(
        "SELECT p.name, p.review AS needs_review, c.* FROM mcp_tasks.projects p,
             LATERAL (SELECT {COUNTS} FROM mcp_tasks.counts WHERE project = p.id) c
         WHERE p.review OR c.todo + c.in_progress + c.review + c.done + c.cancelled > 0 ORDER BY p.name"
    );
    let state =
        |row: &Row| ProjectState { name: row.get("name"), counts: counts_of(row), review: row.get("needs_review") };
    Ok(conn.rows(sql, &[]).await?.iter().map(state).collect())
}

async fn store(tx: &Conn, project: &Project) -> Result<()> {
    let mut writes = Writes::to(project.key);
    use_project(&mut writes, project);
    Ok(writes.send(tx).await?)
}

pub async fn set_review(tx: &Conn, project: &Project, review: bool) -> Result<()> {
    store(tx, project).await?;
    tx.execute("UPDATE mcp_tasks.projects SET review = $2 WHERE id = $1", &[&project.key, &review]).await?;
    Ok(())
}

/// For a read that has found nothing: refuses a name that the project no longer has.
pub async fn check_name(conn: &Conn, project: &Project) -> Result<()> {
    let sql = "SELECT mcp_tasks.use_project($1, $2) FROM mcp_tasks.projects WHERE id = $1 AND renamed_to IS NOT NULL";
    conn.execute(sql, &[&project.key, &&*project.name]).await?;
    Ok(())
}

pub struct Bound {
    pub name: String,
    /// The project is also known by a first commit.
    pub has_commit: bool,
}

pub async fn of_mark(conn: &Conn, mark: &str) -> Result<Option<Bound>> {
    let sql = "SELECT p.name, EXISTS (SELECT FROM mcp_tasks.repositories WHERE project = p.id AND mark LIKE 'commit:%') AS has_commit
               FROM mcp_tasks.projects p WHERE p.id = (SELECT project FROM mcp_tasks.repositories WHERE mark = $1)";
    Ok(conn.opt(sql, &[&mark]).await?.map(|row| Bound { name: row.get("name"), has_commit: row.get("has_commit") }))
}

/// The project of the first of `marks` that is known.
async fn of_marks(conn: &Conn, marks: &[String]) -> Result<Option<String>> {
    let sql = "SELECT (SELECT name FROM mcp_tasks.projects WHERE id = r.project)
               FROM unnest($1::text[]) WITH ORDINALITY m (mark, place) JOIN mcp_tasks.repositories r USING (mark)
               ORDER BY place LIMIT 1";
    Ok(only_column::<Option<String>>(conn.rows(sql, &[&marks]).await?).pop().flatten())
}

/// Ties all the marks of `repository` to its project. One that has none gets the project of its name, or if that is
/// another repository's, the first of `name-2`, `name-3` and so on that is not.
pub async fn bind(db: &Db, repository: &Repository, marks: &[String]) -> Result<Project> {
    let tx = db.conn().await?.begin_with(sql!("SELECT pg_advisory_xact_lock({LOCKS}, {REPOSITORIES_LOCK})")).await?;
    let mut name = of_marks(&tx, marks).await?;
    for candidate in repository.names() {
        if name.is_some() {
            break;
        }
        let sql = "SELECT EXISTS (SELECT FROM mcp_tasks.repositories WHERE project = $1)
                       OR EXISTS (SELECT FROM mcp_tasks.projects WHERE id = $1 AND renamed_to IS NOT NULL) AS is_taken";
        let project = Project::named(&candidate).map_err(mcp_actors::ToolError::validation)?;
        name = (!tx.one(sql, &[&project.key]).await?.get::<_, bool>("is_taken")).then_some(candidate);
    }
    let project = Project::named(&name.unwrap_or_default()).map_err(mcp_actors::ToolError::validation)?;
    store(&tx, &project).await?;
    let sql = "INSERT INTO mcp_tasks.repositories (mark, project) SELECT unnest($1::text[]), $2 ON CONFLICT DO NOTHING";
    tx.execute(sql, &[&marks, &project.key]).await?;
    tx.commit().await?;
    Ok(project)
}

/// Each table with rows of a project. The catalogue has them, so that a new one cannot be forgotten.
async fn tables(tx: &Conn) -> Result<Vec<String>> {
    let sql = "SELECT c.oid::regclass::text FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attname = 'project'
               WHERE c.relnamespace = 'mcp_tasks'::regnamespace AND c.relkind = 'r' ORDER BY c.relname = 'counts', c.relname";
    Ok(only_column(tx.rows(sql, &[]).await?))
}

/// What a project holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Contents {
    pub tasks: i64,
    pub deleted_tasks: i64,
    pub notes: i64,
    pub claims: i64,
    pub attendance: i64,
    pub running_imports: i64,
}

/// `None` if there is no such project.
pub async fn contents(conn: &Conn, project: &Project) -> Result<Option<Contents>> {
    let sql = sql!(
        "SELECT {}, (SELECT count(*) FROM mcp_tasks.claims WHERE project = $1 AND NOT lapsed) AS claims,
             (SELECT count(*) FROM mcp_tasks.jobs j WHERE project = $1 AND {IS_ACTIVE_JOB}) AS running_imports
         FROM mcp_tasks.projects WHERE id = $1",
        ["tasks", "deleted_tasks", "notes", "attendance"]
            .map(|table| format!("(SELECT count(*) FROM mcp_tasks.{table} WHERE project = $1) AS {table}"))
            .join(", ")
    );
    Ok(conn.opt(sql, &[&project.key]).await?.map(|row| Contents {
        tasks: row.get("tasks"),
        deleted_tasks: row.get("deleted_tasks"),
        notes: row.get("notes"),
        claims: row.get("claims"),
        attendance: row.get("attendance"),
        running_imports: row.get("running_imports"),
    }))
}

/// Deletes all of a project for good. Hold its lock.
pub async fn remove(tx: &Conn, project: &Project) -> Result<()> {
    tx.execute(sql!("SELECT pg_advisory_xact_lock({LOCKS}, {INDEXER_LOCK})"), &[]).await?;
    for table in tables(tx).await? {
        tx.execute(&format!("DELETE FROM {table} WHERE project = $1"), &[&project.key]).await?;
    }
    tx.execute("DELETE FROM mcp_tasks.projects WHERE id = $1 OR renamed_to = $2", &[&project.key, &&*project.name])
        .await?;
    Ok(())
}

/// Gives all rows of `from` to `to`, which is empty. Hold the lock of `from`.
pub async fn rename(tx: &Conn, from: &Project, to: &Project) -> Result<()> {
    let (old_name, new_name) = (&*from.name, &*to.name);
    // The repositories that had the new name keep it, and now share the project.
    let sql = "DELETE FROM mcp_tasks.repositories WHERE project = $1 RETURNING mark";
    let marks: Vec<String> = only_column(tx.rows(sql, &[&to.key]).await?);
    tx.execute(
        "UPDATE mcp_tasks.projects SET renamed_to = NULL WHERE renamed_to = $1 AND id = $2",
        &[&old_name, &to.key],
    )
    .await?;
    remove(tx, to).await?;
    let sql =
        "INSERT INTO mcp_tasks.projects (id, name, review) SELECT $2, $3, review FROM mcp_tasks.projects WHERE id = $1";
    tx.execute(sql, &[&from.key, &to.key, &new_name]).await?;
    let sql = "UPDATE mcp_tasks.projects SET renamed_to = $3, review = false WHERE id = $1 OR renamed_to = $2";
    tx.execute(sql, &[&from.key, &old_name, &new_name]).await?;
    for table in tables(tx).await? {
        tx.execute(&format!("UPDATE {table} SET project = $2 WHERE project = $1"), &[&from.key, &to.key]).await?;
    }
    tx.execute("INSERT INTO mcp_tasks.repositories (mark, project) SELECT unnest($1::text[]), $2", &[&marks, &to.key])
        .await?;
    let sql = "UPDATE mcp_tasks.keys SET projects = array_replace(projects, $1, $2) WHERE $1 = ANY(projects)";
    tx.execute(sql, &[&old_name, &new_name]).await?;
    Ok(())
}

/// The first of `ids` that `project` has too, as after adopting one database twice.
pub async fn first_taken(tx: &Conn, project: &Project, ids: &[TaskId]) -> Result<Option<TaskId>> {
    let sql = sql!(
        "SELECT t.id FROM {} UNION ALL SELECT t.id FROM {} LIMIT 1",
        each_task("tasks", "$2::bigint[]"),
        each_task("deleted_tasks", "$2::bigint[]")
    );
    Ok(only_column(tx.rows(sql, &[&project.key, &ids]).await?).pop())
}

/// Moves tasks that have no link to any other. To `to` they are as new ones, so it needs no lock.
pub async fn move_tasks(
    tx: &Conn,
    from: &Project,
    to: &Project,
    ids: &[TaskId],
    notification: &str,
    left_behind: &mut Bookkeeping,
) -> Result<()> {
    let params = [&from.key as _, &to.key as _, &ids as _];
    let moving = |table, condition| found_by(table, condition, "$3::bigint[]");
    let sql = format!(
        "UPDATE mcp_tasks.tasks SET project = $2, lane = NULL, in_bulk = false WHERE {} RETURNING status",
        moving("tasks", "id = wanted")
    );
    let arrived: Counts = only_column(tx.rows(&sql, &params).await?).into_iter().map(|status| (status, 1)).collect();
    for (table, rows) in [
        ("notes", moving("notes", "task = wanted")),
        ("history", moving("history", "task = wanted")),
        // `IS TRUE` has the ids hashed once, and not searched or joined for each link.
        ("links", moving("links", "blocker = wanted") + " AND (task IN (SELECT unnest($3::bigint[]))) IS TRUE"),
        // A heartbeat may change a claim meanwhile.
        ("claims", "project = $1 AND task = ANY($3)".into()),
    ] {
        tx.execute(&format!("UPDATE mcp_tasks.{table} SET project = $2 WHERE {rows}"), &params).await?;
    }
    // So that an import of their file there knows them.
    let sql = "INSERT INTO mcp_tasks.source_ranges (project, source, first_id, last_id)
               SELECT $2, source, first_id, last_id FROM mcp_tasks.source_ranges
               WHERE project = $1 AND EXISTS (SELECT FROM unnest($3::bigint[]) id WHERE id BETWEEN first_id AND last_id)
               ON CONFLICT DO NOTHING";
    tx.execute(sql, &params).await?;

    let mut books = Bookkeeping::default();
    Status::ALL.iter().for_each(|status| left_behind.counts.add(*status, -arrived.of(*status)));
    books.counts = arrived;
    for run in runs(ids) {
        books.index(run.clone());
        left_behind.unindex(run);
    }
    books.record(tx, to, Some(notification)).await?;
    Ok(())
}

fn runs(ids: &[TaskId]) -> Vec<Range<TaskId>> {
    let sorted = ids.iter().copied().sorted().collect_vec();
    sorted.chunk_by(|one, next| one + 1 == *next).map(|run| run[0]..run[run.len() - 1] + 1).collect()
}
