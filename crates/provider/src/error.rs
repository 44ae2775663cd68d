//! Errors as the user reads them: the cause, then the remedy.

use std::time::Duration;

use helve_cloud::CloudError;
use helve_http::proxy_for;
use helve_protocol::FailureKind;

use crate::catalog::ServerKind;
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Fault};
use crate::{Model, retry};

const HOW_TO_SET_UP: &str = concat!(
    "  Anthropic      set ANTHROPIC_API_KEY (a Claude subscription does not work here)\n",
    "  OpenAI         set OPENAI_API_KEY, and pass --model openai/NAME\n",
    "  Gemini         set GEMINI_API_KEY, and pass --model gemini/NAME\n",
    "  OpenRouter     set OPENROUTER_API_KEY, and pass --model openrouter/MAKER/NAME\n",
    "  A local model  pass --model ollama/NAME, lmstudio/NAME, llamacpp/NAME or vllm/NAME\n",
    "`helve models` shows what works here, and the other providers. In helve, /login saves a key.",
);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SetupError {
    #[error("No model is set up. Choose one of these:\n{HOW_TO_SET_UP}")]
    NoModel,
    #[error(
        "There is no key for {provider}. Set {variable}, or choose another model:\n{HOW_TO_SET_UP}"
    )]
    NoKey { provider: String, variable: String },
    #[error(
        "There is no provider `{name}`. Use one of {known}, or add it under `providers` in \
         settings."
    )]
    UnknownProvider { name: String, known: String },
    #[error("The availableModels setting does not allow `{name}`. It allows: {allowed}.")]
    NotAllowed { name: String, allowed: String },
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error("{name} {problem}.")]
    Invalid { name: String, problem: &'static str },
}

/// Why a request came to nothing, after any retries and fallbacks.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ProviderError {
    message: String,
    model: String,
    failure: Box<Failure>,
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
        self.failure.fault.remedy()
    }

    pub fn is_too_long(&self) -> bool {
        matches!(self.remedy(), Remedy::Compact { .. })
    }

    pub fn is_bad_key(&self) -> bool {
        matches!(self.failure.fault, Fault::BadKey | Fault::NoKey)
    }

    /// Nothing listens at the address, or what does is no model's server.
    pub fn found_no_server(&self) -> bool {
        matches!(
            self.failure.fault,
            Fault::Unreachable | Fault::WrongAddress | Fault::Broken
        )
    }

    pub fn stated_window(&self) -> Option<u64> {
        match self.remedy() {
            Remedy::Compact { window } => window,
            _ => None,
        }
    }

    pub fn long_wait(&self) -> Option<&LongWait> {
        self.long_wait.as_ref()
    }

    pub fn status(&self) -> Option<u16> {
        self.failure.status
    }

    /// The `error` name of the stream-json protocol.
    pub fn kind(&self) -> FailureKind {
        self.failure.kind()
    }

    /// What happened, without the address or the remedy.
    pub fn cause(&self) -> String {
        self.failure.cause()
    }

    /// The name of the last model tried, which may be a fallback.
    pub fn model(&self) -> &str {
        &self.model
    }

    pub(crate) fn of_request(model: &Model, failure: &Failure, retries: u32) -> Self {
        let endpoint = model.provider();
        let mut message = format!("{model:?}: {}.", failure.cause().trim_end_matches('.'));
        if retries > 0 && failure.fault.remedy() == Remedy::TryLater {
            message += &format!(" Gave up after {} attempts.", retries.saturating_add(1));
        }
        if let Some(advice) = advice_on_model(model, failure).or_else(|| advice(endpoint, failure))
        {
            message += &format!(" {advice}");
        }
        Self {
            model: model.name().to_owned(),
            ..Self::new(message, failure.clone())
        }
    }

    pub(crate) fn of_listing(endpoint: &Endpoint, failure: &Failure) -> Self {
        let cause = failure.cause();
        let mut message = format!("{}: {}.", endpoint.address, cause.trim_end_matches('.'));
        if let Some(advice) = advice(endpoint, failure) {
            message += &format!(" {advice}");
        }
        Self::new(message, failure.clone())
    }

    pub(crate) fn no_model() -> Self {
        let message = SetupError::NoModel.to_string();
        Self::new(message, Failure::new(Fault::NoSuchModel, ""))
    }

    fn new(message: String, failure: Failure) -> Self {
        Self {
            message,
            model: String::new(),
            long_wait: retry::long_wait(&failure).map(|delay| LongWait {
                delay,
                cause: failure.cause(),
            }),
            failure: Box::new(failure),
        }
    }
}

impl From<SetupError> for ProviderError {
    fn from(error: SetupError) -> Self {
        let message = error.to_string();
        let failure = Failure::new(Fault::Setup, &message);
        Self::new(message, failure)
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

fn advice_on_model(model: &Model, failure: &Failure) -> Option<String> {
    let is_ollama = model.provider().server_kind() == Some(ServerKind::Ollama);
    let advice = match failure.fault {
        Fault::NoSuchModel if is_ollama => format!("Fetch it with `ollama pull {}`.", model.id()),
        Fault::NoSuchModel => {
            "See `helve models` for names, and choose one with --model.".to_owned()
        }
        Fault::OutOfMemory => format!(
            "helve asked for a window of {} tokens. Give {} a smaller contextWindow in the \
             `models` setting, or choose a smaller model.",
            model.facts().context_window,
            model.name(),
        ),
        Fault::Rejected if failure.words.contains("does not support tools") => {
            "Choose a model that can call tools.".to_owned()
        }
        Fault::WrongAddress => format!(
            "Check the address in {}, and the model's name.",
            model.provider().address_source
        ),
        _ => return None,
    };
    Some(advice)
}

fn advice(endpoint: &Endpoint, failure: &Failure) -> Option<String> {
    let address = &endpoint.address_source;
    let advice = match (failure.fault, endpoint.key_source()) {
        (Fault::BadKey | Fault::Forbidden, None) => {
            format!("No key was sent: set {}.", endpoint.key_wanted_in)
        }
        (Fault::BadKey, Some(key)) => format!("Check the key from {key}."),
        (Fault::Forbidden, Some(key)) => {
            format!("Check that the key from {key} may use this model.")
        }
        (Fault::Billing, _) => {
            "Add credit or raise the account's limit, or choose another model.".to_owned()
        }
        (Fault::WrongAddress, _) => format!("Check the address in {address}."),
        (Fault::Unreachable, _) => {
            let check = format!("Check that the server is up, and the address in {address}");
            match proxy_for(&endpoint.base, &endpoint.env) {
                Some((variable, _)) => format!("{check} and the proxy in {variable}."),
                None => format!("{check}."),
            }
        }
        (Fault::Certificate, _) => "NODE_EXTRA_CA_CERTS adds a root to trust, and \
             CLAUDE_CODE_CLIENT_CERT names a certificate for a server that asks for one."
            .to_owned(),
        (Fault::TooLong { .. }, _) => {
            "Compact it, or choose a model with a larger window.".to_owned()
        }
        (Fault::Stalled, _) => "For a slow model, raise API_TIMEOUT_MS.".to_owned(),
        (fault, _) if fault.remedy() == Remedy::TryLater => when_to_try_again(failure),
        _ => return None,
    };
    Some(advice)
}

fn when_to_try_again(failure: &Failure) -> String {
    let mut advice = match failure.retry_after.map_or(0, |wait| wait.as_secs()) {
        0 => "Try again later, or choose another model.".to_owned(),
        seconds => format!("Try again in {seconds} s, or choose another model."),
    };
    if retry::long_wait(failure).is_some() {
        advice += " With CLAUDE_CODE_RETRY_WATCHDOG=1, an unattended run waits that long itself.";
    }
    advice
}
