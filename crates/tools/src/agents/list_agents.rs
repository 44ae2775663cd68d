use std::sync::Arc;

use helve_tool_api::{Agent, Context, NoInput, Output, Plan, Tool, ToolError, Traits, async_trait};

use super::Roster;
use super::member::{Member, State};
use crate::peers::{Peers, SessionInfo};

pub(crate) struct ListAgents {
    pub roster: Arc<Roster>,
    pub peers: Peers,
}

#[async_trait]
impl Tool for ListAgents {
    type Input = NoInput;

    fn name(&self) -> &str {
        "ListAgents"
    }

    fn description(&self) -> &str {
        include_str!("list_agents.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        agent.has_model()
    }

    fn only_reads(&self, _: &NoInput) -> bool {
        true
    }

    async fn plan(&self, _: &NoInput, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, _: NoInput, context: &Context) -> Result<Output, ToolError> {
        let sessions = self.peers.others(context).await;
        let mut lines = Vec::new();
        for member in self.roster.members() {
            lines.push(member_line(&member));
        }
        for session in &sessions {
            lines.push(session_line(session));
        }
        if lines.is_empty() {
            return Ok(Output::text("There are no other agents."));
        }
        Ok(Output::text(lines.join("\n")))
    }
}

fn member_line(member: &Member) -> String {
    let info = member.subagent.info();
    let who = match &member.name {
        Some(name) => format!("{} named {name}", info.id),
        None => info.id.clone(),
    };
    let state = match member.state() {
        State::Running => "running",
        State::Finished if member.is_teammate() => "idle",
        State::Finished => "finished",
        State::Over => "ended for good",
    };
    format!("{who} ({}, {state}): {}", info.kind, info.description)
}

fn session_line(session: &SessionInfo) -> String {
    let state = if session.is_busy { "busy" } else { "idle" };
    format!(
        "{} named {} (another session, {state}): {}",
        session.id, session.name, session.folder
    )
}
