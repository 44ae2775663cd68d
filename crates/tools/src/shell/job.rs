//! A running command and its output, the same in the foreground and the background.

use std::io;
use std::time::Duration;

use helve_process::{Exit, Output, Stream};
use helve_protocol::AbsPath;
use helve_tool_api::CancellationToken;

use super::Process;

pub(crate) const MAX_OUTPUT_BYTES: u64 = 5_000_000_000;
const MAX_LAST_WORDS_BYTES: usize = 64 * 1024;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Job {
    process: Process,
    pub(super) output: Output,
    /// What came on standard error after a NUL.
    last_words: Vec<u8>,
}

pub(super) enum Ending {
    Exited(i32),
    /// It still runs, as it does in the next case.
    OutOfTime,
    Cancelled,
    /// It has been stopped, for this reason.
    Failed(String),
}

/// What the shell says as it exits: NUL, its directory, NUL, the last command that it ran.
#[derive(Default)]
pub(super) struct LastWords {
    pub(super) cwd: Option<AbsPath>,
    pub(super) command: Option<String>,
}

impl Job {
    pub(super) fn new(process: Process, output: Output) -> Self {
        Self {
            process,
            output,
            last_words: Vec::new(),
        }
    }

    /// Safe to cancel. `on_progress` is called a few times a second while there is new output.
    pub(super) async fn wait(
        &mut self,
        limit: Option<Duration>,
        cancel: &CancellationToken,
        mut on_progress: impl FnMut(&mut Output),
    ) -> Ending {
        let mut deadline = std::pin::pin!(tokio::time::sleep(limit.unwrap_or(Duration::MAX)));
        let mut progress = std::pin::pin!(tokio::time::sleep(PROGRESS_INTERVAL));
        let mut shown = 0;
        let failure = loop {
            let has_news = self.output.total_bytes() > shown;
            tokio::select! {
                step = self.step() => match step {
                    Ok(Some(Exit(code))) => return Ending::Exited(code),
                    Ok(None) if self.output.total_bytes() > MAX_OUTPUT_BYTES => break "it printed more than 5 GB".to_owned(),
                    Ok(None) => {}
                    Err(error) => break format!("its output could not be read: {error}"),
                },
                () = &mut progress, if has_news => {
                    shown = self.output.total_bytes();
                    on_progress(&mut self.output);
                    progress.set(tokio::time::sleep(PROGRESS_INTERVAL));
                }
                () = &mut deadline => return Ending::OutOfTime,
                () = cancel.cancelled() => return Ending::Cancelled,
            }
        };
        self.process.child.stop().await;
        Ending::Failed(failure)
    }

    /// Ends the whole tree, and keeps what it printed on the way out.
    pub(super) async fn stop(&mut self) {
        self.process.child.stop().await;
        self.wait(Some(PROGRESS_INTERVAL), &CancellationToken::new(), |_| {})
            .await;
    }

    pub(super) fn hindrances(&mut self, status: i32) -> String {
        self.process.hindrances(status, &mut self.output)
    }

    pub(super) fn last_words(&self) -> LastWords {
        let words = String::from_utf8_lossy(&self.last_words);
        let mut parts = words.split('\0').skip(1);
        LastWords {
            cwd: parts.next().and_then(AbsPath::new),
            command: parts
                .next()
                .filter(|command| !command.is_empty())
                .map(str::to_owned),
        }
    }

    async fn step(&mut self) -> io::Result<Option<Exit>> {
        let Self {
            process,
            output,
            last_words,
        } = self;
        let sort = |stream, bytes: &[u8]| {
            let words_start = match stream {
                Stream::Stdout => bytes.len(),
                Stream::Stderr if last_words.is_empty() => {
                    memchr::memchr(0, bytes).unwrap_or(bytes.len())
                }
                Stream::Stderr => 0,
            };
            let (printed, words) = bytes.split_at(words_start);
            output.push(printed);
            last_words.extend(words.iter().take(MAX_LAST_WORDS_BYTES - last_words.len()));
        };
        process.child.step(sort).await
    }
}
