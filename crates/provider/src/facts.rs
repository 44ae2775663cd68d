//! What helve needs to know of a model. The figures are in `catalog`.

use std::borrow::Cow;

use crate::{Effort, FactOverrides, Price, ThinkingStyle};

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
