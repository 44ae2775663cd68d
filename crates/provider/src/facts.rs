//! What helve needs to know of a model.

use std::borrow::Cow;

use crate::{Effort, FactOverrides, Price, ThinkingStyle};

/// The levels that nearly every reasoning model takes.
pub(crate) const COMMON_EFFORTS: &[Effort] = &[Effort::Low, Effort::Medium, Effort::High];

#[derive(Clone, Debug, PartialEq)]
pub struct ModelFacts {
    pub context_window: u64,
    /// The most that one reply can hold. [`Model::output_limit`](crate::Model::output_limit) is
    /// what a request asks for.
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
    /// A cautious guess, for a model that nothing is known of.
    pub(crate) fn unlisted() -> Self {
        Self {
            context_window: 128_000,
            max_output_tokens: 16_384,
            price: None,
            thinking: ThinkingStyle::None,
            efforts: Cow::Borrowed(&[]),
            edits_unread_files: false,
            // A server that refuses pictures is asked again without them.
            vision: true,
            pdf: false,
        }
    }

    pub(crate) fn apply(&mut self, stated: &FactOverrides) {
        self.context_window = positive(stated.context_window).unwrap_or(self.context_window);
        self.max_output_tokens =
            positive(stated.max_output_tokens).unwrap_or(self.max_output_tokens);
        self.price = stated.price.or(self.price);
        self.thinking = stated.thinking.unwrap_or(self.thinking);
        self.edits_unread_files = stated.edits_unread_files.unwrap_or(self.edits_unread_files);
        self.vision = stated.vision.unwrap_or(self.vision);
        self.pdf = stated.pdf.unwrap_or(self.pdf);
        if let Some(efforts) = &stated.efforts {
            self.efforts = efforts.clone().into();
        }
    }
}

/// Each fact from `upper` if that states it, and otherwise from `lower`.
pub(crate) fn layered(upper: FactOverrides, lower: FactOverrides) -> FactOverrides {
    FactOverrides {
        context_window: positive(upper.context_window).or(lower.context_window),
        max_output_tokens: positive(upper.max_output_tokens).or(lower.max_output_tokens),
        price: upper.price.or(lower.price),
        thinking: upper.thinking.or(lower.thinking),
        efforts: upper.efforts.or(lower.efforts),
        edits_unread_files: upper.edits_unread_files.or(lower.edits_unread_files),
        vision: upper.vision.or(lower.vision),
        pdf: upper.pdf.or(lower.pdf),
    }
}

/// Servers and people write 0 for a limit that they do not know.
fn positive(tokens: Option<u64>) -> Option<u64> {
    tokens.filter(|&tokens| tokens > 0)
}
