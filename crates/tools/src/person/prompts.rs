//! The slash commands that stand for a built-in prompt.

use helve_protocol::CommandInfo;
use helve_tool_api::{Context, Output, SlashCommands, ToolError, async_trait};

pub(crate) struct Prompts;

/// Each with its name, its argument's hint, its description and its text.
const PROMPTS: [[&str; 4]; 2] = [
    [
        "review",
        "[what]",
        "Review the current change for defects",
        include_str!("review.md"),
    ],
    [
        "init",
        "",
        "Write a CLAUDE.md for this project",
        include_str!("init.md"),
    ],
];

#[async_trait]
impl SlashCommands for Prompts {
    fn list(&self) -> Vec<CommandInfo> {
        let info = |[name, hint, description, _]: [&str; 4]| CommandInfo {
            name: name.into(),
            description: description.into(),
            argument_hint: hint.into(),
        };
        PROMPTS.map(info).into()
    }

    async fn expand(&self, name: &str, _: &str, _: &Context) -> Option<Result<Output, ToolError>> {
        PROMPTS
            .iter()
            .find(|[known, ..]| *known == name)
            .map(|[.., text]| Ok(Output::text(*text)))
    }
}
