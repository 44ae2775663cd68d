//! The proxy through which a sandbox reaches the network: HTTP CONNECT, plain HTTP and SOCKS5 on one port.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use helve_protocol::Env;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::proxy_for;

const MAX_HEAD_BYTES: u64 = 64 * 1024;
const TIME_LIMIT: Duration = Duration::from_secs(30);
const SOCKS: u8 = 5;

/// Decides where a client may connect.
pub trait Warden: Sync {
    /// The addresses that were checked, which are then the only ones tried, or why it is refused. None
    /// means that the name is allowed but did not resolve here.
    fn admit(
        &self,
        host: &str,
        port: u16,
    ) -> impl Future<Output = Result<Vec<SocketAddr>, String>> + Send;

    /// The user's own proxy on this machine, which then makes the decisions.
    fn delegate(&self, is_socks: bool) -> Option<u16>;
}

struct Request {
    /// Only its host and port count, in the one spelling that a URL gives them.
    target: Url,
    style: Style,
}

enum Style {
    Socks,
    Tunnel,
    /// Carries the head to send on.
    Plain(String),
}

/// Serves one connection. `env` may name a further proxy that the machine needs.
pub async fn serve(
    client: impl AsyncRead + AsyncWrite + Unpin,
    warden: &impl Warden,
    env: &Env,
) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let is_socks = timeout(TIME_LIMIT, client.fill_buf()).await??.first() == Some(&SOCKS);
    if let Some(port) = warden.delegate(is_socks) {
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
        return tokio::io::copy_bidirectional(&mut client, &mut server)
            .await
            .map(drop);
    }
    let reading = async {
        if is_socks {
            read_socks(&mut client).await
        } else {
            read_http(&mut client).await
        }
    };
    let Request { target, style } = timeout(TIME_LIMIT, reading).await??;
    let (host, port) = (
        target.host_str().unwrap_or_default(),
        target.port_or_known_default().unwrap_or(80),
    );
    let opened = match warden.admit(host, port).await {
        Ok(addresses) => (timeout(TIME_LIMIT, open(&target, port, &addresses, env)).await)
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|error| {
                (
                    "502 Bad Gateway",
                    4,
                    format!("helve cannot reach {host}: {error}"),
                )
            }),
        Err(why) => Err((
            "403 Forbidden",
            2,
            format!("helve's sandbox blocked {host}: {why}"),
        )),
    };
    let socks_reply = |code| [SOCKS, code, 0, 1, 0, 0, 0, 0, 0, 0];
    let mut server = match opened {
        Ok(server) => server,
        Err((_, code, _)) if is_socks => return client.write_all(&socks_reply(code)).await,
        Err((status, _, text)) => {
            let head = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}",
                text.len() + 1
            );
            return client
                .write_all(format!("{head}\r\n\r\n{text}\n").as_bytes())
                .await;
        }
    };
    match style {
        Style::Socks => client.write_all(&socks_reply(0)).await?,
        Style::Tunnel => {
            client
                .write_all(b"HTTP/1.1 200 Connection established\r\n\r\n")
                .await?
        }
        Style::Plain(head) => server.write_all(head.as_bytes()).await?,
    }
    tokio::io::copy_bidirectional(&mut client, &mut server)
        .await
        .map(drop)
}

async fn open(
    target: &Url,
    port: u16,
    addresses: &[SocketAddr],
    env: &Env,
) -> io::Result<BufReader<TcpStream>> {
    let authority = format!("{}:{port}", target.host_str().unwrap_or_default());
    let further = proxy_for(target, env).and_then(|(_, address)| {
        let exceptions = env
            .get("no_proxy")
            .or(env.get("NO_PROXY"))
            .unwrap_or_default();
        let matcher = Matcher::builder()
            .all(address.to_owned())
            .no(exceptions.to_owned())
            .build();
        matcher.intercept(&format!("https://{authority}").parse().ok()?)
    });
    let Some(further) = further else {
        if addresses.is_empty() {
            return Err(io::Error::other("its name does not resolve"));
        }
        return TcpStream::connect(addresses).await.map(BufReader::new);
    };
    let uri = further.uri();
    let (Some("http"), Some(host)) = (uri.scheme_str(), uri.host()) else {
        return Err(io::Error::other(
            "the sandbox can go on only through an http:// proxy",
        ));
    };
    let address = (host.trim_matches(['[', ']']), uri.port_u16().unwrap_or(80));
    let mut server = BufReader::new(TcpStream::connect(address).await?);
    let credentials = further.basic_auth().and_then(|value| value.to_str().ok());
    let credentials = credentials
        .map(|value| format!("Proxy-Authorization: {value}\r\n"))
        .unwrap_or_default();
    server
        .write_all(
            format!("CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{credentials}\r\n")
                .as_bytes(),
        )
        .await?;
    let status = read_head(&mut server)
        .await?
        .into_iter()
        .next()
        .unwrap_or_default();
    match status.split(' ').nth(1) {
        Some("200") => Ok(server),
        _ => Err(io::Error::other(format!(
            "the next proxy answered {status}"
        ))),
    }
}

async fn read_socks(client: &mut (impl AsyncRead + AsyncWrite + Unpin)) -> io::Result<Request> {
    const NO_AUTHENTICATION: u8 = 0;
    const CONNECT: u8 = 1;
    client.read_u8().await?;
    read_counted(client).await?;
    client.write_all(&[SOCKS, NO_AUTHENTICATION]).await?;
    let host = match client.read_u32().await?.to_be_bytes() {
        [SOCKS, CONNECT, _, 1] => Ipv4Addr::from(client.read_u32().await?).to_string(),
        [SOCKS, CONNECT, _, 3] => {
            String::from_utf8_lossy(&read_counted(client).await?).into_owned()
        }
        [SOCKS, CONNECT, _, 4] => format!("[{}]", Ipv6Addr::from(client.read_u128().await?)),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    let target = parse_url(&format!("https://{host}:{}", client.read_u16().await?))?;
    Ok(Request {
        target,
        style: Style::Socks,
    })
}

async fn read_counted(client: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}

async fn read_http(client: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Request> {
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
    let target = parse_url(address).and_then(|url| match url.scheme() {
        "http" => Ok(url),
        _ => Err(io::ErrorKind::Unsupported.into()),
    })?;
    let query = target
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    let port = target
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let (path, host) = (target.path(), target.host_str().unwrap_or_default());
    // The connection ends with its reply, since the client's next request may be for another host.
    let mut head =
        format!("{method} {path}{query} {version}\r\nHost: {host}{port}\r\nConnection: close\r\n");
    let is_ours = |line: &String| {
        let line = line.to_ascii_lowercase();
        ["host:", "connection:", "keep-alive:", "proxy-"]
            .iter()
            .any(|name| line.starts_with(name))
    };
    head.extend(
        lines
            .filter(|line| !is_ours(line))
            .map(|line| line + "\r\n"),
    );
    Ok(Request {
        target,
        style: Style::Plain(head + "\r\n"),
    })
}

async fn read_head(stream: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<String>> {
    let (mut lines, mut head) = (stream.take(MAX_HEAD_BYTES).lines(), Vec::new());
    loop {
        match lines
            .next_line()
            .await?
            .ok_or(io::ErrorKind::UnexpectedEof)?
        {
            line if line.is_empty() => return Ok(head),
            line => head.push(line),
        }
    }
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
