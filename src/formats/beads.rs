//! Beads: `.beads/issues.jsonl`, and what `bd list --json` prints.

use serde_json::Value;

use super::Skip;
use super::intake::names::{COMMON, Field, Mapping};
use super::intake::{Done, Intake, values};
use super::objects::{self, items, text};

const KEYS: Mapping = &[
    (Field::Chapter, "design|acceptance_criteria|notes"),
    (Field::Other, "owner"),
    (Field::Ignored, "priority|dependencies|parent|_type|content_hash|dependency_count|dependent_count|comment_count"),
];

pub fn read(intake: &mut Intake) -> Done {
    let names = intake.names(&[KEYS, COMMON]);
    objects::each(intake, |intake, issue| {
        if issue.get("_schema").is_some() || issue.get("_type").is_some_and(|kind| kind != "issue") {
            intake.skip(Skip::NotATask);
            return Ok(());
        }
        if issue["status"] == "tombstone" {
            intake.skip(Skip::Deleted);
            return Ok(());
        }
        match issue["priority"].as_u64() {
            Some(rank) => intake.entry.priority = Some(values::priority_of_rank(rank.min(9) as u8)),
            None => objects::put(intake, Field::Priority, "priority", &issue["priority"])?,
        }
        objects::put_all(intake, &names, issue)?;
        items(&issue["dependencies"]).iter().try_for_each(|dependency| link(intake, dependency))?;
        if let Some(parent) = issue["parent"].as_str().filter(|parent| !parent.is_empty()) {
            intake.parent(parent);
        }
        intake.finish()
    })
}

fn link(intake: &mut Intake, dependency: &Value) -> Done {
    // `bd show` lists the other issue itself.
    let target = text(dependency.get("depends_on_id").or(dependency.get("id")).unwrap_or(dependency));
    match dependency["type"].as_str().or(dependency["dependency_type"].as_str()).unwrap_or("blocks") {
        "blocks" | "blocked-by" | "" => intake.entry.links.blocked_by.push(target.into()),
        "parent-child" => intake.parent(&target),
        kind => intake.put(Field::Other, kind, &target)?,
    }
    Ok(())
}
