//! `helve tool`.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};
use helve::launch::{Launcher, Purpose};
use helve_protocol::{Block, ClientRole, Command, Event, ToolUse, mcp_name};

use super::{say, warn};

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
    let launcher = launcher.only_for(Purpose::Calls);
    let Some(name) = args.name else {
        let tools = launcher.setup()?.kit.tools;
        if args.list {
            let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
            say(&names.join("\n"))?;
        } else {
            say(&helve_tools::reference(&tools))?;
        }
        return Ok(0);
    };
    let input = if args.input == "-" {
        helve_files::read_text_from(io::stdin(), MAX_INPUT_BYTES).context("standard input")?
    } else {
        args.input
    };
    let input = serde_json::from_str(&input)
        .context(r#"the input is not valid JSON, such as '{"file_path": "a.txt"}'"#)?;
    call(ToolUse::new(name, input), launcher).await
}

async fn call(call: ToolUse, launcher: Launcher) -> Result<u8> {
    // Only the server that the call is for is started, or all of them for a tool that spans them.
    let called = call.name.clone();
    let launcher = launcher.with_servers(move |server| {
        called.contains("Mcp") || called.starts_with(&mcp_name(server, ""))
    });
    let mut client = launcher.launch()?.client;
    // Rules and hooks judge it as they would a model's.
    let caller = client.handle.with_role(ClientRole::Agent);
    caller.request(Command::call(call, false)).await?;
    client.handle.send(Command::Finish);

    let mut failed = true;
    loop {
        match client.events.next().await? {
            Event::CallFinished(finished) => {
                failed = finished.result.is_error;
                for block in &finished.result.content {
                    show(block)?;
                }
            }
            Event::TaskEnded { summary, .. } => say(&summary)?,
            Event::Notice(notice) => warn(&notice.text),
            Event::Ended => break,
            _ => {}
        }
    }
    Ok(failed.into())
}

/// Text for a pipe goes as it is. For a terminal, its control characters are made harmless.
fn show(block: &Block) -> io::Result<()> {
    match block {
        Block::Text { text } if io::stdout().is_terminal() => say(text),
        Block::Text { text } => writeln!(io::stdout(), "{text}"),
        other => say(&serde_json::to_string(other)?),
    }
}
