//! The runtime alone, in this process, with tools that no product would have.

use std::sync::Arc;

use mcp_actors::http::{ApiKey, Http};
use mcp_actors::{Access, Call, LogLevel, Server, ServerBuilder, Text, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, Semaphore, mpsc, oneshot};

use crate::harness::{ADMIN_KEY, HttpClient, within};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Act {
    /// Answers at once.
    Echo,
    Panic,
    /// Works until the test lets it go, or it is cancelled.
    Hold,
    /// Waits until it is told to stop.
    Wait,
    /// Answers with a mebibyte.
    Bulge,
    /// Reports progress and logs.
    Talk,
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    act: Act,
    #[serde(default)]
    tag: String,
}

#[derive(Clone)]
struct Actor<const WRITES: bool> {
    gate: Arc<Semaphore>,
    trace: mpsc::UnboundedSender<String>,
}

impl<const WRITES: bool> Tool for Actor<WRITES> {
    type Input = Input;
    type Output = Text;

    const NAME: &str = if WRITES { "write" } else { "read" };
    const DESCRIPTION: &str = "Does what the test says.";
    const ACCESS: Access = if WRITES { Access::Write } else { Access::Read };

    async fn call(&self, Input { act, tag }: Input, call: Call) -> Result<Text, ToolError> {
        let trace = |step: &str| _ = self.trace.send(format!("{tag} {step}"));
        match act {
            Act::Echo => trace("ran"),
            Act::Bulge => return Ok(Text("x".repeat(1 << 20))),
            Act::Panic => panic!("a secret of the server"),
            Act::Hold => {
                trace("holds");
                let pass = call.cancelled().run_until_cancelled(self.gate.acquire()).await;
                trace(pass.map_or("cancelled", |pass| (pass.unwrap().forget(), "released").1));
            }
            Act::Wait => {
                let stop = call.begin_waiting();
                trace("waits");
                stop.cancelled().await;
                trace(if call.cancelled().is_cancelled() { "cancelled" } else { "stopped waiting" });
            }
            Act::Talk => {
                [1, 1, 0, 2].into_iter().for_each(|done| call.progress(done, Some(2), "working"));
                call.log(LogLevel::Debug, "small");
                call.log(LogLevel::Error, "large");
            }
        }
        Ok(Text(tag))
    }
}

pub struct Rig {
    pub server: Server,
    pub http: HttpClient,
    gate: Arc<Semaphore>,
    trace: Mutex<mpsc::UnboundedReceiver<String>>,
}

impl Rig {
    pub async fn start() -> Self {
        Self::with(|builder| builder).await
    }

    pub async fn with(adjust: impl FnOnce(ServerBuilder) -> ServerBuilder) -> Self {
        let (gate, (sender, trace)) = (Arc::new(Semaphore::new(0)), mpsc::unbounded_channel());
        let builder = Server::builder("rig", "1")
            .tool(Actor::<false> { gate: gate.clone(), trace: sender.clone() })
            .tool(Actor::<true> { gate: gate.clone(), trace: sender });
        let server = adjust(builder).build();
        let (bound, port) = oneshot::channel();
        in_system(&server, async move |server| {
            let listening = Http::new(&server, ApiKey::new(ADMIN_KEY)).bind("127.0.0.1", 0).unwrap();
            bound.send(listening.address().port()).unwrap();
            listening.run().await.unwrap();
        });
        Self { server, http: HttpClient::new(port.await.unwrap()), gate, trace: Mutex::new(trace) }
    }

    /// Lets this many held calls finish.
    pub fn release(&self, calls: usize) {
        self.gate.add_permits(calls);
    }

    /// The next step of any tool, as `TAG STEP`.
    pub async fn step(&self) -> String {
        within("a tool's next step", self.trace.lock().await.recv()).await.unwrap()
    }

    pub async fn expect(&self, steps: &[&str]) {
        for step in steps {
            assert_eq!(self.step().await, *step);
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.server.stopping().cancel();
    }
}

/// Runs `work` on a thread with an actix system of its own.
pub fn in_system(server: &Server, work: impl AsyncFnOnce(Server) + Send + 'static) {
    let server = server.clone();
    std::thread::spawn(move || actix::System::new().block_on(work(server)));
}
