//! What a running turn is doing, for the live strip.

use std::time::{Duration, Instant};

use helve_protocol::{
    AbsPath, AgentInfo, ChecklistItem, Event, HookRun, Progress, Retry, TurnView,
};

use crate::cell::call::heading;
use crate::markdown::Stream;
use crate::text::style::{ACCENT, BOLD, DIM, GOOD, PLAIN, WARNING};
use crate::text::{Line, format};

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
/// A wait of this length is no mere retry, and the user may rather go on with another model.
const LONG_WAIT: Duration = Duration::from_secs(300);
const TAIL_ROWS: usize = 5;
const MAX_HEADING_ROWS: usize = 3;
const CHECKLIST_ROWS: usize = 6;

#[derive(Default)]
pub(crate) struct Activity {
    started: Started,
    /// The text block that is arriving, as source and as it is being printed.
    pub text: String,
    pub stream: Stream,
    pub thinking: String,
    /// The tool whose call the model is writing.
    pub drafting: Option<String>,
    pub streamed_bytes: usize,
    pub retry: Option<(Retry, Instant)>,
    pub hooks: Vec<HookRun>,
    pub is_compacting: bool,
    calls: Vec<Running>,
}

struct Started(Instant);

impl Default for Started {
    fn default() -> Self {
        Self(Instant::now())
    }
}

struct Running {
    id: String,
    tool: String,
    subject: String,
    tail: Vec<String>,
}

impl Activity {
    /// For a turn that is already under way.
    pub(crate) fn joining(turn: &TurnView) -> Self {
        let mut activity = Self {
            retry: turn.retry.clone().map(|retry| (retry, Instant::now())),
            hooks: turn.hooks.clone(),
            is_compacting: turn.is_compacting,
            ..Self::default()
        };
        for call in &turn.calls {
            activity.start_call(call.id.clone(), call.tool.clone(), call.subject.clone());
            activity.set_tail(&call.id, &call.tail);
        }
        activity
    }

    pub(crate) fn start_call(&mut self, id: String, tool: String, subject: String) {
        self.calls.push(Running {
            id,
            tool,
            subject,
            tail: Vec::new(),
        });
    }

    pub(crate) fn set_tail(&mut self, id: &str, tail: &str) {
        let last_state = |line: &str| {
            line.trim_end_matches('\r')
                .rsplit('\r')
                .next()
                .unwrap_or_default()
                .to_owned()
        };
        if let Some(call) = self.calls.iter_mut().find(|call| call.id == id) {
            call.tail = tail
                .trim_end()
                .lines()
                .rev()
                .take(TAIL_ROWS)
                .map(last_state)
                .collect();
            call.tail.reverse();
        }
    }

    pub(crate) fn end_call(&mut self, id: &str) {
        self.calls.retain(|call| call.id != id);
    }

    /// A subagent's latest calls are the tail of the call that started it.
    pub(crate) fn follow(&mut self, agent: &AgentInfo, event: &Event) {
        let call = self.calls.iter_mut().find(|call| call.id == agent.call_id);
        if let (Some(call), Event::CallStarted { tool, subject, .. }) = (call, event) {
            call.tail
                .push(format!("{tool} {}", format::first_line(subject)));
            call.tail.drain(..call.tail.len().saturating_sub(TAIL_ROWS));
        }
    }

    /// The unfinished text and the running calls.
    pub(crate) fn work(&self, root: &AbsPath, width: usize) -> Vec<Line> {
        let mut lines: Vec<_> = self
            .stream
            .unsettled(width)
            .iter()
            .flat_map(|line| line.chopped(width))
            .collect();
        lines.extend((!self.calls.is_empty()).then(Line::default));
        for Running {
            tool,
            subject,
            tail,
            ..
        } in &self.calls
        {
            let heading = heading(
                Line::new("○ ", ACCENT),
                tool,
                subject,
                Line::default(),
                root,
                width,
            );
            lines.extend(heading.into_iter().take(MAX_HEADING_ROWS));
            lines.extend(tail.iter().map(|line| Line::dim("  │ ").and(line, DIM)));
        }
        lines
    }

    pub(crate) fn is_in_long_wait(&self) -> bool {
        let retry = self.retry.as_ref();
        retry.is_some_and(|(retry, since)| retry.delay > LONG_WAIT && since.elapsed() < retry.delay)
    }

    /// One line: what is going on, for how long, and how to stop it.
    pub(crate) fn status(&self, checklist: &[ChecklistItem], width: usize) -> Line {
        let elapsed = self.started.0.elapsed();
        let spinner = SPINNER[(elapsed.as_millis() / 100) as usize % SPINNER.len()];
        if let Some((
            Retry {
                attempt,
                max_retries,
                delay,
                cause,
                ..
            },
            since,
        )) = &self.retry
        {
            let left = delay.saturating_sub(since.elapsed());
            let when = if self.is_in_long_wait() {
                format!(" · going on in {}", format::duration(left))
            } else {
                let seconds = left.as_secs_f32().ceil();
                format!(" · retry {attempt}/{max_retries} in {seconds}s")
            };
            let when = Line::new(when, WARNING);
            return Line::new(format!("{spinner} {cause}"), WARNING)
                .clipped(width.saturating_sub(when.width()))
                .then(when);
        }
        let active = checklist
            .iter()
            .find(|item| item.status == Progress::InProgress);
        let doing = match (self.hooks.last(), &self.drafting) {
            (Some(hook), _) => hook
                .status_message
                .clone()
                .unwrap_or_else(|| format!("Running the {} hook", hook.name)),
            _ if self.is_compacting => "Compacting".to_owned(),
            (_, Some(tool)) => format!("Preparing {tool}"),
            _ if !self.thinking.is_empty() => "Thinking".to_owned(),
            _ => active
                .map_or("Working", |item| {
                    item.active_form.as_deref().unwrap_or(&item.subject)
                })
                .to_owned(),
        };
        let tokens = (self.streamed_bytes >= 400).then(|| {
            format!(
                " · ~{} tokens",
                format::tokens(self.streamed_bytes as u64 / 4)
            )
        });
        let detach = self
            .calls
            .iter()
            .any(|call| call.tool == "Bash")
            .then_some(" · ctrl+b to background");
        let notes = format!(
            " {}{} · esc to stop{}",
            format::duration(elapsed),
            tokens.unwrap_or_default(),
            detach.unwrap_or_default()
        );
        Line::new(format!("{spinner} {doing}…"), ACCENT).and(notes, DIM)
    }
}

/// The items around the first that is not done.
pub(crate) fn checklist(items: &[ChecklistItem]) -> Vec<Line> {
    let Some(next) = items
        .iter()
        .position(|item| item.status != Progress::Completed)
    else {
        return Vec::new();
    };
    let first = next
        .saturating_sub(1)
        .min(items.len().saturating_sub(CHECKLIST_ROWS));
    let row = |item: &ChecklistItem| match item.status {
        Progress::Completed => Line::new("  ✓ ", GOOD).and(&item.subject, DIM),
        Progress::InProgress => Line::new("  ▸ ", ACCENT).and(&item.subject, BOLD),
        Progress::Pending => Line::dim("  ☐ ").and(&item.subject, PLAIN),
    };
    let done = items
        .iter()
        .filter(|item| item.status == Progress::Completed)
        .count();
    let total = (items.len() > CHECKLIST_ROWS)
        .then(|| Line::dim(format!("  {done} of {} done", items.len())));
    items
        .iter()
        .skip(first)
        .take(CHECKLIST_ROWS)
        .map(row)
        .chain(total)
        .collect()
}
