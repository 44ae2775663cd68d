//! Runs a workflow's JavaScript on a thread of its own, where it can do nothing but make requests.

mod sandbox;

use std::sync::mpsc;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::{Receiver, channel};

use crate::sandbox::{MAX_MEMORY_MEBIBYTES, MAX_RUNNING_TIME, Sandbox};

pub const MAX_SOURCE_BYTES: usize = 1 << 20;
const THREAD_STACK_BYTES: usize = 8 << 20;
const MAX_QUEUED_REQUESTS: usize = 64;
const NO_META: &str = "a script starts with `export const meta = { name: '…', description: '…' }`";

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("a script may have at most {MAX_SOURCE_BYTES} bytes")]
    TooLong,
    #[error("{NO_META}")]
    NoMeta,
    #[error("{NO_META}: {0}")]
    BadMeta(serde_json::Error),
    /// An exception, which may be a syntax error.
    #[error("{0}")]
    Thrown(String),
    #[error("a value is not plain JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("out of memory. A script has {MAX_MEMORY_MEBIBYTES} MiB")]
    OutOfMemory,
    #[error(
        "it computed for over {} seconds. Look for an endless loop",
        MAX_RUNNING_TIME.as_secs()
    )]
    Overdue,
    #[error(
        "it stopped with nothing to wait for: it ran out of memory, or awaits a promise that \
         nothing settles. A script has {MAX_MEMORY_MEBIBYTES} MiB"
    )]
    Stuck,
    #[error(transparent)]
    Engine(#[from] rquickjs::Error),
    #[error(transparent)]
    Thread(#[from] std::io::Error),
}

#[derive(Clone, Debug)]
pub struct Script {
    pub meta: Meta,
    pub source: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Meta {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

/// What a script asks for. `Returned` or `Failed` comes last.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Request {
    Agent {
        id: u32,
        prompt: String,
        options: Value,
    },
    Phase(String),
    Log(String),
    Returned(Value),
    Failed(String),
}

/// An error is thrown where the script awaits it.
pub type Outcome = Result<Value, String>;

/// A running script, which ends when this is dropped.
pub struct Running {
    pub requests: Receiver<Request>,
    outcomes: mpsc::Sender<(u32, Outcome)>,
}

impl Script {
    /// Checks the syntax and reads `meta`, without running the rest.
    pub fn parse(source: String) -> Result<Self, ScriptError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(ScriptError::TooLong);
        }
        let (before, after) = split_at_meta(&source).ok_or(ScriptError::NoMeta)?;
        let whole = format!("{before}const meta ={after}");
        // The comma keeps a line end after `return` from ending the statement.
        let probe = format!("{before}return 0,{after}");
        let meta = Sandbox::new()?.meta_of(&whole, &probe)?;
        let meta = serde_json::from_str(&meta).map_err(ScriptError::BadMeta)?;
        Ok(Self { meta, source })
    }

    pub fn start(&self, args: Value) -> Result<Running, ScriptError> {
        let (before, after) = split_at_meta(&self.source).ok_or(ScriptError::NoMeta)?;
        let body = format!("{before}const meta ={after}");
        let (to_host, requests) = channel(MAX_QUEUED_REQUESTS);
        let (outcomes, from_host) = mpsc::channel();
        let run = move || {
            let ended =
                Sandbox::new().and_then(|sandbox| sandbox.run(&body, &args, &to_host, &from_host));
            if let Err(error) = ended
                && to_host
                    .blocking_send(Request::Failed(error.to_string()))
                    .is_err()
            {
                tracing::debug!(%error, "a workflow failed after it was stopped");
            }
        };
        std::thread::Builder::new()
            .name("workflow".to_owned())
            .stack_size(THREAD_STACK_BYTES)
            .spawn(run)?;
        Ok(Running { requests, outcomes })
    }
}

impl Running {
    /// Answers the [`Request::Agent`] with this id.
    pub fn settle(&self, id: u32, outcome: Outcome) {
        if self.outcomes.send((id, outcome)).is_err() {
            tracing::debug!(id, "an agent ended after its workflow's script");
        }
    }
}

/// The text on either side of an `export const meta =` that starts a line.
fn split_at_meta(source: &str) -> Option<(&str, &str)> {
    source.match_indices("export").find_map(|(index, _)| {
        let (before, rest) = source.split_at_checked(index)?;
        let words = ["export", "const", "meta", "="];
        let after = words.iter().try_fold(rest, |rest, word| {
            rest.trim_start_matches([' ', '\t']).strip_prefix(word)
        })?;
        let lead = before.trim_end_matches([' ', '\t', '\u{feff}']);
        (lead.is_empty() || lead.ends_with('\n')).then_some((before, after))
    })
}
