//! One live link to a server.

use std::sync::{Arc, Weak};
use std::time::Duration;

use helve_http::root_cause;
use helve_http::socket::Address;
use helve_process::{Exit, Kind as Purpose, Launch};
use helve_tool_api::{Agent, lock};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Client, ClientBuilder, StatusCode, Url};
use rmcp::model::*;
use rmcp::service::{ClientInitializeError, NotificationContext, RequestContext, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{AuthClient, StreamableHttpClientTransport};
use rmcp::{ClientHandler, RoleClient, ServiceError, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::definition::Kind;
use crate::list_changes::ListChanges;
use crate::server::Server;
use crate::transport::{self, LastWords};
use crate::{elicitation, oauth};

const MAX_PAGES: usize = 2000;

pub(crate) struct Connection {
    pub service: RunningService<RoleClient, Handler>,
    last_words: LastWords,
    pump: std::sync::Mutex<Option<JoinHandle<()>>>,
}

#[derive(Clone, Debug)]
pub(crate) enum ConnectError {
    /// Holds the server's challenge.
    NeedsSignIn(String),
    Other(String),
}

impl<T: Into<String>> From<T> for ConnectError {
    fn from(text: T) -> Self {
        Self::Other(text.into())
    }
}

impl Connection {
    pub(crate) async fn open(server: &Arc<Server>) -> Result<Self, ConnectError> {
        let (entry, agent) = (&server.definition.entry, &server.agent);
        let (last_words, handler) = (LastWords::default(), Handler::new(server));
        let (pipe, pump) = match entry.r#type {
            Kind::Stdio => {
                let mut env = agent.workspace().env.clone();
                env.set(
                    "CLAUDE_PROJECT_DIR",
                    agent.workspace().places.project.as_os_str(),
                );
                for (name, value) in &entry.env {
                    env.set(
                        name,
                        value
                            .as_str()
                            .map_or_else(|| value.to_string(), str::to_owned),
                    );
                }
                let cwd = agent
                    .workspace()
                    .places
                    .project
                    .join(entry.cwd.as_deref().unwrap_or_default());
                let launch =
                    Launch::new(Purpose::Mcp, &entry.command, &cwd, &env).args(&entry.args);
                let child = agent
                    .workspace()
                    .supervisor
                    .spawn(launch)
                    .map_err(|error| error.to_string())?;
                transport::stdio(child, last_words.clone(), server.log.clone())
            }
            Kind::Sdk => {
                let link = server
                    .host_servers
                    .clone()
                    .ok_or("only a host program can run an `sdk` server")?;
                transport::in_host(server.definition.name.clone(), link)
            }
            Kind::Sse => open_sse(server, last_words.clone()).await?,
            Kind::Ws => {
                let address = Address::parse(&entry.url, &["mcp".to_owned()])?;
                let client = client_builder(server, &address.url, HeaderMap::new()).await?;
                transport::websocket(&address, client, last_words.clone()).await?
            }
            Kind::Http => {
                let (url, client) = http_client(server, HeaderMap::new()).await?;
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                let service = match oauth::signed_in(server).await {
                    Some(manager) => {
                        handler
                            .serve(StreamableHttpClientTransport::with_client(
                                AuthClient::new(client, manager),
                                config,
                            ))
                            .await
                    }
                    None => {
                        handler
                            .serve(StreamableHttpClientTransport::with_client(client, config))
                            .await
                    }
                };
                let service = service.map_err(|error| refusal(&error, &last_words))?;
                return Ok(Self {
                    service,
                    last_words,
                    pump: None.into(),
                });
            }
        };
        let service = handler
            .serve(pipe)
            .await
            .map_err(|error| refusal(&error, &last_words))?;
        Ok(Self {
            service,
            last_words,
            pump: Some(pump).into(),
        })
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.service.is_closed() && !self.service.is_transport_closed()
    }

    /// Returns once a child server has gone.
    pub(crate) async fn close(&self) {
        self.service.cancellation_token().cancel();
        let pump = lock(&self.pump).take();
        if let Some(pump) = pump {
            let _ = tokio::time::timeout(Duration::from_secs(3), pump).await;
        }
    }

    /// Every page of a list, as plain JSON, so that one misshapen item costs only itself.
    pub(crate) async fn list(&self, kind: &str) -> Result<Vec<Value>, ConnectError> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let request = typed(json!({ "method": format!("{kind}/list"), "params": params }))?;
            let mut page = json!(
                self.service
                    .send_request(request)
                    .await
                    .map_err(|error| self.explain(&error))?
            );
            items.extend(
                page.get_mut(kind)
                    .and_then(Value::as_array_mut)
                    .map(std::mem::take)
                    .unwrap_or_default(),
            );
            match page["nextCursor"]
                .as_str()
                .filter(|cursor| !cursor.is_empty())
            {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(items),
            }
        }
        Err(format!("its list of {kind} does not end").into())
    }

    pub(crate) fn explain(&self, error: &ServiceError) -> ConnectError {
        match (error.auth_challenge(), error) {
            (Some(challenge), _) => ConnectError::NeedsSignIn(challenge.to_owned()),
            (None, ServiceError::McpError(error)) => {
                format!("{} (error {})", error.message, error.code.0).into()
            }
            (None, error) => ending(&self.last_words)
                .unwrap_or_else(|| root_cause(error))
                .into(),
        }
    }
}

pub(crate) fn typed<T: DeserializeOwned>(json: Value) -> Result<T, String> {
    serde_json::from_value(json).map_err(|error| error.to_string())
}

fn ending(last_words: &LastWords) -> Option<String> {
    Some(lock(last_words).trim_end_matches([' ', '.']).to_owned()).filter(|words| !words.is_empty())
}

fn refusal(error: &ClientInitializeError, last_words: &LastWords) -> ConnectError {
    if error.is_authorization_required() {
        return ConnectError::NeedsSignIn(error.auth_challenge().unwrap_or_default().to_owned());
    }
    let cause = match error {
        ClientInitializeError::TransportError { error, .. } => root_cause(error),
        other => other.to_string(),
    };
    ending(last_words).unwrap_or(cause).into()
}

async fn open_sse(
    server: &Server,
    last_words: LastWords,
) -> Result<(transport::Pipe, JoinHandle<()>), ConnectError> {
    let mut headers = HeaderMap::new();
    if let Some(manager) = oauth::signed_in(server).await {
        let token = manager.get_access_token().await.ok();
        headers.extend(
            token.and_then(|token| {
                Some((AUTHORIZATION, format!("Bearer {token}").try_into().ok()?))
            }),
        );
    }
    let (url, client) = http_client(server, headers).await?;
    let response = transport::open_sse(&client, url)
        .await
        .map_err(|error| root_cause(&error.without_url()))?;
    let challenge = response
        .headers()
        .get(WWW_AUTHENTICATE)
        .and_then(|value| value.to_str().ok());
    match response.status() {
        StatusCode::UNAUTHORIZED => Err(ConnectError::NeedsSignIn(
            challenge.unwrap_or_default().to_owned(),
        )),
        status if status.is_success() => Ok(transport::sse(response, client, last_words).await?),
        status => Err(format!("it answered {status}").into()),
    }
}

async fn http_client(server: &Server, headers: HeaderMap) -> Result<(Url, Client), String> {
    let url = Url::parse(&server.definition.entry.url)
        .map_err(|error| format!("its url is not valid: {error}"))?;
    let client = client_builder(server, &url, headers)
        .await?
        .build()
        .map_err(|error| root_cause(&error))?;
    Ok((url, client))
}

async fn client_builder(
    server: &Server,
    url: &Url,
    mut headers: HeaderMap,
) -> Result<ClientBuilder, String> {
    let (entry, agent) = (&server.definition.entry, &server.agent);
    let mut chosen = entry.headers.clone();
    if let Some(helper) = &entry.headers_helper {
        chosen.append(
            &mut run_headers_helper(helper, server, agent)
                .await
                .map_err(|why| format!("headersHelper: {why}"))?,
        );
    }
    for (name, value) in chosen {
        server.log.hide(&value);
        let header = HeaderName::try_from(&name)
            .ok()
            .zip(HeaderValue::try_from(value.trim()).ok());
        let (name, mut value) = header.ok_or_else(|| format!("its header {name} is not valid"))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    let builder =
        helve_http::client_builder(url, &agent.config().env).map_err(|error| error.to_string())?;
    Ok(builder.default_headers(headers))
}

async fn run_headers_helper<T: DeserializeOwned>(
    command: &str,
    server: &Server,
    agent: &Agent,
) -> Result<T, String> {
    let mut launch = Launch::sh(
        Purpose::Helper,
        command,
        &agent.workspace().places.project,
        &agent.workspace().env,
    );
    launch
        .env
        .set("CLAUDE_CODE_MCP_SERVER_NAME", &server.definition.name);
    launch
        .env
        .set("CLAUDE_CODE_MCP_SERVER_URL", &server.definition.entry.url);
    let child = agent
        .workspace()
        .supervisor
        .spawn(launch)
        .map_err(|error| error.to_string())?;
    let ran = child
        .capture(Duration::from_secs(10), 1 << 20)
        .await
        .map_err(|error| error.to_string())?;
    match ran.exit {
        Some(Exit(0)) => serde_json::from_str(&ran.stdout)
            .map_err(|_| "it printed no JSON object of strings".to_owned()),
        Some(Exit(status)) => Err(format!("exit status {status}: {}", ran.stderr.trim())),
        None => Err("it took over 10 s".to_owned()),
    }
}

/// Answers what a server asks of its client.
pub(crate) struct Handler {
    server: Weak<Server>,
    list_changes: ListChanges,
}

impl Handler {
    fn new(server: &Arc<Server>) -> Self {
        Self {
            server: Arc::downgrade(server),
            list_changes: ListChanges::follow(server),
        }
    }

    fn server(&self) -> Result<Arc<Server>, ErrorData> {
        self.server
            .upgrade()
            .ok_or_else(|| ErrorData::internal_error("the session has ended", None))
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "roots": {}, "elicitation": { "form": {}, "url": {} } },
            "clientInfo": { "name": "helve", "version": env!("CARGO_PKG_VERSION") },
        });
        typed(info).unwrap_or_default()
    }

    #[allow(
        deprecated,
        reason = "servers on every protocol before 2026-07-28 still ask"
    )]
    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        let policy = self.server()?.agent.policy();
        let uris = policy
            .working_dirs()
            .iter()
            .filter_map(|dir| Url::from_file_path(dir).ok());
        let roots: Value = uris.map(|uri| json!({ "uri": uri.as_str() })).collect();
        typed(json!({ "roots": roots })).map_err(|why| ErrorData::internal_error(why, None))
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (server, request) = (self.server()?, json!(request));
        let answer = context
            .ct
            .run_until_cancelled(elicitation::answer(&server, &request))
            .await;
        typed(answer.unwrap_or(json!({ "action": "cancel" })))
            .map_err(|why| ErrorData::internal_error(why, None))
    }

    async fn on_progress(&self, _: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.server
            .upgrade()
            .inspect(|server| server.progress.notify_waiters());
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changes.notice();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changes.notice();
    }
}
