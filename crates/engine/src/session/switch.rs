//! Changing the main conversation's model or effort.

use std::sync::Arc;

use futures_util::FutureExt;
use helve_protocol::{Event, HookEvent, HookInput, HookPermission, ModelSwitch, Refusal, Response};
use helve_provider::{Effort, Model};
use helve_transcript::Entry;
use tokio::sync::Mutex;

use super::commands::Served;
use crate::actor::Actor;

/// With no hook to hear and no settings to read again, the change is made at once, so that a prompt
/// sent next has the new model.
pub(super) fn set_model(
    main: &Actor,
    name: Option<String>,
    switches: Arc<Mutex<()>>,
) -> Result<Served, Refusal> {
    let has_hooks =
        main.listens(HookEvent::PreModelSwitch) || main.listens(HookEvent::PostModelSwitch);
    if has_hooks || !main.config().changed_files().is_empty() {
        let main = main.clone();
        let rest = async move {
            let _one_at_a_time = switches.lock().await;
            set_model_with_hooks(main, name).await
        };
        return Ok(Served::Later(rest.boxed()));
    }
    let model = resolve(main, name.as_deref())?;
    apply(main, model).map(Served::Now)
}

pub(super) fn set_effort(main: &Actor, level: Option<&str>) -> Result<Served, Refusal> {
    let effort = level.map(str::parse::<Effort>).transpose();
    let effort = effort.map_err(|error| Refusal::Model(error.to_string()))?;
    main.parts.model.set_effort(effort);
    announce(main).map(Served::Now)
}

async fn set_model_with_hooks(main: Actor, name: Option<String>) -> Result<Response, Refusal> {
    // The model's key may have been saved a moment ago.
    main.refresh_settings().await;
    let model = resolve(&main, name.as_deref())?;
    let switch = ModelSwitch {
        from_model: main.model().map(|model| model.name),
        to_model: model.name().to_owned(),
        requested_model: name,
        context_tokens: main.context_tokens(),
    };
    let decision = main.fire(HookInput::PreModelSwitch(switch.clone())).await;
    if let Some(reason) = decision.objection() {
        return Err(Refusal::Hook(reason.to_owned()));
    }
    // There is no dialog for this, so a hook's doubt counts as a no.
    if let Some((HookPermission::Ask | HookPermission::Defer, reason)) = decision.permission {
        return Err(Refusal::Hook(reason));
    }
    let response = apply(&main, model)?;
    for text in main.fire(HookInput::PostModelSwitch(switch)).await.context {
        main.inbox().post(text, false);
    }
    Ok(response)
}

fn resolve(main: &Actor, name: Option<&str>) -> Result<Model, Refusal> {
    let model = main.parts.model.pool.resolve(name);
    model.map_err(|error| Refusal::Model(error.to_string()))
}

fn apply(main: &Actor, model: Model) -> Result<Response, Refusal> {
    main.log().append(Entry::Model {
        name: model.name().to_owned(),
    });
    main.parts.model.set_model(model);
    announce(main)
}

fn announce(main: &Actor) -> Result<Response, Refusal> {
    let model = main.model().ok_or(Refusal::Unsupported)?;
    main.emit(Event::ModelChanged(model.clone()));
    Ok(Response::Model(model))
}
