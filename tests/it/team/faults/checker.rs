//! Compares what the clients were told with what is stored.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::time::{Duration, Instant};

use itertools::Itertools;
use tokio_postgres::Client;

/// Those that owe a final event, and whether each has completed.
pub const JOBS: &str = "SELECT id::text, status = 2 FROM mcp_tasks.jobs WHERE total > 1";

#[derive(Default)]
pub struct History {
    /// Acknowledged: the title, which is unique, and the id that it was given.
    pub tasks: Vec<(String, i64)>,
    pub notes: Vec<String>,
    pub claims: Vec<Claim>,
    pub imports: Vec<Import>,
    /// For each subscriber, the jobs whose end it heard of.
    pub final_events: Vec<Vec<String>>,
    pub refusals: Vec<String>,
    pub retries: usize,
}

/// It was certainly live from its answer until its finish was first sent.
pub struct Claim {
    pub task: i64,
    pub held_from: Instant,
    pub held_until: Instant,
    pub is_done: bool,
}

/// Its tasks' titles start with its name.
pub struct Import {
    pub name: String,
    pub size: usize,
    /// `None` if it was not acknowledged.
    pub job: Option<String>,
}

#[derive(Default)]
pub struct Stored {
    ids_by_title: HashMap<String, Vec<i64>>,
    done: HashSet<i64>,
    notes: HashMap<String, usize>,
    jobs: HashMap<String, bool>,
    claims_left: usize,
    /// The total that summaries report.
    counted: usize,
}

impl Stored {
    pub async fn read(sql: &Client) -> Self {
        let rows = async |query| sql.query(query, &[]).await.unwrap();
        let tasks = rows("SELECT title, id, status = 2 FROM mcp_tasks.tasks").await;
        let counted = rows("SELECT sum(todo + in_progress + done + cancelled)::bigint FROM mcp_tasks.counts").await;
        Self {
            ids_by_title: tasks.iter().map(|task| (task.get(0), task.get(1))).into_group_map(),
            done: tasks.iter().filter(|task| task.get(2)).map(|task| task.get(1)).collect(),
            notes: rows("SELECT text FROM mcp_tasks.notes WHERE kind = 0")
                .await
                .iter()
                .map(|note| note.get(0))
                .counts(),
            jobs: rows(JOBS).await.iter().map(|job| (job.get(0), job.get(1))).collect(),
            claims_left: rows("SELECT FROM mcp_tasks.claims").await.len(),
            counted: counted[0].get::<_, i64>(0) as usize,
        }
    }
}

/// The kind of each violation, and its particulars.
pub fn violations(history: &History, stored: &Stored) -> Vec<(&'static str, String)> {
    let mut found = Vec::new();
    let mut expect =
        |holds: bool, kind, what: &dyn fmt::Debug| found.extend((!holds).then(|| (kind, format!("{what:?}"))));

    for (title, id) in &history.tasks {
        expect(stored.ids_by_title.get(title).is_some_and(|ids| ids.contains(id)), "lost task", &(title, id));
    }
    for (title, ids) in &stored.ids_by_title {
        expect(ids.len() == 1, "doubled task", &(title, ids));
    }
    for note in &history.notes {
        expect(stored.notes.get(note) == Some(&1), "lost or doubled note", note);
    }
    let sizes = stored.ids_by_title.keys().map(|title| title.split(' ').next().unwrap()).counts();
    for Import { name, size, job } in &history.imports {
        let stored_size = sizes.get(&**name).copied().unwrap_or(0);
        expect(stored_size == *size || (stored_size == 0 && job.is_none()), "lost import", &(name, stored_size));
        expect(job.as_ref().is_none_or(|job| stored.jobs.contains_key(job)), "lost job", job);
    }

    for (task, claims) in
        history.claims.iter().sorted_by_key(|claim| claim.held_from).into_group_map_by(|claim| claim.task)
    {
        for (earlier, later) in claims.iter().tuple_windows() {
            expect(earlier.held_until <= later.held_from && !earlier.is_done, "two claims", &task);
        }
        expect(claims.iter().any(|claim| claim.is_done) == stored.done.contains(&task), "lost finish", &task);
    }
    expect(stored.claims_left == 0, "claim that nobody holds", &stored.claims_left);

    for (job, has_completed) in &stored.jobs {
        expect(*has_completed, "unfinished job", job);
    }
    for heard in history.final_events.iter().map(|jobs| jobs.iter().counts()) {
        for job in stored.jobs.keys() {
            expect(heard.get(job) == Some(&1), "no single final event", &(job, heard.get(job)));
        }
    }
    expect(stored.counted == stored.ids_by_title.values().flatten().count(), "wrong count", &stored.counted);
    history.refusals.iter().for_each(|refusal| expect(false, "refused call", refusal));
    found
}

/// How many there are of each kind, and one of them.
pub fn sample(violations: &[(&'static str, String)]) -> Vec<String> {
    let by_kind = violations.iter().cloned().into_group_map().into_iter().sorted();
    by_kind.map(|(kind, cases)| format!("{kind} ({} times): {}", cases.len(), cases[0])).collect()
}

impl fmt::Display for History {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let accepted = || self.imports.iter().filter(|import| import.job.is_some());
        write!(
            formatter,
            "acknowledged: {} tasks, {} notes, {} claims, {} of {} imports with {} tasks; {} final events heard; {} retries",
            self.tasks.len(),
            self.notes.len(),
            self.claims.len(),
            accepted().count(),
            self.imports.len(),
            accepted().map(|import| import.size).sum::<usize>(),
            self.final_events.iter().flatten().count(),
            self.retries,
        )
    }
}

#[test]
fn the_checker_names_each_kind_of_damage() {
    type Damage = fn(&mut History, &mut Stored);
    let start = Instant::now();
    let claim = |from, until, is_done| {
        let [held_from, held_until] = [from, until].map(|second| start + Duration::from_secs(second));
        Claim { task: 1, held_from, held_until, is_done }
    };
    let kinds_after = |damage: Damage| {
        let mut history = History {
            tasks: vec![("task a".into(), 1)],
            notes: vec!["note".into()],
            claims: vec![claim(0, 1, false), claim(2, 3, true)],
            imports: vec![Import { name: "file".into(), size: 1, job: Some("job".into()) }],
            final_events: vec![vec!["job".into()]],
            ..History::default()
        };
        let mut stored = Stored {
            ids_by_title: [("task a".into(), vec![1]), ("file 0".into(), vec![2])].into(),
            done: [1].into(),
            notes: [("note".into(), 1)].into(),
            jobs: [("job".into(), true)].into(),
            claims_left: 0,
            counted: 2,
        };
        damage(&mut history, &mut stored);
        violations(&history, &stored).into_iter().map(|(kind, _)| kind).join(", ")
    };
    let cases: [(Damage, &str); 10] = [
        (|_, _| {}, ""),
        (|history, _| history.tasks.push(("task b".into(), 3)), "lost task"),
        (|_, stored| stored.ids_by_title.get_mut("file 0").unwrap().push(3), "doubled task, wrong count"),
        (|_, stored| stored.notes.clear(), "lost or doubled note"),
        (|history, _| history.imports[0] = Import { name: "file".into(), size: 2, job: None }, "lost import"),
        (|history, _| history.claims[0].held_until = history.claims[1].held_until, "two claims"),
        (|history, _| history.claims[0].is_done = true, "two claims"),
        (|_, stored| stored.done.clear(), "lost finish"),
        (|_, stored| _ = stored.jobs.insert("job".into(), false), "unfinished job"),
        (|history, _| history.final_events[0].clear(), "no single final event"),
    ];
    for (damage, kinds) in cases {
        assert_eq!(kinds_after(damage), kinds);
    }
}
