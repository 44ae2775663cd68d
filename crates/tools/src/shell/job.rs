//! A running command and its output, the same in the foreground and the background.

use std::io;
use std::time::Duration;

use helve_process::{Exit, Output, Stream};
use helve_protocol::AbsPath;
use helve_tool_api::CancellationToken;

use super::Process;

pub(crate) const MAX_OUTPUT_BYTES: u64 = 5_000_000_000;
const MAX_EXIT_REPORT_BYTES: usize = 64 * 1024;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

pub(super) struct Job {
    process: Process,
    pub(super) output: Output,
    /// What came on standard error after a NUL.
    exit_report: Vec<u8>,
}

pub(super) enum Ending {
    Exited(i32),
    /// The command still runs.
    OutOfTime,
    /// The command still runs.
    Cancelled,
    /// It has been stopped, for this reason.
    Failed(OutputFailure),
}

/// Why a command had to be stopped. It follows "because" in a sentence.
#[derive(Debug, thiserror::Error)]
pub(crate) enum OutputFailure {
    #[error("it printed more than 5 GB")]
    TooLong,
    #[error("its output could not be read: {0}")]
    Unreadable(io::Error),
}

/// What the shell says as it exits: NUL, its directory, NUL, the last command that it ran.
#[derive(Default)]
pub(super) struct ExitReport {
    pub(super) cwd: Option<AbsPath>,
    pub(super) command: Option<String>,
}

impl Job {
    pub(super) fn new(process: Process, output: Output) -> Self {
        Self {
            process,
            output,
            exit_report: Vec::new(),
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
        let mut shown_bytes = 0;
        let failure = loop {
            let has_news = self.output.total_bytes() > shown_bytes;
            tokio::select! {
                step = self.step() => match step {
                    Ok(Some(Exit(code))) => {
                        self.output.finish();
                        return Ending::Exited(code);
                    }
                    Ok(None) if self.output.total_bytes() > MAX_OUTPUT_BYTES => {
                        break OutputFailure::TooLong;
                    }
                    Ok(None) => {}
                    Err(error) => break OutputFailure::Unreadable(error),
                },
                () = &mut progress, if has_news => {
                    shown_bytes = self.output.total_bytes();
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

    pub(super) fn limit_notes(&mut self, status: i32) -> String {
        self.process.limit_notes(status, &mut self.output)
    }

    pub(super) fn exit_report(&self) -> ExitReport {
        let report = String::from_utf8_lossy(&self.exit_report);
        let mut fields = report.split('\0').skip(1);
        let cwd = fields.next().and_then(AbsPath::new);
        let command = fields.next().filter(|command| !command.is_empty());
        ExitReport {
            cwd,
            command: command.map(str::to_owned),
        }
    }

    async fn step(&mut self) -> io::Result<Option<Exit>> {
        let on_bytes = |stream, bytes: &[u8]| {
            let report_start = match stream {
                Stream::Stdout => bytes.len(),
                Stream::Stderr if self.exit_report.is_empty() => {
                    memchr::memchr(0, bytes).unwrap_or(bytes.len())
                }
                Stream::Stderr => 0,
            };
            let (printed, report) = bytes.split_at(report_start);
            self.output.push(printed);
            let room = MAX_EXIT_REPORT_BYTES - self.exit_report.len();
            self.exit_report.extend(report.iter().take(room));
        };
        self.process.child.step(on_bytes).await
    }
}
