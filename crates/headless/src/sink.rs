//! Standard output and standard error. Each is written by a thread of its own, so that a reader who
//! stalls holds up no request and no signal.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock, mpsc};

use helve_protocol::printable;
use serde::Serialize;
use tokio::sync::watch;

/// With this much unwritten, no more events are taken, which in time pauses the turn.
const PAUSE_BYTES: usize = 1 << 20;
/// With this much, no more requests are taken either, since each adds a response.
const FULL_BYTES: usize = 64 << 20;

#[derive(Clone)]
pub(crate) struct Sinks {
    out: Arc<Sink>,
    err: Arc<Sink>,
}

struct Sink {
    write: fn(&[u8]) -> io::Result<()>,
    /// The thread starts with the first line.
    lines: OnceLock<mpsc::Sender<Vec<u8>>>,
    backlog: watch::Sender<Backlog>,
}

#[derive(Default)]
struct Backlog {
    bytes: usize,
    /// After this, nothing more is written.
    failure: Option<Arc<io::Error>>,
}

impl Sinks {
    pub(crate) fn new() -> Self {
        Self {
            out: Sink::new(|bytes| io::stdout().write_all(bytes)),
            err: Sink::new(|bytes| io::stderr().write_all(bytes)),
        }
    }

    pub(crate) fn print(&self, line: impl Into<Vec<u8>>) {
        self.out.push(line.into());
    }

    pub(crate) fn print_json(&self, message: &impl Serialize) {
        match serde_json::to_vec(message) {
            Ok(line) => self.print(line),
            Err(error) => self.warn(&format!("a message is left out of the output: {error}")),
        }
    }

    /// Many hosts never read standard error, so nothing waits for it, and warnings can be dropped.
    pub(crate) fn warn(&self, text: &str) {
        if self.err.backlog.borrow().bytes < PAUSE_BYTES {
            self.err.push(format!("helve: {}", printable(text)).into());
        }
    }

    pub(crate) async fn room_for_events(&self) {
        self.out.backlog_below(PAUSE_BYTES).await;
    }

    pub(crate) async fn room_for_responses(&self) {
        self.out.backlog_below(FULL_BYTES).await;
    }

    /// Returns if standard output cannot be written.
    pub(crate) async fn broken(&self) -> Arc<io::Error> {
        let mut changes = self.out.backlog.subscribe();
        loop {
            if let Some(failure) = self.failure() {
                return failure;
            }
            // The sender is `self`'s own, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    pub(crate) fn failure(&self) -> Option<Arc<io::Error>> {
        self.out.backlog.borrow().failure.clone()
    }

    /// Returns once all has been written that can be.
    pub(crate) async fn flushed(&self) {
        self.out.backlog_below(1).await;
        self.err.backlog_below(1).await;
    }
}

impl Sink {
    fn new(write: fn(&[u8]) -> io::Result<()>) -> Arc<Self> {
        Arc::new(Self {
            write,
            lines: OnceLock::new(),
            backlog: watch::Sender::default(),
        })
    }

    fn push(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        self.backlog
            .send_modify(|backlog| backlog.bytes += line.len());
        // The thread runs for as long as the sender lives, so this cannot fail.
        let _ = self.lines.get_or_init(|| self.start_thread()).send(line);
    }

    fn start_thread(&self) -> mpsc::Sender<Vec<u8>> {
        let (sender, lines) = mpsc::channel::<Vec<u8>>();
        let write = self.write;
        let backlog = self.backlog.clone();
        std::thread::spawn(move || {
            let mut failure = None;
            for line in lines {
                if failure.is_none() {
                    failure = write(&line).err().map(Arc::new);
                }
                backlog.send_modify(|backlog| {
                    backlog.bytes -= line.len();
                    backlog.failure.clone_from(&failure);
                });
            }
        });
        sender
    }

    async fn backlog_below(&self, bytes: usize) {
        // The sender is `self`'s own, so this cannot fail.
        let _ = self
            .backlog
            .subscribe()
            .wait_for(|backlog| backlog.bytes < bytes)
            .await;
    }
}
