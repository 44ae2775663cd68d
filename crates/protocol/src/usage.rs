use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Token counts. `input_tokens` leaves out those read from or written to the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Read at the full price.
    pub input_tokens: u64,
    /// Written, thinking included.
    pub output_tokens: u64,
    /// Put in the cache.
    pub cache_creation_input_tokens: u64,
    /// Found in the cache.
    pub cache_read_input_tokens: u64,
}

impl Usage {
    /// The size of the conversation, this reply included.
    pub fn context_tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output_tokens)
    }

    /// The size of the request, cached or not.
    pub fn prompt_tokens(&self) -> u64 {
        self.input_tokens
            .saturating_add(self.cache_creation_input_tokens)
            .saturating_add(self.cache_read_input_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        for (sum, more) in [
            (&mut self.input_tokens, other.input_tokens),
            (&mut self.output_tokens, other.output_tokens),
            (
                &mut self.cache_creation_input_tokens,
                other.cache_creation_input_tokens,
            ),
            (
                &mut self.cache_read_input_tokens,
                other.cache_read_input_tokens,
            ),
        ] {
            *sum = sum.saturating_add(more);
        }
    }
}

/// A rough count for any tokenizer: four ASCII characters to a token, and one for any other.
pub fn estimate_tokens(text: &str) -> u64 {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    let other = text.chars().count() - ascii;
    (ascii.div_ceil(4) + other) as u64
}
