//! Running the agent once, and accounting for it.

use std::fs::{self, File};
use std::io::BufReader;
use std::time::Duration;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until};

use super::budget::Allowance;
use super::context::{Job, Stopped};
use super::gateway::{Pass, Report};
use super::hosts::{GEMINI_SETTINGS, Host, Launch};
use super::process::{self, Exit, Group, Log};
use super::prompt::prompt;
use super::tracker::{Outcome, Work};
use super::transcript::{Transcript, Usage};

/// A run that is killed forgets no more of a task's time than this.
const RECORD_EVERY: Duration = Duration::from_mins(1);
/// An agent that has handed in its result has this long to say its last words.
const TIME_TO_EXIT: Duration = Duration::from_secs(30);
const OUTPUT_BYTES: u64 = 2_000;

pub enum Attempt {
    /// It says that the work is done.
    Finished {
        summary: Option<String>,
        output: String,
        wants_review: bool,
    },
    Failed(String),
    Asked(String),
    /// It gives the task back, usually behind a prerequisite that it has added.
    Released(Option<String>),
    /// It was cut short through no fault of its own.
    Repeat,
}

enum Cut {
    Stopped,
    TimeUp,
    Lingered,
}

/// A session can be resumed only on this machine, so its totals are kept here.
#[derive(Serialize, Deserialize)]
struct Session {
    host: Host,
    id: String,
    usage: Usage,
}

impl Job<'_> {
    pub async fn attempt(&mut self, allowance: &Allowance, feedback: &[String]) -> anyhow::Result<Attempt> {
        let run = self.run;
        let agent = &run.options.agent;
        let program = agent.program.display();
        let resumed = self.session();
        let grant = run.purse.grant(allowance.cost - self.work.cost);
        let pass = run.gateway.admit(self.agent, self.claim);
        let log = Log::append_to(self.log_path(), &format!("agent: {program}"))?;

        let mut command = self.agent_command(&pass, feedback)?;
        command.args(agent.arguments(Launch {
            worktree: self.worktree.git.dir.as_ref(),
            url: &run.gateway.url,
            session: resumed.as_ref().map(|session| &*session.id),
            dollars: grant.dollars,
        }));
        let group =
            Group::spawn(command, &log, &self.worktree.lock).with_context(|| format!("cannot start {program}"))?;
        let started = Instant::now();
        let exit = group.wait_or(self.cut(started, allowance, &pass), agent.stop_signal()).await?;
        let seconds = started.elapsed().as_secs_f64().round() as u64;
        self.work.seconds += seconds;
        let report = pass.report.borrow().clone();
        drop(pass);

        let (host, output) = (agent.host, BufReader::new(log.open()?));
        let transcript = mcp_actors::blocking(move || Transcript::read(host, output)).await??;
        let spent = self.account(&transcript, resumed.as_ref())?;
        grant.settle(spent.cost);
        let output = log.tail(OUTPUT_BYTES)?;
        let error = transcript.error.as_ref().unwrap_or(&output);
        let has_failed = transcript.error.is_some() || !matches!(exit, Exit::Ended(status) if status.success());

        if matches!(exit, Exit::Stopped(Cut::Stopped)) {
            bail!(Stopped);
        }
        if let Some(report) = report {
            return Ok(reported(report, transcript.answer));
        }
        if transcript.is_out_of_budget && spent.cost > 0.0 {
            // Short of the task's limit, it was its share of the run's money that ran out.
            let has_more = self.work.cost < allowance.cost;
            return Ok(if has_more { Attempt::Repeat } else { Attempt::Failed("The agent ran out of budget.".into()) });
        }
        let account_error = transcript.account_error().filter(|_| has_failed);
        let never_began = host.is_some() && has_failed && !transcript.has_worked && matches!(exit, Exit::Ended(_));
        if never_began && resumed.is_some() && account_error.is_none() {
            // The host may have lost the session.
            self.work.session = None;
            return Ok(Attempt::Repeat);
        }
        let is_missing =
            host.is_none() && matches!(exit, Exit::Ended(status) if matches!(status.code(), Some(126 | 127)));
        if never_began || is_missing || account_error.is_some() {
            if !transcript.has_worked {
                self.work.seconds -= seconds;
            }
            bail!("{program} cannot work: {}\nIts log is {}", account_error.unwrap_or(error), log.path().display());
        }
        Ok(match exit {
            Exit::Stopped(_) => Attempt::Failed("The agent was stopped, as its time was up.".to_owned()),
            Exit::Ended(status) if has_failed => Attempt::Failed(format!("The agent failed ({status}).\n{error}")),
            Exit::Ended(_) => {
                let output = if host.is_none() { output } else { String::new() };
                Attempt::Finished { summary: transcript.answer, output, wants_review: false }
            }
        })
    }

    fn agent_command(&self, pass: &Pass, feedback: &[String]) -> anyhow::Result<tokio::process::Command> {
        let options = &self.run.options;
        let input = self.log_path().with_extension("prompt.md");
        fs::write(&input, prompt(&self.task, &self.claim.handoff, options, feedback))?;
        self.worktree.hand_over()?;
        if options.agent.host == Some(Host::Gemini) {
            self.worktree.overlay().lay(GEMINI_SETTINGS, |own| options.agent.gemini_settings(own))?;
        }
        let mut command = process::command(&options.agent.program, &self.worktree.git.dir);
        command.stdin(File::open(input)?).envs(options.agent.environment());
        command.env("MCP_URL", &self.run.gateway.url).env("MCP_API_KEY", &pass.key).env("MCP_AGENT", self.agent);
        command.env("MCP_TASK_ID", self.task.id.to_string()).env("MCP_TASK_REF", &self.task.reference);
        command.env("MCP_ATTEMPT", self.work.attempts.saturating_add(1).to_string());
        // A proxy could not reach this machine's loopback.
        let direct = ["NO_PROXY", "no_proxy"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok().filter(|hosts| !hosts.is_empty()));
        let direct = match direct {
            Some(hosts) if hosts == "*" => hosts,
            Some(hosts) => format!("{hosts},127.0.0.1"),
            None => "127.0.0.1".to_owned(),
        };
        command.env("NO_PROXY", &direct).env("no_proxy", direct);
        Ok(command)
    }

    /// Resolves when the agent must stop.
    async fn cut(&self, started: Instant, allowance: &Allowance, pass: &Pass) -> Cut {
        let deadline = started + Duration::from_secs(allowance.seconds.saturating_sub(self.work.seconds));
        let mut report = pass.report.clone();
        let lingered = async {
            _ = report.changed().await;
            sleep(TIME_TO_EXIT).await;
        };
        let record_time = async {
            loop {
                sleep(RECORD_EVERY).await;
                let seconds = self.work.seconds + started.elapsed().as_secs();
                // The limit itself is recorded along with the question, or a restart would grant it again.
                let work = Work { seconds: seconds.min(allowance.seconds - 1), ..self.work.clone() };
                _ = self.run.tracker.record(self.agent, self.task.id, &work, None).await;
            }
        };
        tokio::select! {
            () = self.stop.cancelled() => Cut::Stopped,
            () = sleep_until(deadline) => Cut::TimeUp,
            () = lingered => Cut::Lingered,
            never = record_time => never,
        }
    }

    fn session(&self) -> Option<Session> {
        let session: Session = serde_json::from_slice(&fs::read(self.session_path()).ok()?).ok()?;
        let is_current = Some(&session.id) == self.work.session.as_ref();
        (is_current && Some(session.host) == self.run.options.agent.host).then_some(session)
    }

    fn session_path(&self) -> std::path::PathBuf {
        self.worktree.records.join("session.json")
    }

    /// Adds what this attempt has spent to the task, and returns it.
    fn account(&mut self, transcript: &Transcript, resumed: Option<&Session>) -> anyhow::Result<Usage> {
        let counted = resumed.filter(|session| session.host.reports_totals()).map(|session| session.usage);
        let spent = transcript.usage.since(counted.unwrap_or_default());
        self.work.tokens = self.work.tokens.saturating_add(spent.tokens);
        // Sums of floats drift, and a limit is compared with this.
        self.work.cost = ((self.work.cost + spent.cost) * 1e6).round() / 1e6;
        self.run.display.spent(spent);
        if let (Some(host), Some(id), true) = (self.run.options.agent.host, &transcript.session, transcript.has_worked)
        {
            let usage = Some(transcript.usage).filter(|usage| *usage != Usage::default()).or(counted);
            let session = Session { host, id: id.clone(), usage: usage.unwrap_or_default() };
            fs::write(self.session_path(), serde_json::to_vec(&session)?)?;
            self.work.session = Some(session.id);
        }
        Ok(spent)
    }
}

fn reported(Report { outcome, result }: Report, answer: Option<String>) -> Attempt {
    let result = result.or(answer);
    match outcome {
        Outcome::Done | Outcome::Review => {
            Attempt::Finished { summary: result, output: String::new(), wants_review: outcome == Outcome::Review }
        }
        Outcome::Failed => Attempt::Failed(format!("The agent gave up.\n{}", result.unwrap_or_default())),
        Outcome::NeedsInput => Attempt::Asked(result.unwrap_or_else(|| "The agent needs a person.".to_owned())),
        Outcome::Released => Attempt::Released(result),
    }
}
