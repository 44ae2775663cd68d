//! Reading a server's error. Each has its own shape, and few have codes that can be relied on, so
//! the words decide.

use serde_json::Value;

use super::{Failure, Fault, wait};

/// How servers say that a conversation does not fit.
const TOO_LONG: &[&str] = &[
    "prompt is too long",
    "input is too long",
    "exceed context limit",
    "context_length_exceeded",
    "contextwindowexceeded",
    "exceed_context_size",
    "maximum context length",
    "maximum context limit",
    "maximum model length",
    "maximum prompt length",
    "exceeds the context window",
    "exceeds the context length",
    "exceeds the available context size",
    "longer than the model's context length",
    "greater than the context length",
    "context length of only",
    "exceed the configured limit",
    "exceeded model token limit",
    "exceeds the maximum number of tokens allowed",
    "prompt exceeds max length",
    "range of input length should be",
    "reduce the length of the messages",
];

/// What stands just before the size of the window in those messages.
const BEFORE_WINDOW: &[&str] = &[
    "maximum context length is ",
    "maximum prompt length is ",
    "maximum model length of ",
    "too large for model with ",
    "context length of only ",
    "model token limit: ",
    "context size (",
    "context length (",
    "tokens allowed",
    "configured limit of ",
    "n_ctx: ",
    " > ",
];

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_error",
    "credit balance is too low",
    "insufficient balance",
];
const BAD_KEY: &[&str] = &[
    "authentication_error",
    "invalid_api_key",
    "api key not valid",
    "valid api key",
    "incorrect api key",
];
const MISSING: &[&str] = &[
    "not_found",
    "not found",
    "does not exist",
    "not exist",
    "not a valid model",
    "invalid model",
];
/// Groq's words, and Ollama's.
const MALFORMED_CALL: &[&str] = &["tool_use_failed", "error parsing tool call"];

pub(super) fn read(status: Option<u16>, json: &Value) -> Failure {
    let error = error_in(json);
    let status = status.or_else(|| status_in(error));
    let words = words_of(error);
    let labels = ["type", "code", "status"].map(|key| error[key].as_str().unwrap_or_default());
    let said = format!("{} {words}", labels.join(" ")).to_lowercase();
    let mut fault = classify(status, &said);
    if let Fault::TooLong { window } = &mut fault {
        *window = error["n_ctx"].as_u64().or_else(|| stated_window(&said));
    }
    Failure {
        status,
        retry_after: wait::in_report(error, &said).filter(|_| fault == Fault::RateLimit),
        ..Failure::new(fault, words)
    }
}

/// Gemini wraps its error in a list, and vLLM has sent one with no `error` key.
fn error_in(json: &Value) -> &Value {
    let json = json.get(0).unwrap_or(json);
    let inner = json.get("error").filter(|error| error.is_object());
    inner.unwrap_or(json)
}

fn status_in(error: &Value) -> Option<u16> {
    let code = match &error["code"] {
        Value::String(code) => code.parse().ok()?,
        code => code.as_u64()?.try_into().ok()?,
    };
    (400..600).contains(&code).then_some(code)
}

/// `said` is the error's labels and words, in lower case.
fn classify(status: Option<u16>, said: &str) -> Fault {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    match status {
        Some(402) => Fault::Billing,
        _ if says(NO_CREDIT) => Fault::Billing,
        Some(429) => Fault::RateLimit,
        Some(401) => Fault::BadKey,
        Some(413) => Fault::TooLong { window: None },
        _ if says(TOO_LONG) => Fault::TooLong { window: None },
        _ if says(MALFORMED_CALL) => Fault::MalformedCall,
        _ if says(&["requires more system memory"]) => Fault::OutOfMemory,
        Some(503 | 529) => Fault::Overloaded,
        _ if says(&["overloaded"]) => Fault::Overloaded,
        Some(408 | 409 | 500..) => Fault::Server,
        _ if says(BAD_KEY) => Fault::BadKey,
        Some(403) => Fault::Forbidden,
        // A server may answer a request for its list of models with the path that it lacks.
        _ if said.replace("/models", "").contains("model") && says(MISSING) => Fault::NoSuchModel,
        Some(300..=399 | 404 | 405) => Fault::WrongAddress,
        Some(_) => Fault::Rejected,
        None if says(&["rate_limit"]) => Fault::RateLimit,
        None if says(&["permission_error"]) => Fault::Forbidden,
        None if says(&["invalid_request"]) => Fault::Rejected,
        None => Fault::Server,
    }
}

fn words_of(error: &Value) -> String {
    let places = [error, &error["message"], &error["error"], &error["detail"]];
    let words = match places.into_iter().find_map(Value::as_str) {
        Some(words) => words.to_owned(),
        None => invalid_fields(error),
    };
    // OpenRouter keeps what the real provider said, which may be JSON, as text under `metadata`.
    let Some(raw) = error["metadata"]["raw"].as_str() else {
        return words;
    };
    match serde_json::from_str(raw) {
        Ok(json) => format!("{words}: {}", words_of(error_in(&json))),
        Err(_) => format!("{words}: {raw}"),
    }
}

/// The list that FastAPI's servers send. Mistral has it in place of the message.
fn invalid_fields(error: &Value) -> String {
    let lists = [&error["detail"], &error["message"]["detail"]];
    let mut problems = Vec::new();
    for problem in lists.into_iter().filter_map(Value::as_array).flatten() {
        let message = problem["msg"].as_str().unwrap_or("it is invalid");
        let path = problem["loc"].as_array().into_iter().flatten();
        match path.filter_map(Value::as_str).next_back() {
            Some(field) => problems.push(format!("{field}: {message}")),
            None => problems.push(message.to_owned()),
        }
    }
    problems.join("; ")
}

fn stated_window(said: &str) -> Option<u64> {
    BEFORE_WINDOW.iter().find_map(|before| {
        let rest = said.split_once(before)?.1.trim_start_matches([' ', '(']);
        let number = rest
            .split(|c: char| !c.is_ascii_digit() && c != ',')
            .next()?;
        let window = number.replace(',', "").parse().ok()?;
        (window > 0).then_some(window)
    })
}
