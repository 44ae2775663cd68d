//! What a client can ask of a session.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Answer, CheckpointRequest, PermissionUpdate, Prompt, ToolUse};

/// Each is answered with one [`Response`](crate::Response) or [`Refusal`](crate::Refusal).
/// Unless it says otherwise, that is `Response::Done`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Joins the queue. The response comes once the log holds it.
    Prompt(Prompt),
    /// Joins the queue, to run as a turn of its own.
    Compact {
        /// Names it in the queue, and its turn afterwards.
        id: Uuid,
        /// What the summary should dwell on.
        focus: Option<String>,
    },
    /// Joins the queue, to run as a turn of its own with no model. The handle's role decides
    /// whether rules apply.
    Call {
        /// Names it in the queue, and its turn afterwards.
        id: Uuid,
        /// What to run.
        call: ToolUse,
        /// Whether the model later sees it.
        shared: bool,
    },
    /// Takes back input that is still queued.
    Withdraw(Uuid),
    /// Ends the turn at once. Background tasks go on, and so does queued input.
    Interrupt,
    /// The first answer to a question wins, and later ones are refused.
    Answer {
        /// The question's id.
        question: u64,
        /// What was decided.
        answer: Answer,
    },
    /// Changes the rules, the mode or the folders.
    UpdatePermissions(PermissionUpdate),
    /// `None` is the default model. Gives `Response::Model`.
    SetModel(Option<String>),
    /// `None` is the default level. Gives `Response::Model`.
    SetEffort(Option<String>),
    /// Names the session.
    Rename(String),
    /// Gives `Response::Report`.
    Inspect,
    /// Gives `Response::History`.
    History,
    /// Moves the running command to the background.
    Detach,
    /// Is answered once the task with this id has ended.
    StopTask(String),
    /// Gives `Response::Server`.
    ChangeServer {
        /// The MCP server's name.
        name: String,
        /// What to do with it.
        change: ServerChange,
    },
    /// Gives `Response::Checkpoint`.
    Checkpoint(CheckpointRequest),
    /// Ends the session once its queue and its background tasks are done.
    Finish,
    /// Ends the session now.
    Quit(EndReason),
}

/// What to do with an MCP server, for the rest of the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerChange {
    /// Starts one that was disabled.
    Enable,
    /// Stops it, and takes its tools away.
    Disable,
    /// Stops it and starts it again.
    Reconnect,
}

/// Why a session ends, as SessionEnd hooks match it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    /// A new conversation takes its place.
    Clear,
    /// A saved conversation takes its place.
    Resume,
    /// The user quit at the terminal.
    PromptInputExit,
    /// Anything else, such as the end of a script's run.
    #[default]
    Other,
}

/// What a handle may do. It is given by whoever made the handle, so a client cannot claim more.
/// The order is from the least power to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientRole {
    /// May only look.
    Observer,
    /// Another program's model. It may make calls, which rules and hooks judge, and stop them.
    Agent,
    /// May do anything, and speaks with the user's voice.
    User,
}

impl Command {
    /// A call under a new id.
    pub fn call(call: ToolUse, shared: bool) -> Self {
        Self::Call {
            id: Uuid::new_v4(),
            call,
            shared,
        }
    }

    /// The id that it will have in the queue, if it joins that.
    pub fn input_id(&self) -> Option<Uuid> {
        match self {
            Self::Prompt(Prompt { id, .. }) | Self::Compact { id, .. } | Self::Call { id, .. } => {
                Some(*id)
            }
            _ => None,
        }
    }

    /// The least role that may send it. A new command needs the user until it is listed here.
    pub fn least_role(&self) -> ClientRole {
        match self {
            Self::Inspect | Self::History => ClientRole::Observer,
            Self::Call { shared: false, .. } | Self::Interrupt => ClientRole::Agent,
            _ => ClientRole::User,
        }
    }
}

/// For front ends with no commands of their own, where `/compact` arrives as a prompt.
impl From<Prompt> for Command {
    fn from(prompt: Prompt) -> Self {
        match prompt.slash_command() {
            Some(("compact", focus)) => Self::Compact {
                id: prompt.id,
                focus: (!focus.is_empty()).then(|| focus.to_owned()),
            },
            _ => Self::Prompt(prompt),
        }
    }
}
