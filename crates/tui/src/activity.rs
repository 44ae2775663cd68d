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
const BYTES_PER_TOKEN: u64 = 4;
/// A smaller count would only flicker past.
const MIN_SHOWN_TOKENS: u64 = 100;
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
    calls: Vec<RunningCall>,
}

struct Started(Instant);

impl Default for Started {
    fn default() -> Self {
        Self(Instant::now())
    }
}

struct RunningCall {
    id: String,
    tool: String,
    subject: String,
    tail: Vec<String>,
}

impl Activity {
    /// Takes up a turn that has gone on unseen. The text that is arriving stays as it is.
    pub(crate) fn rejoin(&mut self, turn: &TurnView) {
        self.retry = turn.retry.clone().map(|retry| (retry, Instant::now()));
        self.hooks.clone_from(&turn.hooks);
        self.is_compacting = turn.is_compacting;
        self.calls.clear();
        for call in &turn.calls {
            self.start_call(call.id.clone(), call.tool.clone(), call.subject.clone());
            self.set_tail(&call.id, &call.tail);
        }
    }

    pub(crate) fn start_call(&mut self, id: String, tool: String, subject: String) {
        self.calls.push(RunningCall {
            id,
            tool,
            subject,
            tail: Vec::new(),
        });
    }

    pub(crate) fn set_tail(&mut self, id: &str, tail: &str) {
        let Some(call) = self.calls.iter_mut().find(|call| call.id == id) else {
            return;
        };
        let last_lines = tail.trim_end().lines().rev().take(TAIL_ROWS);
        call.tail = last_lines
            .map(|line| format::last_redraw(line).to_owned())
            .collect();
        call.tail.reverse();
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
        let mut lines = Vec::new();
        for line in self.stream.unsettled(width) {
            lines.extend(line.chopped(width));
        }
        if !self.calls.is_empty() {
            lines.push(Line::default());
        }
        for call in &self.calls {
            let bullet = Line::new("○ ", ACCENT);
            let note = Line::default();
            let heading = heading(bullet, &call.tool, &call.subject, note, root, width);
            lines.extend(heading.into_iter().take(MAX_HEADING_ROWS));
            for line in &call.tail {
                lines.push(Line::dim("  │ ").and(line, DIM));
            }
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
        if let Some((retry, since)) = &self.retry {
            let countdown = Line::new(self.countdown(retry, *since), WARNING);
            return Line::new(format!("{spinner} {}", retry.cause), WARNING)
                .clipped(width.saturating_sub(countdown.width()))
                .then(countdown);
        }

        let mut notes = vec![format::duration(elapsed)];
        let tokens = self.streamed_bytes as u64 / BYTES_PER_TOKEN;
        if tokens >= MIN_SHOWN_TOKENS {
            notes.push(format!("~{} tokens", format::tokens(tokens)));
        }
        notes.push("esc to stop".to_owned());
        if self.calls.iter().any(|call| call.tool == "Bash") {
            notes.push("ctrl+b to background".to_owned());
        }
        let doing = self.doing(checklist);
        Line::new(format!("{spinner} {doing}…"), ACCENT).and(format!(" {}", notes.join(" · ")), DIM)
    }

    fn countdown(&self, retry: &Retry, since: Instant) -> String {
        let left = retry.delay.saturating_sub(since.elapsed());
        if self.is_in_long_wait() {
            return format!(" · going on in {}", format::duration(left));
        }
        let seconds = left.as_secs_f32().ceil();
        format!(
            " · retry {}/{} in {seconds}s",
            retry.attempt, retry.max_retries
        )
    }

    /// The most particular thing that can be said.
    fn doing(&self, checklist: &[ChecklistItem]) -> String {
        if let Some(hook) = self.hooks.last() {
            return match &hook.status_message {
                Some(message) => message.clone(),
                None => format!("Running the {} hook", hook.name),
            };
        }
        if self.is_compacting {
            return "Compacting".to_owned();
        }
        if let Some(tool) = &self.drafting {
            return format!("Preparing {tool}");
        }
        if !self.thinking.is_empty() {
            return "Thinking".to_owned();
        }
        match checklist
            .iter()
            .find(|item| item.status == Progress::InProgress)
        {
            Some(item) => item.active_form.as_ref().unwrap_or(&item.subject).clone(),
            None => "Working".to_owned(),
        }
    }
}

/// The items around the first that is not done.
pub(crate) fn checklist(items: &[ChecklistItem]) -> Vec<Line> {
    let is_done = |item: &ChecklistItem| item.status == Progress::Completed;
    let Some(next) = items.iter().position(|item| !is_done(item)) else {
        return Vec::new();
    };
    let first = next
        .saturating_sub(1)
        .min(items.len().saturating_sub(CHECKLIST_ROWS));
    let mut lines = Vec::new();
    for item in items.iter().skip(first).take(CHECKLIST_ROWS) {
        lines.push(match item.status {
            Progress::Completed => Line::new("  ✓ ", GOOD).and(&item.subject, DIM),
            Progress::InProgress => Line::new("  ▸ ", ACCENT).and(&item.subject, BOLD),
            Progress::Pending => Line::dim("  ☐ ").and(&item.subject, PLAIN),
        });
    }
    if items.len() > CHECKLIST_ROWS {
        let done = items.iter().filter(|item| is_done(item)).count();
        lines.push(Line::dim(format!("  {done} of {} done", items.len())));
    }
    lines
}
