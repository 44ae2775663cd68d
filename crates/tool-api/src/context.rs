use std::ops::Deref;

use crate::{Agent, CancellationToken};

/// One call's link to its session. It has all the methods of the [`Agent`] that makes the call.
#[derive(Clone)]
pub struct Context {
    /// The conversation that makes the call.
    pub agent: Agent,
    /// The id that the call's result will carry.
    pub call_id: String,
    /// Fires when the user interrupts.
    pub cancel: CancellationToken,
    /// Fires when the user wants the call to go on in the background.
    pub detach: CancellationToken,
}

impl Deref for Context {
    type Target = Agent;

    fn deref(&self) -> &Agent {
        &self.agent
    }
}
