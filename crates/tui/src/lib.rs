//! The terminal front end. It draws inline, on the terminal's own scrollback, and knows a session
//! only by its commands and events.
//!
//! `app` holds the state and reacts to keys and events. `composer`, `dialog`, `cell` and `activity`
//! turn their part of it into the lines of `text`, and only `term` writes to the terminal.

mod action;
mod activity;
mod app;
mod cell;
mod composer;
mod dialog;
mod editor;
mod git_diff;
mod interview;
mod markdown;
mod status;
mod term;
mod text;

use std::sync::Arc;

pub use app::run;
use futures_util::future::LocalBoxFuture;
use helve_config::Config;
use helve_process::Supervisor;
use helve_protocol::{Client, PermissionMode, SavedSession, Secrets, Uuid};
pub use interview::{Choice, Interview, Reply, Search};

/// Why the program around the terminal could not do something. The terminal only shows it.
pub type SessionsError = Box<dyn std::error::Error + Send + Sync>;

/// What the terminal needs from the program around it.
pub trait Sessions {
    /// Opens a conversation, and joins it.
    fn start(&self, target: &Target, kept: &KeptChoices) -> Result<Client, SessionsError>;

    /// The latest first.
    fn list(&self, everywhere: bool) -> LocalBoxFuture<'static, Vec<SavedSession>>;

    /// For a conversation that is not open.
    fn rename(&self, id: Uuid, title: &str) -> Result<(), SessionsError>;

    /// A report on the set-up.
    fn doctor(&self) -> LocalBoxFuture<'static, String>;

    /// Asks the user about `topic`. Gives the model to go on with in place of `current`, if any.
    fn interview(
        &self,
        topic: Topic,
        current: Option<String>,
        interview: Interview,
    ) -> LocalBoxFuture<'static, Option<String>>;
}

/// The commands whose questions come from the program around the terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Model,
    Login,
    Logout,
}

/// Which conversation to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Whatever the command line asked for.
    Launch,
    New,
    Resume(Uuid),
    /// A copy, cut short before a prompt if one is given.
    Fork {
        of: Uuid,
        before: Option<Uuid>,
    },
}

/// The user's choices that outlast a change of conversation.
#[derive(Clone, Debug, Default)]
pub struct KeptChoices {
    pub model: Option<String>,
    pub mode: Option<PermissionMode>,
}

/// How the terminal starts.
pub struct Options {
    pub config: Arc<Config>,
    pub supervisor: Supervisor,
    /// Kept out of the history of prompts.
    pub secrets: Secrets,
    pub version: &'static str,
    /// Sent at once.
    pub prompt: Option<String>,
    /// What came on standard input. It goes with the first prompt, as a paste would.
    pub piped: String,
    /// Opens with the list of conversations to resume.
    pub picks_session: bool,
}
