use std::sync::Arc;

use helve_tool_api::{Agent, Context, NoInput, Output, Plan, Tool, ToolError, Traits, async_trait};

use super::Roster;
use super::roster::{Member, State};
use crate::peers::{Card, Peers};

pub(crate) struct ListAgents(pub Arc<Roster>, pub Peers);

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
        let line = |member: &Arc<Member>| {
            let (info, name) = (
                member.subagent.info(),
                member.name.as_ref().map(|name| format!(" named {name}")),
            );
            let state = match member.state() {
                State::Running => "running",
                State::Finished if member.is_teammate() => "idle",
                State::Finished => "finished",
                State::Over => "ended for good",
            };
            format!(
                "{}{} ({}, {state}): {}",
                info.id,
                name.unwrap_or_default(),
                info.kind,
                info.description
            )
        };
        let session = |Card {
                           id,
                           name,
                           folder,
                           is_busy,
                       }| {
            format!(
                "{id} named {name} (another session, {}): {folder}",
                if is_busy { "busy" } else { "idle" }
            )
        };
        let sessions = self.1.others(&context.agent).await.into_iter().map(session);
        let lines: Vec<_> = self.0.members().iter().map(line).chain(sessions).collect();
        Ok(Output::text(if lines.is_empty() {
            "There are no other agents.".to_owned()
        } else {
            lines.join("\n")
        }))
    }
}
