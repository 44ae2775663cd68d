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
use crate::error::{ApiError, Result};
use crate::secret;

/// The policy for the server's own pages. What users publish brings a different one.
const OWN_PAGES: &str = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; \
    base-uri 'none'; frame-ancestors 'none'";

/// Around every request. A name that is not this server's is how DNS rebinding arrives.
pub(super) async fn screen(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let host =
        text(request.headers(), header::HOST).and_then(|host| host.parse::<Authority>().ok());
    let mut response = if host.is_some_and(|host| shared.goes_by(host.host())) {
        next.run(request).await
    } else {
        let why = "This server does not go by that Host. `helve serve --url` gives it a name.";
        ApiError::new(StatusCode::FORBIDDEN, why).into_response()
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
        let is_public_name = self
            .public
            .host_str()
            .is_some_and(|name| name.eq_ignore_ascii_case(host));
        if is_public_name || host.eq_ignore_ascii_case("localhost") {
            return true;
        }
        // An address, unlike a name, cannot be rebound.
        let Ok(ip) = host.trim_matches(['[', ']']).parse::<IpAddr>() else {
            return false;
        };
        let own = self.listens_on.ip();
        ip.is_loopback() || ip == own || own.is_unspecified()
    }

    /// Servers on one host share cookies, so each has a name of its own.
    pub(super) fn cookie_name(&self) -> String {
        format!("helve-{}", self.listens_on.port())
    }

    pub(super) fn may_view(&self, headers: &HeaderMap) -> bool {
        let cookie_name = self.cookie_name();
        let is_signed_in = text(headers, header::COOKIE)
            .unwrap_or_default()
            .split(';')
            .filter_map(|cookie| cookie.trim().split_once('='))
            .any(|(name, key)| name == cookie_name && secret::matches(key, &self.browser_key));
        is_signed_in || require_bearer(headers, &self.token).is_ok()
    }
}

pub(super) fn require_bearer(headers: &HeaderMap, token: &str) -> Result<()> {
    if let Some(value) = text(headers, header::AUTHORIZATION)
        && let Some((scheme, given)) = value.split_once(' ')
        && scheme.eq_ignore_ascii_case("bearer")
        && secret::matches(given.trim(), token)
    {
        return Ok(());
    }
    Err(unauthorized())
}

pub(super) fn unauthorized() -> ApiError {
    ApiError::new(StatusCode::UNAUTHORIZED, "The token is missing or wrong.")
}

/// A body that declares too great a length is refused unread.
pub(super) async fn body_within(request: Request, max_bytes: usize) -> Result<Bytes> {
    let declared = text(request.headers(), header::CONTENT_LENGTH)
        .and_then(|length| length.parse::<usize>().ok());
    if declared.is_some_and(|length| length > max_bytes) {
        return Err(ApiError::too_large("The body", max_bytes));
    }
    axum::body::to_bytes(request.into_body(), max_bytes)
        .await
        .map_err(|_| ApiError::too_large("The body", max_bytes))
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
