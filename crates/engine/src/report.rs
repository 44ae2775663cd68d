//! A session described to its front end.

use std::collections::BTreeMap;

use helve_config::OutputStyle;
use helve_policy::Behavior;
use helve_protocol::{
    Block, CommandInfo, Listing, Report, Role, RuleBehavior, SessionInfo, estimate_tokens,
};
use helve_tool_api::Host;
use helve_transcript::Conversation;

use crate::agent::Agent;
use crate::{compaction, lock};

impl Agent {
    pub(crate) fn session_info(&self) -> SessionInfo {
        let title = lock(&self.journal).conversation.title.clone();
        let may_bypass = lock(&self.shared.settings).permissions.may_bypass;
        SessionInfo {
            id: self.workspace().session_id,
            project: self.root(),
            transcript: self.shared.transcript.clone(),
            title,
            model: self.model(),
            mode: self.mode(),
            may_bypass,
            output_style: self.output_style(),
            tools: self
                .tools()
                .iter()
                .map(|tool| tool.name().to_owned())
                .collect(),
            commands: self.commands(),
            listings: self.listings(),
            context_tokens: self.context_tokens(),
        }
    }

    pub(crate) fn report(&self) -> Report {
        let policy = self.policy();
        let rules = policy.rules().iter().flat_map(|list| {
            let behavior = match list.behavior {
                Behavior::Allow => RuleBehavior::Allow,
                Behavior::Ask => RuleBehavior::Ask,
                Behavior::Deny => RuleBehavior::Deny,
            };
            list.rules
                .iter()
                .map(move |rule| (behavior, rule.clone(), list.source.label.clone()))
        });
        let tokens_by_source = self.tokens_by_source();
        let hooks = lock(&self.shared.settings).hooks.describe();
        let (_, files) = helve_config::Instructions::start(self.config());
        let spending = lock(&self.shared.spending).clone();
        Report {
            model: self.model(),
            model_choices: self
                .shared
                .models
                .choices()
                .into_iter()
                .map(|it| (it.name, it.description))
                .collect(),
            mode: policy.mode(),
            output_style: self.output_style(),
            output_styles: OutputStyle::names(&self.config()),
            cwd: self.cwd(),
            working_dirs: policy.working_dirs().to_vec(),
            rules: rules.collect(),
            hooks,
            instruction_files: files.into_iter().map(|file| file.path).collect(),
            commands: self.commands(),
            tasks: self.tasks(),
            context_tokens: self.context_tokens(),
            compacts_at: compaction::threshold(self),
            tokens_by_source,
            spending,
            listings: self.listings(),
        }
    }

    fn output_style(&self) -> String {
        OutputStyle::chosen(&self.config())
            .map_or(OutputStyle::DEFAULT.to_owned(), |style| style.name)
    }

    fn commands(&self) -> Vec<CommandInfo> {
        self.shared
            .extensions
            .iter()
            .flat_map(|extension| extension.commands())
            .collect()
    }

    fn listings(&self) -> Vec<Listing> {
        self.shared
            .extensions
            .iter()
            .flat_map(|extension| extension.listings())
            .collect()
    }

    /// Estimates, scaled so that they add up to the server's own count where there is one.
    fn tokens_by_source(&self) -> Vec<(String, u64)> {
        let mut sizes = BTreeMap::new();
        let mut add =
            |source: &str, tokens: u64| *sizes.entry(source.to_owned()).or_insert(0) += tokens;
        add(
            "System prompt",
            self.system().iter().map(|part| estimate_tokens(part)).sum(),
        );
        add(
            "Tool definitions",
            self.specs().iter().map(|spec| spec.estimate_tokens()).sum(),
        );
        let messages = lock(&self.journal).conversation.messages().to_vec();
        let mut callees = BTreeMap::new();
        for (role, block) in messages
            .iter()
            .flat_map(|message| message.content.iter().map(|it| (message.role, it)))
        {
            let tokens = Conversation::estimate(std::slice::from_ref(block));
            match block {
                Block::ToolUse(call) => {
                    callees.insert(call.id.as_str(), call.name.as_str());
                    add(&format!("{} calls", call.name), tokens);
                }
                Block::ToolResult(result) => {
                    add(
                        &format!(
                            "{} calls",
                            callees.get(result.tool_use_id.as_str()).unwrap_or(&"Other")
                        ),
                        tokens,
                    );
                }
                Block::Text { text } if text.starts_with("<system-reminder>") => {
                    add("Instructions and notes", tokens)
                }
                _ if role == Role::User => add("Your messages", tokens),
                _ => add("Replies and thinking", tokens),
            }
        }
        let (estimated, counted) = (sizes.values().sum::<u64>().max(1), self.context_tokens());
        let mut sizes: Vec<_> = sizes
            .into_iter()
            .map(|(name, size)| (name, size * counted / estimated))
            .collect();
        sizes.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        sizes
    }
}
