//! From a definition and an assignment to what the engine needs.

use helve_config::{AgentDefinition, SkillListing, fill_placeholders, look_up_in};
use helve_protocol::PermissionMode;
use helve_tool_api::{AgentSpec, AnyTool, Context, HookSource, ToolError, ToolFilter};
use serde_json::Value;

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
    let definition = match library.agent(&assignment.kind) {
        Some(definition) => definition,
        None if assignment.kind == FORK => return Ok(spec),
        None => return Err(format!("There is no subagent type {}.", assignment.kind).into()),
    };
    let env = &context.workspace().env;
    let model = assignment
        .model
        .as_deref()
        .or(definition.model.as_deref())
        .or(env.get("CLAUDE_CODE_SUBAGENT_MODEL"));
    let mut own_tools = Vec::new();
    if context.policy().mode() == PermissionMode::Auto {
        own_tools.push(AnyTool::new(SubagentHandback));
    }
    Ok(AgentSpec {
        system: Some(system_prompt(&definition, library, context)),
        model: model.map(str::to_owned),
        effort: assignment.effort.clone().or(definition.effort.clone()),
        tools: ToolFilter {
            only: definition.tools.clone(),
            without: definition.disallowed_tools.clone(),
        },
        own_tools,
        servers: definition.mcp_servers.clone(),
        mode: definition.mode,
        hooks: hooks(&definition),
        max_turns: definition.max_turns,
        omits_instructions: definition.omits_instructions,
        ..spec
    })
}

fn system_prompt(definition: &AgentDefinition, library: &Library, context: &Context) -> String {
    let config = context.config();
    let placeholders = match &definition.origin.plugin {
        Some(plugin) => plugin.public_placeholders(),
        None => Vec::new(),
    };
    let mut parts = vec![fill_placeholders(
        &definition.prompt,
        &look_up_in(&placeholders),
    )];
    for name in &definition.skills {
        match library.skill(name) {
            Some(skill) if skill.listing != SkillListing::UserInvocableOnly => {
                parts.push(skills::preloaded(&skill, context))
            }
            _ => config.warn(format!(
                "{}: there is no skill {name} to preload",
                definition.origin.label
            )),
        }
    }
    if let Some(scope) = definition.memory
        && let Some(memory) = memory::for_agent(&definition.name, scope, &config)
    {
        parts.push(memory);
    }
    parts.push(include_str!("reporting.md").to_owned());
    parts.push(library.options.subagent_prompt_suffix.clone());

    let parts: Vec<_> = parts
        .iter()
        .map(|part| part.trim())
        .filter(|part| !part.is_empty())
        .collect();
    parts.join("\n\n")
}

/// In a subagent's definition, `Stop` means its own stop.
fn hooks(definition: &AgentDefinition) -> Option<HookSource> {
    if definition.hooks.is_null() {
        return None;
    }
    let mut hooks = definition.hooks.clone();
    if let Some(by_event) = hooks.as_object_mut()
        && let Some(stop) = by_event.shift_remove("Stop")
    {
        let mut groups = by_event
            .shift_remove("SubagentStop")
            .map(into_list)
            .unwrap_or_default();
        groups.extend(into_list(stop));
        by_event.insert("SubagentStop".to_owned(), Value::Array(groups));
    }
    Some(HookSource {
        label: definition.origin.label.clone(),
        hooks,
        ..HookSource::default()
    })
}

fn into_list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(list) => list,
        single => vec![single],
    }
}
