//! Search services, each brought to one shape.

pub mod anthropic;
pub mod brave;
mod error;
pub mod searxng;

use std::time::Duration;

use helve_http::client_builder;
use helve_protocol::Env;
use reqwest::header::{ACCEPT, HeaderMap};
use reqwest::{StatusCode, Url};
use serde_json::Value;

pub use self::error::SearchError;
use crate::fetch::bounded_body;
use crate::{FetchError, html, parse_address};

const TIME_LIMIT: Duration = Duration::from_secs(30);
const MAX_ANSWER_MEBIBYTES: usize = 8;
const MAX_HITS: usize = 10;
const MAX_TEXT_CHARS: usize = 1000;

pub struct Hit {
    pub title: String,
    pub url: Url,
    pub snippet: String,
}

pub struct Query {
    pub words: String,
    pub sites: Sites,
}

/// Each covers its subdomains, and may go on with a path.
pub enum Sites {
    Only(Vec<Url>),
    Except(Vec<Url>),
}

impl Sites {
    pub fn new(allowed: &[String], blocked: &[String]) -> Result<Self, SearchError> {
        let site = |typed: &String| {
            parse_address(typed.trim().trim_start_matches("*."))
                .map_err(|_| SearchError::NotADomain(typed.clone()))
        };
        let sites = |typed: &[String]| typed.iter().map(site).collect::<Result<_, _>>();
        match (allowed, blocked) {
            ([], _) => Ok(Self::Except(sites(blocked)?)),
            (_, []) => Ok(Self::Only(sites(allowed)?)),
            _ => Err(SearchError::BothLists),
        }
    }

    fn admit(&self, url: &Url) -> bool {
        // With a dot in front, `example.com` covers itself and not `badexample.com`.
        let dotted = |url: &Url| format!(".{}", url.host_str().unwrap_or_default());
        let host = dotted(url);
        let covers = |site: &Url| {
            let domain = dotted(site);
            host.trim_end_matches('.').ends_with(&domain) && url.path().starts_with(site.path())
        };
        match self {
            Self::Only(sites) => sites.iter().any(covers),
            Self::Except(sites) => !sites.iter().any(covers),
        }
    }
}

impl Query {
    /// The words, narrowed to the allowed sites in the syntax that most engines share.
    fn with_operators(&self) -> String {
        let Sites::Only(sites) = &self.sites else {
            return self.words.clone();
        };
        let sites: Vec<_> = sites
            .iter()
            .filter_map(Url::host_str)
            .map(|host| format!("site:{host}"))
            .collect();
        format!("{} {}", self.words, sites.join(" OR "))
    }

    /// The sites are checked here whatever the service did, since some ignore them.
    fn hits<'a>(
        &self,
        results: impl IntoIterator<Item = &'a Value>,
        snippet_key: &str,
        is_html: bool,
    ) -> Vec<Hit> {
        let mut hits: Vec<Hit> = Vec::new();
        for result in results {
            let text = |key: &str| {
                let text = result[key].as_str().unwrap_or_default();
                if is_html {
                    html::to_text(text)
                } else {
                    html::one_line(text).chars().take(MAX_TEXT_CHARS).collect()
                }
            };
            let url = result["url"].as_str().and_then(|url| Url::parse(url).ok());
            let is_new =
                |url: &Url| hits.len() < MAX_HITS && hits.iter().all(|hit| hit.url != *url);
            if let Some(url) = url.filter(|url| is_new(url) && self.sites.admit(url)) {
                hits.push(Hit {
                    title: text("title"),
                    url,
                    snippet: text(snippet_key),
                });
            }
        }
        hits
    }
}

/// The body is null if it is not JSON. The address is the user's own choice, so it may be private.
async fn get_json(
    url: &Url,
    headers: HeaderMap,
    env: &Env,
) -> Result<(StatusCode, Value), SearchError> {
    let builder = client_builder(url, env).map_err(FetchError::from)?;
    let client = builder
        .timeout(TIME_LIMIT)
        .build()
        .map_err(FetchError::from)?;
    let request = client
        .get(url.clone())
        .headers(headers)
        .header(ACCEPT, "application/json");
    let host = url.host_str().unwrap_or_default();
    let response = request
        .send()
        .await
        .map_err(|error| SearchError::Unreachable {
            host: host.to_owned(),
            cause: error.without_url(),
        })?;
    let status = response.status();
    let body = bounded_body(response, MAX_ANSWER_MEBIBYTES).await?;
    let json = serde_json::from_slice(&body)
        .inspect_err(|error| tracing::debug!(host, %status, %error, "the answer is not JSON"))
        .unwrap_or_default();
    Ok((status, json))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
