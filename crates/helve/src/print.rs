//! The headless front end's wiring.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use helve::launch::{Answerer, Launcher};
use helve_headless::{Format, Initialization, Link, Options};
use helve_mcp::HostServers;
use helve_protocol::Client;
use helve_tool_api::Attendance;

use crate::cli::{self, PrintFlags};
use crate::terminal::local_model;

pub(crate) async fn run(
    mut launcher: Launcher,
    prompt: Option<String>,
    flags: PrintFlags,
) -> Result<u8> {
    let config = launcher.config()?;
    let _server = local_model::serve_if_chosen(&mut launcher, &config).await?;
    let format = match flags.output_format {
        None | Some(cli::Format::Text) => Format::Text,
        Some(cli::Format::Json) => Format::Json,
        Some(cli::Format::StreamJson) => Format::StreamJson,
    };
    let streams_input = flags.input_format.as_deref() == Some("stream-json");
    let resume = &launcher.options.conversation.resume;
    ensure!(
        !streams_input || format == Format::StreamJson,
        "--input-format stream-json needs --output-format stream-json"
    );
    ensure!(
        !streams_input || prompt.is_none(),
        "with --input-format stream-json, send the prompt on standard input"
    );
    ensure!(
        streams_input || flags.permission_prompt_tool.as_deref() != Some("stdio"),
        "--permission-prompt-tool stdio needs --input-format stream-json"
    );
    ensure!(
        *resume != Some(None),
        "without a terminal, --resume needs an id or a name"
    );
    let options = Options {
        prompt: launcher
            .first_prompt(&config, prompt)?
            .filter(|_| !flags.init_only),
        may_lack_prompt: flags.init_only || resume.is_some(),
        streams_input,
        format,
        includes_partial_messages: flags.include_partial_messages,
        includes_hook_events: flags.include_hook_events,
        replays_user_messages: flags.replay_user_messages,
        forwards_subagent_text: flags.forward_subagent_text,
        reports_state: launcher.env.is_on("CLAUDE_CODE_SDK_READS_SESSION_STATE"),
    };

    let session = &mut launcher.options;
    session.attendance = if streams_input {
        Attendance::Program
    } else {
        Attendance::Nobody
    };
    session.answerer = answerer(&flags);
    session.conversation.init |= flags.init_only;
    if let Some(schema) = &flags.json_schema {
        let schema = serde_json::from_str(schema).context("--json-schema is not valid JSON")?;
        session.answer_schema = Some(schema);
    }
    helve_headless::run(options, |host| launch(launcher, host)).await
}

fn answerer(flags: &PrintFlags) -> Answerer {
    match flags.permission_prompt_tool.as_deref() {
        _ if flags.permission_prompts.as_deref() == Some("none") => Answerer::Nobody,
        None => Answerer::Nobody,
        Some("stdio") => Answerer::Client,
        Some(tool) => Answerer::Tool(tool.to_owned()),
    }
}

fn launch(mut launcher: Launcher, host: Initialization) -> Result<Client> {
    let agents = host.agents.map(|agents| agents.to_string());
    launcher.options.flags.agents.extend(agents);
    launcher.hooks.extend(host.hooks);
    launcher.servers.host_servers = host.link.map(host_servers);
    Ok(launcher.launch()?.client)
}

fn host_servers(link: Link) -> HostServers {
    Arc::new(move |server, message| {
        let link = link.clone();
        Box::pin(async move {
            link.mcp_message(&server, message)
                .await
                .map_err(|error| error.to_string())
        })
    })
}
