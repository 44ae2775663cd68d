//! Brave's Web Search API.

use std::time::Duration;

use helve_protocol::Env;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{StatusCode, Url};

use super::{Hit, Query, SearchError, get_json, list};

pub const ADDRESS: &str = "https://api.search.brave.com/res/v1/web/search";
pub(super) const MAX_CHARS: usize = 400;
pub(super) const MAX_WORDS: usize = 50;
/// Plans count requests by the second, and one reply may make several searches.
const RATE_WINDOW: Duration = Duration::from_millis(1100);
const RETRIES: usize = 3;

pub async fn search(
    mut url: Url,
    key: &str,
    query: &Query,
    env: &Env,
) -> Result<Vec<Hit>, SearchError> {
    let fits = |words: &String| {
        words.chars().count() <= MAX_CHARS && words.split_whitespace().count() <= MAX_WORDS
    };
    // The sites are checked afterwards too, so a long query can do without its operators.
    let words = [query.with_operators(), query.words.clone()]
        .into_iter()
        .find(fits);
    let words = words.ok_or(SearchError::BraveQueryTooLong)?;
    let parameters = [
        ("q", &*words),
        ("count", "20"),
        ("result_filter", "web"),
        ("text_decorations", "false"),
    ];
    url.query_pairs_mut().extend_pairs(parameters);
    let mut token = HeaderValue::from_str(key.trim()).map_err(|_| SearchError::BraveKey)?;
    token.set_sensitive(true);
    let headers = HeaderMap::from_iter([(HeaderName::from_static("x-subscription-token"), token)]);

    for attempt in 0..=RETRIES {
        let (status, answer) = get_json(&url, headers.clone(), env).await?;
        if status.is_success() && answer.is_object() {
            // `web` is left out when nothing is found.
            return Ok(query.hits(list(&answer["web"]["results"]), "description", true));
        }
        if status != StatusCode::TOO_MANY_REQUESTS {
            let detail = answer["error"]["detail"]
                .as_str()
                .unwrap_or("no results came with it")
                .replace(key, "[key]");
            return Err(SearchError::Brave { status, detail });
        }
        if attempt < RETRIES {
            tokio::time::sleep(RATE_WINDOW).await;
        }
    }
    Err(SearchError::BraveQuota)
}
