//! `helve -p`: a prompt in, and text, JSON or a stream of JSON lines out.

mod control;
mod input;
mod link;
mod printer;
mod wire;

use std::io;

use helve_protocol::{Block, Command, Event, Prompt, Session, TurnEnd};
use helve_tool_api::HookSource;
pub use link::Link;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use crate::control::Controller;
use crate::printer::Printer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
    StreamJson,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub prompt: Option<String>,
    /// Whether a run with no prompt makes sense, as when it resumes a deferred call.
    pub may_lack_prompt: bool,
    pub streams_input: bool,
    pub format: Format,
    pub includes_partial_messages: bool,
    pub includes_hook_events: bool,
    pub replays_user_messages: bool,
    pub forwards_subagent_text: bool,
    pub reports_state: bool,
}

/// What a host program adds to a session with its `initialize` request.
#[derive(Default)]
pub struct Initialization {
    pub hooks: Option<HookSource>,
    /// Has the shape of `--agents`.
    pub agents: Option<Value>,
    pub link: Option<Link>,
}

/// Runs a session to its end and returns the exit status. An error is one of start-up.
pub async fn run(
    options: Options,
    launch: impl FnOnce(Initialization) -> Result<Session, String>,
) -> Result<u8, String> {
    if options.streams_input {
        let mut controller = Controller::new();
        let Some(initialization) = controller.greet().await? else {
            return Ok(0);
        };
        return drive(launch(initialization)?, &options, Some(controller)).await;
    }
    let piped = input::read_piped(options.prompt.is_some()).await?;
    let parts = [piped.as_deref(), options.prompt.as_deref()]
        .into_iter()
        .flatten();
    let content: Vec<_> = parts
        .filter(|text| !text.trim().is_empty())
        .map(Block::text)
        .collect();
    if content.is_empty() && !options.may_lack_prompt {
        return Err("there is no prompt; give one as an argument, or pipe one in".to_owned());
    }
    let session = launch(Initialization::default())?;
    if !content.is_empty() {
        let typed = options
            .prompt
            .clone()
            .filter(|text| !text.is_empty())
            .or(piped)
            .unwrap_or_default();
        let _ = session.commands.send(
            Prompt {
                typed,
                ..Prompt::new(content)
            }
            .into(),
        );
    }
    let _ = session.commands.send(Command::Finish);
    drive(session, &options, None).await
}

async fn drive(
    mut session: Session,
    options: &Options,
    mut controller: Option<Controller>,
) -> Result<u8, String> {
    let listen = |kind| {
        signal(kind).map_err(|error: io::Error| format!("cannot listen for signals: {error}"))
    };
    let kinds = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ];
    let (mut interrupt, mut terminate, mut hangup) =
        (listen(kinds[0])?, listen(kinds[1])?, listen(kinds[2])?);
    let mut printer = Printer::new(options);
    // Set when the run is cut short, after which only warnings are printed.
    let mut early_status = None;
    loop {
        let from_host = async {
            match &mut controller {
                Some(controller) => controller.step(&session.commands).await,
                None => std::future::pending().await,
            }
        };
        let by_signal =
            |kind: SignalKind| 128 + u8::try_from(kind.as_raw_value()).unwrap_or_default();
        let status = tokio::select! {
            biased;
            _ = interrupt.recv() => by_signal(kinds[0]),
            _ = terminate.recv() => by_signal(kinds[1]),
            _ = hangup.recv() => by_signal(kinds[2]),
            event = session.events.recv() => {
                let Some(event) = event.filter(|event| !matches!(event, Event::Ended)) else { break };
                if early_status.is_some() && !matches!(event, Event::Notice(_)) {
                    continue;
                }
                if let Event::TurnEnded(turn) = &event
                    && controller.is_none()
                    && turn.end != TurnEnd::Completed
                {
                    let _ = session.commands.send(Command::Quit { reason: "other" });
                }
                let is_answered = controller.as_mut().is_some_and(|it| it.observe(&event, &session.commands));
                if is_answered && matches!(event, Event::Refused(_)) {
                    continue;
                }
                match printer.show(event) {
                    Ok(()) => continue,
                    Err(error) => output_failure(&error),
                }
            }
            outcome = from_host, if early_status.is_none() => match outcome {
                Ok(()) => continue,
                Err(problem) => {
                    printer::warn(&problem);
                    1
                }
            },
        };
        if early_status.replace(status).is_some() {
            break;
        }
        let _ = session.commands.send(Command::Quit { reason: "other" });
    }
    Ok(early_status.unwrap_or_else(|| {
        printer
            .finish()
            .unwrap_or_else(|error| output_failure(&error))
    }))
}

/// A reader that has had enough is no cause for a message.
fn output_failure(error: &io::Error) -> u8 {
    if error.kind() == io::ErrorKind::BrokenPipe {
        return 141;
    }
    printer::warn(&format!("cannot write to standard output: {error}"));
    1
}
