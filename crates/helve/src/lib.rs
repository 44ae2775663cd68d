//! helve inside a program of your own: start a session, add tools, and decide permissions.
//!
//! A session reads the same settings, instructions, hooks and servers as `helve -p` does in that
//! folder, and needs a Tokio runtime with I/O and time enabled.
//!
//! ```no_run
#![doc = include_str!("../examples/embed.rs")]
//! ```

#[doc(hidden)]
pub mod toolkit;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use helve_config::{Config, ConfigRequest, FlagSettings, OutputStyle, Places};
use helve_engine::{Conversing, Setup};
use helve_process::{Helper, Supervisor};
use helve_protocol::{AbsPath, Block, Command, Env, Prompt};
pub use helve_protocol::{Access, Answer, Event, Question, TurnEnd, TurnSummary};
use helve_tool_api::{AnyTool, Attendance};
pub use helve_tool_api::{Context, Output, Plan, Tool, ToolError, async_trait};
use helve_transcript::Which;
pub use schemars;
use serde_json::Value;

type Decider = Box<dyn FnMut(&Question) -> Answer + Send>;

/// What a [`Session`] is to be.
#[derive(Default)]
pub struct Builder {
    settings: Vec<FlagSettings>,
    conversing: Conversing,
    tools: Vec<AnyTool>,
    decider: Option<Decider>,
    runs_helpers: bool,
}

/// One conversation. Dropping it ends the session and all that it started.
pub struct Session {
    link: helve_protocol::Session,
    decider: Option<Decider>,
}

impl Builder {
    /// An alias, a Claude model's id, or `PROVIDER/NAME`. By default, settings and variables choose.
    pub fn model(mut self, name: &str) -> Self {
        self.conversing.model = Some(name.to_owned());
        self
    }

    /// Settings that outrank the user's and the project's files, as `--settings` does.
    pub fn settings(mut self, json: &Value) -> Self {
        self.settings.push(FlagSettings::Given(json.to_string()));
        self
    }

    /// Continues a saved conversation, by its id or its name.
    pub fn resume(mut self, name: &str) -> Self {
        self.conversing.which = Which::Named(name.to_owned());
        self
    }

    /// Adds a tool beside the built-in ones. Its calls pass the same gate.
    pub fn tool(mut self, tool: impl Tool) -> Self {
        self.tools.push(AnyTool::new(tool));
        self
    }

    /// Answers the calls that would prompt a person. Without this they are refused.
    pub fn on_question(mut self, decide: impl FnMut(&Question) -> Answer + Send + 'static) -> Self {
        self.decider = Some(Box::new(decide));
        self
    }

    /// Promises that this program's `main` starts with [`run_helper_if_asked`]. The sandbox needs
    /// that, and so does ending commands when this program is killed.
    pub fn runs_helpers(mut self) -> Self {
        self.runs_helpers = true;
        self
    }

    /// Fails if the folder, the settings or the model cannot be used.
    pub fn start(mut self, project: impl AsRef<Path>) -> Result<Session> {
        let project = AbsPath::new(fs_err::canonicalize(project.as_ref())?)
            .context("the path is not absolute")?;
        let launch_env: Env = std::env::vars_os().collect();
        let places = Places::find(project, &launch_env)?;
        let request = ConfigRequest {
            flags: self.settings,
            ..ConfigRequest::new(places, launch_env)
        };
        let config = Arc::new(Config::load(request)?);
        let kit = toolkit::assemble(
            &config,
            Default::default(),
            helve_mcp::Mcp::new(Default::default()),
        );
        let supervisor = if self.runs_helpers {
            Supervisor::new(Helper::this_executable()?)
        } else {
            Supervisor::default()
        };
        self.conversing.system.style = OutputStyle::chosen(&config);
        let link = helve_engine::start(Setup {
            attendance: Attendance::Program,
            can_ask: self.decider.is_some(),
            tools: [kit.tools, self.tools].concat(),
            extensions: kit.extensions,
            readable: kit.readable,
            conversing: Some(self.conversing),
            ..Setup::new(config, supervisor)
        })?;
        Ok(Session {
            link,
            decider: self.decider,
        })
    }
}

impl Session {
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs one turn, showing `watch` each event on the way. [`TurnSummary::end`] says how it went.
    pub async fn prompt(
        &mut self,
        text: &str,
        mut watch: impl FnMut(&Event),
    ) -> Result<TurnSummary> {
        let prompt = Prompt::new(vec![Block::text(text)]);
        let id = prompt.id;
        self.link.commands.send(Command::Prompt(prompt))?;
        loop {
            let event = self
                .link
                .events
                .recv()
                .await
                .context("the session has ended")?;
            watch(&event);
            match (event, &mut self.decider) {
                (Event::Asked(question), Some(decide)) => {
                    self.link.commands.send(Command::Answer {
                        question: question.id,
                        answer: decide(&question),
                    })?;
                }
                (Event::TurnEnded(turn), _) if turn.prompt_id == Some(id) => return Ok(*turn),
                _ => {}
            }
        }
    }

    /// Ends the session, and waits for its hooks and for its commands and servers to stop.
    pub async fn close(mut self) {
        let _ = self.link.commands.send(Command::Quit { reason: "other" });
        while self
            .link
            .events
            .recv()
            .await
            .is_some_and(|event| !matches!(event, Event::Ended))
        {}
    }
}

/// Does a helper's job if this process was started as one.
pub fn run_helper_if_asked() -> Option<std::process::ExitCode> {
    helve_process::run_helper_if_asked().or_else(helve_media::run_decoder_if_asked)
}
