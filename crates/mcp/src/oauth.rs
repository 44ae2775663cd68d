//! Signing in to a remote server. The SDK runs the protocol; this keeps the tokens and meets the browser.

use std::io;
use std::time::Duration;

use helve_config::{Places, edit_settings, read_json};
use helve_process::{Kind, Launch};
use helve_protocol::{AbsPath, Event};
use helve_tool_api::{Agent, async_trait};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, CredentialStore,
};
use rmcp::transport::auth::{OAuthClientConfig, OAuthState, StoredCredentials};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use crate::server::Server;

const FORMAT_VERSION: u32 = 1;
const PATIENCE: Duration = Duration::from_secs(300);
const PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nYou can go back to helve now.";

/// A private file for each address, so that a token never goes to another server of the same name.
#[derive(Clone)]
struct Vault {
    file: AbsPath,
    places: Places,
}

impl Vault {
    fn of(server: &Server) -> Self {
        let places = server.agent.workspace().places.clone();
        let hash = xxhash_rust::xxh3::xxh3_128(server.definition.entry.url.as_bytes());
        Self {
            file: places.state_dir.join(format!("mcp-auth/{hash:032x}.json")),
            places,
        }
    }

    fn get(&self, key: &str) -> Value {
        read_json(&self.file, &self.places)
            .ok()
            .flatten()
            .unwrap_or_default()[key]
            .clone()
    }

    async fn set(&self, key: &'static str, value: Value) -> Result<(), AuthError> {
        let Self { file, places } = self.clone();
        let saving = tokio::task::spawn_blocking(move || {
            edit_settings(&file, &places, |json| {
                json.insert("version".to_owned(), FORMAT_VERSION.into());
                json.insert(key.to_owned(), value);
            })
        });
        let message = match saving.await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        Err(AuthError::InternalError(message))
    }
}

#[async_trait]
impl CredentialStore for Vault {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(serde_json::from_value(self.get("credentials")).ok())
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.set("credentials", json!(credentials)).await
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.set("credentials", Value::Null).await
    }
}

/// `None` if the user has not signed in.
pub(crate) async fn signed_in(server: &Server) -> Option<AuthorizationManager> {
    let (vault, oauth) = (Vault::of(server), &server.definition.entry.oauth);
    vault.load().await.ok()??;
    let mut manager = manager(server).await.ok()?;
    manager
        .initialize_from_store()
        .await
        .ok()
        .filter(|&is_restored| is_restored)?;
    if let Some((id, secret)) = oauth.client_id.as_ref().zip(oauth.client_secret.as_ref()) {
        manager
            .configure_client(
                OAuthClientConfig::new(id, &server.definition.entry.url).with_client_secret(secret),
            )
            .ok()?;
    }
    Some(manager)
}

/// The challenge names the scopes that the next sign-in must ask for.
pub(crate) async fn remember_challenge(server: &Server, challenge: &str) {
    if let Err(error) = Vault::of(server).set("challenge", challenge.into()).await {
        tracing::warn!("the next sign-in may ask for too few scopes: {error}");
    }
}

pub(crate) async fn sign_out(server: &Server) -> Result<(), String> {
    Vault::of(server)
        .set("credentials", Value::Null)
        .await
        .map_err(|error| error.to_string())
}

pub(crate) async fn sign_in(server: &Server) -> Result<(), String> {
    let (entry, vault, host) = (&server.definition.entry, Vault::of(server), &server.agent);
    if entry.url.is_empty() {
        return Err(format!(
            "{} runs on this machine, and has no sign-in.",
            server.name()
        ));
    }
    let failed =
        |error: &dyn std::error::Error| format!("The sign-in to {} failed: {error}", server.name());
    let listener = TcpListener::bind(("127.0.0.1", entry.oauth.callback_port))
        .await
        .map_err(|error| failed(&error))?;
    let origin = format!(
        "http://localhost:{}",
        listener
            .local_addr()
            .map_err(|error| failed(&error))?
            .port()
    );

    let mut request = AuthorizationRequest::new(format!("{origin}/callback"))
        .with_client_name("helve")
        .with_initial_scope_selection();
    let oauth = entry.oauth.clone();
    (request.client_id, request.client_secret) = (oauth.client_id, oauth.client_secret);
    request.client_metadata_url = oauth.client_metadata_url;
    request.challenge = vault
        .get("challenge")
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned);
    request.scopes = words(&oauth.scopes);
    // A step up must keep the scopes that were granted before.
    let wanted = request
        .challenge
        .as_deref()
        .and_then(|it| it.split_once("scope=\"")?.1.split('"').next());
    if let Some(wanted) = wanted.filter(|_| {
        request
            .challenge
            .iter()
            .any(|it| it.contains("insufficient_scope"))
    }) {
        request.scopes.extend(
            words(&vault.get("credentials")["granted_scopes"])
                .into_iter()
                .chain(words(&wanted.into())),
        );
        request.scopes.sort();
        request.scopes.dedup();
    }

    let mut state =
        OAuthState::Unauthorized(manager(server).await.map_err(|error| failed(&error))?);
    state
        .start_authorization(request)
        .await
        .map_err(|error| failed(&error))?;
    let page = state
        .get_authorization_url()
        .await
        .map_err(|error| failed(&error))?;
    host.emit(Event::info(format!(
        "Sign in to {} at:\n{page}",
        server.name()
    )));
    open_browser(&page, host);
    let path = tokio::time::timeout(PATIENCE, wait_for_callback(&listener))
        .await
        .map_err(io::Error::from)
        .flatten();
    let path = path.map_err(|error| failed(&error))?;
    state
        .handle_callback_url(&format!("{origin}{path}"))
        .await
        .map_err(|error| failed(&error))
}

/// Only web pages are opened, since the address is the server's to choose.
pub(crate) fn open_browser(page: &str, host: &Agent) {
    let Some(page) = Url::parse(page)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
    else {
        return;
    };
    let workspace = host.workspace();
    let opener = workspace
        .env
        .get("BROWSER")
        .unwrap_or(if cfg!(target_os = "macos") {
            "open"
        } else {
            "xdg-open"
        });
    // In the background of a shell, so that the browser is not ended along with helve.
    let script = format!("nohup {opener} \"$1\" >/dev/null 2>&1 &");
    let launch = Launch::sh(
        Kind::Helper,
        &script,
        &workspace.places.home,
        &workspace.env,
    )
    .args(["sh", page.as_str()]);
    if let Ok(child) = workspace.supervisor.spawn(launch) {
        tokio::spawn(child.capture(PATIENCE, 0));
    }
}

async fn manager(server: &Server) -> Result<AuthorizationManager, AuthError> {
    let mut manager = AuthorizationManager::new(&server.definition.entry.url).await?;
    manager.set_credential_store(Vault::of(server));
    Ok(manager)
}

fn words(scopes: &Value) -> Vec<String> {
    let texts = scopes
        .as_array()
        .map_or(std::slice::from_ref(scopes), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str);
    texts
        .flat_map(str::split_whitespace)
        .map(str::to_owned)
        .collect()
}

/// The path and query that the browser comes back with. Browsers also connect and say nothing.
async fn wait_for_callback(listener: &TcpListener) -> io::Result<String> {
    loop {
        let (mut stream, _) = listener.accept().await?;
        let mut line = String::new();
        let mut reader = BufReader::new((&mut stream).take(64 * 1024));
        let _ = tokio::time::timeout(Duration::from_secs(2), reader.read_line(&mut line)).await;
        if let Some(path) = line
            .split(' ')
            .nth(1)
            .filter(|path| path.starts_with("/callback?"))
        {
            let _ = stream.write_all(PAGE.as_bytes()).await;
            return Ok(path.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The SDK decides this shape, so an upgrade of it could sign everyone out.
    #[test]
    fn a_sign_in_that_format_1_stored_is_read_whole() {
        let file: Value =
            serde_json::from_str(include_str!("../../helve/tests/stored/1/mcp-auth.json")).unwrap();
        let credentials: StoredCredentials =
            serde_json::from_value(file["credentials"].clone()).unwrap();
        assert!(credentials.token_response.is_some());
        for (key, stored) in file["credentials"].as_object().unwrap() {
            assert_eq!(json!(credentials)[key], *stored);
        }
    }
}
