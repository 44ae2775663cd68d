//! Subagents: starting them, talking to them, and telling the model which types there are.

mod agent;
mod handback;
mod list_agents;
mod roster;
mod send_message;
mod spec;
mod team;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub(crate) use agent::{Agent, may_start};
pub(crate) use handback::SubagentHandback;
use helve_protocol::{Listing, ListingKind, Prompt};
use helve_tool_api::{Briefing, Extension, Host, clip};
pub(crate) use list_agents::ListAgents;
pub(crate) use roster::{Assignment, Roster};
pub(crate) use send_message::SendMessage;
pub(crate) use spec::build as build_spec;
pub(crate) use team::Team;

use crate::library::Library;

const MAX_DESCRIPTION_CHARS: usize = 2000;

pub(crate) struct AgentTypes {
    library: Arc<Library>,
    is_stale: AtomicBool,
}

impl AgentTypes {
    pub(crate) fn new(library: Arc<Library>) -> Self {
        Self {
            library,
            is_stale: false.into(),
        }
    }
}

impl Extension for AgentTypes {
    fn briefings(&self, host: &dyn Host) -> Vec<Briefing> {
        // In a small window the tool is deferred, and a wrong type gets the list in its error.
        if !host.offers("Agent") || host.window_size() == helve_protocol::WindowSize::Small {
            return Vec::new();
        }
        let agents = self.library.agents();
        let usable = agents
            .iter()
            .filter(|agent| agent::may_start(&agent.name, &self.library, host));
        let lines = usable.map(|agent| {
            format!(
                "\n- {}: {}",
                agent.name,
                clip(&agent.description, MAX_DESCRIPTION_CHARS)
            )
        });
        let fork = if agent::may_fork(host) {
            "\n- fork: Starts with this whole conversation."
        } else {
            ""
        };
        vec![Briefing::new(
            "agents",
            format!("Types of subagent:{}{fork}", lines.collect::<String>()),
        )]
    }

    fn listings(&self) -> Vec<Listing> {
        let listing = |agent: Arc<helve_config::AgentDefinition>| Listing {
            kind: ListingKind::Agent,
            name: agent.name.clone(),
            status: agent.origin.label.clone(),
            description: agent.description.clone(),
        };
        self.library.agents().into_iter().map(listing).collect()
    }

    /// Definitions are read again at each prompt but the first, so that an edit to one counts at once.
    fn admit(&self, _: &Prompt, main: &dyn Host) -> Result<(), String> {
        if self.is_stale.swap(true, Ordering::Relaxed) {
            self.library.reload(&main.config());
        }
        Ok(())
    }
}
