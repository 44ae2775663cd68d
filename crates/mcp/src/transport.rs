//! The transports that the SDK does not have in the form needed: a child under helve's supervisor,
//! the older HTTP with server-sent events, a WebSocket, and a server inside the host program.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use helve_http::root_cause;
use helve_http::socket::{Address, Incoming};
use helve_process::{Child, Exit, Stream};
use helve_tool_api::lock;
use reqwest::header::ACCEPT;
use reqwest::{Client, ClientBuilder, Url};
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use sse_stream::SseStream;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::JoinHandle;

use crate::HostServers;
use crate::log::{ServerLog, StderrLog};

const MAX_MESSAGE_BYTES: usize = 64 << 20;
const LAST_WORDS_BYTES: usize = 1000;
/// How long a server has to leave by itself once its input is closed.
const GRACE: Duration = Duration::from_millis(100);

/// The SDK's end of a transport whose other end is a task.
pub(crate) struct Pipe {
    outgoing: Option<Sender<Value>>,
    incoming: Receiver<ServerJsonRpcMessage>,
}

/// The task's end.
struct Far {
    outgoing: Receiver<Value>,
    incoming: Sender<ServerJsonRpcMessage>,
}

/// Why a transport ended, for the message about it.
pub(crate) type LastWords = Arc<Mutex<String>>;

impl Transport<RoleClient> for Pipe {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move {
            let outgoing = outgoing.ok_or(io::ErrorKind::BrokenPipe)?;
            outgoing
                .send(serde_json::to_value(message)?)
                .await
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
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

fn pipe<F: Future<Output = ()> + Send + 'static>(
    work: impl FnOnce(Far) -> F,
) -> (Pipe, JoinHandle<()>) {
    let ((to_server, outgoing), (incoming, from_server)) = (channel(16), channel(16));
    (
        Pipe {
            outgoing: Some(to_server),
            incoming: from_server,
        },
        tokio::spawn(work(Far { outgoing, incoming })),
    )
}

/// The task ends once the child's whole tree has.
pub(crate) fn stdio(
    mut child: Child,
    last_words: LastWords,
    log: ServerLog,
) -> (Pipe, JoinHandle<()>) {
    pipe(
        async move |Far {
                        mut outgoing,
                        incoming,
                    }| {
            let Some(mut stdin) = child.take_stdin() else {
                return;
            };
            let write = async move {
                while let Some(message) = outgoing.recv().await {
                    let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
                }
                drop(stdin);
                tokio::time::sleep(GRACE).await;
            };
            tokio::select! {
                () = write => {}
                ending = read_lines(&mut child, &incoming, log.stderr()) => {
                    log.failure("it ended", &ending);
                    *lock(&last_words) = ending;
                }
            }
            child.stop().await;
        },
    )
}

/// Returns how the server ended. Lines that are not messages are a server's logging, and are skipped.
async fn read_lines(
    child: &mut Child,
    incoming: &Sender<ServerJsonRpcMessage>,
    mut log: StderrLog,
) -> String {
    let (mut line, mut errors, mut messages) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        let step = child.step(|stream, bytes| match stream {
            Stream::Stdout => {
                for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                    line.extend(piece);
                    if piece.ends_with(b"\n") {
                        messages.extend(serde_json::from_slice(&std::mem::take(&mut line)).ok());
                    }
                }
            }
            Stream::Stderr => {
                log.push(bytes);
                errors.extend(bytes);
                errors.drain(..errors.len().saturating_sub(LAST_WORDS_BYTES));
            }
        });
        let exit = step.await;
        for message in messages.drain(..) {
            let _ = incoming.send(message).await;
        }
        match exit {
            Ok(None) if line.len() > MAX_MESSAGE_BYTES => {
                return "it sent a message of over 64 MiB".to_owned();
            }
            Ok(None) => {}
            Ok(Some(Exit(status))) => {
                return format!(
                    "it exited with status {status}. {}",
                    String::from_utf8_lossy(&errors).trim()
                );
            }
            Err(error) => return error.to_string(),
        }
    }
}

/// Replies come on one long response, whose first event says where requests are to be posted.
pub(crate) async fn sse(
    response: reqwest::Response,
    client: Client,
    last_words: LastWords,
) -> Result<(Pipe, JoinHandle<()>), String> {
    let url = response.url().clone();
    let mut unbroken = 0;
    let bounded = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        unbroken = if chunk.contains(&b'\n') {
            0
        } else {
            unbroken + chunk.len()
        };
        if unbroken > MAX_MESSAGE_BYTES {
            Err(io::Error::other("a message is over 64 MiB"))
        } else {
            Ok(chunk)
        }
    });
    let mut events = Box::pin(SseStream::from_bytes_stream(bounded));
    let endpoint = loop {
        let event = events
            .next()
            .await
            .ok_or("its stream ended at once")?
            .map_err(|error| root_cause(&error))?;
        if event.event.as_deref() == Some("endpoint") {
            break url
                .join(event.data.unwrap_or_default().trim())
                .map_err(|error| error.to_string())?;
        }
    };
    if endpoint.origin() != url.origin() {
        return Err(
            "it wants its requests, and their credentials, sent to another origin".to_owned(),
        );
    }
    Ok(pipe(async move |Far { outgoing, incoming }| {
        let read = async {
            while let Some(Ok(event)) = events.next().await {
                if let Some(message) = event.data.and_then(|data| serde_json::from_str(&data).ok())
                {
                    let _ = incoming.send(message).await;
                }
            }
        };
        tokio::select! {
            () = read => {}
            posted = post_all(outgoing, &client, endpoint) => {
                *lock(&last_words) = posted.err().map(|error| root_cause(&error.without_url())).unwrap_or_default();
            }
        }
    }))
}

pub(crate) async fn open_sse(client: &Client, url: Url) -> reqwest::Result<reqwest::Response> {
    client
        .get(url)
        .header(ACCEPT, "text/event-stream")
        .send()
        .await
}

async fn post_all(
    mut outgoing: Receiver<Value>,
    client: &Client,
    endpoint: Url,
) -> reqwest::Result<()> {
    while let Some(message) = outgoing.recv().await {
        client
            .post(endpoint.clone())
            .json(&message)
            .send()
            .await?
            .error_for_status()?;
    }
    Ok(())
}

pub(crate) async fn websocket(
    address: &Address,
    client: ClientBuilder,
    last_words: LastWords,
) -> Result<(Pipe, JoinHandle<()>), String> {
    let mut socket = address.connect(client, MAX_MESSAGE_BYTES).await?;
    Ok(pipe(
        async move |Far {
                        mut outgoing,
                        incoming,
                    }| {
            let relay = async {
                loop {
                    tokio::select! {
                        message = outgoing.recv() => match message {
                            Some(message) => socket.send(message.to_string()).await?,
                            None => return Ok(()),
                        },
                        heard = socket.next() => match heard? {
                            Incoming::Text(text) => if let Ok(message) = serde_json::from_str(&text) {
                                let _ = incoming.send(message).await;
                            },
                            Incoming::Binary { .. } => {}
                            Incoming::Closed { code, reason } => return Err(format!("it closed with code {code}. {reason}")),
                        },
                    }
                }
            };
            *lock(&last_words) = relay.await.err().unwrap_or_default();
        },
    ))
}

pub(crate) fn in_host(name: String, host: HostServers) -> (Pipe, JoinHandle<()>) {
    pipe(
        async move |Far {
                        mut outgoing,
                        incoming,
                    }| {
            while let Some(message) = outgoing.recv().await {
                let id = message.get("method").and(message.get("id")).cloned();
                let (reply, incoming) = (host(name.clone(), message), incoming.clone());
                tokio::spawn(async move {
                    let failure = |why| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32603, "message": why } });
                    if let (Some(_), Ok(reply)) = (
                        &id,
                        serde_json::from_value(reply.await.unwrap_or_else(failure)),
                    ) {
                        let _ = incoming.send(reply).await;
                    }
                });
            }
        },
    )
}
