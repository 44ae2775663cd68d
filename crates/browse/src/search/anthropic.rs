//! The Messages API's own search tool. The request goes the way of any other to a model.

use reqwest::Url;
use serde_json::{Value, json};

use super::{Hit, Query, SearchError, Sites, list};

pub const INSTRUCTION: &str = "Call web_search once, with the user's message as the query, word \
    for word. Then reply only: Done.";

pub fn tool(query: &Query) -> Value {
    // Later versions of the tool need a newer model than the small one may be.
    let mut tool = json!({ "type": "web_search_20250305", "name": "web_search", "max_uses": 1 });
    let (key, sites) = match &query.sites {
        Sites::Only(sites) => ("allowed_domains", sites),
        Sites::Except(sites) => ("blocked_domains", sites),
    };
    let bare = |site: &Url| {
        format!(
            "{}{}",
            site.host_str().unwrap_or_default(),
            site.path().trim_end_matches('/')
        )
    };
    if !sites.is_empty() {
        tool[key] = sites.iter().map(bare).collect();
    }
    tool
}

/// Each of `searches` is a list of results, or an error that came with status 200.
pub fn hits(query: &Query, searches: &[Value]) -> Result<Vec<Hit>, SearchError> {
    if searches.iter().any(Value::is_array) {
        return Ok(query.hits(searches.iter().flat_map(list), "page_age", false));
    }
    let code = searches.iter().find_map(|it| it["error_code"].as_str());
    match code.map(str::to_owned) {
        Some(code) => Err(SearchError::Anthropic { code }),
        None => Err(SearchError::NotRun),
    }
}
