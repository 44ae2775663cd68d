//! The `http` handler.

use std::collections::BTreeMap;

use helve_protocol::Env;
use reqwest::{StatusCode, Url};
use serde_json::Value;

use crate::load::Limits;

const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum HttpError {
    #[error("its url is not valid: {0}")]
    BadUrl(#[from] url::ParseError),
    #[error("allowedHttpHookUrls does not list its url")]
    NotListed,
    /// The root cause alone, since an address may hold a token.
    #[error("{0}")]
    Connection(String),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the answer is over 16 MiB")]
    TooLong,
    #[error("the answer is not JSON")]
    NotJson,
}

/// Returns the body, which is empty or a JSON object.
pub(crate) async fn post(
    url: &str,
    headers: &BTreeMap<String, String>,
    allowed_variables: &[String],
    input: &Value,
    limits: &Limits,
    env: &Env,
) -> Result<String, HttpError> {
    let url = Url::parse(url)?;
    if let Some(allowed) = &limits.allowed_http_hook_urls
        && !allowed
            .iter()
            .any(|entry| helve_http::url_matches(entry, &url))
    {
        return Err(HttpError::NotListed);
    }
    let variable = |name: &str| {
        let is_in = |names: &[String]| names.iter().any(|allowed| allowed == name);
        let by_settings = limits.http_hook_allowed_env_vars.as_deref();
        env.get(name)
            .filter(|_| is_in(allowed_variables) && by_settings.is_none_or(is_in))
    };
    let client = helve_http::client_builder(&url, env);
    let client = client
        .map_err(|error| HttpError::Connection(error.to_string()))?
        .build()?;
    let mut request = client.post(url).json(input);
    for (name, value) in headers {
        request = request.header(name, expand(value, variable));
    }

    let mut response = request.send().await?;
    if !response.status().is_success() {
        return Err(HttpError::Status(response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err(HttpError::TooLong);
        }
    }
    let body = String::from_utf8_lossy(&body).trim().to_owned();
    if !body.is_empty() && !body.starts_with('{') {
        return Err(HttpError::NotJson);
    }
    Ok(body)
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self::Connection(helve_http::root_cause(&error.without_url()))
    }
}

/// Fills in `$NAME` and `${NAME}`.
fn expand<'a>(text: &str, value: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let braced = part.strip_prefix('{').and_then(|it| it.split_once('}'));
        let (name, rest) = braced.unwrap_or_else(|| {
            let end = part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            part.split_at(end.unwrap_or(part.len()))
        });
        if name.is_empty() {
            expanded.push('$');
        } else {
            expanded += value(name).unwrap_or_default();
        }
        expanded += rest;
    }
    expanded
}
