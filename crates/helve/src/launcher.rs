//! From flags to a session's [`Setup`]. Every front end starts here.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use helve_config::{
    AgentDefinition, Config, ConfigRequest, FlagSettings, OutputStyle, Places, Sources,
};
use helve_engine::{Conversing, Setup};
use helve_files::read_text;
use helve_policy::split_rules;
use helve_process::{Helper, Supervisor};
use helve_protocol::{AbsPath, Env, PermissionMode};
use helve_provider::{RequestOptions, Thinking};
use helve_tool_api::{AnyTool, Attendance, HookSource, ToolFilter};
use helve_tools::{LibraryOptions, Options};
use helve_transcript::Which;
use serde_json::{Map, Value, json};

use crate::cli::{ConversationFlags, SessionFlags};

const BARE_TOOLS: [&str; 4] = ["Bash", "Read", "Edit", "Write"];
const MAX_FILE_MEBIBYTES: u64 = 4;

#[derive(Clone)]
pub(crate) struct Launcher {
    pub flags: SessionFlags,
    pub conversation: ConversationFlags,
    pub env: Env,
    pub places: Places,
    pub supervisor: Supervisor,
    /// The user has trusted the project for this run alone.
    pub trusted_for_now: bool,
    /// All but what the flags say.
    pub servers: helve_mcp::Options,
}

impl Launcher {
    pub(crate) fn new(mut flags: SessionFlags, conversation: ConversationFlags) -> Result<Self> {
        let env: Env = std::env::vars_os().collect();
        flags.bare |= env.is_on("CLAUDE_CODE_SIMPLE");
        flags.safe_mode |= env.is_on("CLAUDE_CODE_SAFE_MODE");
        let project = std::env::current_dir().ok().and_then(AbsPath::new);
        let places = Places::find(
            project.context("the current directory no longer exists")?,
            &env,
        )?;
        let supervisor = Supervisor::new(Helper::this_executable()?);
        Ok(Self {
            flags,
            conversation,
            env,
            places,
            supervisor,
            trusted_for_now: false,
            servers: Default::default(),
        })
    }

    pub(crate) fn config(&self) -> Result<Arc<Config>> {
        let flags = &self.flags;
        let rules = |values: &[String]| {
            values
                .iter()
                .flat_map(|value| split_rules(value))
                .collect::<Vec<_>>()
        };
        let implied = [
            ("--allowedTools", "allow", rules(&flags.allowed_tools)),
            ("--disallowedTools", "deny", rules(&flags.disallowed_tools)),
            ("--add-dir", "additionalDirectories", flags.add_dir.clone()),
        ];
        let implied = implied.into_iter().filter(|(.., list)| !list.is_empty());
        let implied =
            implied.map(|(flag, key, list)| (flag, json!({ "permissions": { key: list } })));
        let window = flags
            .autocompact
            .map(|tokens| ("--autocompact", json!({ "autoCompactWindow": tokens })));
        let implied = implied
            .chain(window)
            .map(|(flag, json)| FlagSettings::Implied { flag, json });
        let profile = flags.profile.clone().map(FlagSettings::Profile);
        let given = flags.settings.iter().cloned().map(FlagSettings::Given);
        Ok(Arc::new(Config::load(ConfigRequest {
            places: self.places.clone(),
            launch_env: self.env.clone(),
            sources: self.sources()?,
            flags: profile.into_iter().chain(given).chain(implied).collect(),
            added_dirs: self.folders("--add-dir", &flags.add_dir)?,
            plugin_dirs: self.folders("--plugin-dir", &flags.plugin_dir)?,
            agents: self
                .objects("--agents", &flags.agents)?
                .into_iter()
                .flatten()
                .collect(),
            trusted_for_now: self.trusted_for_now,
        })?))
    }

    /// A session that only runs calls, until it is given [`Launcher::conversing`].
    pub(crate) fn setup(&self, attendance: Attendance) -> Result<Setup> {
        let (config, flags) = (self.config()?, &self.flags);
        let bypass = flags
            .dangerously_skip_permissions
            .then_some(PermissionMode::BypassPermissions);
        let agent = self.main_agent(&config)?;
        let library = LibraryOptions {
            without_skills: flags.disable_slash_commands,
            subagent_prompt_suffix: flags.append_subagent_system_prompt.join("\n\n"),
            only_agents: agent.as_ref().and_then(startable_agents),
        };
        let options = Options {
            library,
            worktree: flags.worktree.clone(),
            is_fork: self.conversation.fork_session,
        };
        let kit = helve::toolkit::assemble(&config, options, self.mcp()?);
        let filter = |agent: &AgentDefinition| ToolFilter {
            only: agent.tools.clone(),
            without: agent.disallowed_tools.clone(),
        };
        let hooks = agent
            .iter()
            .filter(|agent| !agent.hooks.is_null())
            .map(|agent| HookSource {
                label: agent.origin.label.clone(),
                hooks: agent.hooks.clone(),
                ..HookSource::default()
            });
        let agent_mode = agent
            .as_ref()
            .and_then(|agent| agent.mode)
            .filter(|&mode| mode != PermissionMode::BypassPermissions);
        let files = flags
            .mcp_config
            .iter()
            .chain(&flags.agents)
            .filter(|given| !given.trim_start().starts_with('{'));
        Ok(Setup {
            attendance,
            can_ask: attendance == Attendance::Person,
            bare: flags.bare,
            tools: self.choose_tools(kit.tools, &config),
            extensions: kit.extensions,
            readable: kit.readable,
            protected: files.map(|file| self.locate(file)).collect(),
            main_tools: agent.as_ref().map(filter).unwrap_or_default(),
            hooks: hooks.collect(),
            mode: bypass.or(flags.permission_mode).or(agent_mode),
            may_bypass: flags.allow_dangerously_skip_permissions,
            ..Setup::new(config, self.supervisor.clone())
        })
    }

    /// The definition that `--agent` or the `agent` setting names.
    fn main_agent(&self, config: &Config) -> Result<Option<AgentDefinition>> {
        let Some(name) = self
            .flags
            .agent
            .as_deref()
            .or(config.settings().context.agent.as_deref())
        else {
            return Ok(None);
        };
        let agents = helve_tools::agent_definitions(config);
        let names = || {
            agents
                .iter()
                .map(|agent| agent.name.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let found = agents.iter().find(|agent| agent.name == name).cloned();
        found
            .map(Some)
            .with_context(|| format!("there is no agent named {name}; there are {}", names()))
    }

    /// `typed`, after the main agent's `initialPrompt` if this is a new conversation.
    pub(crate) fn first_prompt(
        &self,
        config: &Config,
        typed: Option<String>,
    ) -> Result<Option<String>> {
        let is_new = self.conversation.resume.is_none() && !self.conversation.continue_latest;
        let initial = self
            .main_agent(config)?
            .and_then(|agent| agent.initial_prompt)
            .filter(|_| is_new);
        Ok(initial
            .into_iter()
            .chain(typed)
            .reduce(|initial, typed| format!("{initial}\n\n{typed}")))
    }

    pub(crate) fn conversing(&self, config: &Config) -> Result<Conversing> {
        let flags = self.conversation.clone();
        let read = |path: &Path| self.read(path);
        let base = flags
            .system_prompt_file
            .as_deref()
            .map(read)
            .transpose()?
            .or(flags.system_prompt);
        let agent = self.main_agent(config)?;
        let base = base.or(agent.as_ref().map(|agent| agent.prompt.clone()));
        let mut system = helve_engine::SystemPrompt {
            replacement: base,
            style: OutputStyle::chosen(config),
            additions: Vec::new(),
        };
        let effort = agent
            .as_ref()
            .and_then(|agent| agent.effort.as_deref())
            .map(str::parse)
            .transpose()?;
        system.additions.extend(flags.append_system_prompt);
        flags
            .append_system_prompt_file
            .iter()
            .try_for_each(|path| read(path).map(|text| system.additions.push(text)))?;
        let thinking = match (flags.thinking.as_deref(), flags.max_thinking_tokens) {
            (Some("disabled"), _) => Thinking::Disabled,
            (_, Some(tokens)) => Thinking::Budget(tokens),
            (Some(_), None) => Thinking::Adaptive,
            (None, None) => Thinking::Default,
        };
        Ok(Conversing {
            which: match flags.resume.flatten() {
                Some(name) => Which::Named(name),
                None if flags.continue_latest => Which::Latest,
                None => Which::New,
            },
            fork: flags.fork_session,
            session_id: flags.session_id,
            persist: !flags.no_session_persistence
                && !config.env.is_on("CLAUDE_CODE_SKIP_PROMPT_HISTORY"),
            title: flags.name,
            model: flags.model.or(agent
                .and_then(|agent| agent.model)
                .filter(|model| model != "inherit")),
            fallback_models: flags.fallback_model,
            request: RequestOptions {
                effort: flags.effort.or(effort),
                thinking,
                betas: flags.betas,
                ..Default::default()
            },
            system,
            max_turns: flags.max_turns,
            max_budget_usd: flags.max_budget_usd,
            setup_trigger: flags
                .init
                .then_some("init")
                .or(flags.maintenance.then_some("maintenance")),
            ..Conversing::default()
        })
    }

    pub(crate) fn locate(&self, typed: impl AsRef<Path>) -> AbsPath {
        self.places.project.join_typed(typed, &self.places.home)
    }

    fn folders(&self, flag: &str, typed: &[String]) -> Result<Vec<AbsPath>> {
        let folders: Vec<_> = typed.iter().map(|folder| self.locate(folder)).collect();
        match folders.iter().find(|folder| !folder.is_dir()) {
            Some(missing) => bail!("{flag}: {missing} is not a directory"),
            None => Ok(folders),
        }
    }

    /// The values of a flag that takes JSON, or a file that holds it.
    fn objects(&self, flag: &str, values: &[String]) -> Result<Vec<Map<String, Value>>> {
        let parse = |given: &String| {
            let is_json = given.trim_start().starts_with('{');
            let (text, label) = if is_json {
                (given.clone(), flag)
            } else {
                (self.read(given.as_ref())?, given.as_str())
            };
            serde_json::from_str(&text).with_context(|| format!("{label} is not a JSON object"))
        };
        values.iter().map(parse).collect()
    }

    pub(crate) fn mcp(&self) -> Result<Arc<helve_mcp::Mcp>> {
        let given = self
            .objects("--mcp-config", &self.flags.mcp_config)?
            .into_iter()
            .map(Value::from)
            .collect();
        let is_strict = self.flags.strict_mcp_config;
        Ok(helve_mcp::Mcp::new(helve_mcp::Options {
            given,
            is_strict,
            ..self.servers.clone()
        }))
    }

    /// The same, starting only the MCP servers whose names pass.
    pub(crate) fn with_servers(&self, only: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self {
            servers: helve_mcp::Options {
                only: Some(Arc::new(only)),
                ..self.servers.clone()
            },
            ..self.clone()
        }
    }

    pub(crate) fn read(&self, path: &Path) -> Result<String> {
        read_text(&self.locate(path), MAX_FILE_MEBIBYTES)
            .with_context(|| format!("cannot read {}", path.display()))
    }

    fn sources(&self) -> Result<Sources> {
        let discovery = !self.flags.bare && !self.flags.safe_mode;
        let Some(list) = &self.flags.setting_sources else {
            return Ok(Sources {
                discovery,
                ..Sources::default()
            });
        };
        let names: Vec<_> = list
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .collect();
        if let Some(unknown) = names
            .iter()
            .find(|name| !["user", "project", "local"].contains(name))
        {
            bail!("--setting-sources: there is no source `{unknown}`; use user, project or local");
        }
        let [user, project, local] = ["user", "project", "local"].map(|name| names.contains(&name));
        Ok(Sources {
            user,
            project,
            local,
            discovery,
        })
    }

    fn choose_tools(&self, mut tools: Vec<AnyTool>, config: &Config) -> Vec<AnyTool> {
        if self.flags.bare {
            tools.retain(|tool| BARE_TOOLS.contains(&tool.name()));
        }
        let Some(values) = &self.flags.tools else {
            return tools;
        };
        let names: Vec<_> = values.iter().flat_map(|value| split_rules(value)).collect();
        if names.iter().any(|name| name == "default") {
            return tools;
        }
        for name in names
            .iter()
            .filter(|name| !tools.iter().any(|tool| ToolFilter::names(name, tool)))
        {
            config.warn(format!("--tools: {}", AnyTool::unknown(name, &tools).0));
        }
        let keeps_any = !names.is_empty();
        let filter = ToolFilter {
            only: Some(names),
            without: Vec::new(),
        };
        tools.retain(|tool| filter.admits(tool) || (keeps_any && tool.traits().inalienable));
        tools
    }
}

/// The types that `Agent(a, b)` in a definition's `tools` lists.
fn startable_agents(agent: &AgentDefinition) -> Option<Vec<String>> {
    let listed = |entry: &'_ String| {
        let kinds = entry
            .strip_prefix("Agent(")
            .or(entry.strip_prefix("Task("))?
            .strip_suffix(')')?;
        Some(
            kinds
                .split(',')
                .map(|kind| kind.trim().to_owned())
                .collect(),
        )
    };
    agent.tools.as_ref()?.iter().find_map(listed)
}
