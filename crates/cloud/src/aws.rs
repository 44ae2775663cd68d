//! Signing requests for Bedrock.

use std::time::{Duration, SystemTime};

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use helve_protocol::Env;
use reqwest::Url;
use tokio::sync::Mutex;

use crate::CredentialError;

const RENEW_BEFORE: Duration = Duration::from_secs(300);

pub(crate) struct Signer {
    region: String,
    profile: Option<String>,
    credentials: Mutex<Option<Credentials>>,
}

impl Signer {
    /// The SDK reads the process's variables, so those that settings may change are handed to it.
    pub(crate) fn new(region: String, env: &Env) -> Self {
        Self {
            region,
            profile: env.get("AWS_PROFILE").map(str::to_owned),
            credentials: Mutex::new(access_keys(env)),
        }
    }

    /// The headers that sign a POST of `body`.
    pub(crate) async fn sign(
        &self,
        url: &Url,
        body: &[u8],
    ) -> Result<Vec<(&'static str, String)>, CredentialError> {
        let identity = self.credentials().await?.into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("bedrock")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()
            .map_err(CredentialError::unsigned)?;
        let body = SignableBody::Bytes(body);
        let request = SignableRequest::new("POST", url.as_str(), std::iter::empty(), body)
            .map_err(CredentialError::unsigned)?;
        let signed = sign(request, &parameters.into()).map_err(CredentialError::unsigned)?;
        let (instructions, _signature) = signed.into_parts();
        let (headers, _query) = instructions.into_parts();
        let pairs = headers.iter().map(|it| (it.name(), it.value().to_owned()));
        Ok(pairs.collect())
    }

    async fn credentials(&self) -> Result<Credentials, CredentialError> {
        let mut cached = self.credentials.lock().await;
        let soon = SystemTime::now() + RENEW_BEFORE;
        if let Some(credentials) = cached.as_ref()
            && credentials.expiry().is_none_or(|expiry| expiry > soon)
        {
            return Ok(credentials.clone());
        }
        let mut chain = DefaultCredentialsChain::builder().region(Region::new(self.region.clone()));
        if let Some(profile) = &self.profile {
            chain = chain.profile_name(profile);
        }
        let found = Box::pin(chain.build()).await.provide_credentials().await;
        let credentials = found.map_err(|error| CredentialError::missing("AWS", error))?;
        *cached = Some(credentials.clone());
        Ok(credentials)
    }
}

fn access_keys(env: &Env) -> Option<Credentials> {
    let id = env.get("AWS_ACCESS_KEY_ID")?.trim();
    let secret = env.get("AWS_SECRET_ACCESS_KEY")?.trim();
    let token = env.get("AWS_SESSION_TOKEN").map(str::to_owned);
    Some(Credentials::new(id, secret, token, None, "variables"))
}
