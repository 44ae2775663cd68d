//! What the session reports.

use std::time::{Duration, Instant};

use helve_protocol::{
    Block, Command, Delta, Detail, Event, FinishedCall, Input, Level, Notice, Prompt, Question,
    StreamEvent, TaskInfo, TaskKind, TaskStatus, TurnEnd, TurnSummary, text_of,
};

use super::{App, Effect, commands};
use crate::activity::Activity;
use crate::cell::{Cell, call, diff};
use crate::composer::Draft;
use crate::dialog::{self, Circumstances};
use crate::text::{Line, format};

/// Someone who has waited this long for a turn has probably looked away.
const LONG_TURN: Duration = Duration::from_secs(30);
const MAX_TITLE_CHARS: usize = 80;

impl App {
    pub(super) fn take_event(&mut self, event: Event) {
        if let Event::Dequeued { id, why } = event {
            let is_it = |input: &Input| matches!(input, Input::Prompt(prompt) if prompt.id == id);
            self.note_dequeued(id, why, self.session.view.queue.iter().any(is_it));
        }
        self.session.view.apply(&event);
        if !matches!(
            event,
            Event::Stream(_) | Event::CallProgress { .. } | Event::Subagent { .. }
        ) {
            self.status.follow(&self.session.view);
        }
        self.show(event);
    }

    /// Draws an event that the view has taken in.
    pub(super) fn show(&mut self, event: Event) {
        match event {
            Event::Started(info) => {
                self.composer.commands = commands::with_own(info.commands);
                self.status_line.is_stale = true;
            }
            Event::TurnStarted => self.activity = Some(Activity::default()),
            Event::PromptAccepted(prompt) => self.accept(&prompt),
            Event::PromptRetracted(id) => {
                if let Some((_, draft)) = self.prompts.pop_if(|(last, _)| *last == id) {
                    self.composer.give_back(draft);
                }
            }
            Event::Stream(event) => self.stream(event),
            Event::Replied(_) => {
                self.end_block();
                self.status_line.is_stale = true;
            }
            Event::CallFinished(call) => self.finish_call(call),
            Event::Asked(question) => self.ask(*question),
            Event::Withdrawn { question } => {
                self.questions.retain(|(id, _)| *id != question);
                self.disarm();
            }
            Event::Compacted(compaction) => {
                if let Some(activity) = &mut self.activity {
                    activity.is_compacting = false;
                }
                self.log.print(Cell::Compacted(compaction));
            }
            Event::ModeChanged(_) => self.status_line.is_stale = true,
            Event::ModelChanged(_) => {
                if let Some(activity) = self.activity.as_mut().filter(|it| it.is_in_long_wait()) {
                    activity.retry = None;
                }
                self.status_line.is_stale = true;
            }
            Event::TaskEnded { task, status, .. } => self.end_task(&task, status),
            Event::Notice(Notice {
                level: Level::Info,
                text,
            }) => self.info(text),
            Event::Notice(Notice {
                level: Level::Warning,
                text,
            }) => self.log.print(Cell::Warning(text)),
            Event::TerminalSequence(sequence) => self.effects.push(Effect::Pass(sequence)),
            Event::Subagent { agent, event } => match *event {
                // What a subagent changes is as much the user's business as what its parent does.
                Event::CallFinished(call) if matches!(call.detail, Detail::Change(_)) => {
                    self.finish_call(call)
                }
                event => {
                    if let Some(activity) = &mut self.activity {
                        activity.follow(&agent, &event);
                    }
                }
            },
            Event::TurnEnded(summary) => self.end_turn(*summary),
            Event::Ended => self.after_end(),
            event => self.note_progress(event),
        }
    }

    fn note_progress(&mut self, event: Event) {
        if let Event::Retrying(_) = event {
            self.end_block();
        }
        let Some(activity) = &mut self.activity else {
            return;
        };
        match event {
            Event::Retrying(retry) => activity.retry = Some((retry, Instant::now())),
            Event::CallStarted { id, tool, subject } => activity.start_call(id, tool, subject),
            Event::CallProgress { id, tail } => activity.set_tail(&id, &tail),
            Event::Compacting => activity.is_compacting = true,
            Event::HookStarted(run) => activity.hooks.push(run),
            Event::HookFinished { run, .. } => {
                activity.hooks.retain(|running| running.id != run.id)
            }
            _ => {}
        }
    }

    fn end_task(&mut self, task: &TaskInfo, status: TaskStatus) {
        if task.kind == TaskKind::Hook || self.next.is_some() {
            return;
        }
        let what = format::first_line(&task.description);
        match status {
            TaskStatus::Completed => self.info(format!("Task finished: {what}")),
            TaskStatus::Stopped => self.info(format!("Task stopped: {what}")),
            TaskStatus::Failed => self
                .log
                .print(Cell::Warning(format!("Task failed: {what}"))),
        }
    }

    fn accept(&mut self, prompt: &Prompt) {
        let draft = self
            .sent
            .take(prompt.id)
            .unwrap_or_else(|| Draft::new(text_of(&prompt.content)));
        self.log.print(Cell::Prompt(draft.text.clone()));
        self.prompts.push((prompt.id, draft));
    }

    fn stream(&mut self, event: StreamEvent) {
        if let Some(activity) = &mut self.activity {
            activity.retry = None;
        }
        match event {
            StreamEvent::ContentBlockDelta { delta, .. } => self.extend_block(delta),
            StreamEvent::ContentBlockStart { content_block, .. } => self.start_block(content_block),
            _ => self.end_block(),
        }
    }

    pub(super) fn start_block(&mut self, block: Block) {
        self.end_block();
        match (block, &mut self.activity) {
            (Block::ToolUse(call), Some(activity)) => activity.drafting = Some(call.name),
            (Block::Text { text }, _) => self.extend_block(Delta::Text { text }),
            (Block::Thinking { thinking, .. }, _) => {
                self.extend_block(Delta::Thinking { thinking })
            }
            _ => {}
        }
    }

    fn extend_block(&mut self, delta: Delta) {
        let Some(activity) = &mut self.activity else {
            return;
        };
        match delta {
            Delta::Text { text } => {
                activity.streamed_bytes += text.len();
                activity.text += &text;
                activity.stream.push(&text);
            }
            Delta::Thinking { thinking } => {
                activity.streamed_bytes += thinking.len();
                activity.thinking += &thinking;
            }
            Delta::InputJson { partial_json } => activity.streamed_bytes += partial_json.len(),
            Delta::Signature { .. } => {}
        }
    }

    /// Prints what is left of the text that was arriving.
    pub(super) fn end_block(&mut self) {
        let Some(activity) = &mut self.activity else {
            return;
        };
        activity.drafting = None;
        self.log
            .unprinted
            .extend(std::mem::take(&mut activity.stream).finish(self.log.width));
        let [thinking, text] = [&mut activity.thinking, &mut activity.text].map(std::mem::take);
        if !thinking.trim().is_empty() {
            self.log.keep(Cell::Thinking(thinking));
        }
        if !text.trim().is_empty() {
            self.log.keep(Cell::Reply(text));
        }
    }

    fn finish_call(&mut self, call: Box<FinishedCall>) {
        self.activity
            .iter_mut()
            .for_each(|activity| activity.end_call(&call.call.id));
        if let Detail::Change(change) = &call.detail {
            let (added, removed) = diff::counts(change);
            self.status.lines_added += added;
            self.status.lines_removed += removed;
        }
        if let Some(plan) = call::approved_plan(&call).filter(|_| self.status.title.is_none()) {
            let title: String = format::first_line(plan)
                .trim_start_matches(['#', ' '])
                .chars()
                .take(MAX_TITLE_CHARS)
                .collect();
            self.send(Command::Rename(title));
        }
        self.log.print(if call.by_client {
            Cell::OwnCall(call)
        } else {
            Cell::Call(call)
        });
    }

    pub(super) fn ask(&mut self, question: Question) {
        if self.questions.is_empty() {
            self.disarm();
            self.notify(&format!("helve is asking about {}", question.call.name));
        }
        let (root, may_bypass) = (&self.status.root, self.status.may_bypass);
        let circumstances = Circumstances {
            root,
            may_bypass,
            question_timeout: self.options.config.settings().interface.question_timeout(),
        };
        self.questions
            .push_back((question.id, dialog::for_question(question, &circumstances)));
    }

    fn end_turn(&mut self, summary: TurnSummary) {
        self.end_block();
        self.activity = None;
        let is_interrupted = summary.end == TurnEnd::Interrupted;
        match summary.end {
            TurnEnd::Completed => {}
            TurnEnd::Interrupted if self.next.is_some() => {}
            TurnEnd::Interrupted => self.log.print(Cell::Warning("Interrupted.".to_owned())),
            end => self.error(end.to_string()),
        }
        if !is_interrupted
            && self.sent.is_empty()
            && (summary.duration >= LONG_TURN || self.has_focus == Some(false))
        {
            self.notify("helve has finished");
        }
        self.status.api_duration += summary.api_duration;
        self.status_line.is_stale = true;
        // Skills and servers come and go, and the menu should know.
        self.inspect(|_, _| {});
    }

    fn notify(&mut self, text: &str) {
        let (env, text) = (&self.options.config.env, Line::plain(text));
        let has_banners = matches!(
            env.get("TERM_PROGRAM"),
            Some("iTerm.app" | "ghostty" | "WezTerm")
        ) || env.get("TERM") == Some("xterm-kitty");
        let sequence = match self
            .options
            .config
            .settings()
            .interface
            .preferred_notif_channel
            .as_deref()
            .unwrap_or("auto")
        {
            _ if self.has_focus == Some(true) => return,
            "notifications_disabled" => return,
            "terminal_bell" => "\x07".to_owned(),
            "auto" if !has_banners => "\x07".to_owned(),
            _ => format!("\x1b]9;{text}\x07"),
        };
        self.effects.push(Effect::Pass(sequence));
    }
}
