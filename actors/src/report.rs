//! Progress reports and log messages, on their way from a handler to its client.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::outbox::Outbox;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(40);

/// The severity of a log message, as in syslog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names are the protocol's")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// How far a call has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// Units of work done.
    pub done: u64,
    /// Units of work in all, if known.
    pub total: Option<u64>,
    /// What is being done.
    pub message: &'a str,
}

pub(crate) type ProgressCallback = Box<dyn FnMut(Progress<'_>) + Send>;

pub(crate) enum Reporter {
    /// An in-process caller hears every report.
    Callback(ProgressCallback),
    Client {
        outbox: Outbox,
        progress_token: Option<Value>,
        log_level: Option<LogLevel>,
        last: Option<(u64, Instant)>,
    },
}

impl Reporter {
    pub fn progress(&mut self, progress: Progress<'_>) {
        match self {
            Self::Callback(callback) => callback(progress),
            Self::Client { outbox, progress_token: Some(token), last, .. } => {
                let Progress { done, total, message } = progress;
                // The protocol demands that progress rises.
                let is_due = |(sent, at): (u64, Instant)| {
                    done > sent && (at.elapsed() >= PROGRESS_INTERVAL || total == Some(done))
                };
                if !last.is_none_or(is_due) {
                    return;
                }
                *last = Some((done, Instant::now()));
                let mut params = json!({ "progressToken": token, "progress": done });
                if let Some(total) = total {
                    params["total"] = total.into();
                }
                if !message.is_empty() {
                    params["message"] = message.into();
                }
                outbox.offer("notifications/progress", &params);
            }
            Self::Client { .. } => {}
        }
    }

    pub fn log(&self, level: LogLevel, data: Value) {
        if let Self::Client { outbox, log_level: Some(wanted), .. } = self
            && level >= *wanted
        {
            outbox.offer("notifications/message", &json!({ "level": level, "data": data }));
        }
    }
}
