//! How a request proves whose it is.

use std::error::Error;

use helve_protocol::Env;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use crate::{aws, azure, google};

pub(crate) enum Credentials {
    /// A gateway adds them.
    None,
    Bearer {
        variable: &'static str,
        token: String,
    },
    Key {
        variable: &'static str,
        key: String,
    },
    Aws(aws::Signer),
    Google(google::Tokens),
    Azure(azure::Tokens),
}

#[derive(Debug, thiserror::Error)]
pub enum CredentialError {
    #[error("there are no {cloud} credentials: {causes}")]
    Missing { cloud: &'static str, causes: String },
    #[error("the request could not be signed: {causes}")]
    Unsigned { causes: String },
    #[error("the credential has a control character in it")]
    Unsendable,
}

impl Credentials {
    pub(crate) fn bearer(env: &Env, variable: &'static str) -> Option<Self> {
        let token = env.get(variable)?.trim().to_owned();
        Some(Self::Bearer { variable, token })
    }

    pub(crate) fn key(env: &Env, variable: &'static str) -> Option<Self> {
        let key = env.get(variable)?.trim().to_owned();
        Some(Self::Key { variable, key })
    }

    pub(crate) fn source(&self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Bearer { variable, .. } | Self::Key { variable, .. } => Some(variable),
            Self::Aws(_) => Some("the AWS credential chain"),
            Self::Google(_) => Some("Google's application default credentials"),
            Self::Azure(_) => Some("Microsoft Entra ID"),
        }
    }

    /// Returns the secret that was sent.
    pub(crate) async fn authorise(
        &self,
        url: &Url,
        headers: &mut HeaderMap,
        body: &[&[u8]],
    ) -> Result<Option<String>, CredentialError> {
        let token = match self {
            Self::None => return Ok(None),
            Self::Key { key, .. } => {
                add_header(headers, "x-api-key", key)?;
                add_header(headers, "api-key", key)?;
                return Ok(Some(key.clone()));
            }
            Self::Aws(signer) => {
                let mut session_token = None;
                for (name, value) in signer.sign(url, &body.concat()).await? {
                    add_header(headers, name, &value)?;
                    if name.ends_with("token") {
                        session_token = Some(value);
                    }
                }
                return Ok(session_token);
            }
            Self::Bearer { token, .. } => token.clone(),
            Self::Google(tokens) => tokens.get().await?,
            Self::Azure(tokens) => tokens.get().await?,
        };
        add_header(headers, "authorization", &format!("Bearer {token}"))?;
        Ok(Some(token))
    }
}

impl CredentialError {
    pub(crate) fn missing(cloud: &'static str, error: impl Error + 'static) -> Self {
        let causes = all_causes(&error);
        Self::Missing { cloud, causes }
    }

    pub(crate) fn unsigned(error: impl Error + 'static) -> Self {
        let causes = all_causes(&error);
        Self::Unsigned { causes }
    }
}

fn add_header(
    headers: &mut HeaderMap,
    name: &'static str,
    value: &str,
) -> Result<(), CredentialError> {
    let mut value = HeaderValue::from_str(value).map_err(|_| CredentialError::Unsendable)?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

/// The SDKs' outer errors say little, and their inner ones lack context.
fn all_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |&error| error.source());
    let causes: Vec<_> = causes.map(ToString::to_string).collect();
    causes.join(": ")
}
