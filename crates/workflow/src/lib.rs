//! Runs a workflow's JavaScript on a thread of its own, where it can do nothing but make requests.

mod sandbox;

use std::sync::mpsc;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::{Receiver, channel};

use crate::sandbox::Sandbox;

pub const MAX_SOURCE_BYTES: usize = 1 << 20;
const THREAD_STACK_BYTES: usize = 8 << 20;
const NO_META: &str = "a script starts with `export const meta = { name: '…', description: '…' }`";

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
    pub fn parse(source: String) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!(
                "a script may have at most {MAX_SOURCE_BYTES} bytes"
            ));
        }
        let (before, after) = split_at_meta(&source).ok_or(NO_META)?;
        let meta = Sandbox::new()?.meta_of(
            &format!("{before}const meta ={after}"),
            &format!("{before}return 0,{after}"),
        )?;
        let meta = serde_json::from_str(&meta).map_err(|error| format!("{NO_META}: {error}"))?;
        Ok(Self { meta, source })
    }

    pub fn start(&self, args: Value) -> Result<Running, String> {
        let (before, after) = split_at_meta(&self.source).ok_or(NO_META)?;
        let body = format!("{before}const meta ={after}");
        let ((to_host, requests), (outcomes, from_host)) = (channel(64), mpsc::channel());
        let run = move || {
            let ended =
                Sandbox::new().and_then(|sandbox| sandbox.run(&body, &args, &to_host, &from_host));
            if let Err(why) = ended {
                let _ = to_host.blocking_send(Request::Failed(why));
            }
        };
        let thread = std::thread::Builder::new()
            .name("workflow".to_owned())
            .stack_size(THREAD_STACK_BYTES);
        thread.spawn(run).map_err(|error| error.to_string())?;
        Ok(Running { requests, outcomes })
    }
}

impl Running {
    pub fn settle(&self, id: u32, outcome: Outcome) {
        let _ = self.outcomes.send((id, outcome));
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
