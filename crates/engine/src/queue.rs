//! Input that waits for a turn.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};

use helve_protocol::{
    Block, Delivery, Dequeued, Event, Input, MediaSource, Prompt, Refusal, Uuid, lock,
};
use helve_state::Log;
use helve_transcript::Entry;

const MAX_INPUTS: usize = 10_000;
const MAX_BYTES: usize = 256 << 20;

pub(crate) struct Queue {
    log: Arc<Log>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Input>,
    bytes: usize,
    /// The ids of all that has run or will run.
    known: HashSet<Uuid>,
    /// All that waits is from an earlier launch, and the user has not yet been heard from.
    is_held: bool,
}

impl Queue {
    /// `known` has the prompts that are in the conversation already.
    pub(crate) fn new(log: Arc<Log>, known: HashSet<Uuid>) -> Self {
        Self {
            log,
            state: Mutex::new(State {
                known,
                ..State::default()
            }),
        }
    }

    /// Takes up prompts that the log still owes. They wait, in sight, until more input comes, so
    /// that opening an old conversation does not set it to work.
    pub(crate) fn restore(&self, prompts: Vec<Prompt>) {
        let mut state = lock(&self.state);
        state.is_held = !prompts.is_empty();
        for input in prompts.into_iter().map(Input::Prompt) {
            self.log.emit(Event::Queued(input.clone()));
            state.add(input);
        }
    }

    /// Lets restored prompts run.
    pub(crate) fn release(&self) {
        lock(&self.state).is_held = false;
    }

    /// Once this returns, the log holds the input.
    pub(crate) fn push(&self, input: Input) -> Result<(), Refusal> {
        self.log
            .check()
            .map_err(|error| Refusal::Log(error.to_string()))?;
        let mut state = lock(&self.state);
        if state.known.contains(&input.id()) {
            // A client that sends a held prompt again wants it run.
            state.is_held = false;
            return Err(Refusal::Duplicate);
        }
        if state.waiting.len() >= MAX_INPUTS || state.bytes >= MAX_BYTES {
            return Err(Refusal::Busy);
        }
        self.log.append(Entry::Queued {
            input: input.clone(),
        });
        state.add(input);
        state.is_held = false;
        Ok(())
    }

    /// The same, ahead of all that waits.
    pub(crate) fn push_first(&self, input: Input) -> Result<(), Refusal> {
        self.push(input)?;
        lock(&self.state).waiting.rotate_right(1);
        Ok(())
    }

    pub(crate) fn withdraw(&self, id: Uuid) -> Result<(), Refusal> {
        self.remove(|input| input.id() == id, Dequeued::Withdrawn)
            .ok_or(Refusal::NotQueued)?;
        lock(&self.state).known.remove(&id);
        Ok(())
    }

    pub(crate) fn take_next(&self) -> Option<Input> {
        self.has_work()
            .then(|| self.remove(|_| true, Dequeued::Taken))?
    }

    /// The next prompt that may join a running turn. A slash command always gets a turn of its own.
    pub(crate) fn take_joining(&self) -> Option<Prompt> {
        let joins = |input: &Input| {
            matches!(input, Input::Prompt(prompt)
                if prompt.delivery != Delivery::OwnTurn && prompt.slash_command().is_none())
        };
        match self
            .has_work()
            .then(|| self.remove(joins, Dequeued::Taken))??
        {
            Input::Prompt(prompt) => Some(prompt),
            _ => None,
        }
    }

    /// For a prompt that was taken and did not join the conversation. It may be sent again.
    pub(crate) fn give_back(&self, id: Uuid) {
        lock(&self.state).known.remove(&id);
        self.log.append(Entry::Dequeued {
            id,
            why: Dequeued::Returned,
        });
    }

    pub(crate) fn has_work(&self) -> bool {
        let state = lock(&self.state);
        !state.waiting.is_empty() && !state.is_held
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.state).waiting.is_empty()
    }

    fn remove(&self, is_wanted: impl Fn(&Input) -> bool, why: Dequeued) -> Option<Input> {
        let mut state = lock(&self.state);
        let index = state.waiting.iter().position(is_wanted)?;
        let input = state.waiting.remove(index)?;
        state.bytes -= size(&input);
        self.log.append(Entry::Dequeued {
            id: input.id(),
            why,
        });
        Some(input)
    }
}

impl State {
    fn add(&mut self, input: Input) {
        self.bytes += size(&input);
        self.known.insert(input.id());
        self.waiting.push_back(input);
    }
}

fn size(input: &Input) -> usize {
    let block_size = |block: &Block| match block {
        Block::Image {
            source: MediaSource::Base64 { data, .. },
        }
        | Block::Document {
            source: MediaSource::Base64 { data, .. },
        } => data.len(),
        other => other.as_text().map_or(0, str::len),
    };
    match input {
        Input::Prompt(prompt) => prompt.content.iter().map(block_size).sum(),
        Input::Compact { focus, .. } => focus.as_ref().map_or(0, String::len),
        Input::Call { call, .. } => call.input.to_string().len(),
    }
}
