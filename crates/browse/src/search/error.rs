//! Why a search gave no answer.

use helve_http::root_cause;
use reqwest::StatusCode;

use super::brave::{MAX_CHARS, MAX_WORDS};
use crate::FetchError;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("{0:?} is not a domain")]
    NotADomain(String),
    #[error("give `allowed_domains` or `blocked_domains`, and not both")]
    BothLists,
    #[error("{host} did not answer: {}", root_cause(.cause))]
    Unreachable { host: String, cause: reqwest::Error },
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error("Anthropic's search reported {code}")]
    Anthropic { code: String },
    #[error(
        "the model's API ran no search, as happens behind some gateways. The user can set \
         `webSearch` to SearXNG or Brave"
    )]
    NotRun,
    #[error("Brave takes a query of at most {MAX_CHARS} characters and {MAX_WORDS} words")]
    BraveQueryTooLong,
    #[error("the Brave key holds a control character")]
    BraveKey,
    #[error("Brave answered {status}: {detail}")]
    Brave { status: StatusCode, detail: String },
    #[error("the Brave plan's rate limit or monthly quota is used up")]
    BraveQuota,
    #[error("SearXNG answered 403. Its settings.yml must list json under search.formats")]
    SearxngRefusesJson,
    #[error("SearXNG answered {0}, with no list of results. Check `webSearch.url`")]
    NotSearxng(StatusCode),
    #[error("SearXNG found nothing, and these engines failed: {}", .0.join(", "))]
    SearxngEngines(Vec<String>),
}
