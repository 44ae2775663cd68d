//! The providers that work by name.

use serde::Deserialize;

use super::Line;
use crate::Api;
use crate::quirk::Quirk;

const PROVIDERS: &str = include_str!("../../data/providers.jsonl");

/// A row of `data/providers.jsonl`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KnownProvider {
    pub title: String,
    pub address: String,
    pub address_variable: Option<String>,
    pub key_variable: String,
    pub api: Api,
    /// The API to try first at any other address, where the provider's own may be missing.
    pub api_elsewhere: Option<Api>,
    #[serde(default)]
    pub quirks: Vec<Quirk>,
    /// How it gives the facts of its models, if it does.
    pub describes: Option<ServerKind>,
    /// The model to offer first.
    pub suggested: Option<String>,
    /// The provider that it is another name for.
    pub models_of: Option<String>,
    /// It makes the models that it serves, so its facts also stand for them elsewhere.
    #[serde(default)]
    pub is_maker: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ServerKind {
    /// The facts are in its list at `/models`.
    List,
    Ollama,
    LmStudio,
    LlamaCpp,
}

impl KnownProvider {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Line::all_in(PROVIDERS)
            .find(|line| line.name == name)?
            .parse()
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        Line::all_in(PROVIDERS).map(|line| line.name)
    }

    /// A server that people run themselves. It needs no key.
    pub(crate) fn is_local(&self) -> bool {
        !self.address.starts_with("https:")
    }
}
