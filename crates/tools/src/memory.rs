//! Notes that a model keeps for itself between sessions.

use std::sync::OnceLock;

use helve_config::{Config, MemoryScope};
use helve_files::read_text;
use helve_protocol::{AbsPath, WindowSize};
use helve_tool_api::{Agent, Briefing, Extension, clip};

const MAX_INDEX_LINES: usize = 200;
const MAX_INDEX_CHARS: usize = 25_000;

/// The briefing is made once, since the model knows of its own later changes.
#[derive(Default)]
pub(crate) struct AutoMemory(OnceLock<Option<String>>);

impl Extension for AutoMemory {
    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        let make = || {
            let config =
                Some(agent.config()).filter(|config| is_on(config) && agent.offers("Write"))?;
            let places = config.places();
            let chosen = config
                .settings()
                .context
                .auto_memory_directory
                .as_deref()
                .map(|it| places.home.join_typed(it, &places.home));
            let name = places
                .trust_root()
                .to_string()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
            let theirs = chosen
                .unwrap_or_else(|| places.claude_dir.join("projects").join(name).join("memory"));
            let folder = places.memory_dir();
            let text = describe(&folder, &theirs, &config);
            // A small window has room for what was remembered, but not for how to start.
            let is_worth_room =
                agent.window_size() == WindowSize::Usual || folder.join("MEMORY.md").exists();
            is_worth_room.then_some(text)
        };
        let text = agent
            .is_main()
            .then(|| self.0.get_or_init(make).as_ref())
            .flatten();
        text.map(|text| Briefing::new("memory", text))
            .into_iter()
            .collect()
    }
}

pub(crate) fn for_agent(name: &str, scope: MemoryScope, config: &Config) -> Option<String> {
    let (places, name) = (config.places(), name.replace([':', '/', '.'], "-"));
    let in_project = |folder: &str| places.project.join(".claude").join(folder);
    let (ours, theirs) = match scope {
        MemoryScope::User => (
            places.agent_memory_dir(),
            places.claude_dir.join("agent-memory"),
        ),
        MemoryScope::Local => (
            places.memory_dir().join("agents"),
            in_project("agent-memory-local"),
        ),
        MemoryScope::Project => (in_project("agent-memory"), in_project("agent-memory")),
    };
    is_on(config).then(|| describe(&ours.join(&name), &theirs.join(&name), config))
}

fn is_on(config: &Config) -> bool {
    config.request.sources.discovery
        && config.settings().context.auto_memory_enabled
        && !config.env.is_on("CLAUDE_CODE_DISABLE_AUTO_MEMORY")
}

/// A memory that does not exist yet starts as a copy of Claude Code's, which is never written to.
fn describe(folder: &AbsPath, seed: &AbsPath, config: &Config) -> String {
    if seed.is_dir()
        && !folder.exists()
        && let Err(error) = helve_files::copy_tree(seed, folder)
    {
        config.warn(format!(
            "The memory in {seed} was not copied whole: {error}"
        ));
    }
    let mut text = include_str!("memory.md").replace("{folder}", &folder.to_string());
    if let Ok(index) = read_text(&folder.join("MEMORY.md"), 4) {
        let index = index
            .lines()
            .take(MAX_INDEX_LINES)
            .collect::<Vec<_>>()
            .join("\n");
        text += &format!(
            "\n`MEMORY.md` says this, which may be out of date:\n{}",
            clip(&index, MAX_INDEX_CHARS)
        );
    }
    text
}
