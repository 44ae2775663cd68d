//! Requests from helve to its host program.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use helve_protocol::Uuid;
use helve_tool_api::{HookCallback, async_trait};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::printer::print_line;

const HUNG_UP: &str = "the host program has closed its end";

type Waiting = HashMap<String, oneshot::Sender<Result<Value, String>>>;

/// Holds `None` once the host's input has ended.
#[derive(Clone)]
pub struct Link(Arc<Mutex<Option<Waiting>>>);

/// Withdraws its request if that is dropped unanswered.
struct Open<'a>(&'a Link, &'a str);

impl Link {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Some(Waiting::new()))))
    }

    /// Sends a JSON-RPC message to an MCP server that runs inside the host, and returns its answer.
    pub async fn mcp_message(&self, server: &str, message: Value) -> Result<Value, String> {
        let request =
            json!({ "subtype": "mcp_message", "server_name": server, "message": message });
        Ok(self
            .request(request)
            .await?
            .get_mut("mcp_response")
            .map(Value::take)
            .unwrap_or_default())
    }

    pub(crate) async fn request(&self, request: Value) -> Result<Value, String> {
        let (id, (sender, response)) = (Uuid::new_v4().to_string(), oneshot::channel());
        self.waiting()
            .as_mut()
            .ok_or(HUNG_UP)?
            .insert(id.clone(), sender);
        let _open = Open(self, &id);
        let line = json!({ "type": "control_request", "request_id": id, "request": request });
        print_line(&line).map_err(|error| error.to_string())?;
        response.await.map_err(|_| HUNG_UP)?
    }

    pub(crate) fn deliver(&self, response: &Value) {
        let id = response["request_id"].as_str().unwrap_or_default();
        let Some(sender) = self
            .waiting()
            .as_mut()
            .and_then(|waiting| waiting.remove(id))
        else {
            return;
        };
        let _ = sender.send(match response["subtype"].as_str() {
            Some("success") => Ok(response["response"].clone()),
            _ => Err(response["error"]
                .as_str()
                .unwrap_or("the host program gave no reason")
                .to_owned()),
        });
    }

    pub(crate) fn close(&self) {
        *self.waiting() = None;
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Waiting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if self
            .0
            .waiting()
            .as_mut()
            .is_some_and(|waiting| waiting.remove(self.1).is_some())
        {
            let _ = print_line(&json!({ "type": "control_cancel_request", "request_id": self.1 }));
        }
    }
}

#[async_trait]
impl HookCallback for Link {
    async fn call(&self, id: &str, input: &Value) -> Result<Value, String> {
        let tool_use_id = &input["tool_use_id"];
        self.request(json!({ "subtype": "hook_callback", "callback_id": id, "input": input, "tool_use_id": tool_use_id }))
            .await
    }
}
