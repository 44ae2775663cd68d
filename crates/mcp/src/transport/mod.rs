//! The transports that the SDK does not have in the form needed. Each is a task at the far end of
//! a [`Pipe`].

pub(crate) mod in_host;
pub(crate) mod sse;
pub(crate) mod stdio;
pub(crate) mod websocket;

use std::io;
use std::sync::{Arc, OnceLock};

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::Value;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::JoinHandle;

use crate::error::ConnectError;

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const QUEUED_MESSAGES: usize = 16;

/// A pipe, and the task at its far end.
pub(crate) type Opened = (Pipe, JoinHandle<()>);

/// The SDK's end.
pub(crate) struct Pipe {
    outgoing: Option<Sender<Value>>,
    incoming: Receiver<ServerJsonRpcMessage>,
}

/// The task's way to hand the SDK a message.
#[derive(Clone)]
struct Incoming(Sender<ServerJsonRpcMessage>);

/// Why a transport ended. The SDK knows only that it did.
#[derive(Clone, Default)]
pub(crate) struct EndCause(Arc<OnceLock<String>>);

/// Starts `carry`, which is given the messages for the server and a place for those from it.
fn open<F>(carry: impl FnOnce(Receiver<Value>, Incoming) -> F) -> Opened
where
    F: Future<Output = ()> + Send + 'static,
{
    let (to_server, outgoing) = channel(QUEUED_MESSAGES);
    let (incoming, from_server) = channel(QUEUED_MESSAGES);
    let pipe = Pipe {
        outgoing: Some(to_server),
        incoming: from_server,
    };
    (pipe, tokio::spawn(carry(outgoing, Incoming(incoming))))
}

impl Transport<RoleClient> for Pipe {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move {
            let outgoing = outgoing.ok_or(io::ErrorKind::BrokenPipe)?;
            let sent = outgoing.send(serde_json::to_value(message)?).await;
            sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<ServerJsonRpcMessage>> + Send {
        self.incoming.recv()
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outgoing = None;
        Ok(())
    }
}

impl Incoming {
    /// What did not parse is skipped: many servers log to the stream that they answer on.
    async fn deliver(&self, parsed: serde_json::Result<ServerJsonRpcMessage>) {
        match parsed {
            Ok(message) => {
                // If the SDK has closed its end, the task learns that from the other channel.
                let _ = self.0.send(message).await;
            }
            // The error itself may quote a key.
            Err(error) => tracing::trace!("a server sent no message: {:?}", error.classify()),
        }
    }
}

impl EndCause {
    pub(crate) fn get(&self) -> Option<ConnectError> {
        let cause = self.0.get()?.trim_end_matches([' ', '.']);
        (!cause.is_empty()).then(|| ConnectError::other(cause))
    }

    fn set(&self, cause: String) {
        self.0.get_or_init(|| cause);
    }
}
