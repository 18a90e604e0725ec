//! Taskwarrior: what `task export` prints.

use super::Skip;
use super::intake::names::{COMMON, Field, Mapping};
use super::intake::{Done, Intake};
use super::objects;
use crate::domain::task::Status;

const KEYS: Mapping = &[
    (Field::Title, "description"),
    (Field::Id, "uuid"),
    (Field::Comment, "annotations"),
    (Field::DueInstant, "due"),
    (Field::Label, "project"),
    (Field::Created, "entry"),
    (Field::Completed, "end"),
    // Taskwarrior has made the occurrences already; `parent` is their template.
    (Field::Other, "parent|recur"),
    (Field::Ignored, "id|urgency|mask|imask"),
];

pub fn read(intake: &mut Intake) -> Done {
    let names = intake.names(&[KEYS, COMMON]);
    objects::each(intake, |intake, task| {
        match task["status"].as_str() {
            Some("deleted") => intake.skip(Skip::Deleted),
            Some("recurring") => intake.skip(Skip::NotATask),
            _ => {
                objects::put_all(intake, &names, task)?;
                if task.get("start").is_some() && intake.entry.status == Some(Status::Todo) {
                    intake.entry.status = Some(Status::InProgress);
                }
                intake.finish()?;
            }
        }
        Ok(())
    })
}
