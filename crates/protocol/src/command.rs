use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use uuid::Uuid;

use crate::{Answer, Block, Event, PermissionUpdate, ToolUse};

/// All that a front end holds of a session. Dropping `commands` is the same as [`Command::Quit`].
#[derive(Debug)]
pub struct Session {
    pub commands: UnboundedSender<Command>,
    pub events: UnboundedReceiver<Event>,
}

/// What a front end can ask of a session.
#[derive(Clone, Debug)]
pub enum Command {
    Prompt(Prompt),
    /// Takes back a prompt that is still queued.
    Withdraw(Uuid),
    /// Ends the turn at once. Background tasks go on, and so do queued prompts.
    Interrupt,
    Answer {
        question: u64,
        answer: Answer,
    },
    UpdatePermissions(PermissionUpdate),
    /// `None` is the default model.
    SetModel(Option<String>),
    /// `None` is the default level.
    SetEffort(Option<String>),
    Rename(String),
    /// Runs as a turn of its own.
    Compact {
        focus: Option<String>,
    },
    /// Runs one call as a turn of its own, with no model. The model later sees it if `shared`.
    Call {
        call: ToolUse,
        authority: Authority,
        shared: bool,
    },
    /// Asks for [`Event::Report`].
    Inspect,
    /// Moves the running command to the background.
    Detach,
    StopTask(String),
    /// Asks for [`Event::ServerChanged`].
    ChangeServer {
        name: String,
        change: ServerChange,
    },
    Checkpoint(crate::CheckpointRequest),
    /// Ends the session once its prompts and background tasks are done.
    Finish,
    /// Ends the session now. `reason` is what SessionEnd hooks match.
    Quit {
        reason: &'static str,
    },
}

/// What to do with an MCP server, for the rest of the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerChange {
    Enable,
    Disable,
    Reconnect,
}

/// On whose word a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Authority {
    /// A model's: hooks and rules apply, and the user may be asked.
    Model,
    /// A skill's text: rules apply, and what they do not allow is refused.
    Skill,
    /// The user's own, as with `!command` or `@file`.
    User,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub id: Uuid,
    pub content: Vec<Block>,
    /// The part that the user wrote, as opposed to piped in. Each `@path` in it attaches that file,
    /// and a leading `/name` runs that command.
    pub typed: String,
    pub delivery: Delivery,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// It starts a turn, after any that is running.
    OwnTurn,
    /// It joins a running turn at its next request, or else starts one.
    Soonest,
    /// It joins the conversation, and nothing replies.
    Silent,
}

impl Prompt {
    pub fn new(content: Vec<Block>) -> Self {
        Self {
            id: Uuid::new_v4(),
            typed: crate::text_of(&content),
            content,
            delivery: Delivery::OwnTurn,
        }
    }

    /// The name and the arguments, if this has the form `/name arguments`.
    pub fn slash_command(&self) -> Option<(&str, &str)> {
        let line = self.typed.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        (!name.is_empty() && !name.contains('/')).then(|| (name, arguments.trim_start()))
    }
}

/// For front ends with no commands of their own, where `/compact` arrives as a prompt.
impl From<Prompt> for Command {
    fn from(prompt: Prompt) -> Self {
        match prompt.slash_command() {
            Some(("compact", focus)) => Self::Compact {
                focus: (!focus.is_empty()).then(|| focus.to_owned()),
            },
            _ => Self::Prompt(prompt),
        }
    }
}
