use std::sync::Arc;

use helve_config::{SkillDefinition, SkillListing};
use helve_protocol::Access;
use helve_tool_api::{
    Agent, Context, InSmallWindow, Output, Plan, Tool, ToolError, async_trait, clip,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Skills;
use super::invoke::InvokedBy;

pub(crate) struct Skill(pub Arc<Skills>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// Its name.
    skill: String,
    #[serde(default)]
    args: String,
}

#[async_trait]
impl Tool for Skill {
    type Input = Input;

    fn name(&self) -> &str {
        "Skill"
    }

    fn description(&self) -> &str {
        include_str!("skill.md")
    }

    fn in_small_window(&self) -> InSmallWindow {
        InSmallWindow::Brief {
            description: "Loads the instructions of a listed skill.",
            parameters: &["skill", "args"],
        }
    }

    fn suits(&self, _: &Agent) -> bool {
        !self.0.roster.library.options.without_skills
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        let skill = self.find(&input.skill)?;
        let grants = !skill.allowed_tools.is_empty() || !skill.hooks.is_null();
        let access = Access::Named {
            name: skill.name.clone(),
            args: input.args.clone(),
            grants,
        };
        Ok(Plan::new(
            format!("{} {}", skill.name, input.args).trim_end(),
            [access],
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let skill = self.find(&input.skill)?;
        self.0
            .invoke(&skill, &input.args, InvokedBy::Model, context)
            .await
    }
}

impl Skill {
    fn find(&self, name: &str) -> Result<Arc<SkillDefinition>, ToolError> {
        match self.0.roster.library.skill(name) {
            Some(skill) if skill.listing != SkillListing::UserInvocableOnly => Ok(skill),
            Some(skill) => Err(format!(
                "Only the user can run that skill, by typing /{}.",
                skill.name
            )
            .into()),
            None => Err(format!(
                "There is no skill named {}. Use a name from the list.",
                clip(name, 100)
            )
            .into()),
        }
    }
}
