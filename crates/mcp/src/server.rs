//! One server through its life: connecting, what it offers, and starting it again.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use helve_protocol::{Event, ServerChange, ServerStatus};
use helve_tool_api::{Agent, AnyTool, CancellationToken, clip, lock};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use crate::connection::{ConnectError, Connection};
use crate::definition::Definition;
use crate::log::ServerLog;
use crate::{HostServers, oauth, remote_tool};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const RECONNECT_TRIES: u32 = 5;
const MAX_WARNINGS: usize = 100;
pub(crate) const MAX_DESCRIPTION_CHARS: usize = 2048;

pub(crate) struct Server {
    pub definition: Definition,
    pub agent: Agent,
    pub host_servers: Option<HostServers>,
    pub offers: Mutex<Offers>,
    /// Rung by any sign of life during a call.
    pub progress: Notify,
    pub log: ServerLog,
    warnings: Mutex<HashSet<String>>,
    status: watch::Sender<Status>,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
    closing: CancellationToken,
}

#[derive(Clone, Default)]
pub(crate) struct Offers {
    pub tools: Vec<AnyTool>,
    pub prompts: Vec<Value>,
    pub instructions: Option<String>,
    pub has_resources: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Status {
    Pending,
    Connected,
    NeedsSignIn,
    Failed(String),
    Disabled,
}

impl Server {
    pub(crate) fn new(
        definition: Definition,
        agent: Agent,
        host_servers: Option<HostServers>,
    ) -> Arc<Self> {
        let (offers, progress, connection, closing) = Default::default();
        let status = watch::Sender::new(Status::Pending);
        Arc::new(Self {
            log: ServerLog::new(&definition, &agent.workspace().env),
            warnings: Mutex::default(),
            definition,
            agent,
            host_servers,
            offers,
            progress,
            status,
            connection,
            closing,
        })
    }

    pub(crate) fn name(&self) -> &str {
        &self.definition.name
    }

    pub(crate) fn status(&self) -> Status {
        self.status.borrow().clone()
    }

    /// Each listing finds the same faults again, and the user need hear of each only once.
    pub(crate) fn warn_once(&self, warning: String) {
        let mut warnings = lock(&self.warnings);
        if warnings.len() < MAX_WARNINGS && warnings.insert(warning.clone()) {
            self.agent.emit(Event::warning(warning));
        }
    }

    pub(crate) async fn disable(&self) {
        self.log.info("disabled");
        self.disconnect().await;
        self.status.send_replace(Status::Disabled);
        *lock(&self.offers) = Offers::default();
    }

    pub(crate) async fn change(self: &Arc<Self>, change: ServerChange) -> Result<(), String> {
        match change {
            ServerChange::Disable => {
                self.disable().await;
                return Ok(());
            }
            ServerChange::Enable if self.status() == Status::Disabled => {
                self.status.send_replace(Status::Pending);
            }
            ServerChange::Enable => {}
            ServerChange::Reconnect => self.disconnect().await,
        }
        self.connection().await.map(drop)
    }

    pub(crate) async fn settled(&self) {
        let _ = self
            .status
            .subscribe()
            .wait_for(|status| *status != Status::Pending)
            .await;
    }

    /// The first connection. A failure is reported, and costs only this server.
    pub(crate) async fn start(self: Arc<Self>) {
        if let Err(message) = self.connection().await
            && !self.closing.is_cancelled()
        {
            self.agent.emit(Event::warning(message));
        }
    }

    /// The link, which is made again if it has broken.
    pub(crate) async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>, String> {
        let mut slot = self.connection.lock().await;
        if let Some(open) = slot.as_ref().filter(|connection| connection.is_open()) {
            return Ok(open.clone());
        } else if self.status() == Status::Disabled {
            return Err(format!("The MCP server {} is disabled.", self.name()));
        }
        // A remote server that was there before is most likely restarting.
        let is_remote = self.definition.entry.r#type.is_remote();
        let mut pauses = (0..RECONNECT_TRIES - 1)
            .filter(|_| is_remote && slot.is_some())
            .map(|n| Duration::from_secs(1 << n));
        let connect = async {
            loop {
                match (self.connect().await, pauses.next()) {
                    (Err(ConnectError::Other(why)), Some(pause)) => {
                        self.log.failure("trying again", &why);
                        tokio::time::sleep(pause).await;
                    }
                    (outcome, _) => return outcome,
                }
            }
        };
        let outcome = self
            .closing
            .run_until_cancelled(connect)
            .await
            .unwrap_or(Err("the session has ended".into()));
        self.status.send_replace(match &outcome {
            Ok(_) => Status::Connected,
            Err(ConnectError::NeedsSignIn(_)) => Status::NeedsSignIn,
            Err(ConnectError::Other(why)) => Status::Failed(why.clone()),
        });
        Ok(slot.insert(Arc::new(self.check(outcome).await?)).clone())
    }

    /// Takes note of a demand to sign in, and puts any failure into words.
    pub(crate) async fn check<T>(&self, outcome: Result<T, ConnectError>) -> Result<T, String> {
        let name = self.name();
        let message = match outcome {
            Ok(value) => return Ok(value),
            Err(ConnectError::Other(why)) => format!("The MCP server {name}: {}", clip(&why, 4000)),
            Err(ConnectError::NeedsSignIn(challenge)) => {
                oauth::remember_challenge(self, &challenge).await;
                self.status.send_replace(Status::NeedsSignIn);
                format!(
                    "The MCP server {name} needs the user to sign in: `helve mcp login {name}`, \
                     or /mcp-login {name}"
                )
            }
        };
        self.log.failure("failed", &message);
        Err(message)
    }

    /// Asks again what it offers. If that fails, the old lists stand.
    pub(crate) async fn refresh(self: &Arc<Self>) {
        let Some(connection) = self.connection.lock().await.clone() else {
            return;
        };
        // A listing that hung would hold up every later one.
        let learnt = tokio::time::timeout(START_TIMEOUT, self.learn(&connection))
            .await
            .unwrap_or_else(|_| Err("it did not list its tools in time".into()));
        if self.check(learnt).await.is_err() {
            self.log.info("keeping its earlier tools");
        }
    }

    pub(crate) async fn disconnect(&self) {
        let connection = self.connection.lock().await.take();
        if let Some(connection) = connection {
            self.log.info("disconnecting");
            connection.close().await;
        }
    }

    pub(crate) async fn close(&self) {
        self.closing.cancel();
        self.disconnect().await;
    }

    async fn connect(self: &Arc<Self>) -> Result<Connection, ConnectError> {
        let limit = self
            .agent
            .workspace()
            .env
            .millis("MCP_TIMEOUT")
            .unwrap_or(START_TIMEOUT);
        let connect = async {
            self.log.info(&format!(
                "connecting over {:?}",
                self.definition.entry.r#type
            ));
            let connection = Connection::open(self).await?;
            self.log.info("connected");
            self.learn(&connection).await.map(|()| connection)
        };
        let late = |_| {
            Err(format!(
                "it did not start within {} s (MCP_TIMEOUT)",
                limit.as_secs_f32()
            )
            .into())
        };
        tokio::time::timeout(limit, Box::pin(connect))
            .await
            .unwrap_or_else(late)
    }

    async fn learn(self: &Arc<Self>, connection: &Connection) -> Result<(), ConnectError> {
        let info = json!(connection.service.peer_info());
        let has = |kind: &str| !info["capabilities"][kind].is_null();
        let (tools, prompts) = tokio::join!(connection.list("tools"), async {
            if has("prompts") {
                connection.list("prompts").await.unwrap_or_default()
            } else {
                Vec::new()
            }
        });
        // Some servers have tools and do not say so.
        let tools = tools.or_else(|trouble| match trouble {
            ConnectError::Other(_) if !has("tools") => Ok(Vec::new()),
            trouble => Err(trouble),
        })?;
        self.log.info(&format!(
            "it lists {} tools and {} prompts",
            tools.len(),
            prompts.len()
        ));
        *lock(&self.offers) = Offers {
            tools: remote_tool::adapt_all(tools, self),
            prompts,
            instructions: info["instructions"]
                .as_str()
                .map(|text| clip(text, MAX_DESCRIPTION_CHARS).to_owned()),
            has_resources: has("resources"),
        };
        Ok(())
    }
}

impl Status {
    /// The word that SDK hosts know it by.
    pub(crate) fn summary(&self) -> ServerStatus {
        match self {
            Self::Pending => ServerStatus::Pending,
            Self::Connected => ServerStatus::Connected,
            Self::NeedsSignIn => ServerStatus::NeedsAuth,
            Self::Failed(_) => ServerStatus::Failed,
            Self::Disabled => ServerStatus::Disabled,
        }
    }
}
