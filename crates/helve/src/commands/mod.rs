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
use clap::CommandFactory;
use helve::launch::Launcher;
use helve_config::{Trust, grant_trust};
use helve_protocol::printable;

use crate::cli::Cli;
use crate::terminal::doctor;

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

/// Gives the exit status.
pub(crate) async fn run(command: Subcommand, launcher: &Launcher) -> Result<u8> {
    match command {
        Subcommand::Models(args) => models::run(args, launcher).await,
        Subcommand::Tool(args) => tool::run(args, launcher).await,
        Subcommand::Permissions(action) => permissions::run(action, launcher).await,
        Subcommand::Mcp(action) => mcp::run(action, launcher).await,
        Subcommand::Acp => acp::run(launcher).await,
        Subcommand::Serve(args) => serve::run(args, launcher).await,
        Subcommand::Completions { shell } => print_completions(shell),
        Subcommand::Plugin(action) => plugin::run(action, launcher),
        Subcommand::Doctor => {
            let findings = doctor::examine(launcher.clone()).await;
            say(&findings.to_string())?;
            Ok(if findings.is_healthy() { 0 } else { 1 })
        }
        Subcommand::Trust {
            outside_imports,
            revoke,
        } => {
            let trust = Trust {
                project: !revoke,
                outside_imports,
            };
            set_trust(trust, launcher)
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<u8> {
    // Not straight to standard output, since the generator panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "helve", &mut script);
    io::stdout().write_all(&script)?;
    Ok(0)
}

fn set_trust(trust: Trust, launcher: &Launcher) -> Result<u8> {
    let is_revoked = !trust.project;
    grant_trust(&launcher.places, trust)?;
    let state = if !launcher.config()?.trust().project {
        "is not trusted"
    } else if is_revoked {
        "is still trusted, through Claude Code's own record"
    } else {
        "is trusted"
    };
    say(&format!("{} {state}.", launcher.places.trust_root()))?;
    Ok(0)
}

pub(crate) fn say(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", printable(text))
}

pub(crate) fn warn(text: &str) {
    // If this fails, there is nowhere else to say it.
    let _ = writeln!(io::stderr(), "helve: {}", printable(text));
}
