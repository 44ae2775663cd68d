//! The interactive front end's wiring.

pub(crate) mod doctor;
mod first_run;
pub(crate) mod local_model;

use std::io::{self, IsTerminal};
use std::pin::Pin;
use std::rc::Rc;

use anyhow::{Result, bail};
use helve::launch::{Answerer, Launcher, SessionOptions};
use helve_protocol::{Client, PermissionMode, SavedSession, Uuid};
use helve_tool_api::Attendance;
use helve_transcript::Store;
use helve_tui::{Carried, Interview, Options, Sessions, Target, Topic};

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
        picks_session: launcher.options.conversation.resume == Some(None),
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

    fn launch(&self, target: Target, carried: &Carried) -> Result<Client> {
        let mut launcher = self.0.clone();
        let options = &mut launcher.options;
        options.attendance = Attendance::Person;
        options.answerer = Answerer::Client;
        if target != Target::Launch {
            retarget(options, target);
        }
        if let Some(model) = &carried.model {
            options.conversation.model = Some(model.clone());
        }
        if let Some(mode) = carried.mode {
            let flags = &mut options.flags;
            // Whoever launched in that mode may go back to it.
            flags.allow_dangerously_skip_permissions |=
                std::mem::take(&mut flags.dangerously_skip_permissions)
                    || flags.permission_mode == Some(PermissionMode::BypassPermissions);
            flags.permission_mode = Some(mode);
        }
        Ok(launcher.launch()?.client)
    }
}

/// Drops the flags that were meant for the first conversation alone.
fn retarget(options: &mut SessionOptions, target: Target) {
    let flags = &mut options.conversation;
    flags.continue_latest = false;
    flags.session_id = None;
    flags.name = None;
    flags.init = false;
    flags.maintenance = false;
    flags.fork_session = matches!(target, Target::Fork { .. });
    flags.resume = match target {
        Target::Launch | Target::New => None,
        Target::Resume(id) | Target::Fork { of: id, .. } => Some(Some(id.to_string())),
    };
    options.is_after_clear = target == Target::New;
    if let Target::Fork { before, .. } = target {
        options.before_prompt = before;
    }
}

impl Sessions for Starter {
    fn start(&self, target: &Target, carried: &Carried) -> Result<Client, String> {
        self.launch(*target, carried)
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
