//! `helve tool`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use helve_protocol::{Authority, Block, Command, Event, ToolUse, mcp_name};
use helve_tool_api::Attendance;

use super::{say, warn};
use crate::launcher::Launcher;

/// As for a line of stream-json, which carries the same calls.
const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The tool's name
    #[arg(required_unless_present_any = ["list", "reference"])]
    name: Option<String>,
    /// Its input as JSON, or - to read that from standard input
    #[arg(default_value = "{}")]
    input: String,
    /// Print every built-in tool's name
    #[arg(long, conflicts_with = "name")]
    list: bool,
    /// Print every built-in tool's description and parameters, as Markdown
    #[arg(long, conflicts_with_all = ["name", "list"])]
    reference: bool,
}

pub(super) async fn run(args: Args, launcher: &Launcher) -> Result<u8> {
    let Some(name) = args.name else {
        let tools = launcher.setup(Attendance::Nobody)?.tools;
        let names = || {
            tools
                .iter()
                .map(|tool| tool.name())
                .collect::<Vec<_>>()
                .join("\n")
        };
        say(&if args.list {
            names()
        } else {
            helve_tools::reference(&tools)
        })?;
        return Ok(0);
    };
    let input = if args.input == "-" {
        helve_files::read_text_from(io::stdin(), MAX_INPUT_BYTES).context("standard input")?
    } else {
        args.input
    };
    let input = serde_json::from_str(&input)
        .context(r#"the input is not valid JSON, such as '{"file_path": "a.txt"}'"#)?;
    // Only the server that the call is for is started, or all of them for a tool that spans them.
    let called = name.clone();
    let launcher = launcher.with_servers(move |server| {
        called.contains("Mcp") || called.starts_with(&mcp_name(server, ""))
    });
    let mut session = helve_engine::start(launcher.setup(Attendance::Nobody)?)?;
    let call = Command::Call {
        call: ToolUse::new(name, input),
        authority: Authority::Model,
        shared: false,
    };
    session.commands.send(call)?;
    session.commands.send(Command::Finish)?;

    let mut failed = true;
    while let Some(event) = session.events.recv().await {
        match event {
            Event::CallFinished(finished) => {
                failed = finished.result.is_error;
                finished.result.content.iter().try_for_each(show)?;
            }
            Event::TaskEnded { summary, .. } => say(&summary)?,
            Event::Notice(notice) => warn(&notice.text),
            Event::Ended => break,
            _ => {}
        }
    }
    Ok(failed.into())
}

fn show(block: &Block) -> io::Result<()> {
    match block {
        Block::Text { text } if io::stdout().is_terminal() => say(text),
        Block::Text { text } => writeln!(io::stdout(), "{text}"),
        other => say(&serde_json::to_string(other)?),
    }
}
