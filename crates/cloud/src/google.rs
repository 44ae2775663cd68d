//! Tokens from Google, for Vertex AI.

use std::sync::Arc;

use gcp_auth::{CustomServiceAccount, TokenProvider};
use helve_protocol::Env;
use tokio::sync::OnceCell;

use crate::CredentialError;

const SCOPE: &[&str] = &["https://www.googleapis.com/auth/cloud-platform"];

pub(crate) struct Tokens {
    key_file: Option<String>,
    /// It keeps each token until that expires.
    provider: OnceCell<Arc<dyn TokenProvider>>,
}

impl Tokens {
    pub(crate) fn new(env: &Env) -> Self {
        Self {
            key_file: env.get("GOOGLE_APPLICATION_CREDENTIALS").map(str::to_owned),
            provider: OnceCell::new(),
        }
    }

    pub(crate) async fn get(&self) -> Result<String, CredentialError> {
        let fetched = self.fetch().await;
        fetched.map_err(|error| CredentialError::missing("Google", error))
    }

    async fn fetch(&self) -> Result<String, gcp_auth::Error> {
        let provider = self.provider.get_or_try_init(|| self.find()).await?;
        let token = provider.token(SCOPE).await?;
        Ok(token.as_str().to_owned())
    }

    async fn find(&self) -> Result<Arc<dyn TokenProvider>, gcp_auth::Error> {
        match &self.key_file {
            Some(file) => Ok(Arc::new(CustomServiceAccount::from_file(file)?)),
            None => gcp_auth::provider().await,
        }
    }
}
