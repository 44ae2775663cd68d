//! Which models are used, where they are, and what they can do.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use helve_protocol::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::Secret;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderSettings {
    /// The model, unless `--model` or `ANTHROPIC_MODEL` names one.
    pub model: Option<String>,
    /// The models to try when the chosen one fails, unless `--fallback-model` is given. The list
    /// comes whole from the highest file that has one.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "OneOrMany")]
    pub fallback_model: Vec<String>,
    /// The only models allowed. An alias allows its family. A managed list replaces the others.
    pub available_models: Option<Vec<String>>,
    /// From a model's name to the id that a gateway knows it by.
    pub model_overrides: BTreeMap<String, String>,
    /// How hard the model works, unless `--effort` says.
    pub effort_level: Option<Effort>,
    /// Whether a model that can think does so. If this is not set, it does.
    pub always_thinking_enabled: Option<bool>,
    /// Ask for summaries of the model's thinking.
    pub show_thinking_summaries: bool,
    /// A shell command that prints the key for Anthropic's API.
    pub api_key_helper: Option<String>,
    /// New providers, or changes to built-in ones, by name.
    pub providers: BTreeMap<String, ProviderConfig>,
    /// Facts about a model, by its full name (`ollama/qwen3`) or by its id at any provider.
    pub models: BTreeMap<String, FactOverrides>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderConfig {
    /// The API that it speaks: Anthropic Messages, OpenAI Chat Completions or OpenAI Responses.
    pub api: Option<Api>,
    /// Its address.
    pub base_url: Option<Secret>,
    /// The variable that holds its key.
    pub api_key_env: Option<String>,
    /// The key itself.
    pub api_key: Option<Secret>,
    /// Headers for each request.
    pub headers: BTreeMap<String, Secret>,
    /// Fields for each request's body.
    pub extra_body: Map<String, Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Anthropic Messages.
    Anthropic,
    /// OpenAI Chat Completions.
    OpenAi,
    /// OpenAI Responses.
    Responses,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FactOverrides {
    /// The tokens that a request and its reply can hold together.
    pub context_window: Option<u64>,
    /// The tokens that one reply can hold.
    pub max_output_tokens: Option<u64>,
    /// US dollars for a million tokens.
    pub price: Option<Price>,
    /// How the Messages API is told to let it think.
    pub thinking: Option<ThinkingStyle>,
    /// The effort levels that it takes.
    pub efforts: Option<Vec<Effort>>,
    /// Whether it may change a file that it has not read.
    pub edits_unread_files: Option<bool>,
    /// Whether it sees pictures.
    pub vision: Option<bool>,
    /// Whether it takes a PDF as a file.
    pub pdf: Option<bool>,
}

/// How the Messages API is told to let a model think. Chat Completions has only effort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ThinkingStyle {
    None,
    Budget,
    Adaptive,
    /// Adaptive, and asking to turn it off is an error.
    Always,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Price {
    /// For the prompt.
    pub input: f64,
    /// For the reply.
    pub output: f64,
    /// For a prompt read from the cache. If this is not set, it is the input price.
    pub cache_read: Option<f64>,
    /// For a prompt written to the cache. If this is not set, it is the input price.
    pub cache_write: Option<f64>,
    /// The factors on a whole request's prices once its prompt is long.
    pub long_prompt: Option<LongPrompt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct LongPrompt {
    /// The tokens above which a prompt is long.
    pub above: u64,
    /// The factor on the prompt's prices.
    pub input: f64,
    /// The factor on the reply's price.
    pub output: f64,
}

impl Price {
    pub fn cost_usd(&self, usage: &Usage) -> f64 {
        let input = usage.input_tokens as f64 * self.input
            + usage.cache_read_input_tokens as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_creation_input_tokens as f64 * self.cache_write.unwrap_or(self.input);
        let output = usage.output_tokens as f64 * self.output;
        match self.long_prompt {
            Some(long) if usage.prompt_tokens() > long.above => {
                (input * long.input + output * long.output) / 1e6
            }
            _ => (input + output) / 1e6,
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
// A derived schema leaves aliases out.
#[schemars(extend("enum" = ["low", "medium", "high", "xhigh", "max", "ultracode"]))]
pub enum Effort {
    Low,
    Medium,
    High,
    XHigh,
    #[serde(alias = "ultracode")]
    Max,
}

#[derive(Debug, thiserror::Error)]
#[error("There is no effort level `{0}`. Use low, medium, high, xhigh or max.")]
pub struct UnknownEffort(String);

impl Effort {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl FromStr for Effort {
    type Err = UnknownEffort;

    fn from_str(name: &str) -> Result<Self, UnknownEffort> {
        let word = Value::from(name.trim().to_ascii_lowercase());
        Self::deserialize(word).map_err(|_| UnknownEffort(name.to_owned()))
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    Ok(match OneOrMany::deserialize(deserializer)? {
        OneOrMany::One(name) => vec![name],
        OneOrMany::Many(names) => names,
    })
}
