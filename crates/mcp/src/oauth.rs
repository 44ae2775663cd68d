//! Signing in to a remote server. The SDK runs the protocol, and this keeps the tokens and meets
//! the browser.

use std::error::Error;
use std::io;
use std::time::Duration;

use helve_config::{Places, edit_settings, read_json};
use helve_protocol::{AbsPath, Event};
use helve_tool_api::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, CredentialStore, OAuthClientConfig,
    OAuthState, StoredCredentials,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::server::Server;
use crate::{McpError, browser};

const FORMAT_VERSION: u32 = 1;
const SIGN_IN_LIMIT: Duration = Duration::from_mins(5);
/// Browsers open spare connections, and say nothing on them.
const REQUEST_LINE_LIMIT: Duration = Duration::from_secs(2);
const MAX_REQUEST_LINE_BYTES: u64 = 64 << 10;
const CALLBACK_RESPONSE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\n\
    connection: close\r\n\r\nYou can go back to helve now.";

/// A private file for each address, so that no token goes to another server of the same name.
#[derive(Clone)]
struct TokenStore {
    file: AbsPath,
    places: Places,
}

impl TokenStore {
    fn of(server: &Server) -> Self {
        let places = server.agent.workspace().places.clone();
        let hash = xxhash_rust::xxh3::xxh3_128(server.definition.entry.url.as_bytes());
        Self {
            file: places.state_dir.join(format!("mcp-auth/{hash:032x}.json")),
            places,
        }
    }

    fn get(&self, key: &str) -> Value {
        match read_json(&self.file, &self.places) {
            Ok(json) => json.unwrap_or_default()[key].clone(),
            Err(error) => {
                tracing::warn!("a stored sign-in is not used: {error}");
                Value::Null
            }
        }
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
impl CredentialStore for TokenStore {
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

/// `None` if the user has not signed in, or if that sign-in cannot be used.
pub(crate) async fn signed_in(server: &Server) -> Option<AuthorizationManager> {
    restore(server).await.unwrap_or_else(|error| {
        server
            .log
            .failure("its sign-in is not used", &error.to_string());
        None
    })
}

async fn restore(server: &Server) -> Result<Option<AuthorizationManager>, AuthError> {
    // First, since the manager asks the server about itself.
    if TokenStore::of(server).load().await?.is_none() {
        return Ok(None);
    }
    let mut manager = manager(server).await?;
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    // The store has the client's id, and never its secret.
    let entry = &server.definition.entry;
    if let Some(id) = &entry.oauth.client_id
        && let Some(secret) = &entry.oauth.client_secret
    {
        let client = OAuthClientConfig::new(id, &entry.url).with_client_secret(secret);
        manager.configure_client(client)?;
    }
    Ok(Some(manager))
}

/// The challenge names the scopes that the next sign-in must ask for.
pub(crate) async fn remember_challenge(server: &Server, challenge: &str) {
    if let Err(error) = TokenStore::of(server)
        .set("challenge", challenge.into())
        .await
    {
        tracing::warn!("the next sign-in may ask for too few scopes: {error}");
    }
}

pub(crate) async fn sign_out(server: &Server) -> Result<(), McpError> {
    let cleared = TokenStore::of(server).clear().await;
    cleared.map_err(|error| McpError::SignOutFailed(error.into()))
}

pub(crate) async fn sign_in(server: &Server) -> Result<(), McpError> {
    let name = server.name().to_owned();
    if server.definition.entry.url.is_empty() {
        return Err(McpError::HasNoSignIn { name });
    }
    let outcome = authorize_in_browser(server).await;
    outcome.map_err(|cause| McpError::SignInFailed { name, cause })
}

async fn authorize_in_browser(server: &Server) -> Result<(), Box<dyn Error + Send + Sync>> {
    let port = server.definition.entry.oauth.callback_port;
    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    let origin = format!("http://localhost:{}", listener.local_addr()?.port());

    let request = authorization_request(server, &origin);
    let mut state = OAuthState::Unauthorized(manager(server).await?);
    state.start_authorization(request).await?;
    let page = state.get_authorization_url().await?;
    let invitation = format!("Sign in to {} at:\n{page}", server.name());
    server.agent.emit(Event::info(invitation));
    browser::open(&page, server.agent.workspace());

    let callback = tokio::time::timeout(SIGN_IN_LIMIT, wait_for_callback(&listener));
    let path = callback.await.map_err(io::Error::from)??;
    state
        .handle_callback_url(&format!("{origin}{path}"))
        .await?;
    Ok(())
}

fn authorization_request(server: &Server, origin: &str) -> AuthorizationRequest {
    let oauth = server.definition.entry.oauth.clone();
    let mut request = AuthorizationRequest::new(format!("{origin}/callback"))
        .with_client_name("helve")
        .with_initial_scope_selection();
    request.client_id = oauth.client_id;
    request.client_secret = oauth.client_secret;
    request.client_metadata_url = oauth.client_metadata_url;
    request.scopes = scope_list(&oauth.scopes);

    let store = TokenStore::of(server);
    if let Value::String(challenge) = store.get("challenge")
        && !challenge.is_empty()
    {
        // A step up must keep the scopes that were granted before.
        if let Some(missing) = missing_scopes(&challenge) {
            let granted = &store.get("credentials")["granted_scopes"];
            request.scopes.extend(scope_list(granted));
            request.scopes.extend(scope_list(&missing.into()));
            request.scopes.sort();
            request.scopes.dedup();
        }
        request.challenge = Some(challenge);
    }
    request
}

/// The scopes that a challenge names, if it says that the token has too few.
fn missing_scopes(challenge: &str) -> Option<&str> {
    if !challenge.contains("insufficient_scope") {
        return None;
    }
    let (_, rest) = challenge.split_once("scope=\"")?;
    rest.split('"').next()
}

async fn manager(server: &Server) -> Result<AuthorizationManager, AuthError> {
    let mut manager = AuthorizationManager::new(&server.definition.entry.url).await?;
    manager.set_credential_store(TokenStore::of(server));
    Ok(manager)
}

/// `scopes` is a list, or one text with spaces.
fn scope_list(scopes: &Value) -> Vec<String> {
    let texts = match scopes {
        Value::Array(list) => list.as_slice(),
        one => std::slice::from_ref(one),
    };
    texts
        .iter()
        .filter_map(Value::as_str)
        .flat_map(str::split_whitespace)
        .map(str::to_owned)
        .collect()
}

/// The path and query that the browser comes back with.
async fn wait_for_callback(listener: &TcpListener) -> io::Result<String> {
    loop {
        let (mut stream, _) = listener.accept().await?;
        if let Some(path) = requested_path(&mut stream).await
            && path.starts_with("/callback?")
        {
            if let Err(error) = stream.write_all(CALLBACK_RESPONSE.as_bytes()).await {
                tracing::debug!("the browser did not wait for its answer: {error}");
            }
            return Ok(path);
        }
    }
}

/// `None` if no request comes.
async fn requested_path(stream: &mut TcpStream) -> Option<String> {
    let mut line = String::new();
    let mut reader = BufReader::new(stream.take(MAX_REQUEST_LINE_BYTES));
    let reading = tokio::time::timeout(REQUEST_LINE_LIMIT, reader.read_line(&mut line));
    reading.await.ok()?.ok()?;
    Some(line.split(' ').nth(1)?.to_owned())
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
