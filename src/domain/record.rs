//! A task with all that is stored about it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::calendar::Clock;
use super::claim::Claim;
use super::content::{FIELDS, derefs_to_content};
use super::project::Project;
use super::readiness::{Influence, Rank, Readiness, Standing};
use super::task::{Content, NewNote, NewTask, Status, Submission, Task, TaskId, Time, is_default};

/// The creator of each next occurrence of a recurring task.
pub const RECURRENCE: &str = "recurrence";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub id: TaskId,
    pub content: Content,
    pub parent: Option<TaskId>,
    /// Sorted. It keeps deleted blockers, so that restoring one brings its links back.
    pub blocked_by: Vec<TaskId>,
    /// It outlasts a change of status, and shows only while the task is open.
    pub needs_input: bool,
    pub submission: Submission,
    pub failures: i16,
    /// Its next occurrence has been made.
    pub recurred: bool,
    pub memory: Memory,
    /// `None` where this database created it.
    pub reference: Option<String>,
    pub external_id: Option<String>,
    /// Recognises the row when its file is imported again.
    pub origin: Option<Uuid>,
    pub created_by: String,
    pub created_at: Time,
    pub updated_at: Time,
    /// When this database last wrote it; an import keeps the file's own `updated_at`.
    pub changed_at: Time,
    pub completed_at: Option<Time>,
    pub version: i32,
    pub readiness: Readiness,
    // The rest is not in the task's own row.
    pub claim: Option<Claim>,
    pub is_deleted: bool,
    pub unread: Unread,
}
derefs_to_content!(Record);

/// What else was stored for a task when it was read, so that nothing is asked for that is not there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Unread {
    /// They can be large, so they are read only when needed.
    pub details: bool,
    pub notes: bool,
    pub children: bool,
    pub dependents: bool,
}

/// What the rules remember of a task. It is stored as JSON, here and in backups, so its names never change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    /// The status that it had when it was cancelled along with an ancestor.
    #[serde(skip_serializing_if = "is_default")]
    pub resumes_as: Option<Status>,
    /// The holders who lost it, and have not claimed it since.
    #[serde(skip_serializing_if = "is_default")]
    pub taken_back: Vec<TakenBack>,
    /// Who last held it without closing it.
    #[serde(skip_serializing_if = "is_default")]
    pub previous_holder: Option<Place>,
    /// Its `completed_at`, from a reopening until the next edit.
    #[serde(skip_serializing_if = "is_default")]
    pub was_completed_at: Option<Time>,
    #[serde(skip_serializing_if = "is_default")]
    pub next_occurrence: Option<TaskId>,
    /// The day of the month that its series began on, where a short month has moved it.
    #[serde(skip_serializing_if = "is_default")]
    pub series_day: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TakenBack {
    pub from: String,
    pub by: String,
}

/// An agent, and where it worked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Place {
    pub agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// A field that an edit has changed.
pub struct Difference {
    pub field: &'static str,
    pub before: Value,
    pub after: Value,
    pub defines_the_work: bool,
}

impl Record {
    /// It has no id or links yet. Its notes are stored apart.
    pub fn new(task: NewTask, agent: &str, now: Time) -> (Self, Vec<NewNote>) {
        let NewTask {
            content,
            external_id,
            reference,
            created_at,
            updated_at,
            completed_at,
            needs_input,
            submission,
            notes,
            origin,
        } = task;
        let record = Self {
            // A task that arrives finished has had its successor elsewhere.
            recurred: content.recurrence.is_some() && content.status == Status::Done,
            needs_input: needs_input && content.status.is_open(),
            content,
            submission,
            reference,
            external_id,
            origin: origin.map(Uuid::from_u128),
            created_by: agent.into(),
            created_at: created_at.unwrap_or(now),
            updated_at: updated_at.or(created_at).unwrap_or(now),
            changed_at: now,
            completed_at,
            version: 1,
            id: 0,
            parent: None,
            blocked_by: Vec::new(),
            failures: 0,
            memory: Memory::default(),
            readiness: Readiness::default(),
            claim: None,
            is_deleted: false,
            unread: Unread::default(),
        };
        (record, notes)
    }

    /// `tag` is this database's.
    pub fn ref_in(&self, tag: &str) -> String {
        self.reference.clone().unwrap_or_else(|| format!("{tag}-{}", self.id))
    }

    /// `blocked_by` is those of its blockers that are not deleted.
    pub fn into_task(self, project: &Project, tag: &str, blocked_by: Vec<TaskId>) -> Task {
        Task {
            id: self.id,
            reference: self.ref_in(tag),
            needs_input: self.waits_for_person(),
            content: self.content,
            parent: self.parent,
            blocked_by,
            submission: self.submission,
            project: project.name.to_string(),
            external_id: self.external_id,
            version: self.version,
            created_at: self.created_at,
            updated_at: self.updated_at,
            completed_at: self.completed_at,
            truncated: false,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.is_deleted && self.status.is_open()
    }

    pub fn waits_for_person(&self) -> bool {
        self.needs_input && self.status.is_open()
    }

    pub fn live_claim(&self) -> Option<&Claim> {
        self.claim.as_ref().filter(|claim| !claim.lapsed)
    }

    /// But for a running import, which hides its tasks.
    pub fn is_ready(&self) -> bool {
        let is_offered = self.status == Status::Todo || self.readiness.unclaimed_parent;
        is_offered && self.is_open() && self.readiness.is_free() && !self.needs_input
    }

    pub fn holds_paths(&self) -> bool {
        self.is_open() && !self.paths.is_empty() && (self.status == Status::Review || self.live_claim().is_some())
    }

    pub fn rank(&self) -> Rank {
        Rank::new(self.id, self.readiness.urgency, self.priority, self.due_date)
    }

    pub fn standing(&self, clock: Clock) -> Standing {
        Standing {
            is_claimed: self.live_claim().is_some(),
            is_occurrence: self.created_by == RECURRENCE && self.recurrence.is_some(),
            ..Standing::of(&self.content, clock)
        }
    }

    /// `None` for a deleted task.
    pub fn influence(&self, clock: Clock) -> Option<Influence> {
        (!self.is_deleted).then(|| self.readiness.influence(self.standing(clock)))
    }

    /// The fields that users see and that differ from `before`'s.
    pub fn differences(&self, before: &Self) -> Vec<Difference> {
        let plain = FIELDS.iter().filter(|field| field.differs(self, before)).map(|field| Difference {
            field: field.name,
            before: field.value(before),
            after: field.value(self),
            defines_the_work: field.defines_the_work(),
        });
        fn other<T: PartialEq + Serialize>(field: &'static str, before: &T, after: &T) -> Option<Difference> {
            (before != after).then(|| Difference {
                field,
                before: json!(before),
                after: json!(after),
                defines_the_work: false,
            })
        }
        let others = [
            other("parent", &before.parent, &self.parent),
            other("blockedBy", &before.blocked_by, &self.blocked_by),
            other("needsInput", &before.needs_input, &self.needs_input),
            other("approved", &before.submission.approved, &self.submission.approved),
        ];
        plain.chain(others.into_iter().flatten()).collect()
    }
}
