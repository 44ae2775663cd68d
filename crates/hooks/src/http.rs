//! The `http` handler.

use std::collections::BTreeMap;

use helve_protocol::Env;
use reqwest::Url;
use serde_json::Value;

use crate::load::Limits;

const MAX_BODY_BYTES: usize = 16 << 20;

/// Returns the body, which is empty or a JSON object.
pub(crate) async fn post(
    url: &str,
    headers: &BTreeMap<String, String>,
    allowed_variables: &[String],
    input: &Value,
    limits: &Limits,
    env: &Env,
) -> Result<String, String> {
    let url = Url::parse(url).map_err(|error| format!("its url is not valid: {error}"))?;
    if limits.allowed_http_hook_urls.as_ref().is_some_and(|list| {
        !list
            .iter()
            .any(|entry| helve_http::url_matches(entry, &url))
    }) {
        return Err("allowedHttpHookUrls does not list its url".to_owned());
    }
    let may_read = |name: &str| {
        let lists = |names: &[String]| names.iter().any(|allowed| allowed == name);
        lists(allowed_variables)
            && limits
                .http_hook_allowed_env_vars
                .as_deref()
                .is_none_or(lists)
    };
    let client = helve_http::client_builder(&url, env)
        .map_err(|error| error.to_string())?
        .build()
        .map_err(cause)?;
    let mut request = client.post(url).json(input);
    for (name, value) in headers {
        request = request.header(
            name,
            expand(value, |name| env.get(name).filter(|_| may_read(name))),
        );
    }
    let mut response = request.send().await.map_err(cause)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend(chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err("the answer is over 16 MiB".to_owned());
        }
    }
    let body = String::from_utf8_lossy(&body).trim().to_owned();
    if body.is_empty() || body.starts_with('{') {
        Ok(body)
    } else {
        Err("the answer is not JSON".to_owned())
    }
}

fn cause(error: reqwest::Error) -> String {
    helve_http::root_cause(&error.without_url())
}

/// `$NAME` and `${NAME}`.
fn expand<'a>(text: &str, value: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut parts = text.split('$');
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let bare = || {
            part.split_at(
                part.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                    .unwrap_or(part.len()),
            )
        };
        let (name, rest) = part
            .strip_prefix('{')
            .and_then(|braced| braced.split_once('}'))
            .unwrap_or_else(bare);
        expanded.extend([
            if name.is_empty() {
                "$"
            } else {
                value(name).unwrap_or_default()
            },
            rest,
        ]);
    }
    expanded
}
