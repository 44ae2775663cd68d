//! Changing the main conversation's model or effort.

use std::sync::Arc;

use helve_protocol::{Event, HookEvent, HookPermission};
use helve_provider::Model;
use helve_tool_api::Host;
use helve_transcript::Entry;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::lock;

/// With no hook to hear and no settings to read again, the change is made at once, so that a prompt
/// sent next has the new model. Otherwise the work that remains is returned.
pub(super) fn set_model(
    agent: Arc<Agent>,
    name: Option<String>,
) -> Option<impl Future<Output = ()>> {
    let has_hooks =
        agent.listens(HookEvent::PreModelSwitch) || agent.listens(HookEvent::PostModelSwitch);
    if !has_hooks && agent.config().changed_files().is_empty() {
        if let Some(model) = resolve(&agent, name.as_deref()) {
            apply(&agent, model);
        }
        return None;
    }
    Some(async move {
        // The model's key may have been saved a moment ago.
        agent.refresh_settings().await;
        let Some(model) = resolve(&agent, name.as_deref()) else {
            return;
        };
        let to = model.name().to_owned();
        let fields: Value = json!({
            "from_model": agent.model().map(|model| model.name), "to_model": to, "requested_model": name,
            "source": "command", "context_tokens": agent.context_tokens(),
        });
        let ruling = agent
            .fire(HookEvent::PreModelSwitch, Some(&to), fields.clone())
            .await;
        let doubt = ruling
            .permission
            .as_ref()
            .filter(|(permission, _)| *permission != HookPermission::Allow);
        if let Some(reason) = ruling
            .objection()
            .or(doubt.map(|(_, reason)| reason.as_str()))
        {
            return agent.emit(Event::Refused(format!(
                "A hook refused the change of model: {reason}"
            )));
        }
        apply(&agent, model);
        let ruling = agent
            .fire(HookEvent::PostModelSwitch, Some(&to), fields)
            .await;
        ruling
            .context
            .into_iter()
            .for_each(|text| agent.post(text, false));
    })
}

pub(super) fn set_effort(agent: &Agent, level: Option<&str>) {
    match level.map(str::parse).transpose() {
        Ok(effort) => {
            lock(&agent.state)
                .model
                .iter_mut()
                .for_each(|chosen| chosen.options.effort = effort);
            announce(agent);
        }
        Err(error) => agent.emit(Event::Refused(format!("{error}"))),
    }
}

fn resolve(agent: &Agent, name: Option<&str>) -> Option<Model> {
    let resolved = agent.shared.models.resolve(name);
    resolved
        .inspect_err(|error| agent.emit(Event::Refused(error.to_string())))
        .ok()
}

fn apply(agent: &Agent, model: Model) {
    agent.record(Entry::Model {
        name: model.name().to_owned(),
    });
    let mut state = lock(&agent.state);
    state
        .model
        .iter_mut()
        .for_each(|chosen| chosen.model = model.clone());
    state.stated_window = None;
    drop(state);
    agent.model_chosen.notify_waiters();
    announce(agent);
}

fn announce(agent: &Agent) {
    agent
        .model()
        .into_iter()
        .for_each(|model| agent.emit(Event::ModelChanged(model)));
}
