//! Why one attempt failed, read from whatever the server or the network said.

use std::time::Duration;

use helve_http::root_cause;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

const MAX_WORDS: usize = 600;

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
    RateLimit,
    Overloaded,
    Server,
    /// The reply stopped short or made no sense.
    Broken,
    Stalled,
    Unreachable,
    Certificate,
    Oversized,
    Setup,
}

/// How servers say that a conversation does not fit.
const TOO_LONG: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "maximum context limit",
    "maximum model length",
    "maximum prompt length",
    "exceeds the context window",
    "exceeds the context length",
    "exceeds the available context size",
    "longer than the model's context length",
    "exceed the configured limit",
    "exceeds the maximum number of tokens allowed",
    "reduce the length of the messages",
];

/// What stands just before the size of the window in those messages.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is ",
    "maximum prompt length is ",
    "maximum model length of ",
    "context size (",
    "context length (",
    "tokens allowed",
    "configured limit of ",
    " > ",
];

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

    pub(crate) fn transport(error: reqwest::Error) -> Self {
        let is_connect = error.is_connect();
        let words = root_cause(&error.without_url());
        let fault = match is_connect {
            true if words.to_ascii_lowercase().contains("certificate") => Fault::Certificate,
            true => Fault::Unreachable,
            false => Fault::Broken,
        };
        Self::new(fault, words)
    }

    /// A response whose status is not a success.
    pub(crate) fn response(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
        let json = serde_json::from_slice(body).unwrap_or_else(|_| {
            let text = String::from_utf8_lossy(body.trim_ascii());
            if text.starts_with(['<', '{', '[']) {
                Value::Null
            } else {
                text.into()
            }
        });
        let mut failure = Self::reported(Some(status.as_u16()), &json);
        if failure.words.is_empty() {
            failure.words = status
                .canonical_reason()
                .unwrap_or("no reason given")
                .to_owned();
        }
        if let Some(location) = header("location").filter(|_| status.is_redirection()) {
            failure.words = format!(
                "it redirects to {}",
                location.split('?').next().unwrap_or_default()
            );
        }
        let millis =
            header("retry-after-ms").and_then(|millis| seconds(millis.parse::<f64>().ok()? / 1e3));
        failure.retry_after = millis.or_else(|| retry_after(header("retry-after")?));
        failure.should_retry = header("x-should-retry").and_then(|flag| flag.parse().ok());
        failure
    }

    /// An error object, which comes with no status when it is inside a stream.
    pub(crate) fn reported(status: Option<u16>, json: &Value) -> Self {
        // Gemini wraps its error in a list, and vLLM has sent one with no `error` key.
        let json = json.get(0).unwrap_or(json);
        let error = json
            .get("error")
            .filter(|error| error.is_object())
            .unwrap_or(json);
        let inner_status = error["code"]
            .as_u64()
            .or_else(|| error["code"].as_str()?.parse().ok());
        let inner_status = inner_status
            .filter(|code| (400..600).contains(code))
            .map(|code| code as u16);
        let status = status.or(inner_status);
        let words = words_of(error);
        let labels = ["type", "code", "status"]
            .map(|key| error[key].as_str().unwrap_or_default())
            .join(" ");
        let said = format!("{labels} {words}").to_lowercase();
        let fault = match classify(status, &said) {
            Fault::TooLong { .. } => Fault::TooLong {
                window: error["n_ctx"].as_u64().or(stated_window(&said)),
            },
            fault => fault,
        };
        Self {
            status,
            ..Self::new(fault, words)
        }
    }

    /// Makes the words one plain, bounded line with none of `secrets` in it.
    pub(crate) fn scrubbed<'a>(mut self, secrets: impl Iterator<Item = &'a str>) -> Self {
        // Hiding a placeholder key such as `x` would only shred the message.
        for secret in secrets.filter(|secret| secret.len() >= 4) {
            self.words = self.words.replace(secret, "[hidden]");
        }
        let words = self
            .words
            .split(|c: char| c.is_whitespace() || c.is_control());
        let line = words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        self.words = line.chars().take(MAX_WORDS).collect();
        if self.words.len() < line.len() {
            self.words.push('…');
        }
        self
    }

    /// The `error` name of the stream-json protocol.
    pub(crate) fn kind(&self) -> &'static str {
        match self.fault {
            Fault::BadKey | Fault::NoKey | Fault::Forbidden => "authentication_failed",
            Fault::Billing => "billing_error",
            Fault::RateLimit => "rate_limit",
            Fault::Overloaded => "overloaded",
            Fault::TooLong { .. } | Fault::Rejected | Fault::WrongAddress => "invalid_request",
            Fault::NoSuchModel => "model_not_found",
            Fault::Server | Fault::Broken | Fault::Stalled | Fault::Oversized => "server_error",
            Fault::Unreachable | Fault::Certificate | Fault::Setup => "unknown",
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
            Fault::RateLimit => "the rate limit was reached",
            Fault::Overloaded => "the server is overloaded",
            Fault::Server => "the server failed",
            Fault::Broken => "the reply broke off",
            Fault::Unreachable => "could not connect",
            Fault::Certificate => "a certificate was not accepted",
        };
        let status = self
            .status
            .map(|status| format!(" (HTTP {status})"))
            .unwrap_or_default();
        let colon = if self.words.is_empty() { "" } else { ": " };
        format!("{what}{status}{colon}{}", self.words)
    }
}

/// `said` is the error's labels and words, in lower case.
fn classify(status: Option<u16>, said: &str) -> Fault {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let lacks_model = said.contains("model")
        && says(&[
            "not_found",
            "not found",
            "does not exist",
            "not a valid model",
            "invalid model",
        ]);
    match status {
        Some(402) => Fault::Billing,
        _ if says(&[
            "insufficient_quota",
            "billing_error",
            "credit balance is too low",
        ]) =>
        {
            Fault::Billing
        }
        Some(429) => Fault::RateLimit,
        Some(401) => Fault::BadKey,
        Some(413) => Fault::TooLong { window: None },
        _ if says(TOO_LONG) => Fault::TooLong { window: None },
        Some(503 | 529) => Fault::Overloaded,
        _ if says(&["overloaded"]) => Fault::Overloaded,
        Some(408 | 409 | 500..) => Fault::Server,
        _ if says(&[
            "authentication_error",
            "invalid_api_key",
            "api key not valid",
            "valid api key",
        ]) =>
        {
            Fault::BadKey
        }
        Some(403) => Fault::Forbidden,
        _ if lacks_model => Fault::NoSuchModel,
        Some(300..=399 | 404 | 405) => Fault::WrongAddress,
        Some(_) => Fault::Rejected,
        None if says(&["rate_limit"]) => Fault::RateLimit,
        None if says(&["permission_error"]) => Fault::Forbidden,
        None if says(&["invalid_request"]) => Fault::Rejected,
        None => Fault::Server,
    }
}

fn words_of(error: &Value) -> String {
    let places = [
        error,
        &error["message"],
        &error["error"],
        &error["detail"],
        &error["detail"][0]["msg"],
    ];
    let words = places
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or_default();
    // OpenRouter keeps what the real provider said, which may be JSON, as text under `metadata`.
    let Some(raw) = error["metadata"]["raw"].as_str() else {
        return words.to_owned();
    };
    let inner = serde_json::from_str(raw)
        .map_or(raw.to_owned(), |json| Failure::reported(None, &json).words);
    format!("{words}: {inner}")
}

fn stated_window(said: &str) -> Option<u64> {
    BEFORE_WINDOW.iter().find_map(|before| {
        let rest = said.split_once(before)?.1.trim_start_matches([' ', '(']);
        let digits = rest
            .chars()
            .take_while(|c| c.is_ascii_digit() || *c == ',')
            .filter(|c| *c != ',');
        digits
            .collect::<String>()
            .parse()
            .ok()
            .filter(|&window| window > 0)
    })
}

/// Seconds, or an HTTP date.
fn retry_after(header: &str) -> Option<Duration> {
    seconds(header.parse().ok().or_else(|| {
        let when = jiff::fmt::rfc2822::DateTimeParser::new()
            .parse_timestamp(header)
            .ok()?;
        Some(
            when.duration_since(jiff::Timestamp::now())
                .as_secs_f64()
                .max(0.0),
        )
    })?)
}

fn seconds(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}
