//! A watch's events on their way to the model: batched, bounded, and refused when they flood.

use std::time::Duration;

use helve_protocol::{TaskInfo, TaskStatus};
use helve_tool_api::{TaskEnd, TaskLink, clip};
use tokio::time::{Instant, sleep, sleep_until};

/// Lines that are printed together should arrive together.
const GATHERING: Duration = Duration::from_millis(200);
const BETWEEN_REPORTS: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(60);
const MAX_EVENTS_IN_WINDOW: usize = 1000;
const MAX_BYTES_IN_WINDOW: usize = 200_000;
const MAX_BATCH_BYTES: usize = 16_000;
pub(super) const MAX_EVENT_CHARS: usize = 4000;

/// Where events come from.
pub(super) trait Source: Send + 'static {
    /// Waits for something to happen, and returns an outcome once nothing more will. Safe to cancel.
    fn step(&mut self, feed: &mut Feed) -> impl Future<Output = Option<Outcome>> + Send;

    fn stop(&mut self) -> impl Future<Output = ()> + Send;
}

pub(super) struct Outcome {
    pub(super) status: TaskStatus,
    /// Follows the monitor's name in a sentence.
    pub(super) what: String,
}

pub(super) struct Feed {
    batch: String,
    left_out: usize,
    /// When the batch goes out, if it holds anything.
    due: Option<Instant>,
    quiet_until: Instant,
    window_start: Instant,
    events_in_window: usize,
    bytes_in_window: usize,
}

pub(super) async fn watch(
    mut source: impl Source,
    task: TaskInfo,
    limit: Option<Duration>,
    link: TaskLink,
) -> TaskEnd {
    let name = format!("Monitor \"{}\" (ID: {})", task.description, task.id);
    let stopped = |what: String| Outcome {
        status: TaskStatus::Stopped,
        what,
    };
    let (mut feed, limit) = (Feed::new(), limit.unwrap_or(Duration::MAX));
    let mut deadline = std::pin::pin!(sleep(limit));
    let Outcome { status, what } = loop {
        let due = feed.due;
        tokio::select! {
            outcome = source.step(&mut feed) => match outcome {
                Some(outcome) => break outcome,
                None if feed.is_flooded() => break stopped(format!(
                    "was stopped because it gave more than {MAX_EVENTS_IN_WINDOW} events or {} KB in a \
                     minute. Start it again with a tighter filter.",
                    MAX_BYTES_IN_WINDOW / 1000
                )),
                None => {}
            },
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                (link.report)(format!("{name} reports:\n{}", feed.take()));
            }
            () = &mut deadline => break stopped(format!(
                "was stopped at its deadline of {}s. Start it again if it is still needed.",
                limit.as_secs_f64()
            )),
            () = link.stop.cancelled() => break stopped("was stopped.".to_owned()),
        }
    };
    source.stop().await;
    let last = feed
        .due
        .map(|_| format!("{name} reports:\n{}\n", feed.take()));
    TaskEnd::new(status, format!("{}{name} {what}", last.unwrap_or_default()))
}

impl Feed {
    fn new() -> Self {
        let now = Instant::now();
        Self {
            batch: String::new(),
            left_out: 0,
            due: None,
            quiet_until: now,
            window_start: now,
            events_in_window: 0,
            bytes_in_window: 0,
        }
    }

    pub(super) fn push(&mut self, event: &str) {
        let now = Instant::now();
        if now > self.window_start + WINDOW {
            (
                self.window_start,
                self.events_in_window,
                self.bytes_in_window,
            ) = (now, 0, 0);
        }
        let shown = clip(event, MAX_EVENT_CHARS);
        self.events_in_window += 1;
        self.bytes_in_window += shown.len();
        if shown.trim().is_empty() {
            return;
        }
        self.due
            .get_or_insert(self.quiet_until.max(now + GATHERING));
        if self.batch.len() >= MAX_BATCH_BYTES {
            self.left_out += 1;
        } else {
            self.batch.extend([
                shown,
                if shown.len() < event.len() {
                    " [cut]\n"
                } else {
                    "\n"
                },
            ]);
        }
    }

    pub(super) fn is_flooded(&self) -> bool {
        self.events_in_window > MAX_EVENTS_IN_WINDOW || self.bytes_in_window > MAX_BYTES_IN_WINDOW
    }

    fn take(&mut self) -> String {
        (self.due, self.quiet_until) = (None, Instant::now() + BETWEEN_REPORTS);
        let batch = std::mem::take(&mut self.batch);
        match std::mem::take(&mut self.left_out) {
            0 => batch.trim_end().to_owned(),
            count => format!("{batch}[{count} more events are only in the output file.]"),
        }
    }
}
