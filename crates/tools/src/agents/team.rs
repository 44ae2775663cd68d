//! A team is the session's named subagents, told of each other and of the task list that they share.

use std::sync::Arc;

use helve_protocol::{HookInput, Teammate};
use helve_tool_api::{Agent, AgentSpec, Briefing, Extension, ToolError, async_trait};

use super::Roster;
use crate::lock;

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

fn can_lead(agent: &Agent) -> bool {
    let workspace = agent.workspace();
    workspace.env.is_on("CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS")
        && workspace.has_background()
        && agent.is_main()
}

/// Makes a teammate of a named subagent, unless it is a fork or works apart.
pub(super) fn enlist(
    spec: &mut AgentSpec,
    name: Option<&str>,
    agent: &Agent,
) -> Result<(), ToolError> {
    let (Some(name), Some(system), None, true) =
        (name, &mut spec.system, &spec.root, can_lead(agent))
    else {
        return Ok(());
    };
    if [LEAD, "main"].contains(&name) {
        return Err(format!("{name} is your own name. Choose another.").into());
    }
    *system += &format!(
        "\n\n{}",
        include_str!("teammate.md").replace("{name}", name)
    );
    spec.tools
        .only
        .iter_mut()
        .for_each(|only| only.extend(TEAM_TOOLS.map(str::to_owned)));
    spec.teammate = Some(name.to_owned());
    Ok(())
}

#[async_trait]
impl Extension for Team {
    async fn start(&self, main: &Agent) {
        *lock(&self.0.main) = Some(main.clone());
    }

    /// A teammate does not stop, but waits for its next message.
    fn before_stop(&self, input: &mut HookInput, agent: &Agent) {
        if let Some(teammate) = as_teammate(agent) {
            *input = HookInput::TeammateIdle(teammate);
        }
    }

    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        let text = "A subagent that you give a name is a teammate: it claims tasks from the task list, and messages you and the others.";
        (can_lead(agent) && agent.offers("Agent"))
            .then(|| Briefing::new("team", text))
            .into_iter()
            .collect()
    }
}
