//! What the session reports.

use std::time::{Duration, Instant};

use helve_protocol::{
    Block, CheckpointRequest, Command, Delta, Detail, Event, FinishedCall, Level, Notice, Prompt,
};
use helve_protocol::{
    Question, SessionInfo, StreamEvent, TaskKind, TaskStatus, TurnEnd, TurnSummary, text_of,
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
        match event {
            Event::Started(info) => self.begin(*info),
            Event::TurnStarted => {
                self.activity = Some(Activity::default());
                self.queue.start_turn();
            }
            Event::PromptAccepted(prompt) => self.accept(&prompt),
            Event::Stream(event) => self.stream(event),
            Event::Replied(reply) => {
                self.end_block();
                self.activity
                    .iter_mut()
                    .for_each(|activity| activity.is_answered = true);
                if reply.usage.prompt_tokens() > 0 {
                    self.status.context_tokens = reply.usage.context_tokens();
                }
                self.status.last_usage = Some(reply.usage);
                self.status.turn_cost += reply.cost_usd.unwrap_or(0.0);
                self.status_line.is_stale = true;
            }
            Event::CallFinished(call) => self.finish_call(call),
            Event::Asked(question) => self.ask(*question),
            Event::Withdrawn { question } => {
                self.questions.retain(|(id, _)| *id != question);
                self.disarm();
            }
            Event::Compacted(compaction) => {
                self.activity
                    .iter_mut()
                    .for_each(|activity| activity.is_compacting = false);
                self.status.context_tokens = compaction.tokens_after;
                self.log.print(Cell::Compacted(compaction));
            }
            Event::ModeChanged(mode) => {
                (self.status.mode, self.status_line.is_stale) = (mode, true)
            }
            Event::ModelChanged(model) => {
                if let Some(activity) = self.activity.as_mut().filter(|it| it.is_in_long_wait()) {
                    activity.retry = None;
                }
                (self.status.model, self.status_line.is_stale) = (Some(model), true)
            }
            Event::ServerChanged { name, outcome } => match outcome {
                Ok(status) => self.info(format!("The MCP server {name} is {status}.")),
                Err(why) => self.error(why),
            },
            Event::TaskStarted(task) => self.status.tasks.push(task),
            Event::TaskEnded { task, status, .. } => {
                self.status.tasks.retain(|running| running.id != task.id);
                let what = format::first_line(&task.description);
                match status {
                    _ if task.kind == TaskKind::Hook || self.next.is_some() => {}
                    TaskStatus::Completed => self.info(format!("Task finished: {what}")),
                    TaskStatus::Stopped => self.info(format!("Task stopped: {what}")),
                    TaskStatus::Failed => self
                        .log
                        .print(Cell::Warning(format!("Task failed: {what}"))),
                }
            }
            Event::Notice(Notice {
                level: Level::Info,
                text,
            }) => self.info(text),
            Event::Notice(Notice {
                level: Level::Warning,
                text,
            }) => {
                if text.starts_with(&TurnEnd::StoppedByHook(String::new()).to_string()) {
                    self.queue
                        .take_joining()
                        .into_iter()
                        .for_each(|draft| self.composer.give_back(draft));
                }
                self.log.print(Cell::Warning(text));
            }
            Event::Refused(reason) => {
                self.rewinding = None;
                self.error(reason);
            }
            Event::Checklist(items) => self.checklist = items,
            Event::TerminalSequence(sequence) => self.effects.push(Effect::Pass(sequence)),
            Event::Report(report) => {
                self.status.context_tokens = report.context_tokens;
                self.composer.commands = commands::with_own(report.commands.clone());
                self.readers
                    .pop_front()
                    .into_iter()
                    .for_each(|read| read(self, &report));
            }
            Event::Checkpoint(report) => self.take_checkpoint_report(report),
            Event::Subagent { agent, event } => match *event {
                // What a subagent changes is as much the user's business as what its parent does.
                Event::CallFinished(call) if matches!(call.detail, Detail::Change(_)) => {
                    self.finish_call(call)
                }
                event => self
                    .activity
                    .iter_mut()
                    .for_each(|activity| activity.follow(&agent, &event)),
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

    fn begin(&mut self, info: SessionInfo) {
        let status = &mut self.status;
        (status.id, status.root, status.transcript, status.title) =
            (Some(info.id), info.project, info.transcript, info.title);
        (status.model, status.mode, status.may_bypass) = (info.model, info.mode, info.may_bypass);
        status.context_tokens = info.context_tokens;
        self.composer.commands = commands::with_own(info.commands);
        self.status_line.is_stale = true;
    }

    fn accept(&mut self, prompt: &Prompt) {
        let draft = self
            .queue
            .accept(prompt.id)
            .unwrap_or_else(|| Draft::new(text_of(&prompt.content)));
        self.log.print(Cell::Prompt(draft.text.clone()));
        self.prompts.push((prompt.id, draft));
        self.activity
            .iter_mut()
            .for_each(|activity| activity.prompt = Some(prompt.id));
    }

    fn stream(&mut self, event: StreamEvent) {
        if !matches!(event, StreamEvent::ContentBlockDelta { .. }) {
            self.end_block();
        }
        let Some(activity) = &mut self.activity else {
            return;
        };
        activity.retry = None;
        match event {
            StreamEvent::ContentBlockStart {
                content_block: Block::ToolUse(call),
                ..
            } => activity.drafting = Some(call.name),
            StreamEvent::ContentBlockStart {
                content_block: Block::Text { text },
                ..
            }
            | StreamEvent::ContentBlockDelta {
                delta: Delta::Text { text },
                ..
            } => {
                activity.streamed_bytes += text.len();
                activity.is_answered |= !text.trim().is_empty();
                activity.text += &text;
                activity.stream.push(&text);
            }
            StreamEvent::ContentBlockDelta {
                delta: Delta::Thinking { thinking },
                ..
            } => {
                activity.streamed_bytes += thinking.len();
                activity.thinking += &thinking;
            }
            StreamEvent::ContentBlockDelta {
                delta: Delta::InputJson { partial_json },
                ..
            } => {
                activity.streamed_bytes += partial_json.len();
            }
            _ => {}
        }
    }

    /// Prints what is left of the text that was arriving.
    fn end_block(&mut self) {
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
            self.send(Command::Rename(title.clone()));
            self.status.title = Some(title);
        }
        self.log.print(if self.queue.is_running_command() {
            Cell::OwnCall(call)
        } else {
            Cell::Call(call)
        });
    }

    fn ask(&mut self, question: Question) {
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
        self.send(Command::Checkpoint(CheckpointRequest::Settle));
        let unanswered = self
            .activity
            .take()
            .filter(|activity| !activity.is_answered)
            .and_then(|activity| activity.prompt);
        let is_interrupted = summary.end == TurnEnd::Interrupted;
        let retracted = self
            .prompts
            .pop_if(|(id, _)| is_interrupted && unanswered == Some(*id))
            .map(|(_, draft)| draft);
        let refused = self.queue.end_turn(summary.end == TurnEnd::Completed);
        refused
            .into_iter()
            .chain(retracted)
            .for_each(|draft| self.composer.give_back(draft));
        match summary.end {
            TurnEnd::Completed => {}
            TurnEnd::Interrupted if self.next.is_some() => {}
            TurnEnd::Interrupted => self.log.print(Cell::Warning("Interrupted.".to_owned())),
            end => self.error(end.to_string()),
        }
        if !is_interrupted
            && self.queue.is_empty()
            && (summary.duration >= LONG_TURN || self.has_focus == Some(false))
        {
            self.notify("helve has finished");
        }
        let status = &mut self.status;
        (status.context_tokens, status.spending, status.turn_cost) =
            (summary.context_tokens, summary.spending, 0.0);
        status.api_duration += summary.api_duration;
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
