//! What a browser is given.

use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use serde::Deserialize;

use super::Shared;
use crate::api::{Id, Kind};
use crate::error::{ApiError, Result};
use crate::html;
use crate::secret;
use crate::store::{Item, Store};

/// `sandbox` gives the page an origin of its own, and the rest leaves it nothing to load or call.
const SANDBOX: &str = "sandbox allow-scripts allow-modals allow-downloads; default-src 'none'; \
    script-src 'unsafe-inline' 'unsafe-eval' data: blob:; style-src 'unsafe-inline' data:; \
    img-src data: blob:; font-src data:; media-src data: blob:; form-action 'none'; \
    frame-ancestors 'none'";
const TEXT: &str = "text/plain; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";

#[derive(Deserialize)]
pub(super) struct Version {
    v: Option<u32>,
}

#[derive(Deserialize)]
pub(super) struct Form {
    key: String,
    #[serde(default)]
    shared: bool,
}

pub(super) async fn require_sign_in(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    if shared.may_view(request.headers()) {
        next.run(request).await
    } else {
        sign_in_page()
    }
}

fn sign_in_page() -> Response {
    let body = "<h1>This is private</h1>\
        <p>Run <code>helve serve --link</code> where the server runs, \
        and open the address that it prints.</p>";
    let page = Html(html::document("helve", body));
    (StatusCode::UNAUTHORIZED, page).into_response()
}

pub(super) async fn sign_in(
    State(shared): State<Arc<Shared>>,
    Query(form): Query<Form>,
) -> Response {
    if !secret::matches(&form.key, &shared.browser_key) {
        return sign_in_page();
    }
    let secure = if shared.public.scheme() == "https" {
        "; Secure"
    } else {
        ""
    };
    let cookie = format!(
        "{}={}; Path=/; Max-Age=31536000; HttpOnly; SameSite=Lax{secure}",
        shared.cookie_name(),
        form.key
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response()
}

pub(super) async fn private(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<Id>,
    Query(version): Query<Version>,
) -> Result<Response> {
    shared
        .store
        .off_thread(move |store| content(store, &store.item(&id)?, version.v))
        .await
}

/// Only the latest version: an earlier one may hold what was taken out before sharing.
pub(super) async fn shared(
    State(shared): State<Arc<Shared>>,
    Path((id, key)): Path<(Id, String)>,
) -> Result<Response> {
    shared
        .store
        .off_thread(move |store| content(store, &store.shared_item(&id, &key)?, None))
        .await
}

pub(super) async fn share(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<Id>,
    Query(form): Query<Form>,
) -> Result<Redirect> {
    if !secret::matches(&form.key, &shared.form_key) {
        let advice = "Load the index again, and retry.";
        return Err(ApiError::new(StatusCode::FORBIDDEN, advice));
    }
    shared
        .store
        .off_thread(move |store| store.share(&id, form.shared))
        .await?;
    Ok(Redirect::to("/"))
}

pub(super) async fn log(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<Id>,
) -> Result<impl IntoResponse> {
    let log = shared.store.off_thread(move |store| store.log(&id)).await?;
    Ok(([(header::CONTENT_TYPE, TEXT)], log))
}

fn content(store: &Store, item: &Item, version: Option<u32>) -> Result<Response> {
    let bytes = fs_err::read(store.content_file(item, version)?)?;
    let shown_as = match item.kind {
        Kind::Html | Kind::Markdown => Some(HTML),
        Kind::File => media_type(&item.name, &bytes),
        Kind::Attachment => None,
    };
    let place = if shown_as.is_some() {
        "inline"
    } else {
        "attachment"
    };
    let disposition = format!("{place}; filename*=UTF-8''{}", percent_encode(&item.name));
    let content_type = shown_as.unwrap_or("application/octet-stream");
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_DISPOSITION, disposition.as_str()),
        (header::CONTENT_SECURITY_POLICY, SANDBOX),
    ];
    Ok((headers, bytes).into_response())
}

/// A form's encoding, but for the two characters that a header's spells differently.
fn percent_encode(name: &str) -> String {
    let encoded: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    encoded.replace('+', "%20").replace('*', "%2A")
}

/// `None` for what a browser cannot show in a sandbox.
fn media_type(name: &str, bytes: &[u8]) -> Option<&'static str> {
    match name.rsplit('.').next()?.to_ascii_lowercase().as_str() {
        "html" | "htm" => Some(HTML),
        "png" => Some("image/png"),
        "jpg" | "jpeg" => Some("image/jpeg"),
        "gif" => Some("image/gif"),
        "webp" => Some("image/webp"),
        "svg" => Some("image/svg+xml"),
        "pdf" => None,
        _ => str::from_utf8(bytes).is_ok().then_some(TEXT),
    }
}
