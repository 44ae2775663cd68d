//! A WebSocket's messages as events.

use std::time::Duration;

use helve_http::socket::{Address, Incoming, Socket};
use helve_http::{ClientError, client_builder, guard};
use helve_process::Output;
use helve_protocol::TaskStatus;
use helve_tool_api::Context;

use super::feed::{Feed, Outcome, Source};
use crate::shell::Domains;

const MAX_MESSAGE_BYTES: usize = 1 << 20;
const HANDSHAKE_TIME_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Messages {
    pub(super) socket: Socket,
    pub(super) output: Output,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ConnectError {
    #[error(transparent)]
    Client(#[from] ClientError),
    #[error("{0}")]
    Handshake(helve_http::socket::SocketError),
    #[error("the server did not answer within {}s", HANDSHAKE_TIME_LIMIT.as_secs())]
    TimedOut,
    #[error("it was interrupted")]
    Interrupted,
}

pub(super) async fn connect(address: &Address, context: &Context) -> Result<Socket, ConnectError> {
    let connecting = async {
        let config = context.config();
        let client = if Domains::of(context).opens_private(address.host()) {
            client_builder(&address.url, &config.env)?
        } else {
            guard::public_client_builder(&address.url, &config.env).await?
        };
        let handshake = address.connect(client, MAX_MESSAGE_BYTES);
        match tokio::time::timeout(HANDSHAKE_TIME_LIMIT, handshake).await {
            Ok(socket) => socket.map_err(ConnectError::Handshake),
            Err(_) => Err(ConnectError::TimedOut),
        }
    };
    context
        .cancel
        .run_until_cancelled(connecting)
        .await
        .ok_or(ConnectError::Interrupted)?
}

impl Source for Messages {
    async fn step(&mut self, feed: &mut Feed) -> Option<Outcome> {
        let event = match self.socket.next().await {
            Ok(Incoming::Text(text)) => text,
            Ok(Incoming::Binary { bytes }) => format!("[binary frame, {bytes} bytes]"),
            Ok(Incoming::Closed { code, reason }) => {
                // RFC 6455: normal closure, going away, and no code given.
                let is_orderly = matches!(code, 1000 | 1001 | 1005);
                let status = if is_orderly {
                    TaskStatus::Completed
                } else {
                    TaskStatus::Failed
                };
                let what =
                    format!("ended: the server closed the socket with code {code}. {reason}");
                return Some(Outcome {
                    status,
                    what: what.trim_end().to_owned(),
                });
            }
            Err(cause) => {
                return Some(Outcome {
                    status: TaskStatus::Failed,
                    what: format!("ended because {cause}."),
                });
            }
        };
        feed.push(&event);
        self.output.push((event + "\n").as_bytes());
        None
    }

    async fn stop(&mut self) {}
}
