//! After random concurrent operations, what is kept equals a recount.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use itertools::Itertools;
use proptest::prelude::{Just, Strategy, prop, prop_oneof};
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::{Tasks, items, titled};
use crate::harness::{App, Tools};

/// The same values for the same seed.
pub fn sample<S: Strategy>(strategy: S, seed: u64) -> S::Value {
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    strategy.new_tree(&mut runner).unwrap().current()
}

fn operation() -> impl Strategy<Value = (&'static str, Value)> {
    let id = || 1..=20i64;
    let update = |update: Value| ("mcp-tasks-update", json!({"updates": [update]}));
    let status = prop::sample::select(&["TODO", "TODO", "TODO", "IN_PROGRESS", "DONE", "CANCELLED"][..]);
    let outcome = prop::sample::select(&["DONE", "FAILED", "RELEASED", "NEEDS_INPUT"][..]);
    prop_oneof![
        3 => (id(), id()).prop_map(move |(id, other)| update(json!({"id": id, "addBlockedBy": [other]}))),
        3 => (id(), id()).prop_map(move |(id, other)| update(json!({"id": id, "parent": other}))),
        2 => (id(), prop::sample::select(&["parent", "blockedBy", "needsInput"][..]))
            .prop_map(move |(id, field)| update(json!({"id": id, "clear": [field]}))),
        5 => (id(), status).prop_map(move |(id, status)| update(json!({"id": id, "status": status}))),
        3 => id().prop_map(move |id| update(json!({"id": id, "restore": true}))),
        2 => (id(), id()).prop_map(|(a, b)| ("mcp-tasks-delete", json!({"ids": [a, b]}))),
        1 => (id(), id()).prop_map(|(parent, blocker)| {
            let tasks = json!([{"key": "a", "title": "A", "parent": parent}, {"title": "B", "parent": "a", "blockedBy": [blocker]}]);
            ("mcp-tasks", json!({"tasks": tasks}))
        }),
        1 => (id(), outcome).prop_map(|(id, outcome)| ("mcp-tasks-finish", json!({"id": id, "outcome": outcome}))),
        1 => Just(("mcp-tasks-claim", json!({}))),
        1 => Just(("mcp-tasks", json!({"tasks": titled(1)}))),
    ]
}

/// The rules of readiness, written apart from the server's.
struct Model(BTreeMap<i64, Value>);

impl Model {
    fn ancestry(&self, id: i64) -> Vec<i64> {
        let line =
            std::iter::successors(Some(id), |id| self.0[id]["parent"].as_i64()).take(self.0.len() + 1).collect_vec();
        assert!(line.iter().all_unique(), "a cycle of parents: {line:?}");
        line
    }

    fn is_free(&self, id: i64, open: &BTreeSet<i64>) -> bool {
        let holds = |holder: i64, blocker: i64| {
            open.contains(&blocker) && (holder == id || !self.ancestry(blocker).contains(&holder))
        };
        let is_blocked = |holder: i64| {
            items(&self.0[&holder]["blockedBy"]).iter().any(|blocker| holds(holder, blocker.as_i64().unwrap()))
        };
        !self.ancestry(id).into_iter().any(is_blocked) && !open.iter().any(|child| self.0[child]["parent"] == id)
    }

    fn ready(&self) -> Vec<i64> {
        let with = |statuses: &[&str]| {
            self.0
                .iter()
                .filter(|(_, task)| statuses.iter().any(|status| task["status"] == *status))
                .map(|(id, _)| *id)
                .collect()
        };
        let (open, todo): (BTreeSet<i64>, BTreeSet<i64>) = (with(&["TODO", "IN_PROGRESS"]), with(&["TODO"]));
        todo.into_iter().filter(|id| self.0[id]["needsInput"] != true && self.is_free(*id, &open)).collect()
    }

    /// With no cycle, the tasks could all be finished even if all were open.
    fn assert_no_cycle(&self) {
        let mut open: BTreeSet<i64> = self.0.keys().copied().collect();
        while !open.is_empty() {
            let free = open.iter().copied().filter(|id| self.is_free(*id, &open)).collect_vec();
            assert!(!free.is_empty(), "a cycle among {open:?}");
            open.retain(|id| !free.contains(id));
        }
    }
}

#[tokio::test]
async fn readiness_and_counts_equal_a_recount_and_no_cycle_is_stored() {
    let app = App::new().await.with_env("MCP_RATE_LIMITS", "*=off");
    let servers = join_all((0..4).map(|_| app.stdio())).await;
    servers[0].create(titled(20)).await;
    for round in 0..25 {
        let work = servers.iter().zip(4 * round..).map(async |(server, seed)| {
            for (tool, arguments) in sample(prop::collection::vec(operation(), 10), seed) {
                if let Err(error) = server.try_call(tool, arguments).await {
                    assert!(
                        ["VALIDATION_ERROR", "NOT_FOUND", "CONFLICT"].iter().any(|code| error["code"] == *code),
                        "{error}"
                    );
                }
            }
        });
        join_all(work).await;
        let listed = servers[0].call("mcp-tasks-list", json!({"pageSize": 1000})).await;
        let tasks = items(&listed["tasks"]);
        let model = Model(tasks.iter().map(|task| (task["id"].as_i64().unwrap(), task.clone())).collect());
        model.assert_no_cycle();
        assert_eq!(servers[0].all_found(json!({"ready": true})).await, model.ready(), "round {round}");
        let counts = servers[0].summary().await["countByStatus"].take();
        for status in ["TODO", "IN_PROGRESS", "DONE", "CANCELLED"] {
            assert_eq!(
                counts[status].as_u64().unwrap_or(0) as usize,
                tasks.iter().filter(|task| task["status"] == status).count()
            );
        }
    }
}
