//! What a host program sends, and the control messages that go both ways.

use std::collections::BTreeMap;

use helve_protocol::{Block, Delivery, PermissionMode, PermissionUpdate, Prompt, Uuid};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::reports::{Capabilities, ContextUsage, Server};

/// One line of input.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum FromHost {
    User(UserMessage),
    /// The request is read later, so that a wrong one costs only itself.
    ControlRequest {
        #[serde(default)]
        request_id: Value,
        #[serde(default)]
        request: Value,
    },
    ControlResponse {
        response: HostResponse,
    },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct UserMessage {
    message: Value,
    uuid: Option<String>,
    #[serde(rename = "shouldQuery")]
    should_query: Option<bool>,
    /// The host wrote it, and not its user, so `@` and `/` in it are only text.
    client_composed: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub(crate) enum ControlRequest {
    /// What it holds has been read as an [`Initialize`], if it came first.
    Initialize,
    Interrupt,
    StopTask {
        task_id: String,
    },
    SetPermissionMode {
        mode: PermissionMode,
    },
    SetModel {
        model: Option<String>,
    },
    RewindFiles {
        user_message_id: Uuid,
        dry_run: Option<bool>,
    },
    McpStatus,
    #[serde(rename_all = "camelCase")]
    McpReconnect {
        server_name: String,
    },
    #[serde(rename_all = "camelCase")]
    McpToggle {
        server_name: String,
        enabled: Option<bool>,
    },
    GetContextUsage,
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
pub(crate) struct Initialize {
    pub agents: Option<Map<String, Value>>,
    pub hooks: Option<HostHooks>,
}

/// By event.
#[derive(Deserialize)]
pub(crate) struct HostHooks(BTreeMap<String, Option<Vec<HookGroup>>>);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct HookGroup {
    matcher: Option<String>,
    hook_callback_ids: Option<Vec<String>>,
    timeout: Option<f64>,
    on_failure: Option<String>,
}

/// A host's answer to one of helve's requests.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct HostResponse {
    subtype: String,
    request_id: String,
    response: Value,
    error: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type")]
pub(crate) enum ControlLine<'a> {
    #[serde(rename = "control_request")]
    Request {
        request_id: &'a str,
        request: ToHost<'a>,
    },
    #[serde(rename = "control_cancel_request")]
    Cancel { request_id: &'a str },
    #[serde(rename = "control_response")]
    Response { response: ControlResponse },
}

#[derive(Serialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub(crate) enum ToHost<'a> {
    CanUseTool {
        tool_name: &'a str,
        input: &'a Value,
        tool_use_id: &'a str,
        permission_suggestions: &'a [PermissionUpdate],
        blocked_path: Option<&'a str>,
        decision_reason: &'a str,
        agent_id: Option<&'a str>,
    },
    HookCallback {
        callback_id: &'a str,
        input: &'a Value,
        tool_use_id: Option<&'a Value>,
    },
    McpMessage {
        server_name: &'a str,
        message: Value,
    },
}

#[derive(Serialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub(crate) enum ControlResponse {
    Success {
        request_id: Value,
        response: ResponseBody,
    },
    Error {
        request_id: Value,
        error: String,
    },
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(crate) enum ResponseBody {
    Empty {},
    Mode {
        mode: PermissionMode,
    },
    Servers {
        mcp_servers: Vec<Server>,
    },
    Rewind {
        can_rewind: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        files_changed: Option<Vec<String>>,
    },
    Capabilities(Capabilities),
    Context(ContextUsage),
}

impl FromHost {
    /// An object with no `type` is passed over, as one of an unknown type is.
    pub(crate) fn parse(line: &str) -> serde_json::Result<Self> {
        let object: Map<String, Value> = serde_json::from_str(line)?;
        if !object.get("type").is_some_and(Value::is_string) {
            return Ok(Self::Other);
        }
        serde_json::from_value(object.into())
    }
}

impl UserMessage {
    pub(crate) fn into_prompt(self) -> serde_json::Result<Prompt> {
        let mut prompt = Prompt::new(match &self.message["content"] {
            Value::String(text) => vec![Block::text(text)],
            blocks => Vec::deserialize(blocks)?,
        });
        if let Some(id) = self.uuid.and_then(|id| id.parse().ok()) {
            prompt.id = id;
        }
        if self.should_query == Some(false) {
            prompt.delivery = Delivery::Silent;
        }
        if self.client_composed == Some(true) {
            prompt.typed.clear();
        }
        Ok(prompt)
    }
}

impl HostHooks {
    /// In the shape of the `hooks` setting.
    pub(crate) fn into_settings(self) -> Value {
        let mut settings = Map::new();
        for (event, groups) in self.0 {
            let groups = groups.into_iter().flatten().map(HookGroup::into_setting);
            settings.insert(event, groups.collect());
        }
        settings.into()
    }
}

impl HookGroup {
    fn into_setting(self) -> Value {
        let handler = |id| {
            json!({
                "type": "callback",
                "id": id,
                "timeout": self.timeout,
                "onFailure": self.on_failure,
            })
        };
        let handlers: Value = self
            .hook_callback_ids
            .iter()
            .flatten()
            .map(handler)
            .collect();
        json!({ "matcher": self.matcher, "hooks": handlers })
    }
}

impl HostResponse {
    /// The id of the request, and its value or the host's reason for having none.
    pub(crate) fn into_parts(self) -> (String, Result<Value, String>) {
        let outcome = if self.subtype == "success" {
            Ok(self.response)
        } else {
            Err(self
                .error
                .unwrap_or_else(|| "the host program gave no reason".to_owned()))
        };
        (self.request_id, outcome)
    }
}
