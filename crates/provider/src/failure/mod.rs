//! Why one attempt failed.

mod report;
mod wait;

use std::time::Duration;

use helve_cloud::CredentialError;
use helve_http::root_cause;
use helve_protocol::FailureKind;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::Remedy;
use crate::key::KeyError;

const MAX_CHARS: usize = 600;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{words}")]
pub(crate) struct Failure {
    pub fault: Fault,
    pub status: Option<u16>,
    /// The server's own words, if it had any.
    pub words: String,
    pub retry_after: Option<Duration>,
    pub should_retry: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    TooLong {
        window: Option<u64>,
    },
    BadKey,
    NoKey,
    Forbidden,
    Billing,
    NoSuchModel,
    WrongAddress,
    Rejected,
    /// A local server cannot load the model with the window that was asked for.
    OutOfMemory,
    RateLimit,
    Overloaded,
    Server,
    /// The reply stopped short or made no sense.
    Broken,
    /// The model wrote a call that its own server could not read.
    MalformedCall,
    Stalled,
    Unreachable,
    Certificate,
    Oversized,
    Setup,
}

impl Failure {
    pub(crate) fn new(fault: Fault, words: impl Into<String>) -> Self {
        Self {
            fault,
            status: None,
            words: words.into(),
            retry_after: None,
            should_retry: None,
        }
    }

    pub(crate) fn broken(words: impl Into<String>) -> Self {
        Self::new(Fault::Broken, words)
    }

    /// A response whose status is not a success.
    pub(crate) fn response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
        let json = serde_json::from_slice(body).unwrap_or_else(|_| {
            let text = String::from_utf8_lossy(body.trim_ascii());
            // A web page or half of some JSON is no message.
            if text.starts_with(['<', '{', '[']) {
                Value::Null
            } else {
                text.into()
            }
        });
        let mut failure = Self::reported(Some(status.as_u16()), &json);
        if let Some(location) = header("location").filter(|_| status.is_redirection()) {
            // The query may hold a credential.
            let address = location.split('?').next().unwrap_or_default();
            failure.words = format!("it redirects to {address}");
        } else if failure.words.is_empty() {
            let reason = status.canonical_reason().unwrap_or("no reason given");
            failure.words = reason.to_owned();
        }
        failure.retry_after = wait::in_headers(headers).or(failure.retry_after);
        failure.should_retry = header("x-should-retry").and_then(|flag| flag.parse().ok());
        failure
    }

    /// An error object, which comes with no status when it is inside a stream.
    pub(crate) fn reported(status: Option<u16>, json: &Value) -> Self {
        report::read(status, json)
    }

    /// Makes the words one plain, bounded line with none of `secrets` in it.
    pub(crate) fn scrubbed<'a>(mut self, secrets: impl Iterator<Item = &'a str>) -> Self {
        // Hiding a placeholder key such as `x` would only shred the message.
        for secret in secrets.filter(|secret| secret.len() >= 4) {
            self.words = self.words.replace(secret, "[hidden]");
        }
        let is_gap = |c: char| c.is_whitespace() || c.is_control();
        let words = self.words.split(is_gap).filter(|word| !word.is_empty());
        let line = words.collect::<Vec<_>>().join(" ");
        self.words = line.chars().take(MAX_CHARS).collect();
        if self.words.len() < line.len() {
            self.words.push('…');
        }
        self
    }

    /// The `error` name of the stream-json protocol.
    pub(crate) fn kind(&self) -> FailureKind {
        match self.fault {
            Fault::BadKey | Fault::NoKey | Fault::Forbidden => FailureKind::AuthenticationFailed,
            Fault::Billing => FailureKind::BillingError,
            Fault::RateLimit => FailureKind::RateLimit,
            Fault::Overloaded => FailureKind::Overloaded,
            Fault::TooLong { .. } | Fault::Rejected | Fault::WrongAddress => {
                FailureKind::InvalidRequest
            }
            Fault::NoSuchModel => FailureKind::ModelNotFound,
            Fault::Server
            | Fault::OutOfMemory
            | Fault::Broken
            | Fault::MalformedCall
            | Fault::Stalled
            | Fault::Oversized => FailureKind::ServerError,
            Fault::Unreachable | Fault::Certificate | Fault::Setup => FailureKind::Unknown,
        }
    }

    /// What happened, without the remedy.
    pub(crate) fn cause(&self) -> String {
        let what = match self.fault {
            Fault::NoKey | Fault::Setup | Fault::Stalled | Fault::Oversized => {
                return self.words.clone();
            }
            Fault::TooLong { .. } => "the conversation is too long",
            Fault::BadKey => "authentication failed",
            Fault::Forbidden => "access was refused",
            Fault::Billing => "the account is out of credit or quota",
            Fault::NoSuchModel => "the model was not found",
            Fault::WrongAddress => "no model API answers there",
            Fault::Rejected => "the request was rejected",
            Fault::OutOfMemory => "the model does not fit in memory",
            Fault::RateLimit => "the rate limit was reached",
            Fault::Overloaded => "the server is overloaded",
            Fault::Server => "the server failed",
            Fault::Broken => "the reply broke off",
            Fault::MalformedCall => "the model wrote a call that could not be read",
            Fault::Unreachable => "could not connect",
            Fault::Certificate => "a certificate was not accepted",
        };
        let mut cause = what.to_owned();
        if let Some(status) = self.status {
            cause += &format!(" (HTTP {status})");
        }
        if !self.words.is_empty() {
            cause += &format!(": {}", self.words);
        }
        cause
    }
}

impl Fault {
    pub(crate) fn remedy(self) -> Remedy {
        match self {
            Self::TooLong { window } => Remedy::Compact { window },
            Self::BadKey | Self::NoKey | Self::Forbidden | Self::Billing => Remedy::FixAccount,
            Self::RateLimit
            | Self::Overloaded
            | Self::Server
            | Self::Broken
            | Self::MalformedCall
            | Self::Stalled
            | Self::Unreachable => Remedy::TryLater,
            Self::NoSuchModel
            | Self::WrongAddress
            | Self::Rejected
            | Self::OutOfMemory
            | Self::Certificate
            | Self::Oversized
            | Self::Setup => Remedy::FixRequest,
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let is_connect = error.is_connect();
        let words = root_cause(&error.without_url());
        let fault = if !is_connect {
            Fault::Broken
        } else if words.to_ascii_lowercase().contains("certificate") {
            Fault::Certificate
        } else {
            Fault::Unreachable
        };
        Self::new(fault, words)
    }
}

/// Only for JSON that helve writes. What a server sends goes through `stream::parse`.
impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        let words = format!("the request could not be encoded: {error}");
        Self::new(Fault::Setup, words)
    }
}

impl From<KeyError> for Failure {
    fn from(error: KeyError) -> Self {
        Self::new(Fault::NoKey, error.to_string())
    }
}

impl From<CredentialError> for Failure {
    fn from(error: CredentialError) -> Self {
        Self::new(Fault::NoKey, error.to_string())
    }
}
