//! What helve knows of providers and models before it asks a server. The data is in `data/`.
//!
//! Each file has one JSON object to a line, which starts with its name. A lookup parses only the
//! line that it wants, so the size of the catalog costs a launch nothing.

mod claude;
mod providers;
mod table;

pub(crate) use claude::Claude;
pub(crate) use providers::{KnownProvider, ServerKind};
use serde::de::DeserializeOwned;
pub(crate) use table::{facts, models_of};

pub(crate) struct Alias {
    pub name: &'static str,
    pub id: &'static str,
    pub purpose: &'static str,
    /// Variables that point it elsewhere. The first one set wins.
    pub variables: &'static [&'static str],
}

pub(crate) const HAIKU: Alias = Alias {
    name: "haiku",
    id: "claude-haiku-5-5",
    purpose: "quick, cheap work",
    variables: &[
        "ANTHROPIC_DEFAULT_HAIKU_MODEL",
        "ANTHROPIC_SMALL_FAST_MODEL",
    ],
};

pub(crate) const ALIASES: &[Alias] = &[
    Alias {
        name: "sonnet",
        id: "claude-sonnet-5-6",
        purpose: "everyday work",
        variables: &["ANTHROPIC_DEFAULT_SONNET_MODEL"],
    },
    Alias {
        name: "opus",
        id: "claude-opus-5-6",
        purpose: "harder work",
        variables: &["ANTHROPIC_DEFAULT_OPUS_MODEL"],
    },
    Alias {
        name: "fable",
        id: "claude-fable-5-2",
        purpose: "the hardest and longest work",
        variables: &["ANTHROPIC_DEFAULT_FABLE_MODEL"],
    },
    HAIKU,
];

/// With no model named, the first of these whose provider is set up.
pub(crate) const DEFAULTS: &[&str] = &["sonnet", "openai/gpt-5.5", "gemini/gemini-pro-latest"];

/// One line of a data file, not yet parsed.
#[derive(Clone, Copy)]
struct Line {
    name: &'static str,
    json: &'static str,
}

impl Line {
    fn all_in(file: &'static str) -> impl Iterator<Item = Self> {
        file.lines().filter_map(|json| {
            let (name, _) = json.strip_prefix(r#"{"name":""#)?.split_once('"')?;
            Some(Self { name, json })
        })
    }

    fn parse<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_str(self.json)
            .inspect_err(|error| tracing::error!(self.name, %error, "a catalog row is invalid"))
            .ok()
    }
}
