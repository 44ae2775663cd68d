//! Deciding each connection that a confined command asks for.

use std::collections::{BTreeMap, HashSet};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use helve_config::settings::SandboxNetwork;
use helve_http::guard;
use helve_http::proxy::{self, Warden};
use helve_process::ProxySocket;
use helve_protocol::{
    Answer, Destination, Event, PermissionChange, PermissionMode, PermissionUpdate,
};
use helve_protocol::{Question, RuleBehavior, ToolUse};
use helve_tool_api::{Agent, lock};
use serde_json::json;
use tokio::task::JoinSet;

use super::Domains;

const MAX_CONNECTIONS: usize = 256;
const MAX_REFUSALS: usize = 20;

/// The hosts that the user has allowed for the session. Its lock also keeps to one question at a time.
pub(super) type Approved = Arc<tokio::sync::Mutex<HashSet<String>>>;

/// Serves one command.
pub(super) struct Gatekeeper {
    pub(super) agent: Agent,
    pub(super) settings: SandboxNetwork,
    pub(super) approved: Approved,
    pub(super) refused: Mutex<BTreeMap<String, String>>,
}

impl Gatekeeper {
    /// Dropping this ends its connections, and withdraws any question.
    pub(super) async fn attend(self: Arc<Self>, door: ProxySocket) {
        let mut connections = JoinSet::new();
        while let Ok(client) = door.accept().await {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MAX_CONNECTIONS {
                connections.join_next().await;
            }
            let this = self.clone();
            connections.spawn(async move {
                proxy::serve(client, this.as_ref(), &this.agent.config().env).await
            });
        }
    }

    pub(super) fn refused(&self) -> std::sync::MutexGuard<'_, BTreeMap<String, String>> {
        lock(&self.refused)
    }

    /// A name is looked up only once it is allowed, since a look-up itself carries data out.
    async fn decide(&self, name: &str, port: u16) -> Result<Vec<SocketAddr>, String> {
        let domains = Domains::of(&self.agent);
        let is_local = name == "localhost"
            || guard::literal_address(name).is_some_and(|it| !guard::is_public(it));
        let opens_private = domains.opens_private(name) || is_local && domains.names(name);
        if let Some(why) = domains.bar(name) {
            return Err(why.to_owned());
        } else if is_local && !opens_private {
            return Err(
                "it is a private address that sandbox.network.allowedDomains does not name"
                    .to_owned(),
            );
        } else if !domains.allows(name) {
            self.ask(name, port).await?;
        }
        let mut addresses = guard::resolve(name, port).await.unwrap_or_default();
        if !opens_private {
            let unnamed = addresses
                .iter()
                .map(SocketAddr::ip)
                .filter(|ip| !domains.names(&ip.to_string()));
            guard::require_public(name, unnamed).map_err(|error| error.to_string())?;
        }
        addresses.retain(|address| domains.denies(&address.ip().to_string()).is_none());
        Ok(addresses)
    }

    async fn ask(&self, name: &str, port: u16) -> Result<(), String> {
        const UNLISTED: &str = "it is not in sandbox.network.allowedDomains";
        if self.settings.strict_allowlist || self.agent.policy().mode() == PermissionMode::DontAsk {
            return Err(UNLISTED.to_owned());
        }
        let mut approved = self.approved.lock().await;
        if approved.contains(name) {
            return Ok(());
        } else if let Some(why) = self.refused().get(name) {
            return Err(why.clone());
        }
        let call = ToolUse::new(
            "SandboxNetworkAccess",
            json!({ "host": name, "port": port }),
        );
        let reason = format!("A command in the sandbox wants to connect to {name}.");
        let rules = vec![format!("WebFetch(domain:{name})").as_str().into()];
        let change = PermissionChange::AddRules {
            rules,
            behavior: RuleBehavior::Allow,
        };
        let suggestions = vec![PermissionUpdate {
            change,
            destination: Destination::LocalSettings,
        }];
        match self
            .agent
            .ask(Question {
                suggestions,
                ..Question::new(call, name.to_owned(), reason)
            })
            .await
        {
            Some(Answer::Allow {
                updated_permissions,
                ..
            }) => {
                for update in updated_permissions {
                    if let Err(error) = self.agent.permissions().update(update).await {
                        self.agent.emit(Event::warning(error.to_string()));
                    }
                }
                approved.insert(name.to_owned());
                Ok(())
            }
            Some(Answer::Deny { .. }) => {
                let why = "the user declined it".to_owned();
                self.refused().insert(name.to_owned(), why.clone());
                Err(why)
            }
            None => Err(format!("{UNLISTED}, and nobody can be asked")),
        }
    }
}

impl Warden for Gatekeeper {
    async fn admit(&self, name: &str, port: u16) -> Result<Vec<SocketAddr>, String> {
        self.decide(name, port).await.inspect_err(|why| {
            let mut refused = self.refused();
            if refused.len() < MAX_REFUSALS {
                refused.insert(name.to_owned(), why.clone());
            }
        })
    }

    fn delegate(&self, is_socks: bool) -> Option<u16> {
        if is_socks {
            self.settings.socks_proxy_port
        } else {
            self.settings.http_proxy_port
        }
    }
}
