//! Messages between this user's sessions on this machine.

mod listen;
mod wire;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use helve_protocol::{AbsPath, PermissionMode, Uuid};
use helve_tool_api::{Agent, CancellationToken, Extension, ToolError, async_trait};
use tokio::net::{UnixListener, UnixStream};
pub(crate) use wire::Card;

use self::wire::{Line, MAX_MESSAGE_BYTES, Message, Receipt, Request};

const IDLE_WATCH: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone)]
pub(crate) struct Peers {
    id: String,
    socket: Arc<OnceLock<AbsPath>>,
    stopped: CancellationToken,
}

impl Peers {
    pub(crate) fn new() -> Self {
        let id = format!("{:08x}", Uuid::new_v4().as_fields().0);
        Self {
            id,
            socket: Arc::default(),
            stopped: CancellationToken::new(),
        }
    }

    /// The other sessions that answer.
    pub(crate) async fn others(&self, agent: &Agent) -> Vec<Card> {
        let entries = std::fs::read_dir(wire::folder(agent.workspace()))
            .into_iter()
            .flatten()
            .flatten();
        let ids = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|id| *id != self.id);
        let cards = ids.map(async |id| {
            ask(&id, &Request::Who, agent)
                .await
                .ok()?
                .receive()
                .await
                .ok()
        });
        join_all(cards).await.into_iter().flatten().collect()
    }

    pub(crate) async fn send(
        &self,
        to: &str,
        text: String,
        notify_when_idle: bool,
        agent: &Agent,
    ) -> Result<String, ToolError> {
        if text.len() > MAX_MESSAGE_BYTES {
            return Err(format!(
                "A message may have at most {MAX_MESSAGE_BYTES} bytes. Send a file's path instead."
            )
            .into());
        }
        let mut matches = self.others(&agent).await;
        matches.retain(|card| card.id == to || card.name == to);
        let receiver = match matches.as_slice() {
            [only] => only,
            [] => {
                return Err(format!(
                    "There is no agent or session {to}. ListAgents shows who there is."
                )
                .into());
            }
            _ => {
                return Err(
                    format!("Several sessions are named {to}. Use an ID from ListAgents.").into(),
                );
            }
        };
        let (from, bypasses_permissions) = (self.card(&agent), bypasses(&agent));
        let request = Request::Message(Message {
            from,
            text,
            bypasses_permissions,
            notify_when_idle,
        });
        let unreached = |error| format!("{to} did not take the message: {error}");
        let mut line = ask(&receiver.id, &request, &agent)
            .await
            .map_err(unreached)?;
        let outcome = match line.receive().await.map_err(unreached)? {
            Receipt::Delivered => "Delivered.",
            Receipt::Held => "It is held until that session's user lets it in.",
            Receipt::Refused(why) => return Err(format!("{to} refused the message: {why}.").into()),
        };
        if notify_when_idle && agent.is_main() {
            let (agent, news) = (
                agent.clone(),
                format!("The session {to} is idle, or has ended."),
            );
            self.spawn(async move {
                if tokio::time::timeout(IDLE_WATCH, line.closed())
                    .await
                    .is_ok()
                {
                    agent.inbox().post(news, true);
                }
            });
        }
        Ok(outcome.to_owned())
    }

    fn card(&self, agent: &Agent) -> Card {
        let project = &agent.workspace().places.project;
        let name = agent
            .title()
            .or_else(|| Some(project.file_name()?.to_string_lossy().into()));
        Card {
            id: self.id.clone(),
            name: name.unwrap_or_default(),
            folder: project.to_string(),
            is_busy: *agent.busy().borrow(),
        }
    }

    fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(work));
    }

    fn bind(&self, agent: &Agent) -> io::Result<UnixListener> {
        helve_files::create_private_dir(&wire::folder(agent.workspace()))?;
        UnixListener::bind(
            self.socket
                .get_or_init(|| wire::socket(&self.id, agent.workspace())),
        )
    }
}

async fn ask(id: &str, request: &Request, agent: &Agent) -> io::Result<Line> {
    let path = wire::socket(id, agent.workspace());
    let stream = UnixStream::connect(&path).await.inspect_err(|error| {
        // Its session was killed.
        if error.kind() == io::ErrorKind::ConnectionRefused {
            let _ = std::fs::remove_file(&path);
        }
    })?;
    let mut line = Line::new(stream, agent.workspace())?;
    line.send(request).await.map(|()| line)
}

fn bypasses(agent: &Agent) -> bool {
    agent.policy().mode() == PermissionMode::BypassPermissions
}

#[async_trait]
impl Extension for Peers {
    async fn start(&self, main: &Agent) {
        if !main.has_model() || main.workspace().bare {
            return;
        }
        match self.bind(&main) {
            Ok(listener) => self.spawn(listen::serve(listener, self.clone(), main.clone())),
            Err(error) => tracing::warn!("other sessions cannot reach this one: {error}"),
        }
    }

    async fn stop(&self) {
        self.stopped.cancel();
        let _ = self.socket.get().map(std::fs::remove_file);
    }
}
