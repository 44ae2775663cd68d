//! A session's side: the server in the settings, or the local one, or else the store itself.

use std::time::Duration;

use helve_config::settings::Endpoint;
use helve_tool_api::{Context, ToolError, blocking, clip};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::api::{Call, MAX_BODY_BYTES};

use crate::store::Store;

const TIME_LIMIT: Duration = Duration::from_secs(60);

pub(crate) struct Client<'a> {
    context: &'a Context,
    pub store: Store,
    /// Where calls go, and the address that links start with.
    server: Option<(Endpoint, String)>,
}

impl<'a> Client<'a> {
    pub(crate) async fn find(context: &'a Context) -> Result<Self, ToolError> {
        let store = Store::new(&context.workspace().places);
        let server = match context.config().settings().tools.serve.clone() {
            Some(endpoint) => Some((endpoint.clone(), endpoint.url)),
            None => {
                let store = store.clone();
                blocking(move || {
                    let Some(address) = store.running_server() else {
                        return Ok(None);
                    };
                    let url = address.local;
                    let token = Some(store.token().map_err(|error| error.1)?);
                    Ok(Some((Endpoint { url, token }, address.public)))
                })
                .await?
            }
        };
        Ok(Self {
            context,
            store,
            server,
        })
    }

    /// `None` with no server.
    pub(crate) fn link(&self, path: &str) -> Option<String> {
        self.server
            .as_ref()
            .map(|(_, base)| format!("{}/{path}", base.trim_end_matches('/')))
    }

    pub(crate) fn has_server(&self) -> bool {
        self.server.is_some()
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T, ToolError> {
        let answer = match &self.server {
            Some((server, _)) => {
                let api = Endpoint {
                    url: format!("{}/api", server.url.trim_end_matches('/')),
                    ..server.clone()
                };
                let body = serde_json::to_vec(&call).map_err(|error| error.to_string())?;
                serde_json::from_slice::<Value>(
                    &post(&api, "application/json", body, self.context).await?,
                )
                .and_then(serde_json::from_value)
            }
            None => {
                let store = self.store.clone();
                serde_json::from_value(
                    blocking(move || Ok(store.answer(call).map_err(|error| error.1)?)).await?,
                )
            }
        };
        Ok(answer.map_err(|error| format!("The answer is not that of `helve serve`: {error}"))?)
    }
}

/// Messages name only the host, since the rest of an address, such as an ntfy topic, may be a secret.
pub(crate) async fn post(
    to: &Endpoint,
    kind: &str,
    body: Vec<u8>,
    context: &Context,
) -> Result<Vec<u8>, ToolError> {
    let url = Url::parse(to.url.trim())
        .map_err(|error| format!("The `url` in the settings is no address: {error}"))?;
    let host = url.origin().ascii_serialization();
    let failed = |error: reqwest::Error| {
        format!(
            "{host} could not be reached: {}",
            helve_http::root_cause(&error)
        )
    };
    let client = helve_http::client_builder(&url, &context.workspace().env)
        .map_err(|error| error.to_string())?;
    let mut request = client
        .timeout(TIME_LIMIT)
        .build()
        .map_err(failed)?
        .post(url)
        .header("content-type", kind);
    if let Some(token) = &to.token {
        request = request.bearer_auth(token.trim());
    }
    let exchange = async {
        let mut response = request.body(body).send().await.map_err(failed)?;
        let mut answer = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            answer.extend(chunk);
            if answer.len() > 2 * MAX_BODY_BYTES {
                return Err(format!("{host} gave too long an answer."));
            }
        }
        match response.status() {
            status if status.is_success() => Ok(answer),
            status => Err(format!(
                "{host} answered {status}: {}",
                clip(&String::from_utf8_lossy(&answer), 500)
            )),
        }
    };
    Ok(context
        .cancel
        .run_until_cancelled(exchange)
        .await
        .ok_or("Interrupted.")??)
}
