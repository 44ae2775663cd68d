//! A WebSocket. It opens through the HTTP client, to share its TLS and proxies.

use std::collections::HashSet;

use futures_util::{SinkExt, StreamExt};
use reqwest::{ClientBuilder, Response, StatusCode, Upgraded, Url, header};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::CapacityError;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{Error, Message};

use crate::root_cause;

/// What RFC 6455 reports for a close that gives no code.
const NO_STATUS: u16 = 1005;

pub struct Address {
    /// With `http` for `ws`, and `https` for `wss`.
    pub url: Url,
    protocols: Vec<String>,
}

pub struct Socket(WebSocketStream<Upgraded>);

pub enum Incoming {
    Text(String),
    Binary { bytes: usize },
    Closed { code: u16, reason: String },
}

#[derive(Debug, thiserror::Error)]
pub enum SocketError {
    #[error("the address must be ASCII, with no space or backslash")]
    OddCharacter,
    #[error("the address must start with ws:// or wss://")]
    Scheme,
    #[error("the address is not valid: {0}")]
    NotUrl(String),
    #[error("the address must not hold credentials")]
    Credentials,
    #[error("the protocol {0:?} is not a valid token, or is given twice")]
    Protocol(String),
    #[error("{}", root_cause(.0))]
    Request(#[from] reqwest::Error),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the server's answer is no WebSocket handshake")]
    Handshake,
    #[error("the server chose a protocol that was not offered")]
    UnofferedProtocol,
    #[error("a message was larger than {mebibytes} MiB")]
    TooLarge { mebibytes: usize },
    #[error("the connection broke (code 1006): {}", root_cause(.0))]
    Broken(Error),
}

impl Address {
    pub fn parse(text: &str, protocols: &[String]) -> Result<Self, SocketError> {
        // Parsers disagree about these, so the host that was approved might not be the one reached.
        if !text.chars().all(|c| c.is_ascii_graphic() && c != '\\') {
            return Err(SocketError::OddCharacter);
        }
        let http = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ws") => format!("http://{rest}"),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("wss") => format!("https://{rest}"),
            _ => return Err(SocketError::Scheme),
        };
        let url = Url::parse(&http).map_err(|error| SocketError::NotUrl(error.to_string()))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(SocketError::Credentials);
        }
        let mut seen = HashSet::new();
        for protocol in protocols {
            if !is_token(protocol) || !seen.insert(protocol) {
                return Err(SocketError::Protocol(protocol.clone()));
            }
        }
        Ok(Self {
            url,
            protocols: protocols.to_vec(),
        })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub async fn connect(
        &self,
        client: ClientBuilder,
        max_message_bytes: usize,
    ) -> Result<Socket, SocketError> {
        let key = generate_key();
        // HTTP/2 has no `Upgrade`.
        let client = client.http1_only().build()?;
        let mut request = client
            .get(self.url.clone())
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, &key);
        if !self.protocols.is_empty() {
            request = request.header(header::SEC_WEBSOCKET_PROTOCOL, self.protocols.join(", "));
        }
        let response = request.send().await?;
        self.check_handshake(&response, &key)?;

        let limit = Some(max_message_bytes);
        let config = WebSocketConfig::default()
            .max_message_size(limit)
            .max_frame_size(limit);
        let upgraded = response.upgrade().await?;
        let stream = WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await;
        Ok(Socket(stream))
    }

    fn check_handshake(&self, response: &Response, key: &str) -> Result<(), SocketError> {
        let header = |name| response.headers().get(name)?.to_str().ok();
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(SocketError::Status(response.status()));
        }
        if header(header::SEC_WEBSOCKET_ACCEPT) != Some(&derive_accept_key(key.as_bytes())) {
            return Err(SocketError::Handshake);
        }
        if let Some(chosen) = header(header::SEC_WEBSOCKET_PROTOCOL)
            && !self.protocols.iter().any(|offered| offered == chosen)
        {
            return Err(SocketError::UnofferedProtocol);
        }
        Ok(())
    }
}

impl Socket {
    pub async fn send(&mut self, text: String) -> Result<(), SocketError> {
        let sent = self.0.send(Message::text(text)).await;
        sent.map_err(SocketError::Broken)
    }

    /// Answers pings meanwhile. Safe to cancel.
    pub async fn next(&mut self) -> Result<Incoming, SocketError> {
        loop {
            let message = match self.0.next().await {
                Some(Ok(message)) => message,
                Some(Err(Error::Capacity(CapacityError::MessageTooLong { max_size, .. }))) => {
                    let mebibytes = max_size >> 20;
                    return Err(SocketError::TooLarge { mebibytes });
                }
                Some(Err(error)) => return Err(SocketError::Broken(error)),
                None => return Err(SocketError::Broken(Error::ConnectionClosed)),
            };
            return Ok(match message {
                Message::Text(text) => Incoming::Text(text.to_string()),
                Message::Binary(bytes) => Incoming::Binary { bytes: bytes.len() },
                Message::Close(Some(frame)) => Incoming::Closed {
                    code: frame.code.into(),
                    reason: frame.reason.to_string(),
                },
                Message::Close(None) => Incoming::Closed {
                    code: NO_STATUS,
                    reason: String::new(),
                },
                Message::Ping(_) | Message::Pong(_) | Message::Frame(_) => continue,
            });
        }
    }
}

/// As HTTP defines one.
fn is_token(text: &str) -> bool {
    let is_token_char = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
    !text.is_empty() && text.chars().all(is_token_char)
}
