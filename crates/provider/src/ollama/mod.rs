//! Ollama's own API. Its OpenAI-compatible one cannot ask for a window, and cuts a conversation
//! that does not fit without a word.

mod decode;
mod encode;

use std::net::Ipv6Addr;

pub(crate) use decode::Lines;
pub(crate) use encode::{write_head, write_message};

pub(crate) const HOST_VARIABLE: &str = "OLLAMA_HOST";
const USUAL_PORT: &str = "11434";

/// The address that a value of `OLLAMA_HOST` stands for. The server reads that variable too, so
/// it often has no scheme or port, or names every interface.
pub(crate) fn address_of_host(value: &str) -> String {
    let value = value.trim().trim_matches(['"', '\'']);
    let (scheme, rest) = match value.split_once("://") {
        Some((scheme, rest)) => (Some(scheme), rest),
        None => (None, value),
    };
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = match authority.rsplit_once(':') {
        _ if authority.parse::<Ipv6Addr>().is_ok() => (format!("[{authority}]"), None),
        Some((host, port)) if !authority.ends_with(']') => (host.to_owned(), Some(port)),
        _ => (authority.to_owned(), None),
    };
    let host = match host.as_str() {
        "" | "0.0.0.0" => "127.0.0.1",
        "[::]" => "[::1]",
        other => other,
    };
    match (scheme, port) {
        (Some(scheme), None) => format!("{scheme}://{host}/{path}"),
        _ => {
            let scheme = scheme.unwrap_or("http");
            format!("{scheme}://{host}:{}/{path}", port.unwrap_or(USUAL_PORT))
        }
    }
}
