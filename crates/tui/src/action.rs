//! What a dialog, a command or a background job asks the app to do.

use helve_protocol::{AbsPath, Block, Command, RestorePoint, Uuid};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::Reply;
use crate::cell::Cell;
use crate::composer::Draft;
use crate::dialog::Dialog;
use crate::text::Line;

pub(crate) enum Action {
    Send(Command),
    /// The action follows once the session has responded, even with a refusal.
    SendThen(Command, Box<Action>),
    /// Sends this to the model as it stands.
    Prompt(Draft),
    /// Runs one of the terminal's own commands, given without its slash.
    Run(String),
    Print(Cell),
    Open(Box<dyn Dialog>),
    Edit(Edit),
    Copy(String),
    /// Puts this in the editor.
    GiveBack(Draft),
    Attach(Block),
    /// Saves a key in the user's own settings. Null removes it.
    Set(&'static str, Value),
    /// A settings file has been changed. The action, if any, follows once it has been read again.
    SettingsSaved(Option<Box<Action>>),
    Resume(Uuid),
    ListSessions {
        everywhere: bool,
    },
    RenameSession(Uuid, String),
    /// Begins a new conversation with this prompt, accepting edits.
    StartAfresh(String),
    /// Shows what going back would change.
    OfferRewind(RestorePoint),
    Rewind(Rewind),
    Quit,
    /// The answer to one of an interview's questions.
    Reply(Reply),
    /// What an interview wants shown next, or `None` at its end.
    FromInterview {
        action: Option<Box<Action>>,
        rest: UnboundedReceiver<Action>,
    },
    FilesListed(Vec<String>),
    StatusLine(Vec<Line>),
}

/// What to open in the user's editor.
pub(crate) enum Edit {
    Draft,
    ForQuestion(String),
    File(AbsPath),
}

#[derive(Clone, Copy)]
pub(crate) struct Rewind {
    pub point: RestorePoint,
    pub files: bool,
    pub conversation: bool,
    /// What is left of the conversation is then compacted.
    pub summarises: bool,
}

impl Action {
    pub(crate) fn open(dialog: impl Dialog + 'static) -> Self {
        Self::Open(Box::new(dialog))
    }

    pub(crate) fn info(text: impl Into<String>) -> Self {
        Self::Print(Cell::Info(text.into()))
    }

    pub(crate) fn error(text: impl Into<String>) -> Self {
        Self::Print(Cell::Error(text.into()))
    }
}
