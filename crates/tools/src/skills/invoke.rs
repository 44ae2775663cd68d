//! Putting a skill to use.

use helve_config::{SkillDefinition, fill_placeholders, look_up_in};
use helve_protocol::{Authority, Block, Detail, ToolUse, text_of};
use helve_tool_api::{Agent, Context, HookSource, Output, ToolError, clip};
use serde_json::json;

use super::Skills;
use super::quoting::Shell;
use super::template::{Arguments, Piece, parse};
use crate::agents::Assignment;
use crate::lock;

/// What is kept through a compaction: so much of each skill, and so much in all.
const KEPT_CHARS: (usize, usize) = (20_000, 100_000);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum By {
    User,
    Model,
}

pub(super) struct InUse {
    agent: Option<String>,
    name: String,
    text: String,
}

impl Skills {
    pub(super) async fn invoke(
        &self,
        skill: &SkillDefinition,
        arguments: &str,
        by: By,
        context: &Context,
    ) -> Result<Output, ToolError> {
        let (agent, placeholders) = (&context.agent, placeholders(skill, context));
        let fill = |rules: &[String]| {
            rules
                .iter()
                .map(|it| fill_placeholders(it, &look_up_in(&placeholders)))
                .collect()
        };
        let (label, allowed): (_, Vec<_>) = (
            format!("the skill {}", skill.name),
            fill(&skill.allowed_tools),
        );
        agent
            .permissions()
            .grant_for_turn(&label, allowed.clone(), fill(&skill.disallowed_tools));
        let rendered = render(
            skill,
            &Arguments::new(arguments, &skill.argument_names, placeholders),
            context,
        )
        .await;
        if rendered.is_err() || skill.forks_to.is_some() {
            agent.permissions().revoke_for_turn(&label);
        }
        let (text, attachments) = rendered?;
        for extension in agent.extensions() {
            extension.skill_invoked(&skill.name, agent).await;
        }

        let agent_id = agent.info().map(|info| info.id.clone());
        let is_this = |used: &InUse| used.agent == agent_id && used.name == skill.name;
        let earlier = lock(&self.in_use)
            .extract_if(.., |used| is_this(used))
            .last();
        if earlier.is_none() && !skill.hooks.is_null() {
            agent.add_hooks(HookSource {
                label,
                hooks: skill.hooks.clone(),
                plugin: skill.origin.plugin.clone(),
                callback: None,
            });
        }
        let kept = if skill.forks_to.is_some() {
            String::new()
        } else {
            text.clone()
        };
        lock(&self.in_use).push(InUse {
            agent: agent_id,
            name: skill.name.clone(),
            text: kept,
        });
        if let Some(kind) = skill.forks_to.clone() {
            let can_wait = agent.workspace().attendance == helve_tool_api::Attendance::Person
                && agent.is_main();
            let assignment = Assignment {
                kind,
                description: format!("/{}", skill.name),
                prompt: format!("{text}\n\n{}", text_of(&attachments)),
                model: skill.model.clone(),
                effort: skill.effort.clone(),
                in_background: Some(skill.in_background && can_wait),
                allowed,
                ..Assignment::default()
            };
            return self.roster.start(assignment, context).await;
        }
        let model = skill.model.as_deref().filter(|_| by == By::User);
        if model.is_some() || skill.effort.is_some() {
            agent
                .models()
                .switch_for_turn(model, skill.effort.as_deref())
                .map_err(|why| format!("/{}: {why}", skill.name))?;
        }
        if earlier.is_some_and(|used| used.text == text && text.len() < KEPT_CHARS.0)
            && by == By::Model
        {
            return Ok(Output::text(
                "This skill is loaded already, and has not changed. Follow it.",
            ));
        }
        let content = [Block::text(text)].into_iter().chain(attachments).collect();
        Ok(Output {
            content,
            detail: Detail::Json(json!({ "success": true, "commandName": skill.name })),
            ..Output::default()
        })
    }
}

/// A skill's text for a subagent's system prompt. Its inline commands are left as written.
pub(crate) fn preloaded(skill: &SkillDefinition, context: &Context) -> String {
    heading(skill) + &fill_placeholders(&skill.body, &look_up_in(&placeholders(skill, context)))
}

/// The newest come first, so that they are the ones to fit.
pub(super) fn still_in_use(in_use: &[InUse], agent: &Agent) -> Vec<String> {
    let agent = agent.info().map(|agent| &agent.id);
    let own = in_use
        .iter()
        .rev()
        .filter(|used| used.agent.as_ref() == agent && !used.text.is_empty());
    let texts = own.map(|used| {
        format!(
            "You loaded this earlier:\n{}",
            clip(&used.text, KEPT_CHARS.0)
        )
    });
    let within_room = |total: &mut usize, text: String| {
        *total += text.len();
        (*total <= KEPT_CHARS.1).then_some(text)
    };
    texts.scan(0, within_room).collect()
}

fn heading(skill: &SkillDefinition) -> String {
    let files = if skill.has_own_folder {
        format!(", whose files are in {}", skill.folder)
    } else {
        String::new()
    };
    format!("The instructions of the skill {}{files}:\n\n", skill.name)
}

fn placeholders(skill: &SkillDefinition, context: &Context) -> Vec<(String, String)> {
    let workspace = context.workspace();
    let own = [
        ("CLAUDE_SKILL_DIR", skill.folder.to_string()),
        ("CLAUDE_PROJECT_DIR", workspace.places.project.to_string()),
        ("CLAUDE_SESSION_ID", workspace.session_id.to_string()),
        (
            "CLAUDE_EFFORT",
            context
                .model()
                .and_then(|model| model.effort)
                .unwrap_or_default(),
        ),
    ];
    let of_plugin = skill
        .origin
        .plugin
        .iter()
        .flat_map(|plugin| plugin.public_placeholders());
    own.into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .chain(of_plugin)
        .collect()
}

/// The text, and the files that it mentions.
async fn render(
    skill: &SkillDefinition,
    arguments: &Arguments<'_>,
    context: &Context,
) -> Result<(String, Vec<Block>), ToolError> {
    let agent = &context.agent;
    let may_run = !agent
        .config()
        .settings()
        .extensions
        .disable_skill_shell_execution;
    // A command's output is not searched for mentions.
    let (mut text, mut prose) = (heading(skill), String::new());
    for piece in parse(&skill.body) {
        match piece {
            Piece::Text(part) => {
                let part = arguments.fill_text(part);
                prose.extend([&part, " "]);
                text += &part;
            }
            Piece::Command(_) if !may_run => text += "[Inline commands are switched off.]",
            Piece::Command(command) => {
                let (shell, tool) = if skill.uses_powershell {
                    (Shell::PowerShell, "PowerShell")
                } else {
                    (Shell::Bash, "Bash")
                };
                let command = arguments.fill_command(command, shell).ok_or_else(|| {
                    format!(
                        "{} did not load: `{command}` can take only plain words as arguments.",
                        skill.name
                    )
                })?;
                let call = ToolUse::new(tool, json!({ "command": command }));
                let cwd = agent.cwd();
                let output = agent
                    .call_tool(call, Authority::Template, &context.cancel)
                    .await;
                agent.directories().set_cwd(cwd);
                match output.detail {
                    Detail::Command(ran) if !output.failed && ran.background_task_id.is_none() => {
                        text += &ran.stdout
                    }
                    _ => {
                        return Err(format!(
                            "{} did not load, because of `{command}`: {}",
                            skill.name,
                            text_of(&output.content)
                        )
                        .into());
                    }
                }
            }
        }
    }
    text.extend(
        arguments
            .unused()
            .map(|unused| format!("\n\nARGUMENTS: {unused}")),
    );
    let attached = agent
        .attachments(&prose, Authority::Template, &context.cancel)
        .await;
    Ok((
        text,
        attached
            .into_iter()
            .flat_map(|output| output.content)
            .collect(),
    ))
}
