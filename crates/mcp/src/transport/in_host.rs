//! A server inside the program that runs helve.

use serde_json::json;

use super::Opened;
use crate::error::ConnectError;
use crate::server::Server;

/// JSON-RPC's code for it.
const INTERNAL_ERROR: i32 = -32603;

pub(crate) fn open(server: &Server) -> Result<Opened, ConnectError> {
    let Some(host) = server.host_servers.clone() else {
        return Err(ConnectError::other(
            "only a host program can run an `sdk` server",
        ));
    };
    let name = server.name().to_owned();
    Ok(super::open(async move |mut outgoing, incoming| {
        while let Some(message) = outgoing.recv().await {
            // Notifications have no id, and replies no method.
            let request_id = message.get("method").and(message.get("id")).cloned();
            let reply = host(name.clone(), message);
            let incoming = incoming.clone();
            // A slow call must not hold up the messages behind it.
            tokio::spawn(async move {
                let reply = reply.await;
                let Some(id) = request_id else {
                    return;
                };
                let reply = reply.unwrap_or_else(|why| {
                    let error = json!({ "code": INTERNAL_ERROR, "message": why.to_string() });
                    json!({ "jsonrpc": "2.0", "id": id, "error": error })
                });
                incoming.deliver(serde_json::from_value(reply)).await;
            });
        }
    }))
}
