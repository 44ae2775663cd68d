//! The slash commands that stand for a built-in prompt.

use helve_protocol::CommandInfo;
use helve_tool_api::{Context, Output, SlashCommands, ToolError, async_trait};

pub(crate) struct Prompts;

struct Prompt {
    name: &'static str,
    argument_hint: &'static str,
    description: &'static str,
    text: &'static str,
}

const PROMPTS: &[Prompt] = &[
    Prompt {
        name: "review",
        argument_hint: "[what]",
        description: "Review the current change for defects",
        text: include_str!("review.md"),
    },
    Prompt {
        name: "init",
        argument_hint: "",
        description: "Write a CLAUDE.md for this project",
        text: include_str!("init.md"),
    },
];

#[async_trait]
impl SlashCommands for Prompts {
    fn list(&self) -> Vec<CommandInfo> {
        let info = |prompt: &Prompt| CommandInfo {
            name: prompt.name.to_owned(),
            description: prompt.description.to_owned(),
            argument_hint: prompt.argument_hint.to_owned(),
        };
        PROMPTS.iter().map(info).collect()
    }

    async fn expand(&self, name: &str, _: &str, _: &Context) -> Option<Result<Output, ToolError>> {
        let prompt = PROMPTS.iter().find(|prompt| prompt.name == name)?;
        Some(Ok(Output::text(prompt.text)))
    }
}
