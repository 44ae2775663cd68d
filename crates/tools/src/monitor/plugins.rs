//! The monitors that plugins declare. Like hooks, they are the user's own choice, and pass no rules.

use std::collections::HashSet;
use std::sync::Mutex;

use helve_config::Plugin;
use helve_process::{Kind, Launch};
use helve_protocol::Event;
use helve_tool_api::{Agent, Attendance, Extension, ToolError, async_trait, lock};
use serde::Deserialize;
use serde_json::Value;

use super::Watch;
use super::command::Lines;
use crate::shell::{Process, has_background};

#[derive(Default)]
pub(crate) struct PluginMonitors {
    /// Each runs once in a session, however often its skill is invoked.
    started: Mutex<HashSet<(String, String)>>,
    main: Mutex<Option<Agent>>,
}

#[derive(Deserialize)]
struct Declared {
    name: String,
    command: String,
    description: Option<String>,
    when: Option<String>,
}

#[async_trait]
impl Extension for PluginMonitors {
    async fn start(&self, main: &Agent) {
        if main.workspace().attendance != Attendance::Nobody {
            self.start_those(&main, |_, when| when == "always");
        }
        *lock(&self.main) = Some(main.clone());
    }

    async fn skill_invoked(&self, name: &str, agent: &Agent) {
        // A subagent's tasks end with it, and these last the session.
        let main = lock(&self.main).clone().unwrap_or_else(|| agent.clone());
        self.start_those(&main, |plugin, when| {
            let skill = when.strip_prefix("on-skill-invoke:");
            skill.is_some_and(|skill| name == skill || name == format!("{}:{skill}", plugin.name))
        });
    }

    async fn stop(&self) {
        lock(&self.main).take();
    }
}

impl PluginMonitors {
    fn start_those(&self, agent: &Agent, is_due: impl Fn(&Plugin, &str) -> bool) {
        let config = agent.config();
        if !has_background(agent.workspace()) {
            return;
        }
        for plugin in config.plugins() {
            let parts = plugin
                .parts("monitors", "monitors/monitors.json", &config)
                .into_iter();
            for entry in parts.flat_map(|part| {
                if let Value::Array(list) = part {
                    list
                } else {
                    vec![part]
                }
            }) {
                let started = match Declared::deserialize(entry) {
                    Ok(it) if is_due(plugin, it.when.as_deref().unwrap_or("always")) => {
                        self.start_once(it, plugin, agent)
                    }
                    Ok(_) => Ok(()),
                    Err(error) => Err(error.to_string().into()),
                };
                if let Err(ToolError(cause)) = started {
                    agent.emit(Event::warning(format!(
                        "A monitor of {} did not start: {cause}",
                        plugin.name
                    )));
                }
            }
        }
    }

    fn start_once(
        &self,
        declared: Declared,
        plugin: &Plugin,
        agent: &Agent,
    ) -> Result<(), ToolError> {
        let key = (plugin.name.clone(), declared.name.clone());
        if !lock(&self.started).insert(key) {
            return Ok(());
        }
        let workspace = agent.workspace();
        let mut launch = Launch::sh(
            Kind::Command,
            &declared.command,
            &agent.cwd(),
            &workspace.env,
        );
        plugin
            .variables()
            .into_iter()
            .for_each(|(name, value)| launch.env.set(name, value));
        let process = Process::unconfined(launch, workspace)?;
        let description = declared.description.unwrap_or(declared.name);
        let watch = Watch {
            description,
            limit: None,
            call_id: String::new(),
        };
        watch
            .start(|output| Lines::new(process, output), agent)
            .map(drop)
    }
}
