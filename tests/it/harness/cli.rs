//! Runs a command to its end.

use std::process::Stdio;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::within;

#[must_use = "it runs when it is awaited"]
pub struct Cli {
    command: Command,
    stdin: Vec<u8>,
}

#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Cli {
    pub fn new(command: Command) -> Self {
        Self { command, stdin: Vec::new() }
    }

    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: bytes.into(), ..self }
    }

    async fn run(mut self) -> Output {
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let what = format!("{:?}", self.command.as_std());
        let mut child = self.command.spawn().unwrap_or_else(|error| panic!("cannot run {what}: {error}"));
        let mut pipe = child.stdin.take().unwrap();
        let feed = async move { pipe.write_all(&self.stdin).await };
        let (_it_need_not_read_all, output) =
            within(&what, async { tokio::join!(feed, child.wait_with_output()) }).await;
        let output = output.unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        Output { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl IntoFuture for Cli {
    type Output = Output;
    type IntoFuture = BoxFuture<'static, Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.run().boxed()
    }
}

impl Output {
    /// The stdout of a command that must succeed.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "the command failed\n{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The same, as JSON.
    #[track_caller]
    pub fn json(self) -> Value {
        let stdout = self.ok();
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error}: {stdout}"))
    }

    /// The stdout and stderr of a command that must fail, and not by a panic or a signal.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(matches!(self.code, Some(1 | 2)), "expected a refusal: {self:?}");
        self.stdout + &self.stderr
    }
}
