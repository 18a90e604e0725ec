//! Turns the names in a call's or file's links into tasks.

use mcp_actors::ToolError;
use serde::{Deserialize, Serialize};
use string_interner::symbol::SymbolU32;
use string_interner::{DefaultStringInterner, Symbol};

use super::draft::Faults;
use super::graph::{Graph, Node};
use super::limits;
use super::readiness::{self, Readiness, Standing, Standings};
use super::task::{Links, TaskId};
use super::text::quoted;
use super::warnings::Warnings;

/// What to do with a link that leads nowhere or round in a circle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    /// A number may mean a stored task; anything else is refused.
    Call,
    /// Refuse it.
    OwnFile,
    /// Leave it out and name it.
    ForeignFile,
    /// Refuse it, but for a blocker that closes a cycle. 0.1.0 could store one, and its data must open.
    Backup,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Target {
    /// By its place among the new tasks.
    New(Node),
    Stored(TaskId),
}

impl Target {
    pub fn id(self, first_id: TaskId) -> TaskId {
        match self {
            Self::New(node) => first_id + TaskId::from(node),
            Self::Stored(id) => id,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Relation {
    Parent,
    BlockedBy,
}

/// A link between a new task and a stored one. Only the database can check it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LateLink {
    pub task: Target,
    pub relation: Relation,
    pub other: Target,
}

/// A row: a new task's [`Node`], or with this bit the place of a stored task in `known`.
type Row = u32;
const KNOWN: Row = 1 << 31;
const NOBODY: Row = Row::MAX;
const SEVERAL: Row = Row::MAX - 1;

#[derive(Clone, Copy)]
enum Field {
    Parent,
    BlockedBy,
    Blocks,
}

#[derive(Default)]
pub struct Planner {
    names: DefaultStringInterner,
    /// For each name, the row that has it as its key, and as its id.
    owners: Vec<[Row; 2]>,
    repeated_keys: Vec<(Row, SymbolU32)>,
    references: Vec<(Row, Field, SymbolU32)>,
    tasks: Standings,
    known: Vec<TaskId>,
}

/// The links among new tasks, free of cycles, and those that reach stored tasks.
#[derive(Debug, Default)]
pub struct Plan {
    pub graph: Graph,
    /// Empty if no task has a link.
    readiness: Vec<Readiness>,
    pub late_links: Vec<LateLink>,
}

impl Plan {
    /// No new task has a link to another, or anything else that holds it up.
    pub fn is_plain(&self) -> bool {
        self.readiness.is_empty()
    }

    /// As far as the links among the new tasks decide it.
    pub fn readiness(&self, node: Node) -> Readiness {
        self.readiness.get(node as usize).copied().unwrap_or_default()
    }
}

impl Planner {
    pub fn add(&mut self, links: &Links, task: Standing) {
        self.add_row(self.tasks.count() as Row, links);
        self.tasks.push(task);
    }

    /// A row that an earlier import stored as task `id`. Its links to and from new rows count.
    pub fn add_known(&mut self, links: &Links, id: TaskId) {
        self.add_row(KNOWN | self.known.len() as Row, links);
        self.known.push(id);
    }

    fn add_row(&mut self, row: Row, links: &Links) {
        if let Some(key) = &links.key {
            let name = self.intern(key);
            match &mut self.owners[name.to_usize()][0] {
                owner @ &mut NOBODY => *owner = row,
                _ => self.repeated_keys.push((row, name)),
            }
        }
        if let Some(id) = &links.id {
            let name = self.intern(id);
            let owner = &mut self.owners[name.to_usize()][1];
            *owner = if *owner == NOBODY { row } else { SEVERAL };
        }
        let fields = [
            (Field::Parent, links.parent.as_slice()),
            (Field::BlockedBy, &links.blocked_by),
            (Field::Blocks, &links.blocks),
        ];
        for (field, names) in fields {
            for name in names {
                let name = self.intern(name);
                self.references.push((row, field, name));
            }
        }
    }

    fn intern(&mut self, name: &str) -> SymbolU32 {
        let symbol = self.names.get_or_intern(name);
        self.owners.resize(self.names.len(), [NOBODY; 2]);
        symbol
    }

    fn text(&self, name: SymbolU32) -> &str {
        self.names.resolve(name).unwrap_or_default()
    }

    fn target(&self, row: Row) -> Target {
        if row & KNOWN == 0 { Target::New(row) } else { Target::Stored(self.known[(row & !KNOWN) as usize]) }
    }

    fn look_up(&self, name: SymbolU32, policy: Policy) -> Result<Target, &'static str> {
        match self.owners[name.to_usize()] {
            [NOBODY, NOBODY] if policy == Policy::Call => self
                .text(name)
                .trim()
                .trim_start_matches('#')
                .parse()
                .map(Target::Stored)
                .or(Err("is no key in this call; name a stored task by its id")),
            [NOBODY, NOBODY] => Err("is not in this file"),
            [NOBODY, SEVERAL] => Err("is the id of several tasks"),
            [NOBODY, row] | [row, _] => Ok(self.target(row)),
        }
    }

    /// How a message names a new task. Slow, so only for the few messages that are shown.
    fn name_of(&self, node: Node) -> String {
        let owned_as = |kind: usize| self.owners.iter().position(|owners| owners[kind] == node);
        match owned_as(0).or_else(|| owned_as(1)).and_then(SymbolU32::try_from_usize) {
            Some(name) => quoted(self.text(name)),
            None => format!("the task at index {node}"),
        }
    }

    pub fn resolve(mut self, policy: Policy, warnings: &mut Warnings) -> Result<Plan, ToolError> {
        let mut faults = Faults::default();
        let references = std::mem::take(&mut self.references);
        let mut report = |is_repaired: bool, node: Node, describe: &dyn Fn() -> String| {
            if is_repaired {
                warnings.add_with(|| format!("Left out of {}: {}", self.name_of(node), describe()));
            } else if !faults.is_full() {
                faults.add(node as usize, &[describe()]);
            }
        };
        let mut reject = |node, describe: &dyn Fn() -> String| report(policy == Policy::ForeignFile, node, describe);
        for &(row, key) in self.repeated_keys.iter().filter(|_| policy != Policy::ForeignFile) {
            reject(row & !KNOWN, &|| format!("key: {} is already the key of another task", quoted(self.text(key))));
        }

        let (mut parents, mut blockers, mut late_links) = (Vec::new(), Vec::new(), Vec::new());
        let mut blocker_counts = vec![0u16; if references.is_empty() { 0 } else { self.tasks.count() }];
        for (row, field, name) in references {
            let (this, found) = (self.target(row), self.look_up(name, policy));
            let (task, relation, other) = match (found, field, this) {
                (Ok(other), Field::Parent, _) => (this, Relation::Parent, other),
                (Ok(other), Field::BlockedBy, _) => (this, Relation::BlockedBy, other),
                (Ok(other), Field::Blocks, _) => (other, Relation::BlockedBy, this),
                (Err(_), _, Target::Stored(_)) => continue,
                (Err(reason), _, Target::New(node)) => {
                    let field = ["parent", "blockedBy", "blocks"][field as usize];
                    reject(node, &|| format!("{field}: {} {reason}", quoted(self.text(name))));
                    continue;
                }
            };
            match (task, relation, other) {
                (Target::New(task), Relation::Parent, Target::New(parent)) => parents.push((task, parent)),
                (Target::New(task), Relation::BlockedBy, Target::New(blocker)) => blockers.push((task, blocker)),
                (Target::Stored(_), _, Target::Stored(_)) => {}
                _ => late_links.push(LateLink { task, relation, other }),
            }
        }
        // Links written from their other end escape the limit on a task's own list.
        blockers.sort_unstable();
        blockers.dedup();
        blockers.retain(|&(task, blocker)| {
            let count = &mut blocker_counts[task as usize];
            let fits = usize::from(*count) < limits::BLOCKERS;
            *count += u16::from(fits);
            if !fits {
                reject(task, &|| format!("blocker {}, over the limit of {}", self.name_of(blocker), limits::BLOCKERS));
            }
            fits
        });

        let nodes = if parents.is_empty() && blockers.is_empty() { 0 } else { self.tasks.count() };
        let graph = Graph::new(nodes, &parents, blockers, |cycle| {
            let task = cycle.path[cycle.path.len() - 1];
            let is_repaired = policy == Policy::ForeignFile || (policy == Policy::Backup && !cycle.is_of_parents);
            report(is_repaired, task, &|| {
                format!("a link that makes a cycle: {}", cycle.describe(|node| self.name_of(node)))
            });
        });
        faults.check("task")?;
        // The names are the larger part of a large file's memory.
        let tasks = std::mem::take(&mut self.tasks);
        drop(self);
        Ok(Plan { readiness: readiness::of_graph(&graph, &tasks), graph, late_links })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planner(rows: &[(&str, &str, &[&str])]) -> Planner {
        let mut planner = Planner::default();
        for (key, id, blockers) in rows {
            let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let blocked_by = blockers.iter().map(|name| name.to_string()).collect();
            planner.add(&Links { key: given(key), id: given(id), blocked_by, ..Links::default() }, Standing::default());
        }
        planner
    }

    #[test]
    fn a_name_is_a_key_then_an_id_then_a_stored_task() {
        let rows = planner(&[("", "7", &[]), ("7", "8", &[]), ("", "9", &[]), ("", "", &["7", "9", "10"])]);
        let plan = rows.resolve(Policy::Call, &mut Warnings::default()).unwrap();
        assert_eq!(plan.graph.blockers(3).collect::<Vec<_>>(), [1, 2]);
        let late = LateLink { task: Target::New(3), relation: Relation::BlockedBy, other: Target::Stored(10) };
        assert_eq!(plan.late_links, [late]);
    }

    #[test]
    fn our_own_file_is_refused_where_a_foreign_one_is_repaired() {
        let rows: &[(&str, &str, &[&str])] = &[("a", "", &["b", "12"]), ("b", "", &["a"])];
        let refusal = planner(rows).resolve(Policy::OwnFile, &mut Warnings::default()).unwrap_err().message;
        assert!(refusal.contains(r#"index 0: blockedBy: "12" is not in this file"#), "{refusal}");
        assert!(refusal.contains(r#""b" → "a" → "b""#), "{refusal}");

        let mut warnings = Warnings::default();
        let plan = planner(rows).resolve(Policy::ForeignFile, &mut warnings).unwrap();
        assert_eq!(plan.graph.blockers(0).collect::<Vec<_>>(), [1]);
        assert_eq!(plan.graph.blockers(1).count(), 0);
        assert_eq!(warnings.into_lines().len(), 2);
    }
}
