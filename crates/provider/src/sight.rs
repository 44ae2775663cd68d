//! Keeping pictures and PDFs from a model that would refuse them, and with them every later request.

use std::borrow::Cow;

use helve_protocol::{Block, Message, ToolResult};

use crate::ModelFacts;

const NO_PICTURE: &str = "[A picture is left out here, because this model cannot see pictures.]";
const NO_PDF: &str = "[A PDF is left out here, because this model cannot take one. Read it with `pages` for its text.]";

/// The media that a model is sent.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct MediaSupport {
    pictures: bool,
    pdf: bool,
}

impl MediaSupport {
    pub(crate) fn of(facts: &ModelFacts, was_refused: bool) -> Self {
        let pictures = facts.vision && !was_refused;
        Self {
            pictures,
            pdf: pictures && facts.pdf,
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

    fn fit_all(self, blocks: &[Block]) -> Option<Vec<Block>> {
        let fitted = |block| self.replacement(block).unwrap_or_else(|| block.clone());
        blocks
            .iter()
            .any(|block| self.replacement(block).is_some())
            .then(|| blocks.iter().map(fitted).collect())
    }

    fn replacement(self, block: &Block) -> Option<Block> {
        match block {
            Block::Image { .. } if !self.pictures => Some(Block::text(NO_PICTURE)),
            Block::Document { .. } if !self.pdf => Some(Block::text(NO_PDF)),
            Block::ToolResult(ToolResult {
                tool_use_id,
                content,
                is_error,
            }) => {
                let content = self.fit_all(content)?;
                Some(Block::ToolResult(ToolResult {
                    tool_use_id: tool_use_id.clone(),
                    content,
                    is_error: *is_error,
                }))
            }
            _ => None,
        }
    }
}
