//! One live link to a server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use helve_tool_api::lock;
use reqwest::header::HeaderMap;
use rmcp::model::ErrorData;
use rmcp::service::{ClientInitializeError, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::definition::TransportKind;
use crate::error::ConnectError;
use crate::handler::Handler;
use crate::server::Server;
use crate::transport::{self, EndCause};
use crate::{http, oauth};

const MAX_PAGES: usize = 2000;
const CLOSE_LIMIT: Duration = Duration::from_secs(3);

/// Its answers are plain JSON, so that one misshapen item costs only itself.
pub(crate) struct Connection {
    service: RunningService<RoleClient, Handler>,
    end_cause: EndCause,
    /// What carries the messages, unless the SDK does that itself.
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Connection {
    pub(crate) async fn open(server: &Arc<Server>) -> Result<Self, ConnectError> {
        let end_cause = EndCause::default();
        let (pipe, task) = match server.definition.entry.r#type {
            TransportKind::Http => return Self::open_http(server).await,
            TransportKind::Stdio => transport::stdio::open(server, end_cause.clone())?,
            TransportKind::Sse => transport::sse::open(server, end_cause.clone()).await?,
            TransportKind::Ws => transport::websocket::open(server, end_cause.clone()).await?,
            TransportKind::Sdk => transport::in_host::open(server)?,
        };
        let handshake = Handler::new(server).serve(pipe).await;
        Ok(Self {
            service: handshake.map_err(|error| explain_handshake(&error, &end_cause))?,
            end_cause,
            task: Mutex::new(Some(task)),
        })
    }

    async fn open_http(server: &Arc<Server>) -> Result<Self, ConnectError> {
        let url = http::url(server)?;
        let client = http::client(server, &url, HeaderMap::new()).await?;
        let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        let handler = Handler::new(server);
        let handshake = match oauth::signed_in(server).await {
            Some(manager) => {
                let client = AuthClient::new(client, manager);
                let transport = StreamableHttpClientTransport::with_client(client, config);
                handler.serve(transport).await
            }
            None => {
                let transport = StreamableHttpClientTransport::with_client(client, config);
                handler.serve(transport).await
            }
        };
        let end_cause = EndCause::default();
        Ok(Self {
            service: handshake.map_err(|error| explain_handshake(&error, &end_cause))?,
            end_cause,
            task: Mutex::default(),
        })
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    /// Returns once a child server has gone.
    pub(crate) async fn close(&self) {
        self.service.cancellation_token().cancel();
        let task = lock(&self.task).take();
        if let Some(task) = task
            && tokio::time::timeout(CLOSE_LIMIT, task).await.is_err()
        {
            tracing::warn!("an MCP server's link did not close within {CLOSE_LIMIT:?}");
        }
    }

    /// What the server said of itself in the handshake.
    pub(crate) fn server_info(&self) -> Value {
        json!(self.service.peer_info())
    }

    /// Every page of the list of `kind`: tools, prompts or resources.
    pub(crate) async fn list(&self, kind: &str) -> Result<Vec<Value>, ConnectError> {
        let mut items = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let request = request(json!({ "method": format!("{kind}/list"), "params": params }))?;
            let mut page = self.answer(self.service.send_request(request).await)?;
            if let Some(Value::Array(listed)) = page.get_mut(kind) {
                items.append(listed);
            }
            match page["nextCursor"].as_str() {
                None | Some("") => return Ok(items),
                Some(cursor) => params = json!({ "cursor": cursor }),
            }
        }
        Err(ConnectError::Other(format!(
            "its list of {kind} does not end"
        )))
    }

    pub(crate) async fn call_tool(&self, name: &str, input: Value) -> Result<Value, ConnectError> {
        let params = request(json!({ "name": name, "arguments": input }))?;
        self.answer(self.service.call_tool(params).await)
    }

    pub(crate) async fn get_prompt(
        &self,
        name: &str,
        arguments: Value,
    ) -> Result<Value, ConnectError> {
        let params = request(json!({ "name": name, "arguments": arguments }))?;
        self.answer(self.service.get_prompt(params).await)
    }

    pub(crate) async fn read_resource(&self, uri: &str) -> Result<Value, ConnectError> {
        let params = request(json!({ "uri": uri }))?;
        self.answer(self.service.read_resource(params).await)
    }

    fn answer(&self, outcome: Result<impl Serialize, ServiceError>) -> Result<Value, ConnectError> {
        let error = match outcome {
            Ok(answer) => return Ok(json!(answer)),
            Err(error) => error,
        };
        if let Some(challenge) = error.auth_challenge() {
            let challenge = challenge.to_owned();
            return Err(ConnectError::NeedsSignIn { challenge });
        }
        if let ServiceError::McpError(ErrorData { message, code, .. }) = &error {
            return Err(ConnectError::Other(format!("{message} (error {})", code.0)));
        }
        Err(self
            .end_cause
            .get()
            .unwrap_or_else(|| ConnectError::root_cause(&error)))
    }
}

/// The SDK's types cannot all be built from outside it, but each can be parsed.
pub(crate) fn typed<T: DeserializeOwned>(json: Value) -> serde_json::Result<T> {
    serde_json::from_value(json)
}

pub(crate) fn internal_error(why: impl ToString) -> ErrorData {
    ErrorData::internal_error(why.to_string(), None)
}

fn request<T: DeserializeOwned>(json: Value) -> Result<T, ConnectError> {
    typed(json).map_err(ConnectError::other)
}

fn explain_handshake(error: &ClientInitializeError, end_cause: &EndCause) -> ConnectError {
    if error.is_authorization_required() {
        let challenge = error.auth_challenge().unwrap_or_default().to_owned();
        return ConnectError::NeedsSignIn { challenge };
    }
    end_cause.get().unwrap_or_else(|| match error {
        ClientInitializeError::TransportError { error, .. } => ConnectError::root_cause(error),
        other => ConnectError::other(other),
    })
}
