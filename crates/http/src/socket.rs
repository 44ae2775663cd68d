//! A WebSocket. It opens through the HTTP client, to share its TLS and proxies.

use futures_util::{SinkExt, StreamExt};
use reqwest::{ClientBuilder, StatusCode, Upgraded, Url, header};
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

impl Address {
    pub fn parse(text: &str, protocols: &[String]) -> Result<Self, String> {
        if !text.chars().all(|c| c.is_ascii_graphic() && c != '\\') {
            return Err("the address must be ASCII, with no space or backslash".to_owned());
        }
        let http = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ws") => format!("http://{rest}"),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("wss") => format!("https://{rest}"),
            _ => return Err("the address must start with ws:// or wss://".to_owned()),
        };
        let url =
            Url::parse(&http).map_err(|error| format!("the address is not valid: {error}"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("the address must not hold credentials".to_owned());
        }
        let is_token_char = |c: char| c.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(c);
        let mut seen = std::collections::HashSet::new();
        match protocols
            .iter()
            .find(|it| it.is_empty() || !it.chars().all(is_token_char) || !seen.insert(*it))
        {
            Some(wrong) => Err(format!(
                "the protocol {wrong:?} is not a valid token, or is given twice"
            )),
            None => Ok(Self {
                url,
                protocols: protocols.to_vec(),
            }),
        }
    }

    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub async fn connect(
        &self,
        client: ClientBuilder,
        max_message_bytes: usize,
    ) -> Result<Socket, String> {
        let failure = |error: reqwest::Error| root_cause(&error);
        let key = generate_key();
        let mut request = (client
            .http1_only()
            .build()
            .map_err(failure)?
            .get(self.url.clone()))
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, &key);
        if !self.protocols.is_empty() {
            request = request.header(header::SEC_WEBSOCKET_PROTOCOL, self.protocols.join(", "));
        }
        let response = request.send().await.map_err(failure)?;
        let said = |name| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
        };
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(format!("the server answered {}", response.status()));
        } else if said(header::SEC_WEBSOCKET_ACCEPT) != Some(&derive_accept_key(key.as_bytes())) {
            return Err("the server's answer is no WebSocket handshake".to_owned());
        } else if said(header::SEC_WEBSOCKET_PROTOCOL)
            .is_some_and(|it| self.protocols.iter().all(|p| p != it))
        {
            return Err("the server chose a protocol that was not offered".to_owned());
        }
        let limit = Some(max_message_bytes);
        let config = WebSocketConfig::default()
            .max_message_size(limit)
            .max_frame_size(limit);
        let stream = response.upgrade().await.map_err(failure)?;
        Ok(Socket(
            WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await,
        ))
    }
}

impl Socket {
    pub async fn send(&mut self, text: String) -> Result<(), String> {
        self.0
            .send(Message::text(text))
            .await
            .map_err(|error| root_cause(&error))
    }

    /// Answers pings meanwhile. Safe to cancel.
    pub async fn next(&mut self) -> Result<Incoming, String> {
        loop {
            return match self.0.next().await.unwrap_or(Err(Error::ConnectionClosed)) {
                Ok(Message::Text(text)) => Ok(Incoming::Text(text.to_string())),
                Ok(Message::Binary(bytes)) => Ok(Incoming::Binary { bytes: bytes.len() }),
                Ok(Message::Close(frame)) => Ok(Incoming::Closed {
                    code: frame.as_ref().map_or(NO_STATUS, |frame| frame.code.into()),
                    reason: frame
                        .map(|frame| frame.reason.to_string())
                        .unwrap_or_default(),
                }),
                Ok(_) => continue,
                Err(Error::Capacity(CapacityError::MessageTooLong { max_size, .. })) => {
                    Err(format!("a message was larger than {} MiB", max_size >> 20))
                }
                Err(error) => Err(format!(
                    "the connection broke (code 1006): {}",
                    root_cause(&error)
                )),
            };
        }
    }
}
