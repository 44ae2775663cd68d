//! What follows from a Claude model's family and version.

use crate::{Effort, ModelFacts, ThinkingStyle};

/// A Claude model, however a gateway spells it: `claude-haiku-4-5-20251001`, `claude-3-5-haiku`,
/// `claude-opus-4.6`, `us.anthropic.claude-opus-4-6-v1:0`.
pub(crate) struct Claude {
    family: String,
    version: (u8, u8),
}

impl Claude {
    pub(crate) fn parse(id: &str) -> Option<Self> {
        let id = id.rsplit('/').next()?.to_ascii_lowercase();
        let (_, rest) = id.split_once("claude-")?;
        let words = rest.split([':', '@']).next()?.split(['-', '.']);
        let family = words
            .clone()
            .find(|word| word.starts_with(char::is_alphabetic))?;
        let mut numbers = words.filter_map(|word| word.parse().ok());
        let major = numbers.next()?;
        let minor = numbers.next().unwrap_or(0);
        Some(Self {
            family: family.to_owned(),
            version: (major, minor),
        })
    }

    /// Whether a result can offer it a deferred tool by a reference.
    pub(crate) fn takes_tool_references(&self) -> bool {
        self.version >= (4, 5)
    }

    /// Whether its thinking is signed over the tools and all that came before. These models also
    /// take a tool that is added in a message, which leaves the signatures valid.
    pub(crate) fn signs_over_tools(&self) -> bool {
        match self.family.as_str() {
            "fable" | "mythos" => self.version >= (5, 1),
            _ => self.version >= (5, 5),
        }
    }

    /// Anthropic's own id, with no date.
    pub(super) fn plain_id(&self) -> String {
        let family = &self.family;
        match self.version {
            (major, 0) => format!("claude-{family}-{major}"),
            (major, minor) => format!("claude-{family}-{major}-{minor}"),
        }
    }

    /// Those of its generation, for a model that is too new or too old for the table.
    pub(super) fn usual_facts(&self) -> ModelFacts {
        let oldest = ModelFacts {
            context_window: 200_000,
            max_output_tokens: 8_192,
            edits_unread_files: self.version > (4, 6),
            ..ModelFacts::unlisted()
        };
        match self.version {
            (5.., _) => ModelFacts {
                context_window: 1_000_000,
                max_output_tokens: 128_000,
                thinking: ThinkingStyle::Always,
                efforts: ALL_EFFORTS.into(),
                ..oldest
            },
            (4, _) => ModelFacts {
                max_output_tokens: 32_000,
                thinking: ThinkingStyle::Budget,
                ..oldest
            },
            _ => oldest,
        }
    }
}

const ALL_EFFORTS: &[Effort] = &[
    Effort::Low,
    Effort::Medium,
    Effort::High,
    Effort::XHigh,
    Effort::Max,
];
