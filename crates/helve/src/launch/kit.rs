//! Every built-in tool and extension, from all the crates that have them.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use helve_checkpoint::Checkpoints;
use helve_config::{AgentDefinition, Config};
use helve_mcp::Mcp;
use helve_tool_api::{AnyTool, Attendance, Kit, ToolFilter};
use helve_tools::{LibraryOptions, Options, StructuredOutput};

use super::{Launcher, Purpose, config};

const BARE_TOOLS: [&str; 4] = ["Bash", "Read", "Edit", "Write"];

impl Launcher {
    pub(super) fn kit(
        &self,
        config: &Arc<Config>,
        agent: Option<&AgentDefinition>,
        servers: Arc<Mcp>,
    ) -> Result<Kit> {
        let flags = &self.options.flags;
        let options = Options {
            library: LibraryOptions {
                without_skills: flags.disable_slash_commands,
                subagent_prompt_suffix: flags.append_subagent_system_prompt.join("\n\n"),
                only_agents: agent.and_then(startable_agents),
            },
            worktree: flags.worktree.clone(),
            is_fork: self.options.conversation.fork_session,
        };
        let mut kit = helve_tools::built_in(config, options);
        kit.tools.extend(servers.built_in_tools());
        kit.tools.extend(helve_serve::tools());
        kit.commands.push(helve_serve::commands(config));
        kit.commands.push(servers.clone());
        kit.extensions.push(servers.clone());
        kit.servers = Some(servers);
        self.narrow(&mut kit.tools, config);

        kit.tools.extend_from_slice(&self.tools);
        if let Some(schema) = &self.options.answer_schema {
            let tool = StructuredOutput::new(schema.clone());
            kit.add(tool.map_err(|error| anyhow!("--json-schema is not a schema: {error}"))?);
        }
        if let Some(checkpoints) = self.checkpoints(config) {
            kit.extensions.push(checkpoints.clone());
            kit.observers.push(checkpoints.clone());
            kit.checkpoints = Some(checkpoints);
        }
        Ok(kit)
    }

    /// `None` where nobody could ask for a rewind.
    fn checkpoints(&self, config: &Config) -> Option<Arc<Checkpoints>> {
        let takes_snapshots = match self.options.attendance {
            _ if self.options.purpose != Purpose::Conversation => return None,
            Attendance::Nobody => return None,
            Attendance::Program => config
                .env
                .is_on("CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING"),
            Attendance::Person => {
                config.settings().context.file_checkpointing_enabled
                    && !config.env.is_on("CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING")
            }
        };
        Some(Arc::new(Checkpoints::new(takes_snapshots)))
    }

    /// Leaves the built-in tools that `--bare` and `--tools` ask for.
    fn narrow(&self, tools: &mut Vec<AnyTool>, config: &Config) {
        let flags = &self.options.flags;
        if flags.bare {
            tools.retain(|tool| BARE_TOOLS.contains(&tool.name()));
        }
        let Some(names) = flags.tools.as_deref().map(config::rules) else {
            return;
        };
        if names.iter().any(|name| name == "default") {
            return;
        }
        for name in &names {
            if !tools.iter().any(|tool| ToolFilter::names(name, tool)) {
                config.warn(format!("--tools: {}", AnyTool::unknown(name, tools).0));
            }
        }
        let keeps_any = !names.is_empty();
        let filter = ToolFilter {
            only: Some(names),
            without: Vec::new(),
        };
        tools.retain(|tool| filter.admits(tool) || (keeps_any && tool.traits().inalienable));
    }
}

/// The types that `Agent(a, b)` in a definition's `tools` lists.
fn startable_agents(agent: &AgentDefinition) -> Option<Vec<String>> {
    agent.tools.as_ref()?.iter().find_map(|entry| {
        let kinds = entry
            .strip_prefix("Agent(")
            .or(entry.strip_prefix("Task("))?;
        let kinds = kinds.strip_suffix(')')?.split(',');
        Some(kinds.map(|kind| kind.trim().to_owned()).collect())
    })
}
