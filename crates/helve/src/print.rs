//! The headless front end's wiring.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use helve_headless::{Format, Initialization, Options};
use helve_protocol::Session;
use helve_tool_api::{AnyTool, Attendance};
use helve_tools::StructuredOutput;

use crate::cli::{self, PrintFlags};
use crate::launcher::Launcher;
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
    let resume = &launcher.conversation.resume;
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
    let attendance = if streams_input {
        Attendance::Program
    } else {
        Attendance::Nobody
    };
    let launch =
        |host| start(&launcher, &flags, attendance, host).map_err(|error| format!("{error:#}"));
    helve_headless::run(options, launch)
        .await
        .map_err(|message| anyhow!(message))
}

fn start(
    launcher: &Launcher,
    flags: &PrintFlags,
    attendance: Attendance,
    host: Initialization,
) -> Result<Session> {
    let mut launcher = launcher.clone();
    launcher
        .flags
        .agents
        .extend(host.agents.map(|agents| agents.to_string()));
    launcher.servers.host_servers = host.link.map(|link| -> helve_mcp::HostServers {
        Arc::new(move |server, message| {
            let link = link.clone();
            Box::pin(async move { link.mcp_message(&server, message).await })
        })
    });
    let mut setup = launcher.setup(attendance)?;
    let mut conversing = launcher.conversing(&setup.config)?;
    if flags.init_only {
        conversing.setup_trigger = Some("init");
    }
    setup.conversing = Some(conversing);
    setup.hooks.extend(host.hooks);
    if attendance == Attendance::Program {
        let takes_snapshots = setup
            .config
            .env
            .is_on("CLAUDE_CODE_ENABLE_SDK_FILE_CHECKPOINTING");
        setup
            .extensions
            .push(Arc::new(helve_checkpoint::Checkpoints::new(
                takes_snapshots,
            )));
    }
    match flags
        .permission_prompt_tool
        .as_deref()
        .filter(|_| flags.permission_prompts.as_deref() != Some("none"))
    {
        Some("stdio") => setup.can_ask = true,
        tool => setup.answering_tool = tool.map(str::to_owned),
    }
    if let Some(schema) = &flags.json_schema {
        let schema = serde_json::from_str(schema).context("--json-schema is not valid JSON")?;
        let tool = StructuredOutput::new(schema)
            .map_err(|error| anyhow!("--json-schema is not a schema: {error}"))?;
        let tool = AnyTool::new(tool);
        setup
            .main_tools
            .only
            .iter_mut()
            .for_each(|names| names.push(tool.name().to_owned()));
        setup.tools.push(tool);
    }
    Ok(helve_engine::start(setup)?)
}
