//! OpenAI's Chat Completions API, as its many compatible servers speak it.
//!
//! Reasoning must go back as it came. A `Thinking` block's signature says where that was: in one
//! of two fields, or in a part of the content. OpenRouter's `reasoning_details` are kept as JSON in
//! a `RedactedThinking` block.

mod calls;
mod decode;
mod encode;

pub(crate) use decode::Chunks;
pub(crate) use encode::{result_text, tools, write_head, write_message};

const REASONING_CONTENT: &str = "reasoning_content";
const REASONING: &str = "reasoning";
/// Mistral's thinking is a part of the content. The part's own signature follows this.
const THINKING_PART: &str = "part:";
