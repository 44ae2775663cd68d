//! A user's hooks. `load` reads them, `matcher` picks an event's, `run` runs one, and `reply` turns
//! what it said into part of a [`HookDecision`].

mod events;
mod http;
mod judge;
mod load;
mod matcher;
mod reply;
mod run;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use helve_policy::{Call, Condition};
use helve_protocol::{HookDecision, HookEvent};
use helve_tool_api::{HookSource, Host};
use serde_json::Value;
pub use watch::watch_files;

use crate::load::{Handler, Limits};
use crate::matcher::Matcher;

#[derive(Clone, Default)]
pub struct Hooks {
    hooks: Vec<Arc<Hook>>,
    limits: Arc<Limits>,
}

/// One occurrence of an event.
pub struct Firing<'a> {
    pub event: HookEvent,
    /// What matchers are tested against. `None` if the event has no matcher.
    pub subject: Option<&'a str>,
    /// Another name for the subject, such as a tool's older one.
    pub alias: Option<&'a str>,
    /// A subject whose hooks also see this, but may only refuse it.
    pub overseer: Option<&'a str>,
    /// What `if` is tested against.
    pub call: Option<&'a Call<'a>>,
    /// What each hook is given.
    pub input: Value,
}

struct Hook {
    event: HookEvent,
    matcher: Matcher,
    condition: Option<Condition>,
    handler: Handler,
    source: Arc<HookSource>,
    /// Whether it comes and goes with the settings, as opposed to being added to a running session.
    is_setting: bool,
    /// Set once a `once` handler has succeeded.
    spent: AtomicBool,
}

impl Hooks {
    pub fn listens(&self, event: HookEvent) -> bool {
        self.hooks.iter().any(|hook| hook.event == event)
    }

    /// A line for each hook.
    pub fn describe(&self) -> Vec<String> {
        let line = |hook: &Arc<Hook>| {
            let Hook {
                event,
                matcher,
                handler,
                source,
                ..
            } = hook.as_ref();
            format!(
                "{event} [{}] {} ({})",
                matcher.text(),
                load::describe(&handler.action),
                source.label
            )
        };
        self.hooks.iter().map(line).collect()
    }

    /// Runs every matching hook at once. Dropping the future ends them.
    pub async fn fire(&self, firing: Firing<'_>, host: &Arc<dyn Host>) -> HookDecision {
        let matching = self.matching(&firing);
        let input = Arc::new(firing.input);
        let runs = matching
            .iter()
            .map(|(hook, _)| run::start(hook, firing.subject, &input, &self.limits, host));
        let mut ruling = HookDecision::default();
        for ((hook, only_refuses), said) in matching.iter().zip(join_all(runs).await) {
            let Some(said) = said else { continue };
            if hook.handler.once && !hook.is_setting && said.succeeded() {
                hook.spent.store(true, Ordering::Relaxed);
            }
            reply::apply(hook, said, *only_refuses, &mut ruling, host.as_ref());
        }
        ruling
    }

    /// Each with whether it may only refuse.
    fn matching(&self, firing: &Firing<'_>) -> Vec<(Arc<Hook>, bool)> {
        let mut matching: Vec<(Arc<Hook>, bool)> = Vec::new();
        for hook in self.hooks.iter().filter(|hook| hook.event == firing.event) {
            let fits = |name: Option<&str>| name.is_some_and(|name| hook.matcher.fits(name));
            let direct = firing.subject.is_none() || fits(firing.subject) || fits(firing.alias);
            let holds =
                |condition: &Condition| firing.call.is_some_and(|call| condition.matches(call));
            let repeats = |(earlier, _): &(Arc<Hook>, bool)| {
                earlier.source.plugin.is_none()
                    && hook.source.plugin.is_none()
                    && earlier.is_setting
                    && hook.is_setting
                    && earlier.handler == hook.handler
                    && !hook.handler.is_async()
            };
            if (direct || fits(firing.overseer))
                && !hook.spent.load(Ordering::Relaxed)
                && hook.condition.as_ref().is_none_or(holds)
                && !matching.iter().any(repeats)
            {
                matching.push((hook.clone(), !direct));
            }
        }
        matching
    }
}
