//! Reading what a client asks the proxy for.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};

use reqwest::Url;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt,
};

const MAX_HEAD_BYTES: u64 = 64 * 1024;
/// The version, with which each of its messages starts.
pub(super) const SOCKS: u8 = 5;

pub(super) struct Request {
    /// Only its host and port count, in the one spelling that a URL gives them.
    pub(super) target: Url,
    pub(super) style: Style,
}

pub(super) enum Style {
    Socks,
    Tunnel,
    /// Carries the head to send on.
    Plain(String),
}

pub(super) async fn read_socks(
    client: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> io::Result<Request> {
    const NO_AUTHENTICATION: u8 = 0;
    const CONNECT: u8 = 1;
    const IPV4: u8 = 1;
    const NAME: u8 = 3;
    const IPV6: u8 = 4;
    // The version, and the ways of signing in that the client knows.
    client.read_u8().await?;
    read_counted(client).await?;
    client.write_all(&[SOCKS, NO_AUTHENTICATION]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [SOCKS, CONNECT, _, IPV4] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [SOCKS, CONNECT, _, NAME] => {
            String::from_utf8_lossy(&read_counted(client).await?).into_owned()
        }
        [SOCKS, CONNECT, _, IPV6] => format!("[{}]", Ipv6Addr::from(client.read_u128().await?)),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    let target = parse_url(&format!("https://{host}:{}", client.read_u16().await?))?;
    Ok(Request {
        target,
        style: Style::Socks,
    })
}

/// A length in one byte, and then so many bytes.
async fn read_counted(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}

pub(super) async fn read_http(client: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Request> {
    let mut lines = read_head(client).await?.into_iter();
    let first = lines.next().unwrap_or_default();
    let [method, address, version] = first.split(' ').collect::<Vec<_>>()[..] else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    if method == "CONNECT" {
        return Ok(Request {
            target: parse_url(&format!("https://{address}"))?,
            style: Style::Tunnel,
        });
    }
    let target = parse_url(address)?;
    if target.scheme() != "http" {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let query = target
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    let port = target
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let path = target.path();
    let host = target.host_str().unwrap_or_default();
    // The connection ends with its reply, since the client's next request may be for another host.
    let mut head =
        format!("{method} {path}{query} {version}\r\nHost: {host}{port}\r\nConnection: close\r\n");
    let is_ours = |line: &String| {
        let line = line.to_ascii_lowercase();
        ["host:", "connection:", "keep-alive:", "proxy-"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    for line in lines.filter(|line| !is_ours(line)) {
        head.push_str(&line);
        head.push_str("\r\n");
    }
    Ok(Request {
        target,
        style: Style::Plain(head + "\r\n"),
    })
}

pub(super) async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<String>> {
    let mut lines = stream.take(MAX_HEAD_BYTES).lines();
    let mut head = Vec::new();
    while let Some(line) = lines.next_line().await? {
        if line.is_empty() {
            return Ok(head);
        }
        head.push(line);
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

/// A host with odd characters could read as one name to a rule, and as another to a resolver.
fn parse_url(text: &str) -> io::Result<Url> {
    let is_plain = |host: &str| {
        host.chars()
            .all(|c| c.is_ascii_alphanumeric() || "-._:[]".contains(c))
    };
    let url = Url::parse(text)
        .ok()
        .filter(|url| url.host_str().is_some_and(is_plain));
    url.ok_or_else(|| io::ErrorKind::InvalidData.into())
}
