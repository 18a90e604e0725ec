//! Attendance: one record per student and day.

use chrono::NaiveDate;
use schemars::JsonSchema;
use serde::Serialize;

use super::db::Param;
use super::rows::Columns;
use super::{Caller, Result, Store};
use crate::domain::project::Project;
use crate::domain::task::Time;
use crate::domain::words::words;

words! {
    Presence {
        Present = 0 "present",
        Absent = 1 "absent",
        Late = 2 "late",
    }
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Mark {
    pub student_id: String,
    pub date: NaiveDate,
    pub status: Presence,
    pub marked_by: String,
    pub marked_at: Time,
}

/// Which records to read. Both days are included.
pub struct Selection {
    pub student: Option<String>,
    pub from: Option<NaiveDate>,
    pub to: Option<NaiveDate>,
    /// The day and student of the last record that the caller has seen.
    pub after: Option<(NaiveDate, String)>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Totals {
    present: i64,
    absent: i64,
    late: i64,
    total: i64,
}

impl Store {
    /// Gives the stored record, and the status that it replaced.
    pub async fn mark_attendance(
        &self,
        Caller { project, agent, .. }: Caller,
        student_id: String,
        date: NaiveDate,
        status: Presence,
    ) -> Result<(Mark, Option<Presence>)> {
        let sql = "
            INSERT INTO mcp_tasks.attendance AS a (project, student, day, status, marked_by, marked_at)
            VALUES ($1, $2, $3, $4, $5, now())
            ON CONFLICT (project, student, day) DO UPDATE
            SET replaced = a.status, status = $4, marked_by = $5, marked_at = now()
            RETURNING marked_at, replaced";
        let db = self.db.clone();
        let write = async move {
            let tx = db.conn().await?.begin().await?;
            let row = tx.one(sql, &[&project.key, &student_id, &date, &status.code(), &agent]).await?;
            tx.commit().await?;
            Ok((Mark { student_id, date, status, marked_by: agent, marked_at: row.get(0) }, row.get(1)))
        };
        self.writers.run(write).await
    }

    /// Up to `limit` records by day and student, and the totals of the whole selection.
    pub async fn attendance(&self, project: &Project, wanted: &Selection, limit: i64) -> Result<(Vec<Mark>, Totals)> {
        // Two texts, so that each has a plan with its own index.
        let student = if wanted.student.is_some() { "student = $2" } else { "$2::text IS NULL" };
        let selected = format!(
            "FROM mcp_tasks.attendance WHERE project = $1 AND {student}
             AND day BETWEEN coalesce($3, '-infinity'::date) AND coalesce($4, 'infinity'::date)"
        );
        let records = format!(
            "SELECT student, day, status, marked_by, marked_at {selected}
             AND (day, student) > (coalesce($5, '-infinity'::date), coalesce($6, '')) ORDER BY day, student LIMIT $7"
        );
        let totals = format!(
            "SELECT count(*) FILTER (WHERE status = 0), count(*) FILTER (WHERE status = 1),
                    count(*) FILTER (WHERE status = 2), count(*) {selected}"
        );
        let (after_day, after_student) = wanted.after.clone().unzip();
        let params: [&dyn Param; 7] =
            [&project.key, &wanted.student, &wanted.from, &wanted.to, &after_day, &after_student, &limit];

        let tx = self.db.conn().await?.snapshot().await?;
        let (rows, sums) = (tx.rows(&records, &params).await?, tx.one(&totals, &params[..4]).await?);
        let marks = rows.iter().map(Columns::of).map(|mut row| Mark {
            student_id: row.take(),
            date: row.take(),
            status: row.take(),
            marked_by: row.take(),
            marked_at: row.take(),
        });
        Ok((
            marks.collect(),
            Totals { present: sums.get(0), absent: sums.get(1), late: sums.get(2), total: sums.get(3) },
        ))
    }
}
