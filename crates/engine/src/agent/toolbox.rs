//! Which tools an agent has, and which of them its model is told of.

use std::sync::Arc;

use helve_protocol::{ToolSpec, estimate_tokens};
use helve_tool_api::{AnyTool, Host};

use super::Agent;
use crate::lock;

impl Agent {
    pub(crate) fn tool(&self, name: &str) -> Option<AnyTool> {
        self.usable_tools(|tool| tool.answers_to(name))
            .into_iter()
            .next()
    }

    pub(super) fn usable_tools(&self, wanted: impl Fn(&AnyTool) -> bool) -> Vec<AnyTool> {
        let policy = self.policy();
        let coming_and_going = self
            .shared
            .extensions
            .iter()
            .flat_map(|extension| extension.tools());
        let all = self.shared.tools.iter().cloned().chain(coming_and_going);
        let is_granted = |tool: &AnyTool| {
            self.role.filter.admits(tool)
                && self.role.inherited.admits(tool)
                && !policy.hides(tool.name())
        };
        all.filter(|tool| {
            wanted(tool) && tool.suits(self) && (tool.traits().inalienable || is_granted(tool))
        })
        .chain(
            self.role
                .own_tools
                .iter()
                .filter(|tool| wanted(tool) && !policy.hides(tool.name()))
                .cloned(),
        )
        .collect()
    }

    /// The tools for the next request. A deferred one joins them once the conversation has loaded it.
    pub(crate) fn specs(&self) -> Arc<Vec<ToolSpec>> {
        let tools = self.tools();
        let window = self.window_size();
        let system = self.system();
        let can_defer = tools.iter().any(|tool| tool.traits().loads_tools);
        let loaded = lock(&self.journal).conversation.loaded_tools.clone();
        let up_front = tools
            .iter()
            .filter(|tool| !(can_defer && tool.is_deferred(window)));
        let on_demand = loaded
            .iter()
            .filter_map(|name| tools.iter().find(|tool| tool.name() == name));

        let mut state = lock(&self.state);
        if std::mem::replace(&mut state.specs_window, window) != window {
            state.specs = Arc::default();
            state.fixed_tokens = 0;
        }
        if state.fixed_tokens == 0 {
            state.fixed_tokens = system.iter().map(|part| estimate_tokens(part)).sum();
        }
        // A plain tool that joined the list late would void the thinking that was signed over it.
        let is_late = !state.specs.is_empty();
        for tool in up_front.chain(on_demand) {
            if state.specs.iter().all(|spec| spec.name != tool.name()) {
                let spec = ToolSpec {
                    deferred: is_late || (can_defer && tool.is_deferred(window)),
                    ..tool.spec_for(window)
                };
                state.fixed_tokens += spec.estimate_tokens();
                Arc::make_mut(&mut state.specs).push(spec);
            }
        }
        state.specs.clone()
    }
}
