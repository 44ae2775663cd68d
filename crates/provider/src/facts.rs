//! What helve needs to know of a model. The figures are in `catalog`.

use std::borrow::Cow;

use helve_protocol::Usage;
use serde::Deserialize;

use crate::{Effort, FactOverrides};

#[derive(Clone, Debug, PartialEq)]
pub struct ModelFacts {
    pub context_window: u64,
    /// The most that one reply can hold. [`Model::output_limit`](crate::Model::output_limit) is what
    /// a request asks for.
    pub max_output_tokens: u64,
    pub price: Option<Price>,
    pub thinking: ThinkingStyle,
    /// The effort levels that the model takes.
    pub efforts: Cow<'static, [Effort]>,
    /// Whether the model is trusted to change a file that it has not read.
    pub edits_unread_files: bool,
    pub vision: bool,
    /// Whether it takes a PDF as a file, and not only as text and pictures.
    pub pdf: bool,
}

/// How the Messages API is told to let a model think. Chat Completions has only effort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ThinkingStyle {
    None,
    Budget,
    Adaptive,
    /// Adaptive, and asking to turn it off is an error.
    Always,
}

/// US dollars for a million tokens. A cache price that is not given is the input price.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
    pub long_prompt: Option<LongPrompt>,
}

/// The factors on a whole request's prices once its prompt is `above` so many tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct LongPrompt {
    pub above: u64,
    pub input: f64,
    pub output: f64,
}

impl Price {
    pub fn cost_usd(&self, usage: &Usage) -> f64 {
        let input = usage.input_tokens as f64 * self.input
            + usage.cache_read_input_tokens as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_creation_input_tokens as f64 * self.cache_write.unwrap_or(self.input);
        let output = usage.output_tokens as f64 * self.output;
        match self
            .long_prompt
            .filter(|long| usage.prompt_tokens() > long.above)
        {
            Some(long) => (input * long.input + output * long.output) / 1e6,
            None => (input + output) / 1e6,
        }
    }
}

impl ModelFacts {
    pub(crate) fn apply(&mut self, overrides: &FactOverrides) {
        let positive = |tokens: Option<u64>| tokens.filter(|&tokens| tokens > 0);
        self.context_window = positive(overrides.context_window).unwrap_or(self.context_window);
        self.max_output_tokens =
            positive(overrides.max_output_tokens).unwrap_or(self.max_output_tokens);
        self.price = overrides.price.or(self.price);
        self.thinking = overrides.thinking.unwrap_or(self.thinking);
        self.edits_unread_files = overrides
            .edits_unread_files
            .unwrap_or(self.edits_unread_files);
        self.vision = overrides.vision.unwrap_or(self.vision);
        self.pdf = overrides.pdf.unwrap_or(self.pdf);
        if let Some(efforts) = &overrides.efforts {
            self.efforts = efforts.clone().into();
        }
    }
}
