//! Hooks as they are written, in settings and also in plugins, skills and agents.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HookSettings {
    /// What runs at each event, by the event's name.
    pub hooks: HooksByEvent,
    /// Switch off hooks and the status line. Only managed settings can switch off managed hooks.
    pub disable_all_hooks: bool,
    /// In managed settings: only their hooks run.
    pub allow_managed_hooks_only: bool,
    /// The only addresses that `http` hooks may call. `*` is a wildcard.
    pub allowed_http_hook_urls: Option<Vec<String>>,
    /// The only variables that `http` hooks may put in their headers.
    pub http_hook_allowed_env_vars: Option<Vec<String>>,
}

pub type HooksByEvent = BTreeMap<String, Vec<HookGroup>>;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct HookGroup {
    /// Names joined by `|` or `,`, or else a regular expression. Without one, all match.
    pub matcher: Option<String>,
    /// The handlers, which run at once.
    pub hooks: Vec<HookHandler>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HookHandler {
    #[serde(flatten)]
    pub action: HookAction,
    /// A permission rule that the call must match.
    #[serde(rename = "if")]
    pub condition: Option<String>,
    /// The time limit, in seconds.
    pub timeout: Option<f64>,
    /// What is shown while it runs.
    pub status_message: Option<String>,
    /// With `block`, a failure or a timeout blocks.
    pub on_failure: Option<String>,
    /// Run it only once.
    #[serde(default)]
    pub once: bool,
    /// Run it in the background, with no say.
    #[serde(default, rename = "async")]
    pub in_background: bool,
    /// Run it in the background, and wake the model if it exits with status 2.
    #[serde(default)]
    pub async_rewake: bool,
}

impl HookHandler {
    pub fn is_async(&self) -> bool {
        self.in_background || self.async_rewake
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[serde(rename_all_fields = "camelCase")]
pub enum HookAction {
    /// Run a command, which gets the event on standard input.
    Command {
        command: String,
        args: Option<Vec<String>>,
        shell: Option<String>,
    },
    /// Post the event to an address.
    Http {
        url: String,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        #[serde(default)]
        allowed_env_vars: Vec<String>,
    },
    /// Call a tool of an MCP server.
    McpTool {
        server: String,
        tool: String,
        #[serde(default)]
        input: Map<String, Value>,
    },
    /// Put one question to a small model.
    Prompt {
        prompt: String,
        model: Option<String>,
        #[serde(default)]
        continue_on_block: bool,
    },
    /// Start a subagent with tools.
    Agent {
        prompt: String,
        model: Option<String>,
    },
    /// Call back the program that hosts the session.
    Callback { id: String },
}
