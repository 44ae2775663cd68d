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

pub(crate) use agent::{AgentTool, may_start};
pub(crate) use handback::SubagentHandback;
use helve_protocol::{Listing, ListingKind, Prompt};
use helve_tool_api::{Agent, Briefing, Extension, ToolError, clip};
pub(crate) use list_agents::ListAgents;
pub(crate) use roster::{Assignment, Roster};
pub(crate) use send_message::SendMessage;
pub(crate) use spec::build as build_spec;
pub(crate) use team::{Team, as_teammate};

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
    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        // In a small window the tool is deferred, and a wrong type gets the list in its error.
        if !agent.offers("Agent") || agent.window_size() == helve_protocol::WindowSize::Small {
            return Vec::new();
        }
        let agents = self.library.agents();
        let usable = agents
            .iter()
            .filter(|definition| agent::may_start(&definition.name, &self.library, agent));
        let lines = usable.map(|agent| {
            format!(
                "\n- {}: {}",
                agent.name,
                clip(&agent.description, MAX_DESCRIPTION_CHARS)
            )
        });
        let fork = if agent::may_fork(agent) {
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
    fn admit(&self, _: &Prompt, main: &Agent) -> Result<(), ToolError> {
        if self.is_stale.swap(true, Ordering::Relaxed) {
            self.library.reload(&main.config());
        }
        Ok(())
    }
}
