//! What a session's model is asked, and where the conversation is kept.

use anyhow::Result;
use helve_config::{AgentDefinition, Config, OutputStyle};
use helve_engine::{ConversationSetup, LogSource, SystemPrompt};
use helve_protocol::SetupTrigger;
use helve_provider::{RequestOptions, Thinking};

use super::Launcher;

impl Launcher {
    /// A flag outranks the main agent's definition.
    pub(super) fn conversation(
        &self,
        config: &Config,
        agent: Option<AgentDefinition>,
    ) -> Result<ConversationSetup> {
        let flags = &self.options.conversation;
        let agent = agent.as_ref();
        let agents_effort = agent.and_then(|agent| agent.effort.as_deref());
        let agents_model = agent.and_then(|agent| agent.model.clone());
        let thinking = match (flags.thinking.as_deref(), flags.max_thinking_tokens) {
            (Some("disabled"), _) => Thinking::Disabled,
            (_, Some(tokens)) => Thinking::Budget(tokens),
            (Some(_), None) => Thinking::Adaptive,
            (None, None) => Thinking::Default,
        };
        let init = flags.init.then_some(SetupTrigger::Init);
        Ok(ConversationSetup {
            log: LogSource::File {
                which: self.options.which(),
                fork: flags.fork_session,
                new_id: flags.session_id,
                persist: !flags.no_session_persistence
                    && !config.env.is_on("CLAUDE_CODE_SKIP_PROMPT_HISTORY"),
            },
            title: flags.name.clone(),
            model: flags
                .model
                .clone()
                .or(agents_model.filter(|model| model != "inherit")),
            fallback_models: flags.fallback_model.clone(),
            request: RequestOptions {
                effort: flags.effort.or(agents_effort.map(str::parse).transpose()?),
                thinking,
                betas: flags.betas.clone(),
                ..RequestOptions::default()
            },
            system: self.system_prompt(config, agent)?,
            max_turns: flags.max_turns,
            max_budget_usd: flags.max_budget_usd,
            setup_trigger: init.or(flags.maintenance.then_some(SetupTrigger::Maintenance)),
            is_after_clear: self.options.is_after_clear,
        })
    }

    fn system_prompt(
        &self,
        config: &Config,
        agent: Option<&AgentDefinition>,
    ) -> Result<SystemPrompt> {
        let flags = &self.options.conversation;
        let replacement = match &flags.system_prompt_file {
            Some(path) => Some(self.read(path)?),
            None => flags
                .system_prompt
                .clone()
                .or(agent.map(|agent| agent.prompt.clone())),
        };
        let mut additions = flags.append_system_prompt.clone();
        for path in &flags.append_system_prompt_file {
            additions.push(self.read(path)?);
        }
        Ok(SystemPrompt {
            replacement,
            style: OutputStyle::chosen(config),
            additions,
        })
    }
}
