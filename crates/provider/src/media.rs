//! Keeping pictures and PDFs from a model that would refuse them, and so every later request.

use std::borrow::Cow;

use helve_protocol::{Block, MediaSource, Message, ToolResult};

use crate::Api;
use crate::body::Head;
use crate::quirk::Quirk;

const NO_PICTURE: &str = "[A picture is left out here, because this model cannot see pictures.]";
const NO_LINK: &str = "[A picture is left out here, because this server cannot fetch its address.]";
const NO_PDF: &str = "[A PDF is left out here, because this model cannot take one. \
                      Read it with `pages` for its text.]";

/// The media that a model is sent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct MediaSupport {
    pictures: bool,
    linked_pictures: bool,
    pdf: bool,
}

impl MediaSupport {
    pub(crate) fn of(head: Head<'_>) -> Self {
        let facts = head.model.facts();
        let pictures = facts.vision && !head.dialect.has(Quirk::NoMedia);
        let is_ollama = head.dialect.api == Api::Ollama;
        Self {
            pictures,
            linked_pictures: !is_ollama,
            pdf: pictures && facts.pdf && !is_ollama,
        }
    }

    /// `message`, with a note in place of each thing that cannot be seen.
    pub(crate) fn fit(self, message: &Message) -> Cow<'_, Message> {
        match self.fit_all(&message.content) {
            Some(content) => Cow::Owned(Message {
                role: message.role,
                content,
                model: message.model.clone(),
            }),
            None => Cow::Borrowed(message),
        }
    }

    /// `None` if all of them can stay.
    fn fit_all(self, blocks: &[Block]) -> Option<Vec<Block>> {
        if blocks.iter().all(|block| self.replacement(block).is_none()) {
            return None;
        }
        let fitted = |block| self.replacement(block).unwrap_or_else(|| block.clone());
        Some(blocks.iter().map(fitted).collect())
    }

    fn replacement(self, block: &Block) -> Option<Block> {
        match block {
            Block::Image { .. } if !self.pictures => Some(Block::text(NO_PICTURE)),
            Block::Image {
                source: MediaSource::Url { .. },
            } if !self.linked_pictures => Some(Block::text(NO_LINK)),
            Block::Document { .. } if !self.pdf => Some(Block::text(NO_PDF)),
            Block::ToolResult(result) => Some(Block::ToolResult(ToolResult {
                content: self.fit_all(&result.content)?,
                tool_use_id: result.tool_use_id.clone(),
                is_error: result.is_error,
            })),
            _ => None,
        }
    }
}
