use std::sync::Arc;
use std::time::{Duration, SystemTime};

use azure_core::credentials::{AccessToken, TokenCredential};
use azure_identity::{ClientSecretCredential, DeveloperToolsCredential, ManagedIdentityCredential};
use helve_protocol::Env;
use tokio::sync::Mutex;

use crate::whole_story;

const SCOPE: &[&str] = &["https://cognitiveservices.azure.com/.default"];
const RENEW_BEFORE: Duration = Duration::from_secs(300);
/// Off Azure, nothing answers for a managed identity.
const IDENTITY_PATIENCE: Duration = Duration::from_secs(5);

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

    pub(crate) async fn get(&self) -> Result<String, String> {
        let mut last = self.last.lock().await;
        let token = match last
            .take()
            .filter(|token| token.expires_on > SystemTime::now() + RENEW_BEFORE)
        {
            Some(token) => token,
            None => self.fetch().await.map_err(|error| {
                format!("there are no Azure credentials: {}", whole_story(&error))
            })?,
        };
        Ok(last.insert(token).token.secret().to_owned())
    }

    /// A service principal, else the Azure CLI's sign-in, else a managed identity.
    async fn fetch(&self) -> azure_core::Result<AccessToken> {
        let token =
            async |credential: Arc<dyn TokenCredential>| credential.get_token(SCOPE, None).await;
        if let [Some(tenant), Some(id), Some(secret)] =
            ["AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"]
                .map(|name| self.env.get(name))
        {
            return token(ClientSecretCredential::new(
                tenant,
                id.to_owned(),
                secret.to_owned().into(),
                None,
            )?)
            .await;
        }
        let signed_in = token(DeveloperToolsCredential::new(None)?).await;
        if signed_in.is_ok() {
            return signed_in;
        }
        let managed = tokio::time::timeout(
            IDENTITY_PATIENCE,
            token(ManagedIdentityCredential::new(None)?),
        )
        .await;
        managed.ok().filter(Result::is_ok).unwrap_or(signed_in)
    }
}
