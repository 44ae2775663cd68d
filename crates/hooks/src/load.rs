//! From settings to hooks. A wrong entry is reported and costs only itself.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use helve_config::{Config, Scope};
use helve_policy::Condition;
use helve_protocol::HookEvent;
use helve_tool_api::HookSource;
use serde::Deserialize;
use serde_json::Value;

use crate::matcher::Matcher;
use crate::{Hook, Hooks, events};

#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Handler {
    #[serde(flatten)]
    pub action: Action,
    #[serde(rename = "if")]
    pub condition: Option<String>,
    /// In seconds.
    pub timeout: Option<f64>,
    pub status_message: Option<String>,
    pub on_failure: Option<String>,
    #[serde(default)]
    pub once: bool,
    #[serde(default, rename = "async")]
    pub in_background: bool,
    #[serde(default)]
    pub async_rewake: bool,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub(crate) enum Action {
    Command {
        command: String,
        args: Option<Vec<String>>,
        shell: Option<String>,
    },
    Http {
        url: String,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        #[serde(default)]
        allowed_env_vars: Vec<String>,
    },
    McpTool {
        server: String,
        tool: String,
        #[serde(default)]
        input: serde_json::Map<String, Value>,
    },
    Prompt {
        prompt: String,
        model: Option<String>,
        #[serde(default)]
        continue_on_block: bool,
    },
    Agent {
        prompt: String,
        model: Option<String>,
    },
    Callback {
        id: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Limits {
    disable_all_hooks: bool,
    pub allowed_http_hook_urls: Option<Vec<String>>,
    pub http_hook_allowed_env_vars: Option<Vec<String>>,
    #[serde(skip)]
    only_managed: bool,
}

#[derive(Deserialize)]
struct Group {
    matcher: Option<String>,
    hooks: Vec<Value>,
}

impl Hooks {
    pub fn load(config: &Config) -> Self {
        let mut limits: Limits = config.section();
        limits.only_managed =
            limits.disable_all_hooks || config.managed_says("allowManagedHooksOnly");
        let mut hooks = Self {
            hooks: Vec::new(),
            limits: Arc::new(limits),
        };
        for layer in config
            .layers()
            .iter()
            .filter(|layer| !layer.json["hooks"].is_null())
        {
            let applies = match layer.scope {
                Scope::Managed => !config.managed_says("disableAllHooks"),
                _ if hooks.limits.only_managed || config.is_plugin_only("hooks") => false,
                Scope::Flag => true,
                _ => config.request.sources.discovery,
            };
            if applies {
                let (label, json) = (layer.label.clone(), layer.json["hooks"].clone());
                hooks.add_from(
                    HookSource {
                        label,
                        hooks: json,
                        ..HookSource::default()
                    },
                    true,
                    config,
                );
            }
        }
        for plugin in config
            .plugins()
            .iter()
            .filter(|_| !hooks.limits.only_managed)
            .collect::<Vec<_>>()
        {
            for json in plugin.parts("hooks", "hooks/hooks.json", config) {
                let label = format!("the plugin {}", plugin.name);
                hooks.add_from(
                    HookSource {
                        label,
                        hooks: json,
                        plugin: Some(plugin.clone()),
                        callback: None,
                    },
                    true,
                    config,
                );
            }
        }
        hooks
    }

    /// A host program's callbacks are its own code, which no setting switches off.
    pub fn add(&mut self, source: HookSource, config: &Config) {
        if !self.limits.only_managed || source.callback.is_some() {
            self.add_from(source, false, config);
        }
    }

    /// No hooks, under the same limits.
    pub fn emptied(&self) -> Self {
        Self {
            hooks: Vec::new(),
            limits: self.limits.clone(),
        }
    }

    /// Takes on the hooks that were added to `earlier`, as they stand.
    pub fn keep_added(&mut self, earlier: &Self) {
        self.hooks.extend(
            earlier
                .hooks
                .iter()
                .filter(|hook| !hook.is_setting)
                .cloned(),
        );
    }

    fn add_from(&mut self, mut source: HookSource, is_setting: bool, config: &Config) {
        let json = source.hooks.take();
        let source = Arc::new(source);
        let skip = |place: &str, problem: &dyn fmt::Display| {
            config.warn(format!("{}: {place} is skipped: {problem}", source.label));
        };
        let Value::Object(by_event) = json else {
            return skip("`hooks`", &"it must be an object");
        };
        for (name, groups) in by_event {
            let Ok(event) = HookEvent::deserialize(Value::from(name.as_str())) else {
                skip(&format!("`hooks.{name}`"), &"there is no such event");
                continue;
            };
            // One entry where a list belongs has one clear meaning, and a guard must not vanish for it.
            let groups = if let Value::Array(groups) = groups {
                groups
            } else {
                vec![groups]
            };
            for (index, group) in groups.into_iter().enumerate() {
                let place = format!("a hook in `hooks.{name}[{index}]`");
                let Ok(group) = Group::deserialize(group).inspect_err(|error| skip(&place, error))
                else {
                    continue;
                };
                for handler in group.hooks {
                    match Hook::new(
                        event,
                        group.matcher.as_deref(),
                        handler,
                        source.clone(),
                        config,
                    ) {
                        Ok(hook) => self.hooks.push(Arc::new(Hook { is_setting, ..hook })),
                        Err(problem) => skip(&place, &problem),
                    }
                }
            }
        }
    }
}

impl Hook {
    fn new(
        event: HookEvent,
        matcher: Option<&str>,
        handler: Value,
        source: Arc<HookSource>,
        config: &Config,
    ) -> Result<Self, String> {
        let handler = Handler::deserialize(handler).map_err(|error| error.to_string())?;
        if matches!(handler.action, Action::Prompt { .. } | Action::Agent { .. })
            && !events::takes_a_judge(event)
        {
            return Err(format!("{event} takes no prompt or agent hooks"));
        }
        let matcher = Matcher::new(matcher.unwrap_or_default(), event);
        let matcher =
            matcher.map_err(|error| format!("its matcher is not a regular expression: {error}"))?;
        let places = config.places();
        let condition = handler
            .condition
            .as_ref()
            .map(|rule| Condition::new(rule, &places.project, &places.home));
        let condition = condition
            .transpose()
            .map_err(|error| format!("its `if` is not a rule: {error}"))?;
        Ok(Self {
            event,
            matcher,
            condition,
            handler,
            source,
            is_setting: false,
            spent: false.into(),
        })
    }
}

impl Handler {
    pub(crate) fn is_async(&self) -> bool {
        self.in_background || self.async_rewake
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Command { command, .. } => write!(f, "`{}`", helve_tool_api::clip(command, 120)),
            // The rest of an address may hold a token.
            Self::Http { url, .. } => {
                let host = reqwest::Url::parse(url)
                    .ok()
                    .and_then(|url| Some(url.host_str()?.to_owned()));
                write!(
                    f,
                    "POST to {}",
                    host.as_deref().unwrap_or("an invalid address")
                )
            }
            Self::McpTool { server, tool, .. } => write!(f, "{tool} on {server}"),
            Self::Prompt { prompt, .. } | Self::Agent { prompt, .. } => {
                write!(f, "\"{}\"", helve_tool_api::clip(prompt, 60))
            }
            Self::Callback { id } => write!(f, "callback {id}"),
        }
    }
}
