//! Who may ask what.

use std::net::IpAddr;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Shared;
use crate::api::{Refusal, Result, is_secret};

const OWN_PAGES: &str = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Around every request. A name that is not this server's is how DNS rebinding arrives.
pub(super) async fn screen(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let host =
        text(request.headers(), header::HOST).and_then(|host| host.parse::<Authority>().ok());
    let mut response = match host.is_some_and(|host| shared.goes_by(host.host())) {
        true => next.run(request).await,
        false => {
            let why = "This server does not go by that Host. `helve serve --url` gives it a name.";
            Refusal(StatusCode::FORBIDDEN, why.to_owned()).into_response()
        }
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, OWN_PAGES),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Shared {
    fn goes_by(&self, host: &str) -> bool {
        let own = self.listens_on.ip();
        let is_own = |ip: IpAddr| ip.is_loopback() || ip == own || own.is_unspecified();
        ["localhost"]
            .into_iter()
            .chain(self.public.host_str())
            .any(|name| name.eq_ignore_ascii_case(host))
            || host.trim_matches(['[', ']']).parse().is_ok_and(is_own)
    }

    /// Servers on one host share cookies, so each has a name of its own.
    pub(super) fn cookie_name(&self) -> String {
        format!("helve-{}", self.listens_on.port())
    }

    pub(super) fn may_view(&self, headers: &HeaderMap) -> bool {
        let cookies = text(headers, header::COOKIE).unwrap_or_default().split(';');
        let mut cookies = cookies.filter_map(|cookie| cookie.trim().split_once('='));
        cookies.any(|(name, key)| name == self.cookie_name() && is_secret(key, &self.browser_key))
            || require_bearer(headers, &self.token).is_ok()
    }
}

pub(super) fn require_bearer(headers: &HeaderMap, token: &str) -> Result<()> {
    match text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' ')) {
        Some((scheme, given))
            if scheme.eq_ignore_ascii_case("bearer") && is_secret(given.trim(), token) =>
        {
            Ok(())
        }
        _ => Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "The token is missing or wrong.".to_owned(),
        )),
    }
}

/// A body that declares too great a length is refused unread.
pub(super) async fn body_within(request: Request, max_bytes: usize) -> Result<Bytes> {
    let declared = text(request.headers(), header::CONTENT_LENGTH)
        .and_then(|length| length.parse::<usize>().ok());
    if declared.is_some_and(|length| length > max_bytes) {
        return Err(Refusal::too_large("The body", max_bytes));
    }
    axum::body::to_bytes(request.into_body(), max_bytes)
        .await
        .map_err(|_| Refusal::too_large("The body", max_bytes))
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
