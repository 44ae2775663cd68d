//! Tokens from Microsoft Entra ID, for Foundry.

use std::time::{Duration, SystemTime};

use azure_core::credentials::{AccessToken, TokenCredential};
use azure_identity::{ClientSecretCredential, DeveloperToolsCredential, ManagedIdentityCredential};
use helve_protocol::Env;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::CredentialError;

const SCOPE: &[&str] = &["https://cognitiveservices.azure.com/.default"];
const RENEW_BEFORE: Duration = Duration::from_secs(300);
/// Off Azure, nothing answers for a managed identity.
const IDENTITY_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Tokens {
    env: Env,
    last: Mutex<Option<AccessToken>>,
}

impl Tokens {
    pub(crate) fn new(env: &Env) -> Self {
        Self {
            env: env.clone(),
            last: Mutex::default(),
        }
    }

    pub(crate) async fn get(&self) -> Result<String, CredentialError> {
        let mut last = self.last.lock().await;
        if let Some(token) = last.as_ref()
            && token.expires_on > SystemTime::now() + RENEW_BEFORE
        {
            return Ok(token.token.secret().to_owned());
        }
        let fetched = self.fetch().await;
        let token = fetched.map_err(|error| CredentialError::missing("Azure", error))?;
        Ok(last.insert(token).token.secret().to_owned())
    }

    /// A service principal, else the Azure CLI's sign-in, else a managed identity.
    async fn fetch(&self) -> azure_core::Result<AccessToken> {
        if let Some(tenant) = self.env.get("AZURE_TENANT_ID")
            && let Some(id) = self.env.get("AZURE_CLIENT_ID")
            && let Some(secret) = self.env.get("AZURE_CLIENT_SECRET")
        {
            let secret = secret.to_owned().into();
            let principal = ClientSecretCredential::new(tenant, id.to_owned(), secret, None)?;
            return principal.get_token(SCOPE, None).await;
        }
        let sign_in = DeveloperToolsCredential::new(None)?;
        let sign_in_error = match sign_in.get_token(SCOPE, None).await {
            Ok(token) => return Ok(token),
            Err(error) => error,
        };
        let identity = ManagedIdentityCredential::new(None)?;
        match timeout(IDENTITY_TIMEOUT, identity.get_token(SCOPE, None)).await {
            Ok(Ok(token)) => return Ok(token),
            Ok(Err(error)) => tracing::debug!(%error, "there is no managed identity"),
            Err(_) => tracing::debug!("nothing answered for a managed identity"),
        }
        // Signing in is what the user can do about it.
        Err(sign_in_error)
    }
}
