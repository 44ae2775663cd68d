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
use helve_tui::{Interview, KeptChoices, Options, Sessions, SessionsError, Target, Topic};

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
        secrets: launcher.secrets.clone(),
        version: env!("CARGO_PKG_VERSION"),
        prompt,
        piped,
        picks_session: launcher.options.conversation.resume == Some(None),
    };
    helve_tui::run(Rc::new(LocalSessions { launcher }), options).await?;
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

/// Sessions that run in this process.
struct LocalSessions {
    launcher: Launcher,
}

impl LocalSessions {
    fn store(&self) -> Store {
        Store::new(&self.launcher.places)
    }

    fn launch(&self, target: Target, kept: &KeptChoices) -> Result<Client> {
        let mut launcher = self.launcher.clone();
        let options = &mut launcher.options;
        options.attendance = Attendance::Person;
        options.answerer = Answerer::Client;
        if target != Target::Launch {
            retarget(options, target);
        }
        if let Some(model) = &kept.model {
            options.conversation.model = Some(model.clone());
        }
        if let Some(mode) = kept.mode {
            let flags = &mut options.flags;
            // Whoever launched in that mode may go back to it.
            let began_bypassing = flags.dangerously_skip_permissions
                || flags.permission_mode == Some(PermissionMode::BypassPermissions);
            flags.allow_dangerously_skip_permissions |= began_bypassing;
            flags.dangerously_skip_permissions = false;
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

impl Sessions for LocalSessions {
    fn start(&self, target: &Target, kept: &KeptChoices) -> Result<Client, SessionsError> {
        Ok(self.launch(*target, kept)?)
    }

    fn list(&self, everywhere: bool) -> Pin<Box<dyn Future<Output = Vec<SavedSession>>>> {
        let store = self.store();
        Box::pin(async move {
            let listing = tokio::task::spawn_blocking(move || store.list(everywhere));
            listing.await.unwrap_or_else(|error| {
                tracing::warn!("the conversations were not listed: {error}");
                Vec::new()
            })
        })
    }

    fn rename(&self, id: Uuid, title: &str) -> Result<(), SessionsError> {
        Ok(self.store().rename(id, title)?)
    }

    fn interview(
        &self,
        topic: Topic,
        current: Option<String>,
        interview: Interview,
    ) -> Pin<Box<dyn Future<Output = Option<String>>>> {
        let config = self.launcher.config();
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
        let launcher = self.launcher.clone();
        Box::pin(async move { doctor::examine(launcher).await.to_string() })
    }
}
