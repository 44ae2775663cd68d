//! What a feature needs beyond its tools, so that the loop knows no feature.

use std::sync::Arc;

use async_trait::async_trait;
use helve_config::Plugin;
use helve_protocol::{AbsPath, Access, Command, CommandInfo, Listing, Prompt, ToolUse, TurnEnd};
use serde_json::Value;

use crate::{AgentSpec, AnyTool, Context, Host, Output, ToolError};

/// One value serves a session and all of its subagents.
#[async_trait]
pub trait Extension: Send + Sync {
    /// The first turn waits for this, so slow work belongs in a task of its own.
    async fn start(&self, _main: Arc<dyn Host>) {}

    /// Tools that come and go, such as a server's.
    fn tools(&self) -> Vec<AnyTool> {
        Vec::new()
    }

    /// What the model should know now. This is asked before every request, and the model is told
    /// only what has changed.
    fn briefings(&self, _host: &dyn Host) -> Vec<Briefing> {
        Vec::new()
    }

    /// What must be said again, now that the conversation has been replaced by a summary.
    fn after_compaction(&self, _host: &dyn Host) -> Vec<String> {
        Vec::new()
    }

    fn commands(&self) -> Vec<CommandInfo> {
        Vec::new()
    }

    fn listings(&self) -> Vec<Listing> {
        Vec::new()
    }

    /// The user's prompt is about to join the main conversation. An error refuses it.
    fn admit(&self, _prompt: &Prompt, _main: &dyn Host) -> Result<(), String> {
        Ok(())
    }

    /// What `/name arguments` stands for, if that is one of this extension's commands.
    async fn expand(
        &self,
        _name: &str,
        _arguments: &str,
        _: &Context,
    ) -> Option<Result<Output, ToolError>> {
        None
    }

    /// The call that shows what `@mention` stands for, if that is no file and this extension has it.
    fn call_to_attach(&self, _mention: &str) -> Option<ToolUse> {
        None
    }

    async fn skill_invoked(&self, _name: &str, _host: Arc<dyn Host>) {}

    /// A subagent is about to be made, and may be given tools of its own.
    async fn equip(&self, _spec: &mut AgentSpec, _parent: Arc<dyn Host>) {}

    /// Why a model's call must not run, whatever the rules say.
    fn veto(&self, _accesses: &[Access], _host: &dyn Host) -> Option<String> {
        None
    }

    /// A call that may change something has been allowed, and waits for this.
    async fn before_change(&self) {}

    /// A call has run, and may have shown or changed `touched`. Any text returned goes to the model.
    async fn after_call(
        &self,
        _touched: Option<&AbsPath>,
        _changes: bool,
        _: &Context,
    ) -> Option<String> {
        None
    }

    fn turn_ended(&self, _end: &TurnEnd, _main: &dyn Host) {}

    /// A command that the session has no use for. Answers go back as events.
    async fn handle(&self, _command: &Command, _main: Arc<dyn Host>) {}

    async fn stop(&self) {}
}

#[derive(Clone, Debug)]
pub struct Briefing {
    pub topic: String,
    pub text: String,
    /// It is worth saying only to correct an earlier briefing on the topic.
    pub only_as_update: bool,
}

impl Briefing {
    pub fn new(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            text: text.into(),
            only_as_update: false,
        }
    }

    pub fn update(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            only_as_update: true,
            ..Self::new(topic, text)
        }
    }
}

/// Hooks from outside the settings files: a plugin's, a skill's, an agent's or a host program's.
#[derive(Clone, Default)]
pub struct HookSource {
    pub label: String,
    /// Has the shape of the `hooks` setting.
    pub hooks: Value,
    pub plugin: Option<Arc<Plugin>>,
    /// Answers the handlers of type `callback`.
    pub callback: Option<Arc<dyn HookCallback>>,
}

#[async_trait]
pub trait HookCallback: Send + Sync {
    /// Returns what a command hook would print.
    async fn call(&self, id: &str, input: &Value) -> Result<Value, String>;
}
