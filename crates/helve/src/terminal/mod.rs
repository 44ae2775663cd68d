//! The interactive front end's wiring.

pub(crate) mod doctor;
mod first_run;
pub(crate) mod local_model;

use std::io::{self, IsTerminal};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, bail};
use helve_checkpoint::Checkpoints;
use helve_config::Config;
use helve_engine::Conversing;
use helve_protocol::{SavedSession, Uuid};
use helve_tool_api::Attendance;
use helve_transcript::{Store, Which};
use helve_tui::{Carried, Interview, Options, Sessions, Started, Target, Topic};

use crate::launcher::Launcher;
use crate::models::menu;

const MAX_PIPED_BYTES: u64 = 10 << 20;

pub(crate) async fn run(mut launcher: Launcher, prompt: Option<String>) -> Result<u8> {
    let piped = read_piped_text()?;
    let Some(config) = first_run::settle(&mut launcher).await? else {
        return Ok(1);
    };
    let _server = local_model::serve_if_chosen(&mut launcher, &config).await?;
    let prompt = launcher.first_prompt(&config, prompt)?;
    let options = Options {
        config,
        supervisor: launcher.supervisor.clone(),
        version: env!("CARGO_PKG_VERSION"),
        prompt,
        piped,
        picks_session: launcher.conversation.resume == Some(None),
    };
    helve_tui::run(Rc::new(Starter(launcher)), options).await?;
    Ok(0)
}

fn read_piped_text() -> Result<String> {
    if io::stdin().is_terminal() {
        return Ok(String::new());
    }
    match helve_files::read_text_from(io::stdin(), MAX_PIPED_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
            bail!("over 10 MiB was piped in; save it, and name the file instead")
        }
        text => Ok(text?),
    }
}

struct Starter(Launcher);

impl Starter {
    fn store(&self) -> Store {
        Store::new(&self.0.places)
    }

    fn conversing(&self, target: Target, carried: &Carried, config: &Config) -> Result<Conversing> {
        let launched = self.0.conversing(config)?;
        let (which, fork) = match target {
            Target::Launch => return Ok(launched),
            Target::New => (Which::New, false),
            Target::Resume(id) => (Which::Named(id.to_string()), false),
            Target::Fork { of, before: None } => (Which::Named(of.to_string()), true),
            Target::Fork {
                of,
                before: Some(prompt),
            } => (
                Which::Before {
                    session: of,
                    prompt,
                },
                true,
            ),
        };
        let (model, is_after_clear) = (
            carried.model.clone().or(launched.model.clone()),
            target == Target::New,
        );
        let (session_id, title, setup_trigger) = Default::default();
        Ok(Conversing {
            which,
            fork,
            model,
            is_after_clear,
            session_id,
            title,
            setup_trigger,
            ..launched
        })
    }

    fn try_start(&self, target: Target, carried: &Carried) -> Result<Started> {
        let mut launcher = self.0.clone();
        if target != Target::Launch {
            launcher.conversation.fork_session = matches!(target, Target::Fork { .. });
        }
        let mut setup = launcher.setup(Attendance::Person)?;
        let conversing = self.conversing(target, carried, &setup.config)?;
        let past = self.store().past(&conversing.which)?;
        setup.conversing = Some(conversing);
        setup.may_bypass |= setup.mode == Some(helve_protocol::PermissionMode::BypassPermissions);
        setup.mode = carried.mode.or(setup.mode);
        let keeps_files = setup.config.settings().context.file_checkpointing_enabled
            && !setup
                .config
                .env
                .is_on("CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING");
        setup
            .extensions
            .push(Arc::new(Checkpoints::new(keeps_files)));
        Ok(Started {
            session: helve_engine::start(setup)?,
            past,
        })
    }
}

impl Sessions for Starter {
    fn start(&self, target: &Target, carried: &Carried) -> Result<Started, String> {
        self.try_start(*target, carried)
            .map_err(|error| format!("{error:#}"))
    }

    fn list(&self, everywhere: bool) -> Pin<Box<dyn Future<Output = Vec<SavedSession>>>> {
        let store = self.store();
        Box::pin(async move {
            tokio::task::spawn_blocking(move || store.list(everywhere))
                .await
                .unwrap_or_default()
        })
    }

    fn rename(&self, id: Uuid, title: &str) -> Result<(), String> {
        self.store()
            .rename(id, title)
            .map_err(|error| error.to_string())
    }

    fn interview(
        &self,
        topic: Topic,
        current: Option<String>,
        interview: Interview,
    ) -> Pin<Box<dyn Future<Output = Option<String>>>> {
        let config = self.0.config();
        Box::pin(async move {
            let chosen = match config {
                Ok(config) => menu::run(topic, current.as_deref(), &interview, &config).await,
                Err(error) => Err(error),
            };
            chosen.unwrap_or_else(|error| {
                interview.say_error(format!("{error:#}"));
                None
            })
        })
    }

    fn doctor(&self) -> Pin<Box<dyn Future<Output = String>>> {
        let launcher = self.0.clone();
        Box::pin(async move { doctor::examine(launcher).await.to_string() })
    }
}
