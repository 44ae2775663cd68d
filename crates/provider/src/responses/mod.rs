//! OpenAI's Responses API, with nothing stored at the server.
//!
//! What must go back as it came is a [`Kept`], stored as JSON in a `RedactedThinking` block. The
//! summary of reasoning is a `Thinking` block, which is only for showing.

mod decode;
mod encode;

pub(crate) use decode::Items;
pub(crate) use encode::{write_head, write_message};
use helve_protocol::Block;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Kept {
    Reasoning {
        id: Value,
        summary: Value,
        encrypted_content: String,
    },
    /// Whether the text just before it was commentary or the final answer. A model that does not
    /// get this back does worse.
    Phase { phase: String },
}

impl Kept {
    /// `None` also for what the same model wrote through Chat Completions.
    fn in_block(block: &Block) -> Option<Self> {
        match block {
            Block::RedactedThinking { data } => serde_json::from_str(data).ok(),
            _ => None,
        }
    }

    fn to_block(&self) -> serde_json::Result<Block> {
        let data = serde_json::to_string(self)?;
        Ok(Block::RedactedThinking { data })
    }
}
