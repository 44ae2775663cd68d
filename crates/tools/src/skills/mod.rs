//! Skills and slash commands.

mod invoke;
mod quoting;
mod skill;
mod template;

use std::sync::Arc;

use helve_config::{SkillDefinition, SkillListing};
use helve_protocol::{AbsPath, CommandInfo, Listing, ListingKind};
use helve_tool_api::{
    Agent, Briefing, CallObserver, Context, Extension, ObservedCall, Output, SlashCommands,
    ToolError, async_trait, clip,
};
pub(crate) use invoke::preloaded;
pub(crate) use skill::Skill;

use crate::agents::Roster;
use crate::lock;

const MIN_LISTING_CHARS: f64 = 8000.0;
const MAX_STACKED: usize = 6;

pub(crate) struct Skills {
    roster: Arc<Roster>,
    plugins: Vec<Listing>,
    /// What each conversation has loaded, by agent, to be said again after compaction.
    in_use: std::sync::Mutex<Vec<invoke::InUse>>,
}

impl Skills {
    pub(crate) fn new(roster: Arc<Roster>, config: &helve_config::Config) -> Self {
        let listing = |plugin: &Arc<helve_config::Plugin>| Listing {
            kind: ListingKind::Plugin,
            name: plugin.name.clone(),
            status: plugin.root.to_string(),
            description: plugin.manifest["description"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
        };
        Self {
            roster,
            plugins: config.plugins().iter().map(listing).collect(),
            in_use: Default::default(),
        }
    }

    /// Every name is given. Descriptions share a budget, and the longest are cut first.
    fn listing(&self, agent: &Agent) -> Option<String> {
        let library = &self.roster.library;
        let mut skills = library.skills();
        skills.retain(|skill| {
            skill.listing != SkillListing::UserInvocableOnly && library.is_awake(skill)
        });
        if skills.is_empty() || !agent.offers("Skill") {
            return None;
        }
        let config = agent.config();
        let settings = &config.settings().extensions;
        let share = settings.skill_listing_budget_fraction;
        let least = match agent.window_size() {
            helve_protocol::WindowSize::Small => 0.0,
            helve_protocol::WindowSize::Usual => MIN_LISTING_CHARS,
        };
        let budget = (agent.model()?.context_window as f64 * 4.0 * share).max(least) as usize;
        let mut each = settings.skill_listing_max_desc_chars;
        while each > 0
            && skills
                .iter()
                .map(|skill| skill.description.len().min(each))
                .sum::<usize>()
                > budget
        {
            each = each * 3 / 4;
        }
        let line = |skill: &Arc<SkillDefinition>| match clip(&skill.description, each) {
            description if description.is_empty() || skill.listing == SkillListing::NameOnly => {
                format!("\n- {}", skill.name)
            }
            description => format!("\n- {}: {description}", skill.name),
        };
        Some(format!(
            "Skills:{}",
            skills.iter().map(line).collect::<String>()
        ))
    }
}

#[async_trait]
impl Extension for Skills {
    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        self.listing(agent)
            .map(|text| Briefing::new("skills", text))
            .into_iter()
            .collect()
    }

    fn after_compaction(&self, agent: &Agent) -> Vec<String> {
        invoke::still_in_use(&lock(&self.in_use), agent)
    }

    fn listings(&self) -> Vec<Listing> {
        let listing = |skill: Arc<SkillDefinition>| Listing {
            kind: ListingKind::Skill,
            name: skill.name.clone(),
            status: skill.origin.label.clone(),
            description: skill.description.clone(),
        };
        self.roster
            .library
            .skills()
            .into_iter()
            .map(listing)
            .chain(self.plugins.iter().cloned())
            .collect()
    }

    async fn stop(&self) {
        self.roster.dismiss();
    }
}

#[async_trait]
impl CallObserver for Skills {
    async fn after_call(
        &self,
        call: &ObservedCall<'_>,
        touched: Option<&AbsPath>,
    ) -> Option<String> {
        let context = call.context;

        self.roster.library.touch(touched?, &context.config());
        None
    }
}

#[async_trait]
impl SlashCommands for Skills {
    fn list(&self) -> Vec<CommandInfo> {
        let for_user = self
            .roster
            .library
            .skills()
            .into_iter()
            .filter(|skill| skill.is_for_user);
        let command = |skill: Arc<SkillDefinition>| CommandInfo {
            name: skill.name.clone(),
            description: skill.description.clone(),
            argument_hint: skill.argument_hint.clone(),
        };
        for_user.map(command).collect()
    }

    /// `/a /b text` runs both skills on the same text.
    async fn expand(
        &self,
        name: &str,
        mut arguments: &str,
        context: &Context,
    ) -> Option<Result<Output, ToolError>> {
        let find = |name: &str| {
            self.roster
                .library
                .skill(name)
                .filter(|skill| skill.is_for_user)
        };
        let mut stack = vec![find(name)?];
        while stack.len() < MAX_STACKED {
            let (word, rest) = arguments
                .split_once(char::is_whitespace)
                .unwrap_or((arguments, ""));
            let Some(skill) = word.strip_prefix('/').and_then(find) else {
                break;
            };
            stack.push(skill);
            arguments = rest.trim_start();
        }
        let mut all = Output::default();
        for skill in stack {
            match self
                .invoke(&skill, arguments, invoke::By::User, context)
                .await
            {
                Ok(output) => all.content.extend(output.content),
                Err(error) => return Some(Err(error)),
            }
        }
        Some(Ok(all))
    }
}
