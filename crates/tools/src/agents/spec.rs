//! From a definition and an assignment to what the engine needs.

use helve_config::{AgentDefinition, SkillListing, fill_placeholders, look_up_in};
use helve_protocol::PermissionMode;
use helve_tool_api::{AgentSpec, AnyTool, Context, HookSource, ToolError, ToolFilter};

use super::agent::FORK;
use super::{Assignment, SubagentHandback};
use crate::library::Library;
use crate::{memory, skills};

pub(crate) fn build(
    assignment: &Assignment,
    library: &Library,
    context: &Context,
) -> Result<AgentSpec, ToolError> {
    let spec = AgentSpec {
        kind: assignment.kind.clone(),
        description: assignment.description.clone(),
        call_id: context.call_id.clone(),
        allowed: assignment.allowed.clone(),
        ..AgentSpec::default()
    };
    let agent = match library.agent(&assignment.kind) {
        Some(agent) => agent,
        None if assignment.kind == FORK => return Ok(spec),
        None => return Err(format!("There is no subagent type {}.", assignment.kind).into()),
    };
    let from_env = || {
        context
            .workspace()
            .env
            .get("CLAUDE_CODE_SUBAGENT_MODEL")
            .map(str::to_owned)
    };
    let is_reviewed = context.policy().mode() == PermissionMode::Auto;
    Ok(AgentSpec {
        system: Some(system_prompt(&agent, library, context)),
        model: assignment
            .model
            .clone()
            .or(agent.model.clone())
            .or_else(from_env),
        effort: assignment.effort.clone().or(agent.effort.clone()),
        tools: ToolFilter {
            only: agent.tools.clone(),
            without: agent.disallowed_tools.clone(),
        },
        own_tools: is_reviewed
            .then(|| AnyTool::new(SubagentHandback))
            .into_iter()
            .collect(),
        servers: agent.mcp_servers.clone(),
        mode: agent.mode,
        hooks: hooks(&agent),
        max_turns: agent.max_turns,
        omits_instructions: agent.omits_instructions,
        ..spec
    })
}

fn system_prompt(agent: &AgentDefinition, library: &Library, context: &Context) -> String {
    let placeholders = agent
        .origin
        .plugin
        .as_ref()
        .map(|plugin| plugin.public_placeholders())
        .unwrap_or_default();
    let mut parts = vec![fill_placeholders(&agent.prompt, &look_up_in(&placeholders))];
    for name in &agent.skills {
        match library
            .skill(name)
            .filter(|skill| skill.listing != SkillListing::UserInvocableOnly)
        {
            Some(skill) => parts.push(skills::preloaded(&skill, context)),
            None => context.config().warn(format!(
                "{}: there is no skill {name} to preload",
                agent.origin.label
            )),
        }
    }
    parts.extend(
        agent
            .memory
            .and_then(|scope| memory::for_agent(&agent.name, scope, &context.config())),
    );
    parts.extend([
        include_str!("reporting.md").to_owned(),
        library.options.subagent_prompt_suffix.clone(),
    ]);
    parts
        .iter()
        .map(|part| part.trim())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n")
}

/// In a subagent's definition, `Stop` means its own stop.
fn hooks(agent: &AgentDefinition) -> Option<HookSource> {
    let mut hooks = Some(agent.hooks.clone()).filter(|hooks| !hooks.is_null())?;
    if let Some(by_event) = hooks.as_object_mut()
        && let Some(stop) = by_event.shift_remove("Stop")
    {
        let all = [by_event.shift_remove("SubagentStop"), Some(stop)]
            .into_iter()
            .flatten();
        let all = all.flat_map(|groups| groups.as_array().cloned().unwrap_or(vec![groups]));
        by_event.insert("SubagentStop".to_owned(), all.collect());
    }
    Some(HookSource {
        label: agent.origin.label.clone(),
        hooks,
        ..HookSource::default()
    })
}
