//! The families of API that helve speaks.

use helve_config::settings::Api as Setting;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Api {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Chat Completions.
    OpenAi,
    /// OpenAI Responses.
    Responses,
    /// No setting chooses this one, since helve finds out by itself that a server is Ollama.
    Ollama,
}

impl From<Setting> for Api {
    fn from(setting: Setting) -> Self {
        match setting {
            Setting::Anthropic => Self::Anthropic,
            Setting::OpenAi => Self::OpenAi,
            Setting::Responses => Self::Responses,
        }
    }
}
