//! Firing hooks on an agent's behalf.

use std::sync::Arc;

use helve_config::Scope;
use helve_hooks::Firing;
use helve_protocol::{AbsPath, Event, HookDecision, HookEvent};
use helve_tool_api::Host;
use serde_json::{Value, json};

use super::Agent;
use crate::lock;

impl Agent {
    pub(crate) fn listens(&self, event: HookEvent) -> bool {
        !self.role.serves_hook
            && (lock(&self.shared.settings).hooks.listens(event)
                || lock(&self.state).hooks.listens(event))
    }

    /// `fields` is built only if some hook listens.
    pub(crate) async fn fire_lazily(
        &self,
        event: HookEvent,
        subject: Option<&str>,
        fields: impl FnOnce() -> Value,
    ) -> HookDecision {
        if !self.listens(event) {
            return HookDecision::default();
        }
        self.fire_whole(Firing {
            event,
            subject,
            alias: None,
            overseer: None,
            call: None,
            input: fields(),
        })
        .await
    }

    /// Adds the fields that every event has to `firing.input`.
    pub(crate) async fn fire_whole(&self, mut firing: Firing<'_>) -> HookDecision {
        let mut hooks = lock(&self.shared.settings).hooks.clone();
        hooks.keep_added(&lock(&self.state).hooks);
        let mut input = self.common_input(firing.event);
        if let (Some(input), Value::Object(fields)) = (input.as_object_mut(), firing.input) {
            input.retain(|_, value| !value.is_null());
            input.extend(fields);
        }
        firing.input = input;
        let host: Arc<dyn Host> = self.arc();
        // Boxed because it is large and seldom reached, and would swell every caller's future.
        let ruling = Box::pin(hooks.fire(firing, &host)).await;
        if let Some(paths) = ruling.specific.get("watchPaths").and_then(Value::as_array) {
            *lock(&self.shared.watched) = paths
                .iter()
                .filter_map(|path| AbsPath::new(path.as_str()?))
                .collect();
        }
        ruling
    }

    fn common_input(&self, event: HookEvent) -> Value {
        let workspace = self.workspace();
        let effort = self
            .chosen()
            .and_then(|chosen| chosen.model.effort(&chosen.options));
        let prompt_id = lock(&self.main().state).turn.prompt_id;
        json!({
            "session_id": workspace.session_id,
            "transcript_path": self.shared.transcript.as_ref().map(AbsPath::to_string).unwrap_or_default(),
            "cwd": self.cwd().to_string(),
            "hook_event_name": event,
            "prompt_id": prompt_id,
            "permission_mode": self.mode(),
            "effort": effort.map(|level| json!({ "level": level.as_str() })),
            "scratchpad_dir": workspace.notes_dir().to_string(),
            "agent_id": self.agent().map(|agent| &agent.id),
            "agent_type": self.agent().map(|agent| &agent.kind),
        })
    }

    pub(crate) fn note_context(&self, event: HookEvent, ruling: &HookDecision) {
        ruling
            .context
            .iter()
            .for_each(|text| self.note(&format!("From a {event} hook:\n{text}")));
    }

    /// Takes up changes to the settings files, except those that a ConfigChange hook refuses.
    pub(crate) async fn refresh_settings(&self) {
        let changed = self.config().changed_files();
        for (scope, file) in &changed {
            let source = match scope {
                Scope::User | Scope::Flag => "user_settings",
                Scope::Project => "project_settings",
                Scope::Local => "local_settings",
                Scope::Managed => "policy_settings",
            };
            let fields = || json!({ "source": source, "file_path": file.to_string() });
            let ruling = self
                .fire_lazily(HookEvent::ConfigChange, Some(source), fields)
                .await;
            let frozen = &mut lock(&self.shared.settings).frozen;
            frozen.retain(|other| other != file);
            if let Some(reason) = ruling.blocked.filter(|_| *scope != Scope::Managed) {
                frozen.push(file.clone());
                self.shared.send(Event::warning(format!(
                    "A hook refused the change to {file}: {reason}"
                )));
            }
        }
        if !changed.is_empty() {
            self.shared.reload();
        }
    }
}
