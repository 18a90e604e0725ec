//! Parents and blockers as one graph: its cycles, and the way through it.
//!
//! Each task is two points, its start and its end. A start waits for the parent's start and each
//! blocker's end; an end waits for the task's own start and each child's end. A cycle among these
//! is a deadlock. A blocker inside the task's own subtree is left out: only the end waits for it,
//! which it does already.

use std::cmp::Reverse;

pub type Node = u32;
const NONE: Node = Node::MAX;

/// Each node's list, in two flat arrays.
#[derive(Debug, Default)]
struct Lists {
    starts: Vec<u32>,
    items: Vec<Node>,
}

impl Lists {
    fn new(nodes: usize, mut pairs: Vec<(Node, Node)>) -> Self {
        pairs.sort_unstable();
        pairs.dedup();
        let mut starts = vec![0; nodes + 1];
        pairs.iter().for_each(|(node, _)| starts[*node as usize + 1] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        // Collected by value, the items would keep the pairs' far larger buffer.
        Self { starts, items: pairs.iter().map(|(_, item)| *item).collect() }
    }

    fn range(&self, node: Node) -> std::ops::Range<usize> {
        self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize
    }

    fn of(&self, node: Node) -> &[Node] {
        &self.items[self.range(node)]
    }
}

/// A cycle that [`Graph::new`] broke by leaving out the link from its last task to its first.
#[derive(Debug, PartialEq)]
pub struct Cycle {
    /// Each waits for the next. Of a long cycle, only the two ends.
    pub path: Vec<Node>,
    pub is_cut: bool,
    /// It has no blocker in it.
    pub is_of_parents: bool,
}

impl Cycle {
    const SHOWN: usize = 12;

    fn new(nodes: impl DoubleEndedIterator<Item = Node> + ExactSizeIterator + Clone) -> Self {
        let is_cut = nodes.len() > 4 * Self::SHOWN;
        let mut path: Vec<Node> = match is_cut {
            true => nodes.clone().take(Self::SHOWN).chain(nodes.clone().next_back()).collect(),
            false => nodes.collect(),
        };
        path.dedup();
        Self { path, is_cut, is_of_parents: false }
    }

    /// `3 → 1 → 2 → 3`, starting with the link that was left out.
    pub fn describe(&self, name: impl Fn(Node) -> String) -> String {
        let mut names: Vec<String> = self.path.iter().map(|node| name(*node)).collect();
        if self.is_cut {
            names.insert(names.len() - 1, "…".into());
        }
        if names.len() == 1 || names.first() != names.last() {
            names.insert(0, names[names.len() - 1].clone());
        }
        names.join(" → ")
    }
}

/// A graph without cycles. Every walk is iterative, as chains may be millions long.
#[derive(Debug, Default)]
pub struct Graph {
    parents: Vec<Node>,
    children: Lists,
    /// A link that was left out is `NONE`.
    blockers: Lists,
    /// Parents before children, each subtree in one run.
    order: Vec<Node>,
    /// Where each node's run starts and ends in `order`.
    runs: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open { depth: u32 },
    Closed,
}

impl Graph {
    /// Takes `(task, parent)` and `(task, blocker)` pairs, and leaves out one link of each cycle.
    pub fn new(
        nodes: usize,
        parents: &[(Node, Node)],
        blockers: Vec<(Node, Node)>,
        mut on_cycle: impl FnMut(Cycle),
    ) -> Self {
        let mut graph = Self { parents: vec![NONE; nodes], blockers: Lists::new(nodes, blockers), ..Self::default() };
        parents.iter().for_each(|(task, parent)| graph.parents[*task as usize] = *parent);
        graph.break_parent_cycles(&mut on_cycle);
        graph.number_subtrees();
        graph.break_blocker_cycles(&mut on_cycle);
        graph
    }

    pub fn parent(&self, node: Node) -> Option<Node> {
        self.parents.get(node as usize).copied().filter(|parent| *parent != NONE)
    }

    pub fn blockers(&self, node: Node) -> impl Iterator<Item = Node> {
        let known = (node as usize) < self.parents.len();
        let blockers = if known { self.blockers.of(node) } else { &[] };
        blockers.iter().copied().filter(|blocker| *blocker != NONE)
    }

    pub fn children(&self, node: Node) -> &[Node] {
        self.children.of(node)
    }

    /// Every node, each after its parent.
    pub fn top_down(&self) -> &[Node] {
        &self.order
    }

    pub fn is_below(&self, node: Node, ancestor: Node) -> bool {
        let (start, end) = self.runs[ancestor as usize];
        (start + 1..end).contains(&self.runs[node as usize].0)
    }

    fn break_parent_cycles(&mut self, on_cycle: &mut impl FnMut(Cycle)) {
        let mut reached_from = vec![NONE; self.parents.len()];
        for first in 0..self.parents.len() as Node {
            let (mut last, mut node) = (first, first);
            while node != NONE && reached_from[node as usize] == NONE {
                reached_from[node as usize] = first;
                (last, node) = (node, self.parents[node as usize]);
            }
            if node != NONE && reached_from[node as usize] == first {
                self.parents[last as usize] = NONE;
                let path: Vec<Node> = std::iter::successors(Some(node), |node| self.parent(*node)).collect();
                on_cycle(Cycle { is_of_parents: true, ..Cycle::new(path.iter().copied()) });
            }
        }
    }

    fn number_subtrees(&mut self) {
        let nodes = 0..self.parents.len() as Node;
        let pairs = nodes.clone().filter_map(|node| Some((self.parent(node)?, node))).collect();
        self.children = Lists::new(nodes.len(), pairs);
        self.runs = vec![(0, 0); nodes.len()];
        self.order.reserve_exact(nodes.len());
        let mut pending = Vec::new();
        for root in nodes.filter(|node| self.parents[*node as usize] == NONE) {
            pending.push(root);
            while let Some(node) = pending.pop() {
                let start = self.order.len() as u32;
                self.runs[node as usize] = (start, start + 1);
                self.order.push(node);
                pending.extend(self.children.of(node));
            }
        }
        for &node in self.order.iter().rev() {
            if let Some(parent) = self.parent(node) {
                self.runs[parent as usize].1 = self.runs[parent as usize].1.max(self.runs[node as usize].1);
            }
        }
    }

    /// The `step`th point that `point` waits for; `NONE` for a gap, `None` past the last.
    /// A task's start is the point `2 * task`, and its end the next.
    fn awaited(&self, point: u32, step: u32) -> Option<u32> {
        let task = point / 2;
        match (point.is_multiple_of(2), step as usize) {
            (true, 0) => Some(self.parent(task).map_or(NONE, |parent| 2 * parent)),
            (true, step) => {
                self.blockers.of(task).get(step - 1).map(|&blocker| {
                    if blocker == NONE || self.is_below(blocker, task) { NONE } else { 2 * blocker + 1 }
                })
            }
            (false, 0) => Some(2 * task),
            (false, step) => self.children.of(task).get(step - 1).map(|child| 2 * child + 1),
        }
    }

    /// The longest chain of open tasks in which each has to end before the next can.
    pub fn longest_chain(&self, is_open: impl Fn(Node) -> bool) -> Vec<Node> {
        /// The longest chain that a point waits for, its own task included if it is an end.
        #[derive(Clone, Copy)]
        struct Chain {
            length: u32,
            previous: u32,
        }
        let points = 2 * self.parents.len() as u32;
        let is_closed_end = |point: u32| !point.is_multiple_of(2) && !is_open(point / 2);
        let awaited = |point| {
            (0..).map_while(move |step| self.awaited(point, step)).filter(|next| *next != NONE && !is_closed_end(*next))
        };
        let mut chains: Vec<Option<Chain>> = vec![None; points as usize];
        let mut pending: Vec<u32> = (0..points).rev().filter(|point| !is_closed_end(*point)).collect();
        while let Some(&point) = pending.last() {
            let before = pending.len();
            if chains[point as usize].is_none() {
                pending.extend(awaited(point).filter(|next| chains[*next as usize].is_none()));
            }
            if pending.len() == before {
                pending.pop();
                let longest =
                    awaited(point).filter_map(|next| Some((chains[next as usize]?.length, Reverse(next)))).max();
                let (length, Reverse(previous)) = longest.unwrap_or((0, Reverse(NONE)));
                chains[point as usize] = Some(Chain { length: length + point % 2, previous });
            }
        }
        let last = (0..points).max_by_key(|point| (chains[*point as usize].map(|chain| chain.length), Reverse(*point)));
        let back = std::iter::successors(last, |point| {
            Some(chains[*point as usize]?.previous).filter(|previous| *previous != NONE)
        });
        let mut chain: Vec<Node> = back.filter(|point| point % 2 == 1).map(|point| point / 2).collect();
        chain.reverse();
        chain
    }

    fn break_blocker_cycles(&mut self, on_cycle: &mut impl FnMut(Cycle)) {
        if self.blockers.items.is_empty() {
            return;
        }
        let points = 2 * self.parents.len();
        let mut visits = vec![Visit::New; points];
        // Kept when the path is unwound, so that no finished step is walked again.
        let mut steps = vec![0; points];
        let mut path: Vec<u32> = Vec::new();
        for first in 0..points as u32 {
            if visits[first as usize] == Visit::New {
                visits[first as usize] = Visit::Open { depth: 0 };
                path.push(first);
            }
            while let Some(&point) = path.last() {
                let Some(next) = self.awaited(point, steps[point as usize]) else {
                    visits[point as usize] = Visit::Closed;
                    path.pop();
                    continue;
                };
                match visits.get(next as usize).copied().unwrap_or(Visit::Closed) {
                    Visit::Closed => steps[point as usize] += 1,
                    Visit::New => {
                        visits[next as usize] = Visit::Open { depth: path.len() as u32 };
                        path.push(next);
                    }
                    Visit::Open { depth } => {
                        let ring = &path[depth as usize..];
                        let follows_blocker = |point: &u32| point.is_multiple_of(2) && steps[*point as usize] > 0;
                        let at = ring.iter().rposition(follows_blocker).expect("parents alone have no cycle");
                        on_cycle(Cycle::new((0..ring.len()).map(|n| ring[(at + 1 + n) % ring.len()] / 2)));
                        let link = self.blockers.range(ring[at] / 2).start + steps[ring[at] as usize] as usize - 1;
                        self.blockers.items[link] = NONE;
                        path.drain(depth as usize + at + 1..).for_each(|point| visits[point as usize] = Visit::New);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cycles(nodes: usize, parents: &[(Node, Node)], blockers: &[(Node, Node)]) -> Vec<String> {
        let mut found = Vec::new();
        Graph::new(nodes, parents, blockers.to_vec(), |cycle| found.push(cycle.describe(|node| node.to_string())));
        found
    }

    #[test]
    fn cycles_run_through_blockers_parents_or_both() {
        assert_eq!(cycles(1, &[], &[(0, 0)]), ["0 → 0"]);
        assert_eq!(cycles(3, &[], &[(0, 1), (1, 2), (2, 0)]), ["2 → 0 → 1 → 2"]);
        assert_eq!(cycles(2, &[(0, 1), (1, 0)], &[]), ["1 → 0 → 1"]);
        assert_eq!(cycles(2, &[(1, 0)], &[(1, 0)]), ["1 → 0 → 1"]);
        assert_eq!(cycles(3, &[(1, 0)], &[(0, 2), (2, 1)]), ["2 → 1 → 0 → 2"]);
    }

    #[test]
    fn a_parent_may_name_all_its_children_as_blockers() {
        assert_eq!(cycles(3, &[(1, 0), (2, 0)], &[(0, 1), (0, 2)]), [""; 0]);
    }

    #[test]
    fn the_longest_chain_runs_through_blockers_and_subtasks_and_skips_what_is_closed() {
        let graph = Graph::new(6, &[(1, 0), (2, 0)], vec![(2, 1), (0, 3), (3, 5), (4, 3)], |cycle| panic!("{cycle:?}"));
        assert_eq!(graph.longest_chain(|node| node != 5), [3, 1, 2, 0]);
    }

    #[test]
    fn a_long_chain_needs_no_stack() {
        let chain: Vec<_> = (0..200_000).map(|node| (node, (node + 1) % 200_000)).collect();
        assert_eq!(cycles(200_000, &[], &chain).len(), 1);
        assert_eq!(cycles(200_000, &chain, &[]).len(), 1);
    }
}
