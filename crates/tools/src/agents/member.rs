//! One subagent, as the roster keeps it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use helve_tool_api::{Subagent, lock};

use crate::worktree::Worktree;

pub(crate) struct Member {
    pub subagent: Arc<dyn Subagent>,
    pub name: Option<String>,
    /// It has agreed to shut down.
    pub(super) is_leaving: AtomicBool,
    pub(super) worktree: Option<Worktree>,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Running,
    /// A message starts it again.
    Finished,
    /// It was stopped, or its worktree has gone, so it cannot go on.
    Over,
}

impl Member {
    pub(super) fn new(
        subagent: Arc<dyn Subagent>,
        name: Option<String>,
        worktree: Option<Worktree>,
    ) -> Self {
        Self {
            subagent,
            name,
            is_leaving: AtomicBool::new(false),
            worktree,
            state: Mutex::new(State::Running),
        }
    }

    pub(crate) fn id(&self) -> &str {
        &self.subagent.info().id
    }

    pub(super) fn state(&self) -> State {
        *lock(&self.state)
    }

    pub(super) fn set_state(&self, state: State) {
        *lock(&self.state) = state;
    }

    pub(super) fn is_teammate(&self) -> bool {
        self.subagent.info().teammate.is_some()
    }

    pub(super) fn is_running(&self) -> bool {
        self.state() == State::Running
    }
}
