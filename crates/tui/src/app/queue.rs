//! Sending what the user typed, and keeping it until the session has taken it.

use std::collections::VecDeque;

use helve_protocol::{Authority, Command, Delivery, Prompt, ToolUse, Uuid};
use serde_json::json;

use super::App;
use crate::action::Action;
use crate::composer::Draft;
use crate::dialog::{Item, Picker};
use crate::text::style::DIM;
use crate::text::{Line, format};

const VISIBLE: usize = 4;

/// Mirrors the session's own queue, in which each entry starts a turn unless it joins one.
#[derive(Default)]
pub(super) struct Queue {
    waiting: VecDeque<Queued>,
    /// The entry whose turn has started, until it is accepted.
    opening: Option<Queued>,
}

struct Queued {
    draft: Draft,
    /// `None` for a shell command or a compaction, which cannot be taken back.
    prompt: Option<Prompt>,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn is_running_command(&self) -> bool {
        self.opening
            .as_ref()
            .is_some_and(|queued| queued.prompt.is_none())
    }

    pub(super) fn start_turn(&mut self) {
        self.opening = self.waiting.pop_front();
    }

    pub(super) fn accept(&mut self, id: Uuid) -> Option<Draft> {
        let has_id = |queued: &Queued| queued.prompt.as_ref().is_some_and(|prompt| prompt.id == id);
        let opening = self.opening.take_if(|queued| has_id(queued));
        opening
            .or_else(|| self.waiting.remove(self.waiting.iter().position(has_id)?))
            .map(|queued| queued.draft)
    }

    /// Returns the prompt that the turn failed to take.
    pub(super) fn end_turn(&mut self, is_completed: bool) -> Option<Draft> {
        let queued = self
            .opening
            .take()
            .filter(|queued| queued.prompt.is_some())?;
        if is_completed {
            // The turn was one that the session began by itself, so this one's is still to come.
            self.waiting.push_front(queued);
            return None;
        }
        Some(queued.draft)
    }

    /// For when a hook has refused a prompt that was to join the running turn.
    pub(super) fn take_joining(&mut self) -> Option<Draft> {
        let joins = |queued: &Queued| {
            queued
                .prompt
                .as_ref()
                .is_some_and(|prompt| prompt.delivery == Delivery::Soonest)
        };
        self.waiting
            .remove(self.waiting.iter().position(joins)?)
            .map(|queued| queued.draft)
    }

    pub(super) fn take_all(&mut self) -> Vec<Draft> {
        self.opening = None;
        self.waiting.drain(..).map(|queued| queued.draft).collect()
    }

    pub(super) fn view(&self, width: usize) -> Vec<Line> {
        let row = |queued: &Queued| {
            let when = match queued.prompt.as_ref().map(|prompt| prompt.delivery) {
                Some(Delivery::Soonest) => Line::dim(" · queued, ↑ to edit"),
                Some(_) => Line::dim(" · after this turn"),
                None => Line::dim(" · queued"),
            };
            let text = Line::dim("  ↳ ").and(format::first_line(&queued.draft.text), DIM.italic());
            text.clipped(width.saturating_sub(when.width())).then(when)
        };
        let more = Some(self.waiting.len().saturating_sub(VISIBLE)).filter(|&more| more > 0);
        self.waiting
            .iter()
            .take(VISIBLE)
            .map(row)
            .chain(more.map(|more| Line::dim(format!("  ↳ {more} more"))))
            .collect()
    }
}

impl App {
    /// Runs a draft as what it is: a shell command, a slash command or a prompt.
    pub(super) fn submit(&mut self, draft: Draft, delivery: Delivery) {
        let text = draft.unfolded();
        if let Some(command) = draft
            .text
            .starts_with('!')
            .then(|| text.strip_prefix('!'))
            .flatten()
        {
            let private = command.strip_prefix(['!', '！']);
            let call = ToolUse::new(
                "Bash",
                json!({ "command": private.unwrap_or(command).trim() }),
            );
            return self.enqueue(
                draft,
                Command::Call {
                    call,
                    authority: Authority::User,
                    shared: private.is_none(),
                },
            );
        }
        let prompt = Prompt {
            typed: draft.text.clone(),
            ..Prompt::new(Vec::new())
        };
        let Some((name, _)) = prompt.slash_command() else {
            return self.prompt(draft, delivery);
        };
        if self.run_command(text.trim().trim_start_matches('/')) {
            return;
        }
        // Until the session has started, its commands are not known.
        if self.status.id.is_none()
            || self
                .composer
                .commands
                .iter()
                .any(|command| command.name == name)
        {
            return self.prompt(draft, Delivery::OwnTurn);
        }
        let edit = Item::new("Edit it", [Action::GiveBack(draft.clone())]);
        let send = Item::new("Send it to the model as it is", [Action::Prompt(draft)]);
        self.open(Picker::new(
            format!("There is no command /{name}."),
            [edit, send],
        ));
    }

    pub(super) fn prompt(&mut self, draft: Draft, delivery: Delivery) {
        let mut prompt = Prompt {
            delivery,
            ..Prompt::new(draft.content())
        };
        // An @ inside a long paste attaches nothing. A command takes the paste as its argument.
        if !draft.text.starts_with('/') {
            prompt.typed = draft.text.clone();
        }
        self.enqueue(draft, Command::Prompt(prompt));
    }

    pub(super) fn enqueue(&mut self, draft: Draft, command: Command) {
        let prompt = if let Command::Prompt(prompt) = &command {
            Some(prompt.clone())
        } else {
            None
        };
        self.queue.waiting.push_back(Queued { draft, prompt });
        self.send(command);
    }

    /// Puts the latest queued prompt back in the editor. Returns whether there was one.
    pub(super) fn withdraw(&mut self) -> bool {
        let latest = self
            .queue
            .waiting
            .iter()
            .rposition(|queued| queued.prompt.is_some());
        let Some(Queued {
            draft,
            prompt: Some(prompt),
        }) = latest.and_then(|index| self.queue.waiting.remove(index))
        else {
            return false;
        };
        self.send(Command::Withdraw(prompt.id));
        self.composer.give_back(draft);
        true
    }
}
