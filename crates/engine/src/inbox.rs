//! The one queue by which anything reaches a conversation that is busy or idle.

use std::collections::VecDeque;
use std::sync::Mutex;

use helve_protocol::{Command, Delivery, Prompt, Uuid};
use tokio::sync::Notify;

use crate::lock;

/// Room for notes that the model has not been sent yet. Past it they are counted and dropped.
const MAX_NOTE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Inbox {
    state: Mutex<State>,
    pub changed: Notify,
}

#[derive(Default)]
struct State {
    /// Prompts, and the commands that run as turns.
    work: VecDeque<Command>,
    notes: Vec<String>,
    note_bytes: usize,
    dropped_notes: usize,
    wakes: bool,
}

impl Inbox {
    pub(crate) fn push_work(&self, command: Command) {
        lock(&self.state).work.push_back(command);
        self.changed.notify_one();
    }

    pub(crate) fn push_first(&self, command: Command) {
        lock(&self.state).work.push_front(command);
    }

    pub(crate) fn push_note(&self, text: String, wakes: bool) {
        let mut state = lock(&self.state);
        if state.note_bytes > MAX_NOTE_BYTES {
            state.dropped_notes += 1;
        } else {
            state.note_bytes += text.len();
            state.notes.push(text);
        }
        state.wakes |= wakes;
        self.changed.notify_one();
    }

    pub(crate) fn withdraw(&self, id: Uuid) {
        lock(&self.state)
            .work
            .retain(|work| !matches!(work, Command::Prompt(prompt) if prompt.id == id));
    }

    pub(crate) fn next_work(&self) -> Option<Command> {
        lock(&self.state).work.pop_front()
    }

    pub(crate) fn has_work(&self) -> bool {
        !lock(&self.state).work.is_empty()
    }

    /// Whether a note wants a turn. Asking clears the wish, so that a turn that fails is not rerun.
    pub(crate) fn take_wake(&self) -> bool {
        std::mem::take(&mut lock(&self.state).wakes)
    }

    /// The prompts that may join a running turn. A slash command always gets a turn of its own.
    pub(crate) fn take_joining_prompt(&self) -> Option<Prompt> {
        let mut state = lock(&self.state);
        let joins = |prompt: &Prompt| {
            prompt.delivery != Delivery::OwnTurn && prompt.slash_command().is_none()
        };
        let index = state
            .work
            .iter()
            .position(|work| matches!(work, Command::Prompt(prompt) if joins(prompt)))?;
        match state.work.remove(index)? {
            Command::Prompt(prompt) => Some(prompt),
            _ => None,
        }
    }

    pub(crate) fn take_notes(&self) -> Vec<String> {
        let mut state = lock(&self.state);
        let mut notes = std::mem::take(&mut state.notes);
        if state.dropped_notes > 0 {
            notes.push(format!(
                "{} more notices came too fast, and were dropped.",
                state.dropped_notes
            ));
        }
        (state.note_bytes, state.dropped_notes, state.wakes) = (0, 0, false);
        notes
    }
}
