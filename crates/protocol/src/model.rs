//! A model, what it has cost, and how a request to it can fail.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Usage;

/// A model as it is being used.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    /// What `--model` takes.
    pub name: String,
    /// The variable or setting that supplies the key, or `none`.
    pub key_source: String,
    /// The effort in force, if it takes one.
    pub effort: Option<String>,
    /// In tokens.
    pub context_window: u64,
    /// The limit that requests ask for.
    pub max_output_tokens: u64,
    /// Whether it takes pictures.
    pub sees_pictures: bool,
    /// Whether it takes a PDF as it is.
    pub reads_pdf: bool,
    /// Whether its API can search the web for it.
    pub searches_web: bool,
}

/// Whether a model's window is so small that all that it is told must be brief.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WindowSize {
    /// 16k tokens or less.
    Small,
    /// Anything larger.
    #[default]
    Usual,
}

impl WindowSize {
    /// The class of a window of this many tokens.
    pub fn of(tokens: u64) -> Self {
        if tokens <= 16_384 {
            Self::Small
        } else {
            Self::Usual
        }
    }
}

/// A failed request that will be sent again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// Counting from 1.
    pub attempt: u32,
    /// How many there may be.
    pub max_retries: u32,
    /// The wait before it is sent.
    pub delay: Duration,
    /// The HTTP status, if the server answered.
    pub status: Option<u16>,
    /// What sort of failure it was.
    pub kind: FailureKind,
    /// One plain line.
    pub cause: String,
}

/// Why a turn could not go on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The cause and the remedy, for the user.
    pub message: String,
    /// What sort of failure it was.
    pub kind: FailureKind,
    /// The HTTP status, if a server answered.
    pub status: Option<u16>,
}

/// The `error` names of the stream-json protocol, which StopFailure hooks match too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The key is missing or wrong, or may not use the model.
    AuthenticationFailed,
    /// The account has no credit.
    BillingError,
    /// Too many requests, for now.
    RateLimit,
    /// The service is too busy.
    Overloaded,
    /// The same request would fail again.
    InvalidRequest,
    /// The server has no such model.
    ModelNotFound,
    /// The server failed, or its reply broke off.
    ServerError,
    /// Anything else, such as a server that cannot be reached.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What has been spent on one model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spending {
    /// Which model.
    pub model: ModelInfo,
    /// The sum of its replies' tokens.
    pub usage: Usage,
    /// `None` if the model's price is not known.
    pub cost_usd: Option<f64>,
}

/// `None` if any model's price is not known.
pub fn total_cost(spending: &BTreeMap<String, Spending>) -> Option<f64> {
    spending
        .values()
        .try_fold(0.0, |total, spent| Some(total + spent.cost_usd?))
}
