//! Writers, claimers, an importer and subscribers that behave as the manual says, and note what they are told.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_postgres::Client;
use uuid::Uuid;

use super::checker::{Claim, History, Import};
use crate::harness::{HttpClient, Sse, eventually};
use crate::platform::backlog;

pub const SUBSCRIBERS: usize = 3;
/// Tasks, claims and imports.
const WORK_BETWEEN_FAULTS: [usize; 3] = [12, 8, 1];
/// The clients' pace leaves the machine some time for recovering.
const PAUSE: Duration = Duration::from_millis(20);
const IMPORT_PAUSE: Duration = Duration::from_millis(400);
/// Long enough for a subscriber to miss something that it must be sent later.
const RECONNECT_PAUSE: Duration = Duration::from_millis(300);
/// Events that were sent are read within this time. Only a failing run waits for it.
const EVENT_PATIENCE: Duration = Duration::from_secs(20);

pub struct Clients {
    client: HttpClient,
    history: RefCell<History>,
    is_stopping: Cell<bool>,
}

impl Clients {
    pub fn new(client: HttpClient) -> Self {
        let history = History { final_events: vec![Vec::new(); SUBSCRIBERS], ..History::default() };
        Self { client, history: history.into(), is_stopping: Cell::new(false) }
    }

    pub fn stop_writing(&self) {
        self.is_stopping.set(true);
    }

    pub fn into_history(self) -> History {
        self.history.into_inner()
    }

    pub async fn all_make_progress(&self) {
        let counts = || {
            let history = self.history.borrow();
            [history.tasks.len(), history.claims.len(), history.imports.len()]
        };
        let before = counts();
        let has_moved =
            || counts().iter().zip(before).zip(WORK_BETWEEN_FAULTS).all(|((now, before), more)| *now >= before + more);
        eventually("the clients to get through", async || has_moved().then_some(())).await;
    }

    /// Repeats a write under one `requestKey` until it is answered. `None` if it is refused, which none should be.
    async fn insist(&self, tool: &str, mut arguments: Value) -> Option<Value> {
        arguments["requestKey"] = Uuid::new_v4().to_string().into();
        let answer = eventually(tool, async || match self.client.attempt(tool, arguments.clone()).await {
            Ok(outcome) if !outcome.as_ref().is_err_and(|error| error["code"] == "UNAVAILABLE") => Some(outcome),
            _ => {
                self.history.borrow_mut().retries += 1;
                None
            }
        });
        answer.await.map_err(|error| self.history.borrow_mut().refusals.push(format!("{tool}: {error}"))).ok()
    }

    async fn goes_on(&self, pause: Duration) -> bool {
        sleep(pause).await;
        !self.is_stopping.get()
    }

    pub async fn write(&self, writer: usize) {
        for round in 0.. {
            if !self.goes_on(3 * PAUSE).await {
                return;
            }
            let titles: Vec<_> = (0..=round % 3).map(|part| format!("task {writer}.{round}.{part}")).collect();
            let mut tasks = Value::from_iter(titles.iter().map(|title| json!({"title": title, "key": title})));
            // With a link and without, as the two take different paths to the database.
            if titles.len() == 3 {
                tasks[2]["blockedBy"] = json!([titles[0]]);
            }
            let Some(created) = self.insist("mcp-tasks", json!({"tasks": tasks})).await else { continue };
            let ids: Vec<i64> = serde_json::from_value(created["ids"].clone()).unwrap();
            self.history.borrow_mut().tasks.extend(titles.into_iter().zip(ids.clone()));
            let note = format!("note {writer}.{round}");
            if self.insist("mcp-tasks-update", json!({"updates": [{"id": ids[0], "note": note}]})).await.is_some() {
                self.history.borrow_mut().notes.push(note);
            }
        }
    }

    pub async fn claim(&self, claimer: usize) {
        let agent = format!("claimer-{claimer}");
        for round in 0.. {
            if !self.goes_on(PAUSE).await {
                return;
            }
            let Some(claim) = self.insist("mcp-tasks-claim", json!({"agent": agent, "waitSeconds": 1})).await else {
                continue;
            };
            let (Some(task), held_from) = (claim["task"]["id"].as_i64(), Instant::now()) else { continue };
            sleep(PAUSE).await;
            let (held_until, is_done) = (Instant::now(), round % 3 != 0);
            let outcome = if is_done { "DONE" } else { "RELEASED" };
            let finish = json!({"agent": agent, "claimId": claim["claimId"], "outcome": outcome});
            let is_done = self.insist("mcp-tasks-finish", finish).await.is_some() && is_done;
            self.history.borrow_mut().claims.push(Claim { task, held_from, held_until, is_done });
        }
    }

    /// Never repeats an upload, so one that goes unanswered must be stored whole or not at all.
    pub async fn import(&self) {
        for round in 0.. {
            if !self.goes_on(IMPORT_PAUSE).await {
                return;
            }
            let (name, size) = (format!("file{round}"), if round % 8 == 0 { 11_000 } else { 50 });
            let upload =
                self.client.post(&format!("/import?project=imports&name={name}.json")).body(backlog(&name, size));
            let answer = async { upload.send().await.ok()?.json::<Value>().await.ok() }.await.unwrap_or_default();
            let mut history = self.history.borrow_mut();
            if answer["code"].as_str().is_some_and(|code| code != "UNAVAILABLE") {
                history.refusals.push(format!("import: {answer}"));
            }
            history.imports.push(Import { name, size, job: answer["jobId"].as_str().map(str::to_owned) });
        }
    }

    /// A feed, and the place in it from which the subscriber is owed every final event.
    pub async fn first_connection(&self) -> (Sse, String) {
        let mut feed = Sse::open(self.client.get("/events")).await;
        let place = feed.until("connected").await.id.unwrap();
        (feed, place)
    }

    pub async fn subscribe(&self, subscriber: usize, (mut feed, mut place): (Sse, String)) {
        loop {
            while let Some(event) = feed.next().await {
                if matches!(&*event.name, "job-completed" | "job-failed") {
                    let job = event.json()["jobId"].as_str().unwrap().to_owned();
                    self.history.borrow_mut().final_events[subscriber].push(job);
                }
                place = event.id.unwrap_or(place);
            }
            sleep(RECONNECT_PAUSE).await;
            let resume = async || {
                self.client.get("/events").header("Last-Event-ID", &place).send().await.ok()?.error_for_status().ok()
            };
            feed = eventually("the feed", resume).await.into();
        }
    }

    /// Returns also if they stay away, which the checker then reports.
    pub async fn wait_for_jobs_and_events(&self, sql: &Client) {
        let deadline = Instant::now() + EVENT_PATIENCE;
        eventually("the last jobs and their events", async || {
            let jobs = sql.query(super::checker::JOBS, &[]).await.unwrap();
            let has_all = |seen: &Vec<String>| jobs.iter().all(|job| seen.contains(&job.get(0)));
            (self.history.borrow().final_events.iter().all(has_all) || Instant::now() > deadline).then_some(())
        })
        .await;
    }
}
