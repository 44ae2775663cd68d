//! The link between a session and its clients in one process: commands with their responses one
//! way, and a view with its events the other.

mod broadcast;
mod events;

use std::sync::Arc;

pub use broadcast::{AgentId, Broadcast};
pub use events::{Events, Lagged, WhenFull};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use crate::{ClientRole, Command, EndReason, Event, Refusal, Report, Response, SessionView};

/// The session takes each command as soon as it runs, so only a flood fills this.
const MAX_UNTAKEN_COMMANDS: usize = 1024;

/// A way to a running session. The session ends when its last handle is dropped, since nobody
/// could reach it again.
#[derive(Clone, Debug)]
pub struct SessionHandle {
    role: ClientRole,
    requests: mpsc::Sender<Request>,
    broadcast: Arc<Broadcast>,
}

/// A handle with a subscription to the main conversation.
#[derive(Debug)]
pub struct Client {
    /// For commands.
    pub handle: SessionHandle,
    /// As it stood before the first of `events`.
    pub view: SessionView,
    /// All that has happened since.
    pub events: Events,
}

/// A command as the session gets it.
#[derive(Debug)]
pub struct Request {
    /// What is asked. The role permits it.
    pub command: Command,
    /// Who asks.
    pub role: ClientRole,
    /// Where the outcome goes.
    pub responder: Responder,
}

/// Answers one command. Dropping it says that the session has ended.
#[derive(Debug)]
pub struct Responder(oneshot::Sender<Result<Response, Refusal>>);

impl SessionHandle {
    /// The user's handle to a new session, and the session's end of it.
    pub fn new(broadcast: Arc<Broadcast>) -> (Self, mpsc::Receiver<Request>) {
        let (requests, receiver) = mpsc::channel(MAX_UNTAKEN_COMMANDS);
        let handle = Self {
            role: ClientRole::User,
            requests,
            broadcast,
        };
        (handle, receiver)
    }

    /// A handle to give to someone else. It never has more power than this one.
    pub fn with_role(&self, role: ClientRole) -> Self {
        Self {
            role: role.min(self.role),
            ..self.clone()
        }
    }

    /// Sends the command at once, so commands keep the order of these calls. Dropping the future
    /// only gives up the response.
    pub fn request(
        &self,
        command: Command,
    ) -> impl Future<Output = Result<Response, Refusal>> + Send + use<> {
        let sent = self.try_send(command);
        async { sent?.await.unwrap_or(Err(Refusal::Ended)) }
    }

    /// For a command whose outcome shows in events.
    pub fn send(&self, command: Command) {
        if let Err(refusal) = self.try_send(command) {
            tracing::debug!("a command was not sent: {refusal}");
        }
    }

    /// [`Command::Inspect`], with its response unwrapped.
    pub fn inspect(&self) -> impl Future<Output = Result<Report, Refusal>> + Send + use<> {
        let response = self.request(Command::Inspect);
        async {
            match response.await? {
                Response::Report(report) => Ok(*report),
                _ => Err(Refusal::Unsupported),
            }
        }
    }

    /// [`Command::History`], with its response unwrapped.
    pub fn history(&self) -> impl Future<Output = Result<Vec<Event>, Refusal>> + Send + use<> {
        let response = self.request(Command::History);
        async {
            match response.await? {
                Response::History(events) => Ok(events),
                _ => Err(Refusal::Unsupported),
            }
        }
    }

    /// Ends the session, and waits for its hooks and for its commands and servers to stop.
    pub async fn quit(&self, reason: EndReason) {
        self.send(Command::Quit(reason));
        self.requests.closed().await;
    }

    /// A conversation as it stands, and all that follows. Dropping the events does not end it.
    pub fn subscribe(&self, agent: &AgentId, when_full: WhenFull) -> (SessionView, Events) {
        self.broadcast.subscribe(agent, when_full)
    }

    /// This handle, subscribed to the main conversation.
    pub fn join(self, when_full: WhenFull) -> Client {
        let (view, events) = self.subscribe(&AgentId::Main, when_full);
        Client {
            handle: self,
            view,
            events,
        }
    }

    fn try_send(
        &self,
        command: Command,
    ) -> Result<oneshot::Receiver<Result<Response, Refusal>>, Refusal> {
        if self.role < command.least_role() {
            return Err(Refusal::NotPermitted);
        }
        let (sender, response) = oneshot::channel();
        let request = Request {
            command,
            role: self.role,
            responder: Responder(sender),
        };
        match self.requests.try_send(request) {
            Ok(()) => Ok(response),
            Err(TrySendError::Full(_)) => Err(Refusal::Busy),
            Err(TrySendError::Closed(_)) => Err(Refusal::Ended),
        }
    }
}

impl Responder {
    /// Gives the outcome, if the client still wants it.
    pub fn respond(self, outcome: Result<Response, Refusal>) {
        if let Err(Err(refusal)) = self.0.send(outcome) {
            tracing::debug!("a refusal was not waited for: {refusal}");
        }
    }
}
