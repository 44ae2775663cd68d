//! JSON-RPC with a server's process.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use helve_process::{Child, Exit, Stream};
use helve_tool_api::{CancellationToken, lock};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{oneshot, watch};

use crate::state::State;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const LAST_WORDS_BYTES: usize = 1000;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;

#[derive(Debug)]
pub(crate) enum Failure {
    Refused { code: i64, message: String },
    Ended(String),
    Silent(Duration),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused { message, .. } => write!(f, "it answered: {message}"),
            Self::Ended(why) => f.write_str(why),
            Self::Silent(limit) => write!(f, "it did not answer within {} s", limit.as_secs_f64()),
        }
    }
}

pub(crate) struct Link {
    pub state: watch::Sender<State>,
    outgoing: UnboundedSender<Value>,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    next_id: AtomicU64,
    /// The answers to the server's own requests.
    settings: Value,
    folders: Value,
    /// Ends the process.
    pub kill: CancellationToken,
}

/// Withdraws a request whose caller has stopped waiting.
struct Pending<'a>(&'a Link, u64);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if lock(&self.0.waiting).remove(&self.1).is_some() {
            self.0.notify("$/cancelRequest", json!({ "id": self.1 }));
        }
    }
}

impl Link {
    pub(crate) fn new(child: Child, settings: Value, folders: Value) -> Arc<Self> {
        let (outgoing, queue) = unbounded_channel();
        let (state, waiting, next_id, kill) = Default::default();
        let link = Arc::new(Self {
            state,
            outgoing,
            waiting,
            next_id,
            settings,
            folders,
            kill,
        });
        tokio::spawn(link.clone().pump(child, queue));
        link
    }

    pub(crate) fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method }), params);
    }

    pub(crate) async fn request(
        &self,
        method: &str,
        params: Value,
        limit: Duration,
    ) -> Result<Value, Failure> {
        let (sender, receiver) = oneshot::channel();
        let pending = Pending(self, self.next_id.fetch_add(1, Ordering::Relaxed));
        lock(&self.waiting).insert(pending.1, sender);
        self.send(json!({ "id": pending.1, "method": method }), params);
        let mut reply = tokio::select! {
            biased;
            Ok(reply) = receiver => reply,
            why = self.ending() => return Err(Failure::Ended(why)),
            () = tokio::time::sleep(limit) => return Err(Failure::Silent(limit)),
        };
        match reply["error"]["code"].as_i64() {
            Some(code) => Err(Failure::Refused {
                code,
                message: reply["error"]["message"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned(),
            }),
            None => Ok(reply["result"].take()),
        }
    }

    /// Waits until `holds` does, or until the server is gone.
    pub(crate) async fn until(&self, mut holds: impl FnMut(&State) -> bool) {
        let _ = self
            .state
            .subscribe()
            .wait_for(|state| state.ended.is_some() || holds(state))
            .await;
    }

    pub(crate) async fn ending(&self) -> String {
        self.until(|_| false).await;
        self.ended().unwrap_or_default()
    }

    pub(crate) fn ended(&self) -> Option<String> {
        self.state.borrow().ended.clone()
    }

    fn send(&self, mut message: Value, params: Value) {
        message["jsonrpc"] = "2.0".into();
        if !params.is_null() {
            message["params"] = params;
        }
        let _ = self.outgoing.send(message);
    }

    async fn pump(self: Arc<Self>, mut child: Child, mut queue: UnboundedReceiver<Value>) {
        let mut stdin = child.take_stdin();
        let write = async {
            while let (Some(message), Some(stdin)) = (queue.recv().await, &mut stdin) {
                let body = message.to_string();
                // If this fails, the reader will learn why.
                let _ = stdin
                    .write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
                    .await;
            }
        };
        let why = tokio::select! {
            why = self.read(&mut child) => why,
            () = write => "it has no input".to_owned(),
            () = self.kill.cancelled() => "it was stopped".to_owned(),
        };
        child.stop().await;
        self.state.send_modify(|state| state.ended = Some(why));
    }

    /// Returns how the server ended.
    async fn read(&self, child: &mut Child) -> String {
        let (mut unread, mut errors) = (Vec::new(), Vec::new());
        loop {
            let step = child.step(|stream, bytes| match stream {
                Stream::Stdout => unread.extend(bytes),
                Stream::Stderr => {
                    errors.extend(bytes);
                    errors.drain(..errors.len().saturating_sub(LAST_WORDS_BYTES));
                }
            });
            let exit = step.await;
            while let Some(body) = take_frame(&mut unread) {
                serde_json::from_slice(&body)
                    .into_iter()
                    .for_each(|message| self.receive(message));
            }
            match exit {
                Ok(None) if unread.len() > MAX_MESSAGE_BYTES => {
                    return "it sent a message of over 64 MiB".to_owned();
                }
                Ok(None) => {}
                Ok(Some(Exit(status))) => {
                    let words = String::from_utf8_lossy(&errors);
                    return format!("it exited with status {status}. {words}")
                        .trim()
                        .trim_end_matches('.')
                        .to_owned();
                }
                Err(error) => return error.to_string(),
            }
        }
    }

    fn receive(&self, message: Value) {
        match (message["method"].as_str(), message.get("id")) {
            (Some(method), Some(id)) => {
                let reply = match self.answer(method, &message["params"]) {
                    Some(result) => json!({ "id": id, "result": result }),
                    None => {
                        json!({ "id": id, "error": { "code": METHOD_NOT_FOUND, "message": method } })
                    }
                };
                self.send(reply, Value::Null);
            }
            (Some(method), None) => {
                self.state
                    .send_if_modified(|state| state.note(method, &message["params"]));
            }
            (None, id) => {
                if let Some(caller) = id.and_then(|id| lock(&self.waiting).remove(&id.as_u64()?)) {
                    let _ = caller.send(message);
                }
            }
        }
    }

    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let section = |item: &Value| {
            let keys = item["section"]
                .as_str()
                .unwrap_or_default()
                .split('.')
                .filter(|key| !key.is_empty());
            keys.fold(&self.settings, |settings, key| &settings[key])
                .clone()
        };
        Some(match method {
            "workspace/configuration" => params["items"].as_array()?.iter().map(section).collect(),
            "workspace/workspaceFolders" => self.folders.clone(),
            // Files change only through the gate.
            "workspace/applyEdit" => json!({ "applied": false }),
            _ if method.starts_with("client/")
                || method.starts_with("window/")
                || method.ends_with("/refresh") =>
            {
                Value::Null
            }
            _ => return None,
        })
    }
}

/// Anything before a header is a server's stray logging, and is skipped.
fn take_frame(unread: &mut Vec<u8>) -> Option<Vec<u8>> {
    let start = memchr::memmem::find(unread, b"\r\n\r\n")? + 4;
    let head = String::from_utf8_lossy(unread.get(..start)?).to_ascii_lowercase();
    let length = head
        .rsplit_once("content-length:")
        .and_then(|(_, rest)| rest.lines().next()?.trim().parse().ok());
    let end = start.saturating_add(length.unwrap_or(0));
    (end <= unread.len()).then(|| unread.drain(..end).skip(start).collect())
}
