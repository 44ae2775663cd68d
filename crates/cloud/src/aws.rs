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

use crate::whole_story;

const RENEW_BEFORE: Duration = Duration::from_secs(300);

pub(crate) struct Signer {
    region: String,
    profile: Option<String>,
    credentials: Mutex<Option<Credentials>>,
}

impl Signer {
    /// The SDK reads the process's variables, so those that settings may change are handed to it.
    pub(crate) fn new(region: String, env: &Env) -> Self {
        let token = env.get("AWS_SESSION_TOKEN").map(str::to_owned);
        let keys = env
            .get("AWS_ACCESS_KEY_ID")
            .zip(env.get("AWS_SECRET_ACCESS_KEY"));
        let given = keys.map(|(id, secret)| {
            Credentials::new(id.trim(), secret.trim(), token, None, "variables")
        });
        Self {
            region,
            profile: env.get("AWS_PROFILE").map(str::to_owned),
            credentials: given.into(),
        }
    }

    /// The headers that sign a POST of `body`.
    pub(crate) async fn sign(
        &self,
        url: &Url,
        body: &[u8],
    ) -> Result<Vec<(&'static str, String)>, String> {
        let identity = self.credentials().await?.into();
        let builder = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("bedrock");
        let parameters = builder
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build();
        let parameters = parameters.map_err(|error| whole_story(&error))?.into();
        let request = SignableRequest::new(
            "POST",
            url.as_str(),
            std::iter::empty(),
            SignableBody::Bytes(body),
        );
        let signed = request
            .and_then(|request| sign(request, &parameters))
            .map_err(|error| whole_story(&error))?;
        let (headers, _) = signed.into_parts().0.into_parts();
        Ok(headers
            .iter()
            .map(|header| (header.name(), header.value().to_owned()))
            .collect())
    }

    async fn credentials(&self) -> Result<Credentials, String> {
        let mut cached = self.credentials.lock().await;
        let is_fresh = |it: &&Credentials| {
            it.expiry()
                .is_none_or(|expiry| expiry > SystemTime::now() + RENEW_BEFORE)
        };
        if let Some(credentials) = cached.as_ref().filter(is_fresh) {
            return Ok(credentials.clone());
        }
        let mut chain = DefaultCredentialsChain::builder().region(Region::new(self.region.clone()));
        if let Some(profile) = &self.profile {
            chain = chain.profile_name(profile);
        }
        let found = Box::pin(chain.build()).await.provide_credentials().await;
        Ok(cached
            .insert(found.map_err(|error| {
                format!("there are no AWS credentials: {}", whole_story(&error))
            })?)
            .clone())
    }
}
