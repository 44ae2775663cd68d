//! A team is the session's named subagents, told of each other and of their shared task list.

use std::sync::Arc;

use helve_protocol::{HookInput, Teammate};
use helve_tool_api::{Agent, AgentSpec, Briefing, Extension, ToolError, async_trait};

use super::Roster;

pub(super) const LEAD: &str = "team-lead";
const TEAM_TOOLS: [&str; 7] = [
    "SendMessage",
    "ListAgents",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskUpdate",
    "ToolSearch",
];

pub(crate) struct Team(pub Arc<Roster>);

/// How hooks know this conversation, if it is a teammate's.
pub(crate) fn as_teammate(agent: &Agent) -> Option<Teammate> {
    Some(Teammate {
        teammate_name: agent.info()?.teammate.clone()?,
        team_name: agent.workspace().team_name(),
    })
}

/// Whether `name` addresses the main conversation.
pub(super) fn is_lead(name: &str) -> bool {
    name == LEAD || name == "main"
}

fn can_lead(agent: &Agent) -> bool {
    let workspace = agent.workspace();
    workspace.env.is_on("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS")
        && workspace.has_background()
        && agent.is_main()
}

/// Does nothing if there is no team, or the subagent is a fork or works apart.
pub(super) fn make_teammate(
    spec: &mut AgentSpec,
    name: &str,
    agent: &Agent,
) -> Result<(), ToolError> {
    if !can_lead(agent) || spec.root.is_some() {
        return Ok(());
    }
    // A fork has no system prompt of its own.
    let Some(system) = &mut spec.system else {
        return Ok(());
    };
    if is_lead(name) {
        return Err(format!("{name} is your own name. Choose another.").into());
    }
    *system += "\n\n";
    *system += &include_str!("teammate.md").replace("{name}", name);
    if let Some(only) = &mut spec.tools.only {
        only.extend(TEAM_TOOLS.map(str::to_owned));
    }
    spec.teammate = Some(name.to_owned());
    Ok(())
}

#[async_trait]
impl Extension for Team {
    async fn start(&self, main: &Agent) {
        self.0.set_main(main.clone());
    }

    /// A teammate does not stop, but waits for its next message.
    fn before_stop(&self, input: &mut HookInput, agent: &Agent) {
        if let Some(teammate) = as_teammate(agent) {
            *input = HookInput::TeammateIdle(teammate);
        }
    }

    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        if !can_lead(agent) || !agent.offers("Agent") {
            return Vec::new();
        }
        let text = "A subagent that you give a name is a teammate: it claims tasks from the task \
                    list, and messages you and the others.";
        vec![Briefing::new("team", text)]
    }
}
