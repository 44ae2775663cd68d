//! One page, over its redirects, within limits of size and time.

use std::sync::Arc;
use std::time::Duration;

use helve_http::{client_builder, guard, root_cause};
use helve_process::Supervisor;
use helve_protocol::Env;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION, RETRY_AFTER};
use reqwest::{Response, Url};

use crate::content::{self, MAX_PDF_MEBIBYTES, MAX_TEXT_MEBIBYTES, Page};

const MAX_REDIRECTS: usize = 10;
const MAX_URL_BYTES: usize = 4000;
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const PREFERENCES: &str = "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.5";

pub enum Fetched {
    Page(Arc<Page>),
    /// A redirect to another host, which needs a permission of its own.
    Moved(Url),
}

/// An address as people and models write it, with or without its scheme.
pub fn parse_address(typed: &str) -> Result<Url, String> {
    let typed = typed.trim();
    if typed.len() > MAX_URL_BYTES {
        return Err(format!("it is over {MAX_URL_BYTES} bytes long"));
    }
    let has_scheme = typed
        .split_once("://")
        .is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    let parsed = if has_scheme {
        Url::parse(typed)
    } else {
        Url::parse(&format!("https://{typed}"))
    };
    fetchable(parsed.map_err(|error| format!("it is not a URL ({error})"))?)
}

fn fetchable(mut url: Url) -> Result<Url, String> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err("only http and https addresses can be fetched".to_owned());
    } else if !url.username().is_empty() || url.password().is_some() {
        return Err("it holds a user name or password".to_owned());
    }
    url.set_fragment(None);
    Ok(url)
}

/// `is_opened` says that the user has named `url`'s host in a rule, so that it may be a private one.
pub async fn fetch(
    mut url: Url,
    is_opened: bool,
    env: &Env,
    supervisor: &Supervisor,
) -> Result<Fetched, String> {
    for _ in 0..=MAX_REDIRECTS {
        let response = get(&url, is_opened, env).await?;
        let location = response
            .headers()
            .get(LOCATION)
            .filter(|_| response.status().is_redirection());
        let Some(location) = location else {
            return read(response, supervisor)
                .await
                .map(|page| Fetched::Page(page.into()));
        };
        let next = url
            .join(&String::from_utf8_lossy(location.as_bytes()))
            .map_err(|error| error.to_string());
        let next = next
            .and_then(fetchable)
            .map_err(|cause| format!("its redirect is refused: {cause}"))?;
        if next.host() != url.host() {
            return Ok(Fetched::Moved(next));
        }
        url = next;
    }
    Err(format!(
        "it redirects more than {MAX_REDIRECTS} times, perhaps in a loop"
    ))
}

async fn get(url: &Url, is_opened: bool, env: &Env) -> Result<Response, String> {
    let host = url.host_str().unwrap_or_default();
    let is_local =
        guard::literal_address(host).map_or(!host.contains('.'), |ip| !guard::is_public(ip));
    // A development server seldom has a certificate, so it alone is tried as it is written.
    let plain = match url.scheme() == "http" && is_opened && is_local {
        true => Some(send(url, is_opened, env).await),
        false => None,
    };
    if let Some(Ok(response)) = plain {
        return Ok(response);
    }
    let mut secure = url.clone();
    let _ = secure.set_scheme("https");
    send(&secure, is_opened, env)
        .await
        .or_else(|cause| plain.unwrap_or(Err(cause)))
}

async fn send(url: &Url, is_opened: bool, env: &Env) -> Result<Response, String> {
    let builder = if is_opened {
        client_builder(url, env)
    } else {
        guard::public_client_builder(url, env).await
    };
    let client = builder
        .map_err(|error| error.to_string())?
        .read_timeout(SILENCE_LIMIT)
        .build();
    let request = client
        .map_err(|error| root_cause(&error))?
        .get(url.clone())
        .header(ACCEPT, PREFERENCES);
    request.send().await.map_err(|error| root_cause(&error))
}

async fn read(response: Response, supervisor: &Supervisor) -> Result<Page, String> {
    let header = |name| {
        response
            .headers()
            .get(name)
            .and_then(|value| value.to_str().ok())
            .map(str::to_owned)
    };
    if !response.status().is_success() {
        let wait = header(RETRY_AFTER)
            .map(|wait| format!(" (Retry-After: {wait})"))
            .unwrap_or_default();
        return Err(format!("the server answered {}{wait}", response.status()));
    }
    let (url, kind) = (
        response.url().clone(),
        header(CONTENT_TYPE)
            .unwrap_or_default()
            .to_ascii_lowercase(),
    );
    let may_be_pdf = kind.contains("pdf") || kind.contains("octet-stream");
    let body = bounded_body(
        response,
        if may_be_pdf {
            MAX_PDF_MEBIBYTES
        } else {
            MAX_TEXT_MEBIBYTES
        },
    )
    .await?;
    content::convert(url, kind, body, supervisor).await
}

/// The limit is on what the body decompresses to, and is met before the rest is decompressed.
pub(crate) async fn bounded_body(
    mut response: Response,
    mebibytes: usize,
) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| root_cause(&error))? {
        if body.len() + chunk.len() > mebibytes << 20 {
            return Err(format!("its content is over {mebibytes} MiB"));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}
