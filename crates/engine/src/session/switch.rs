//! Changing the main conversation's model or effort.

use std::sync::Arc;

use helve_protocol::{Event, HookEvent, HookPermission};
use helve_provider::Model;
use helve_tool_api::Host;
use helve_transcript::Entry;
use serde_json::{Value, json};

use crate::agent::Agent;
use crate::lock;

/// With no hook to hear, the change is made at once, so that a prompt sent next has the new model.
/// Otherwise the work that remains is returned.
pub(super) fn set_model(
    agent: Arc<Agent>,
    name: Option<String>,
) -> Option<impl Future<Output = ()>> {
    let resolved = agent.shared.models.resolve(name.as_deref());
    let model = resolved
        .inspect_err(|error| agent.emit(Event::Refused(error.to_string())))
        .ok()?;
    if !agent.listens(HookEvent::PreModelSwitch) && !agent.listens(HookEvent::PostModelSwitch) {
        apply(&agent, model);
        return None;
    }
    let to = model.name().to_owned();
    let fields: Value = json!({
        "from_model": agent.model().map(|model| model.name), "to_model": to, "requested_model": name,
        "source": "command", "context_tokens": agent.context_tokens(),
    });
    Some(async move {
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
    announce(agent);
}

fn announce(agent: &Agent) {
    agent
        .model()
        .into_iter()
        .for_each(|model| agent.emit(Event::ModelChanged(model)));
}
