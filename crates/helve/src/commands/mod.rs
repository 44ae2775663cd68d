//! Subcommands.

mod acp;
mod mcp;
mod models;
mod permissions;
mod plugin;
mod serve;
mod tool;

use std::io::{self, Write};

use anyhow::Result;
use helve::launch::Launcher;
use helve_config::{Trust, grant_trust};
use helve_protocol::printable;

#[derive(clap::Subcommand)]
pub(crate) enum Subcommand {
    /// List the models that work here, or search all that helve knows
    Models(models::Args),
    /// Run one tool call through the gate, with no model
    Tool(tool::Args),
    /// Ask what the permission rules say
    #[command(subcommand)]
    Permissions(permissions::Action),
    /// Manage MCP servers, or be one
    #[command(subcommand)]
    Mcp(mcp::Action),
    /// Serve an editor over the Agent Client Protocol
    Acp,
    /// Host published pages and run routines
    Serve(serve::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Manage plugins
    #[command(subcommand)]
    Plugin(plugin::Action),
    /// Check the set-up, and name the remedy for whatever is wrong
    Doctor,
    /// Trust this project, so that all of its settings apply
    Trust {
        /// Also let its instruction files import files from outside it
        #[arg(long)]
        outside_imports: bool,
        /// Take the trust back
        #[arg(long, conflicts_with = "outside_imports")]
        revoke: bool,
    },
}

pub(crate) async fn run(command: Subcommand, launcher: &Launcher) -> Result<u8> {
    match command {
        Subcommand::Models(args) => models::run(args, launcher).await,
        Subcommand::Tool(args) => tool::run(args, launcher).await,
        Subcommand::Permissions(action) => permissions::run(action, launcher).await,
        Subcommand::Mcp(action) => mcp::run(action, launcher).await,
        Subcommand::Acp => acp::run(launcher).await,
        Subcommand::Serve(args) => serve::run(args, launcher).await,
        Subcommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <crate::cli::Cli as clap::CommandFactory>::command(),
                "helve",
                &mut script,
            );
            io::stdout().write_all(&script)?;
            Ok(0)
        }
        Subcommand::Plugin(action) => plugin::run(action, launcher),
        Subcommand::Doctor => {
            let findings = crate::terminal::doctor::examine(launcher.clone()).await;
            say(&findings.to_string())?;
            Ok((!findings.is_healthy()).into())
        }
        Subcommand::Trust {
            outside_imports,
            revoke,
        } => {
            grant_trust(
                &launcher.places,
                Trust {
                    project: !revoke,
                    outside_imports,
                },
            )?;
            let state = match (revoke, launcher.config()?.trust().project) {
                (true, true) => "is still trusted, through Claude Code's own record",
                (_, true) => "is trusted",
                (_, false) => "is not trusted",
            };
            say(&format!("{} {state}.", launcher.places.trust_root()))?;
            Ok(0)
        }
    }
}

pub(crate) fn say(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

pub(crate) fn warn(text: &str) {
    let _ = writeln!(io::stderr(), "helve: {}", printable(text));
}
