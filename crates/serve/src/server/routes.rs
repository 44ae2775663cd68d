//! Every address, and the two that programs call.

use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{Shared, guard, index, viewer};
use crate::api::{Id, MAX_BODY_BYTES, Refusal, Result};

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
    let answer = shared.store.off_thread(move |store| {
        store.answer(serde_json::from_slice(&body).map_err(Refusal::invalid)?)
    });
    let answer = answer.await?;
    shared.changed.notify_one();
    Ok(Json(answer))
}

/// The body is `{"text": …}`, or anything else, which is then the text.
async fn fire(
    State(shared): State<Arc<Shared>>,
    Path(id): Path<Id>,
    request: Request,
) -> Result<Json<Value>> {
    let routine = shared
        .store
        .off_thread(move |store| store.routine(&id))
        .await
        .ok();
    let token = routine
        .as_ref()
        .and_then(|routine| routine.webhook.as_deref());
    guard::require_bearer(request.headers(), token.unwrap_or_default())?;
    let routine = routine.filter(|routine| routine.enabled);
    let routine = routine
        .ok_or_else(|| Refusal(StatusCode::CONFLICT, "The routine is paused.".to_owned()))?;
    let body = guard::body_within(request, MAX_WEBHOOK_BYTES).await?;
    let text = match serde_json::from_slice::<Value>(&body)
        .unwrap_or_default()
        .get("text")
    {
        Some(Value::String(text)) => text.clone(),
        _ => String::from_utf8_lossy(&body).into_owned(),
    };
    let text = Some(text).filter(|text| !text.trim().is_empty());
    let run = shared
        .store
        .off_thread(move |store| store.request_run(&routine.id, "webhook", text))
        .await?;
    shared.changed.notify_one();
    Ok(Json(json!({ "session_id": run.id })))
}
