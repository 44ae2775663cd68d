//! Errors as the user reads them: the cause, then the remedy.

use std::time::Duration;

use helve_http::proxy_for;

use crate::Model;
use crate::failure::{Failure, Fault};

const HOW_TO_SET_UP: &str =
    "  Anthropic      set ANTHROPIC_API_KEY (a Claude subscription does not work here)
  OpenAI         set OPENAI_API_KEY, and pass --model openai/NAME
  A local model  pass --model ollama/NAME, llamacpp/NAME or vllm/NAME
  OpenRouter     set OPENROUTER_API_KEY, and pass --model openrouter/MAKER/NAME
  Gemini         set GEMINI_API_KEY, and pass --model gemini/NAME
For any other server, see docs/models.md.";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    #[error("No model is set up. Choose one of these:\n{HOW_TO_SET_UP}")]
    NoModel,
    #[error(
        "There is no key for {provider}. Set {variable}, or choose another model:\n{HOW_TO_SET_UP}"
    )]
    NoKey { provider: String, variable: String },
    #[error(
        "There is no provider `{name}`. Use one of {known}, or add it under `providers` in settings."
    )]
    UnknownProvider { name: String, known: String },
    #[error("The availableModels setting does not allow `{name}`. It allows: {allowed}.")]
    NotAllowed { name: String, allowed: String },
    #[error("The cloud that a CLAUDE_CODE_USE_ variable chooses is not set up: {0}.")]
    Cloud(String),
    #[error("{name} {problem}.")]
    Invalid { name: String, problem: &'static str },
}

/// Why a request came to nothing, after any retries and fallbacks.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    message: String,
    model: String,
    remedy: Remedy,
    status: Option<u16>,
    kind: &'static str,
    long_wait: Option<LongWait>,
}

/// A server has said when to come back, and that is later than a request waits by itself.
#[derive(Clone, Debug)]
pub struct LongWait {
    pub delay: Duration,
    /// One plain line.
    pub cause: String,
}

/// What the caller does about a [`ProviderError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// The conversation does not fit. `window` is the limit in tokens, if the server stated it.
    Compact { window: Option<u64> },
    /// The user must supply another key, or pay.
    FixAccount,
    /// Retries ran out.
    TryLater,
    /// The same request would fail again.
    FixRequest,
}

impl ProviderError {
    pub fn remedy(&self) -> Remedy {
        self.remedy
    }

    pub fn is_too_long(&self) -> bool {
        matches!(self.remedy, Remedy::Compact { .. })
    }

    pub fn stated_window(&self) -> Option<u64> {
        match self.remedy {
            Remedy::Compact { window } => window,
            _ => None,
        }
    }

    pub fn long_wait(&self) -> Option<&LongWait> {
        self.long_wait.as_ref()
    }

    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// The `error` name of the stream-json protocol.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// The name of the last model tried, which may be a fallback.
    pub fn model(&self) -> &str {
        &self.model
    }

    pub(crate) fn new(model: &Model, failure: &Failure, retries: u32) -> Self {
        let mut message = format!("{model:?}: {}", failure.cause().trim_end_matches('.'));
        message.push('.');
        if retries > 0 && remedy(failure.fault) == Remedy::TryLater {
            message += &format!(" Gave up after {} attempts.", retries.saturating_add(1));
        }
        if let Some(advice) = advice(model, failure) {
            message += &format!(" {advice}");
        }
        let (remedy, status, kind) = (remedy(failure.fault), failure.status, failure.kind());
        Self {
            message,
            model: model.name().to_owned(),
            remedy,
            status,
            kind,
            long_wait: crate::retry::long_wait(failure).map(|delay| LongWait {
                delay,
                cause: failure.cause(),
            }),
        }
    }

    pub(crate) fn no_model() -> Self {
        let message = SetupError::NoModel.to_string();
        Self {
            message,
            model: String::new(),
            remedy: Remedy::FixRequest,
            status: None,
            kind: "model_not_found",
            long_wait: None,
        }
    }
}

impl SetupError {
    pub(crate) fn invalid(name: &str, problem: &'static str) -> Self {
        Self::Invalid {
            name: name.to_owned(),
            problem,
        }
    }
}

pub(crate) fn remedy(fault: Fault) -> Remedy {
    use Fault::*;
    match fault {
        TooLong { window } => Remedy::Compact { window },
        BadKey | NoKey | Forbidden | Billing => Remedy::FixAccount,
        RateLimit | Overloaded | Server | Broken | Stalled | Unreachable => Remedy::TryLater,
        NoSuchModel | WrongAddress | Rejected | Certificate | Oversized | Setup => {
            Remedy::FixRequest
        }
    }
}

fn advice(model: &Model, failure: &Failure) -> Option<String> {
    let provider = model.provider();
    let (key, address) = (model.key_source(), &provider.address_source);
    Some(match failure.fault {
        Fault::BadKey | Fault::Forbidden if key == "none" => {
            format!("No key was sent: set {}.", provider.key_wanted_in)
        }
        Fault::BadKey => format!("Check the key from {key}."),
        Fault::Forbidden => format!("Check that the key from {key} may use this model."),
        Fault::Billing => {
            "Add credit or raise the account's limit, or choose another model.".to_owned()
        }
        Fault::NoSuchModel => "Check its name, or choose another with --model.".to_owned(),
        Fault::WrongAddress => format!("Check the address in {address}, and the model's name."),
        Fault::Unreachable => {
            let proxy = proxy_for(&provider.url, model.env())
                .map(|(name, _)| format!(" and the proxy in {name}"));
            format!(
                "Check that the server is up, and the address in {address}{}.",
                proxy.unwrap_or_default()
            )
        }
        Fault::Certificate => {
            "NODE_EXTRA_CA_CERTS adds a root to trust, and CLAUDE_CODE_CLIENT_CERT names \
                               a certificate for a server that asks for one."
                .to_owned()
        }
        Fault::TooLong { .. } => "Compact it, or choose a model with a larger window.".to_owned(),
        Fault::Stalled => "For a slow model, raise API_TIMEOUT_MS.".to_owned(),
        Fault::RateLimit | Fault::Overloaded | Fault::Server | Fault::Broken => {
            let wait = failure
                .retry_after
                .map(|wait| wait.as_secs())
                .filter(|&seconds| seconds > 0);
            let when = wait.map_or("later".to_owned(), |seconds| format!("in {seconds} s"));
            format!("Try again {when}, or choose another model.")
        }
        Fault::NoKey | Fault::Rejected | Fault::Oversized | Fault::Setup => return None,
    })
}
