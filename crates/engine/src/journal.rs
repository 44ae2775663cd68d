//! A conversation and its transcript, kept in step.

use helve_protocol::{Block, Secrets};
use helve_transcript::{Conversation, Entry, Writer};

#[derive(Default)]
pub(crate) struct Journal {
    pub conversation: Conversation,
    writer: Option<Writer>,
    is_behind: bool,
}

impl Journal {
    pub(crate) fn new(conversation: Conversation, writer: Option<Writer>) -> Self {
        Self {
            conversation,
            writer,
            is_behind: false,
        }
    }

    pub(crate) fn path(&self) -> Option<&helve_protocol::AbsPath> {
        self.writer.as_ref().map(Writer::path)
    }

    /// The work goes on whether or not the disk takes it. The warning is returned once.
    pub(crate) fn record(&mut self, entry: Entry, secrets: &Secrets) -> Option<String> {
        let failure = self
            .writer
            .as_mut()
            .and_then(|writer| writer.append(&entry, secrets).err());
        self.conversation.apply(entry);
        let was_behind = std::mem::replace(&mut self.is_behind, failure.is_some());
        failure.filter(|_| !was_behind).map(|error| {
            format!(
                "The conversation is not being saved: {error}. It will be, whole, once that is put right."
            )
        })
    }

    /// A last try at what the disk would not take.
    pub(crate) fn close(&mut self) -> Option<String> {
        let mut writer = self.writer.take().filter(|_| self.is_behind)?;
        writer
            .flush()
            .err()
            .map(|error| format!("The end of this conversation was not saved: {error}."))
    }
}

/// Marks text as helve's own. Nothing inside can close the mark early.
pub(crate) fn reminder(text: &str) -> Block {
    let text = text
        .trim()
        .replace("</system-reminder", "<\\/system-reminder");
    Block::text(format!("<system-reminder>\n{text}\n</system-reminder>"))
}
