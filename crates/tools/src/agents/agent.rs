use std::sync::Arc;

use helve_policy::{Call, Verdict};
use helve_protocol::Access;
use helve_tool_api::{
    Agent, Context, InSmallWindow, Output, Plan, Tool, ToolError, Traits, async_trait,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Assignment, Roster};
use crate::library::Library;

pub(super) const FORK: &str = "fork";
const MAX_DEPTH: u32 = 3;

pub(crate) struct AgentTool(pub Arc<Roster>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// A few words for the user.
    description: String,
    /// The whole task.
    prompt: String,
    /// general-purpose by default.
    subagent_type: Option<String>,
    /// Only if the user asks for one: an alias such as haiku, or PROVIDER/NAME.
    model: Option<String>,
    effort: Option<String>,
    /// False waits for the report.
    run_in_background: Option<bool>,
    /// A name to message or stop it by.
    name: Option<String>,
    /// Gives it a git worktree of its own.
    isolation: Option<Isolation>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Isolation {
    Worktree,
}

#[async_trait]
impl Tool for AgentTool {
    type Input = Input;

    fn name(&self) -> &str {
        "Agent"
    }

    fn description(&self) -> &str {
        include_str!("agent.md")
    }

    fn in_small_window(&self) -> InSmallWindow {
        InSmallWindow::Deferred
    }

    fn traits(&self) -> Traits {
        Traits {
            alias: Some("Task"),
            ..Traits::default()
        }
    }

    fn suits(&self, agent: &Agent) -> bool {
        let limit = agent
            .workspace()
            .env
            .parse("CLAUDE_CODE_MAX_SUBAGENT_SPAWN_DEPTH")
            .unwrap_or(MAX_DEPTH);
        let depth = agent.info().map_or(0, |info| info.depth);
        agent.has_model() && depth < limit
    }

    /// Its own calls are ordered at its own gate.
    fn only_reads(&self, _: &Input) -> bool {
        true
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        if input.prompt.trim().is_empty() {
            return Err("`prompt` is empty. It is all that the subagent will know.".into());
        }
        let kind = self.kind(input, context)?;
        Ok(Plan::new(
            format!("{} ({kind})", input.description),
            [Access::Agent { kind }],
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let assignment = Assignment {
            kind: self.kind(&input, context)?,
            description: input.description,
            prompt: input.prompt,
            model: input.model,
            effort: input.effort,
            name: input.name,
            in_background: input.run_in_background,
            in_worktree: input.isolation.is_some(),
            allowed: Vec::new(),
        };
        self.0.start(assignment, context).await
    }
}

impl AgentTool {
    /// The type's name as it is defined, which is how rules know it.
    fn kind(&self, input: &Input, agent: &Agent) -> Result<String, ToolError> {
        let library = &self.0.library;
        let asked = input.subagent_type.as_deref().unwrap_or("general-purpose");
        if let Some(definition) = library.agent(asked)
            && is_within_limits(&definition.name, library, agent)
        {
            return Ok(definition.name.clone());
        }
        if asked == FORK && may_fork(agent) {
            return Ok(FORK.to_owned());
        }
        let definitions = library.agents();
        let names: Vec<_> = definitions
            .iter()
            .map(|definition| definition.name.as_str())
            .filter(|name| may_start(name, library, agent))
            .collect();
        Err(ToolError(format!(
            "There is no subagent type {asked} here. There are: {}.",
            names.join(", ")
        )))
    }
}

pub(crate) fn may_start(kind: &str, library: &Library, agent: &Agent) -> bool {
    let accesses = [Access::Agent {
        kind: kind.to_owned(),
    }];
    let call = Call {
        tool: "Agent",
        input: &serde_json::Value::Null,
        accesses: &accesses,
        hook_allows: true,
    };
    is_within_limits(kind, library, agent) && agent.policy().decide(&call).verdict != Verdict::Deny
}

pub(super) fn may_fork(agent: &Agent) -> bool {
    agent.is_main() && agent.workspace().env.switch("CLAUDE_CODE_FORK_SUBAGENT") != Some(false)
}

fn is_within_limits(kind: &str, library: &Library, agent: &Agent) -> bool {
    match &library.options.only_agents {
        Some(kinds) if agent.is_main() => kinds.iter().any(|other| other == kind),
        _ => true,
    }
}
