//! What a commit tells the feed and the claims that wait.

use serde::{Deserialize, Serialize};

use super::task::TaskId;

const LISTED_IDS: usize = 100;
/// More changes than this are told as one.
const LISTED_CHANGES: usize = 24;

/// The data of a `tasks-changed` event.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TasksChanged {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub project: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub action: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// Left out when there are many, or they are unknown.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<TaskId>,
}

impl TasksChanged {
    pub fn new(action: &str, agent: &str, ids: impl Iterator<Item = TaskId>) -> Self {
        let count = ids.size_hint().0;
        let ids = if count > LISTED_IDS { Vec::new() } else { ids.collect() };
        Self { project: String::new(), action: action.into(), agent: agent.into(), count: Some(count), ids }
    }

    fn absorb(&mut self, other: Self) {
        for (own, others) in [(&mut self.action, other.action), (&mut self.agent, other.agent)] {
            if *own != others {
                own.clear();
            }
        }
        let is_listed = !(self.ids.is_empty() || other.ids.is_empty());
        let repeated = other.ids.iter().filter(|id| self.ids.contains(id)).count();
        self.count = self.count.zip(other.count).map(|(own, others)| own + others - repeated);
        match is_listed && self.count <= Some(LISTED_IDS) {
            true => other.ids.into_iter().for_each(|id| self.ids.extend((!self.ids.contains(&id)).then_some(id))),
            false => self.ids.clear(),
        }
    }
}

/// The work that has become claimable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Offers {
    #[default]
    None,
    /// Perhaps these tasks, and no other.
    Tasks(Vec<TaskId>),
    Any,
}

impl Offers {
    pub fn of(ids: impl Iterator<Item = TaskId>) -> Self {
        match ids.take(LISTED_IDS + 1).collect::<Vec<_>>() {
            ids if ids.is_empty() => Self::None,
            ids if ids.len() > LISTED_IDS => Self::Any,
            ids => Self::Tasks(ids),
        }
    }

    pub fn add(&mut self, other: Self) {
        *self = match (std::mem::take(self), other) {
            (Self::Tasks(own), Self::Tasks(others)) => Self::of(own.into_iter().chain(others)),
            (Self::None, only) | (only, Self::None) => only,
            _ => Self::Any,
        };
    }
}

/// One or more commits to a project.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Announcement {
    pub project: String,
    pub changes: Vec<TasksChanged>,
    pub offers: Offers,
    /// Its sender commits so often that it is gathering the next changes.
    pub is_busy: bool,
}

impl Announcement {
    pub fn new(project: &str) -> Self {
        Self { project: project.into(), ..Self::default() }
    }

    /// Says that anything in the project may have changed.
    pub fn of_anything(project: &str) -> Self {
        Self { changes: vec![TasksChanged::default()], offers: Offers::Any, ..Self::new(project) }
    }

    pub fn add(&mut self, change: TasksChanged) {
        let is_alike = |own: &&mut TasksChanged| (&own.action, &own.agent) == (&change.action, &change.agent);
        match self.changes.iter_mut().find(is_alike) {
            Some(own) => own.absorb(change),
            None => self.changes.push(change),
        }
        if self.changes.len() > LISTED_CHANGES {
            self.condense();
        }
    }

    pub fn has_news(&self) -> bool {
        !self.changes.is_empty() || self.offers != Offers::None
    }

    pub fn merge(&mut self, other: Self) {
        other.changes.into_iter().for_each(|change| self.add(change));
        self.offers.add(other.offers);
    }

    /// Makes one change of all.
    pub fn condense(&mut self) {
        let all = self.changes.drain(..).reduce(|mut all, change| {
            all.absorb(change);
            all
        });
        self.changes.extend(all);
    }
}
