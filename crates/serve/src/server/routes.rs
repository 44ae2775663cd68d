//! Every address, and the two that programs call.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{Shared, guard, index, viewer};
use crate::api::{Id, MAX_BODY_BYTES};
use crate::error::{ApiError, Result};
use crate::store::Store;

const MAX_WEBHOOK_BYTES: usize = 64 << 10;

pub(super) fn all(shared: &Arc<Shared>) -> Router {
    Router::new()
        .route("/", get(index::show))
        .route("/p/{id}", get(viewer::private))
        .route("/runs/{id}", get(viewer::log))
        .route("/share/{id}", post(viewer::share))
        .route_layer(from_fn_with_state(shared.clone(), viewer::require_sign_in))
        .route("/s/{id}/{key}", get(viewer::shared))
        .route("/sign-in", get(viewer::sign_in))
        .route("/api", post(api))
        .route("/fire/{id}", post(fire))
        .layer(from_fn_with_state(shared.clone(), guard::screen))
        .with_state(shared.clone())
}

async fn api(State(shared): State<Arc<Shared>>, request: Request) -> Result<Json<Value>> {
    guard::require_bearer(request.headers(), &shared.token)?;
    let body = guard::body_within(request, MAX_BODY_BYTES).await?;
    // A body may be large, so it is parsed off the thread too.
    let answer = move |store: &Store| {
        let call = serde_json::from_slice(&body).map_err(ApiError::invalid)?;
        store.answer(call)
    };
    let answer = shared.store.off_thread(answer).await?;
    shared.changed.notify_one();
    Ok(Json(answer))
}

async fn fire(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<Id>,
    request: Request,
) -> Result<Json<Value>> {
    // A wrong id gets the same answer as a wrong token, so that ids cannot be probed.
    let routine = shared.store.off_thread(move |store| store.routine(&id));
    let routine = routine.await.map_err(|_| guard::unauthorized())?;
    let token = routine.webhook.as_deref().ok_or_else(guard::unauthorized)?;
    guard::require_bearer(request.headers(), token)?;
    if !routine.enabled {
        return Err(ApiError::new(
            StatusCode::CONFLICT,
            "The routine is paused.",
        ));
    }
    let text = webhook_text(&guard::body_within(request, MAX_WEBHOOK_BYTES).await?);
    let run = shared
        .store
        .off_thread(move |store| store.request_run(&routine.id, "webhook", text))
        .await?;
    shared.changed.notify_one();
    Ok(Json(json!({ "session_id": run.id })))
}

/// The body is `{"text": …}`, or anything else, which is then the text.
fn webhook_text(body: &[u8]) -> Option<String> {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let text = match json["text"].as_str() {
        Some(text) => text.to_owned(),
        None => String::from_utf8_lossy(body).into_owned(),
    };
    (!text.trim().is_empty()).then_some(text)
}
