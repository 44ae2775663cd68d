//! A WebSocket's messages as events.

use std::time::Duration;

use helve_http::socket::{Address, Incoming, Socket};
use helve_http::{client_builder, guard};
use helve_process::Output;
use helve_protocol::TaskStatus;
use helve_tool_api::Agent;

use super::feed::{Feed, Outcome, Source};
use crate::shell::Domains;

const MAX_MESSAGE_BYTES: usize = 1 << 20;
const HANDSHAKE_TIME_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Messages {
    pub(super) socket: Socket,
    pub(super) output: Output,
}

pub(super) async fn connect(address: &Address, host: &Agent) -> Result<Socket, String> {
    let env = host.config().env.clone();
    let client = match Domains::of(host).opens_private(address.host()) {
        true => client_builder(&address.url, &env),
        false => guard::public_client_builder(&address.url, &env).await,
    };
    let connecting = address.connect(
        client.map_err(|error| error.to_string())?,
        MAX_MESSAGE_BYTES,
    );
    let connected = tokio::time::timeout(HANDSHAKE_TIME_LIMIT, connecting).await;
    connected.map_err(|_| "the server did not answer within 30s")?
}

impl Source for Messages {
    async fn step(&mut self, feed: &mut Feed) -> Option<Outcome> {
        let event = match self.socket.next().await {
            Ok(Incoming::Text(text)) => text,
            Ok(Incoming::Binary { bytes }) => format!("[binary frame, {bytes} bytes]"),
            Ok(Incoming::Closed { code, reason }) => {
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
