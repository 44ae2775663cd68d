//! `helve acp`: the Agent Client Protocol, for editors. Only this crate knows its wire types.

mod consent;
mod conversation;
mod stdio;
mod updates;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agent_client_protocol::v1::schema::{
    CancelNotification, InitializeRequest, LoadSessionRequest,
};
use agent_client_protocol::v1::schema::{NewSessionRequest, PromptRequest, SetSessionModeRequest};
use agent_client_protocol::{Agent, Error, on_receive_notification, on_receive_request};
use helve_protocol::{AbsPath, Command, Event, Session, Uuid};
use helve_tool_api::lock;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::conversation::{Conversation, Editor};

/// How sessions are started.
pub trait Sessions: Send + Sync {
    /// Whether the folder is not trusted, and holds something that trust would let run.
    fn needs_trust(&self, project: &AbsPath) -> bool;

    /// The events of a saved conversation.
    fn past(&self, opening: &Opening) -> Result<Vec<Event>, String>;

    /// `trust` is the user's answer, if they were asked.
    fn start(&self, opening: &Opening, trust: Option<bool>) -> Result<Session, String>;
}

#[derive(Clone)]
pub struct Opening {
    pub id: Uuid,
    pub is_new: bool,
    pub project: AbsPath,
    /// The editor's MCP servers, in the shape of `.mcp.json`.
    pub servers: Value,
}

struct Server {
    sessions: Arc<dyn Sessions>,
    open: Mutex<HashMap<String, Arc<Conversation>>>,
}

/// Serves on standard input and output until the editor goes.
pub async fn serve(sessions: Arc<dyn Sessions>) -> Result<(), String> {
    let server = &Server {
        sessions,
        open: Mutex::default(),
    };
    let served = Agent
        .v1()
        .name("helve")
        .on_receive_request(
            async |_: InitializeRequest, responder, _| {
                responder.respond_with_result(typed(capabilities()))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, editor| {
                responder
                    .respond_with_result(server.open(&json!(request), editor).await.and_then(typed))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, editor| {
                responder
                    .respond_with_result(server.open(&json!(request), editor).await.and_then(typed))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: SetSessionModeRequest, responder, _| {
                let request = json!(request);
                let done = server
                    .find(&request)
                    .and_then(|it| it.set_mode(request["modeId"].as_str().unwrap_or_default()));
                responder.respond_with_result(done.and_then(|()| typed(json!({}))))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, editor: Editor| {
                let request = json!(request);
                let (conversation, prompt) =
                    (server.find(&request), updates::prompt(&request["prompt"]));
                // Messages are handled one at a time, and a turn needs others to arrive while it runs.
                editor.spawn(async move {
                    let stop_reason = async { conversation?.prompt(prompt).await }.await;
                    responder.respond_with_result(
                        stop_reason.and_then(|reason| typed(json!({ "stopReason": reason }))),
                    )
                })
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notification: CancelNotification, _| {
                server
                    .find(&json!(notification))
                    .iter()
                    .for_each(|it| it.send(Command::Interrupt));
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(stdio::lines(), async |editor: Editor| {
            editor.incoming_closed().await;
            Ok(())
        })
        .await;
    let open = std::mem::take(&mut *lock(&server.open));
    for conversation in open.into_values() {
        conversation.close().await;
    }
    served.map_err(|error| error.to_string())
}

impl Server {
    async fn open(&self, request: &Value, editor: Editor) -> Result<Value, Error> {
        let project = request["cwd"]
            .as_str()
            .and_then(|cwd| AbsPath::new(std::fs::canonicalize(AbsPath::new(cwd)?).ok()?));
        let given = request["sessionId"]
            .as_str()
            .map(str::parse)
            .transpose()
            .map_err(|_| invalid("there is no such session"))?;
        let opening = Opening {
            id: given.unwrap_or_else(Uuid::new_v4),
            is_new: given.is_none(),
            project: project
                .ok_or_else(|| invalid("`cwd` must be the absolute path of a folder"))?,
            servers: updates::servers(&request["mcpServers"]),
        };
        let id = opening.id.to_string();
        let earlier = lock(&self.open).remove(&id);
        if let Some(earlier) = earlier {
            earlier.close().await;
        }
        let conversation = Conversation::open(opening, self.sessions.clone(), editor).await?;
        let modes = updates::modes(conversation.mode());
        lock(&self.open).insert(id.clone(), conversation);
        Ok(json!({ "sessionId": id, "modes": modes }))
    }

    fn find(&self, message: &Value) -> Result<Arc<Conversation>, Error> {
        let found = lock(&self.open)
            .get(message["sessionId"].as_str().unwrap_or_default())
            .cloned();
        found.ok_or_else(|| invalid("there is no such session"))
    }
}

fn capabilities() -> Value {
    json!({
        "protocolVersion": 1,
        "agentInfo": { "name": "helve", "version": env!("CARGO_PKG_VERSION") },
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "mcpCapabilities": { "http": true, "sse": true },
        },
    })
}

fn typed<T: DeserializeOwned>(json: Value) -> Result<T, Error> {
    serde_json::from_value(json).map_err(|error| failure(error.to_string()))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(-32602, message)
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(-32603, message)
}
