//! The built-in tools. Each has a file, and a Markdown description beside it.

mod agents;
mod files;
mod library;
mod memory;
mod monitor;
mod peers;
mod person;
mod reference;
mod schedule;
mod search;
mod shell;
mod skills;
mod structured_output;
mod task_stop;
mod todo;
mod tool_search;
mod web;
mod workflow;
mod worktree;

use std::sync::Arc;

use helve_config::Config;
use helve_tool_api::{Kit, lock};
pub use library::{LibraryOptions, agent_definitions};
pub use reference::reference;
pub use structured_output::StructuredOutput;

/// What flags ask of the built-in tools.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub library: LibraryOptions,
    /// The worktree to start in, which may have no name.
    pub worktree: Option<Option<String>>,
    pub is_fork: bool,
}

/// Every built-in tool. Each says for itself which sessions it suits.
pub fn built_in(config: &Arc<Config>, options: Options) -> Kit {
    let library = Arc::new(library::Library::new(config, options.library));
    let roster = Arc::new(agents::Roster::new(library.clone()));
    let skills = Arc::new(skills::Skills::new(roster.clone(), config));
    let shell = Arc::new(shell::Shell::new(config));
    let mut kit = Kit::default();
    // Before any tool can see a file that a killed session left half written.
    for recovery in config.places().files().recover() {
        config.warn(recovery.to_string());
    }
    kit.add(files::Read);
    kit.add(files::Edit);
    kit.add(files::Write);
    kit.add(files::NotebookEdit);
    kit.add(search::Glob);
    kit.add(search::Grep);
    kit.add(shell::Bash::new(shell.clone(), config));
    kit.add(shell::PowerShell::new(shell.clone(), config));
    kit.add(monitor::Monitor(shell));
    kit.extensions.push(Arc::new(shell::SandboxBriefing));
    kit.extensions
        .push(Arc::new(monitor::PluginMonitors::default()));
    kit.add(task_stop::TaskStop(roster.clone()));
    kit.add(agents::AgentTool(roster.clone()));
    let peers = peers::Peers::new();
    kit.add(agents::SendMessage(roster.clone(), peers.clone()));
    kit.add(agents::ListAgents(roster.clone(), peers.clone()));
    kit.extensions.push(Arc::new(peers));
    kit.extensions.push(Arc::new(agents::Team(roster)));
    kit.add(workflow::Workflow(library.clone()));
    kit.add(agents::SubagentHandback);
    kit.add(skills::Skill(skills.clone()));
    kit.add(tool_search::ToolSearch);
    kit.add(todo::TaskCreate);
    kit.add(todo::TaskGet);
    kit.add(todo::TaskList);
    kit.add(todo::TaskUpdate);
    kit.add(todo::TodoWrite);
    kit.add(worktree::EnterWorktree);
    kit.add(worktree::ExitWorktree);
    kit.readable.extend(
        library
            .skills()
            .iter()
            .filter(|it| it.has_own_folder)
            .map(|it| it.folder.clone()),
    );
    kit.readable
        .retain(|folder| !folder.starts_with(&config.places().project));
    kit.readable
        .extend(config.plugins().iter().map(|plugin| plugin.root.clone()));
    let isolation = Arc::new(worktree::Isolation::new(options.worktree, options.is_fork));
    kit.observers.push(isolation.clone());
    kit.extensions.push(isolation);
    kit.extensions
        .push(Arc::new(agents::AgentTypes::new(library)));
    kit.commands.push(skills.clone());
    kit.observers.push(skills.clone());
    kit.extensions.push(skills);
    kit.extensions.push(Arc::new(memory::AutoMemory::default()));
    kit.extensions.push(Arc::new(tool_search::ToolSearch));
    kit.extensions.push(Arc::new(todo::Checklist));
    let language_servers = Arc::new(helve_lsp::Servers::default());
    kit.add(helve_lsp::Lsp(language_servers.clone()));
    kit.observers.push(language_servers.clone());
    kit.extensions.push(language_servers);
    web::add_to(&mut kit);
    kit.commands
        .push(Arc::new(workflow::SavedWorkflows(config.clone())));
    schedule::add_to(&mut kit);
    person::add_to(&mut kit);
    kit
}
