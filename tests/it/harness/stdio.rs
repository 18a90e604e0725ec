//! A client of a server on stdio. Anything but JSON on stdout fails the test.

use std::collections::HashMap;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::{App, Process, Tools, within};

/// Who waits for which id; `None` once stdout has ended.
type Waiting = Arc<parking_lot::Mutex<Option<HashMap<String, oneshot::Sender<Value>>>>>;

/// Calls may run at the same time. They are sent in the order in which they are first polled.
pub struct Stdio {
    pub process: Process,
    stdin: Mutex<Option<ChildStdin>>,
    waiting: Waiting,
    /// The lines that answer no [`Tools::request`].
    inbox: Mutex<mpsc::UnboundedReceiver<String>>,
    sent: AtomicU64,
    _app: App,
}

impl Stdio {
    pub fn start(app: App, command: Command) -> Self {
        let mut process = Process::spawn(command, false);
        let waiting = Arc::new(parking_lot::Mutex::new(Some(HashMap::new())));
        let (others, inbox) = mpsc::unbounded_channel();
        tokio::spawn(sort_lines(process.child.stdout.take().unwrap(), waiting.clone(), others));
        let stdin = Mutex::new(process.child.stdin.take());
        Self { process, stdin, waiting, inbox: Mutex::new(inbox), sent: AtomicU64::new(0), _app: app }
    }

    /// Shakes hands, and returns the server's side.
    pub async fn initialize(&self, version: &str) -> Value {
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": version, "capabilities": {}, "clientInfo": client});
        let result = self.result("initialize", params).await;
        self.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).await;
        result
    }

    /// Sends one line. Any answer comes from [`Self::receive`].
    pub async fn send(&self, line: impl ToString) {
        self.send_bytes((line.to_string() + "\n").as_bytes()).await;
    }

    pub async fn send_bytes(&self, bytes: &[u8]) {
        let mut stdin = self.stdin.lock().await;
        within("the server to read", stdin.as_mut().expect("stdin is open").write_all(bytes)).await.unwrap();
    }

    /// The next notification, or answer to a [`Self::send`].
    pub async fn receive(&self) -> Value {
        parse(&within("a message", self.inbox.lock().await.recv()).await.expect("stdout has ended"))
    }

    pub async fn close_stdin(&self) {
        self.stdin.lock().await.take();
    }

    /// Closes stdin and waits for the end. Returns the messages that nobody has received.
    pub async fn finish(&mut self) -> (ExitStatus, Vec<Value>) {
        self.close_stdin().await;
        let mut rest = Vec::new();
        while let Some(line) = within("stdout to end", self.inbox.get_mut().recv()).await {
            rest.push(parse(&line));
        }
        (self.process.exited().await, rest)
    }
}

impl Tools for Stdio {
    async fn request(&self, method: &str, params: Value) -> Value {
        let id = format!("harness-{}", self.sent.fetch_add(1, Ordering::Relaxed));
        let (sender, reply) = oneshot::channel();
        self.waiting.lock().as_mut().expect("stdout has ended").insert(id.clone(), sender);
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})).await;
        within(method, reply).await.unwrap_or_else(|_| panic!("stdout ended before the answer to {method}"))
    }
}

fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|_| panic!("stdout carried something other than protocol: {line}"))
}

async fn sort_lines(stdout: ChildStdout, waiting: Waiting, others: mpsc::UnboundedSender<String>) {
    let mut lines = BufReader::new(stdout).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        let Ok(message) = serde_json::from_str::<Value>(&line) else {
            eprintln!("stdout carried something other than protocol: {line}");
            let _nobody_may_listen = others.send(line);
            break;
        };
        match message["id"].as_str().and_then(|id| waiting.lock().as_mut()?.remove(id)) {
            Some(caller) => drop(caller.send(message)),
            None => drop(others.send(line)),
        }
    }
    waiting.lock().take();
}
