//! A provider as it is set up: its address, key and headers.

use std::sync::Arc;

use helve_cloud::Cloud;
use helve_http::{client_builder, root_cause};
use helve_protocol::Env;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use crate::key::{Key, Scheme};
use crate::{Api, KeyHelper, ProviderConfig, SetupError};

pub(crate) const ANTHROPIC: &str = "anthropic";
pub(crate) const RESPONSES: &str = "openai-responses";

pub(crate) struct Endpoint {
    pub provider: String,
    pub api: Api,
    pub url: Url,
    /// The base address without the parts that can hold credentials.
    pub address: String,
    /// The variable or setting that chooses the address.
    pub address_source: String,
    /// Whether the user chose the address, so that the maker's own models may not be there.
    pub is_gateway: bool,
    pub key: Option<Key>,
    /// It takes the place of Anthropic, with addresses and credentials of its own.
    pub cloud: Option<Cloud>,
    /// The variable or setting that could supply a key.
    pub key_wanted_in: String,
    pub headers: HeaderMap,
    pub extra_body: Map<String, Value>,
    pub env: Env,
    http: OnceCell<reqwest::Client>,
}

pub(crate) struct BuiltIn {
    pub name: &'static str,
    address: &'static str,
    address_variable: Option<&'static str>,
    key_variable: &'static str,
}

#[rustfmt::skip]
pub(crate) const BUILT_IN: &[BuiltIn] = &[
    BuiltIn { name: ANTHROPIC,    key_variable: "ANTHROPIC_API_KEY",  address: "https://api.anthropic.com", address_variable: Some("ANTHROPIC_BASE_URL") },
    BuiltIn { name: "openai",     key_variable: "OPENAI_API_KEY",     address: "https://api.openai.com/v1", address_variable: Some("OPENAI_BASE_URL") },
    BuiltIn { name: RESPONSES,    key_variable: "OPENAI_API_KEY",     address: "https://api.openai.com/v1", address_variable: Some("OPENAI_BASE_URL") },
    BuiltIn { name: "openrouter", key_variable: "OPENROUTER_API_KEY", address: "https://openrouter.ai/api/v1", address_variable: None },
    BuiltIn { name: "gemini",     key_variable: "GEMINI_API_KEY",     address: "https://generativelanguage.googleapis.com/v1beta/openai", address_variable: None },
    BuiltIn { name: "ollama",     key_variable: "OLLAMA_API_KEY",     address: "http://127.0.0.1:11434/v1", address_variable: None },
    BuiltIn { name: "llamacpp",   key_variable: "LLAMA_API_KEY",      address: "http://127.0.0.1:9931/v1", address_variable: None },
    BuiltIn { name: "vllm",       key_variable: "VLLM_API_KEY",       address: "http://127.0.0.1:8000/v1", address_variable: None },
];

impl BuiltIn {
    fn is_hosted(&self) -> bool {
        self.address.starts_with("https:")
    }
}

impl Endpoint {
    /// Settings win over variables, so a key written beside an address goes only to that address.
    pub(crate) fn new(
        provider: &str,
        config: &ProviderConfig,
        env: &Env,
        helper: Option<&Arc<dyn KeyHelper>>,
    ) -> Result<Self, SetupError> {
        let built_in = BUILT_IN.iter().find(|built_in| built_in.name == provider);
        let is_anthropic = provider == ANTHROPIC;
        let api = config.api.unwrap_or(match provider {
            ANTHROPIC => Api::Anthropic,
            RESPONSES => Api::Responses,
            _ => Api::OpenAi,
        });
        let cloud = if is_anthropic {
            Cloud::from_env(env).map_err(SetupError::Cloud)?
        } else {
            None
        };
        let setting = |key: &str| format!("providers.{provider}.{key}");

        let variable = built_in.and_then(|built_in| built_in.address_variable);
        let (chosen, address_source) = match (&cloud, &config.base_url, variable) {
            (Some(cloud), ..) => (Some(cloud.base.as_str()), cloud.address_variable.to_owned()),
            (_, None, Some(variable)) => (env.get(variable), variable.to_owned()),
            (_, url, _) => (url.as_ref().map(|url| url.0.as_str()), setting("baseUrl")),
        };
        let usual = built_in.map(|built_in| built_in.address);
        let base = chosen
            .or(usual)
            .and_then(|text| Url::parse(text.trim()).ok());
        let base = base
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| {
                SetupError::invalid(
                    &address_source,
                    "must be an address that starts with http:// or https://",
                )
            })?;
        let address = format!(
            "{}{}",
            base.origin().ascii_serialization(),
            base.path().trim_end_matches('/')
        );
        let is_gateway = usual != Some(&address);

        let key_variable = config
            .api_key_env
            .as_deref()
            .or(built_in.map(|built_in| built_in.key_variable));
        let scheme = match api {
            Api::OpenAi | Api::Responses => Scheme::Bearer,
            Api::Anthropic if is_anthropic => Scheme::ApiKey,
            Api::Anthropic => Scheme::Both,
        };
        let key = match (&config.api_key, &config.api_key_env) {
            // A gateway in front of a cloud may want a token. The key for Anthropic is never sent to one.
            _ if cloud.is_some() => Key::variable(env, "ANTHROPIC_AUTH_TOKEN", Scheme::Bearer)
                .filter(|_| {
                    cloud
                        .as_ref()
                        .is_some_and(|cloud| cloud.credential_source() == "none")
                }),
            (Some(key), _) => Key::fixed(&setting("apiKey"), &key.0, scheme),
            (None, None) if is_anthropic => {
                Key::variable(env, "ANTHROPIC_AUTH_TOKEN", Scheme::Bearer)
                    .or_else(|| Key::variable(env, "ANTHROPIC_API_KEY", scheme))
                    .or_else(|| helper.map(|helper| Key::helper(env, helper.clone())))
            }
            (None, _) => key_variable.and_then(|name| Key::variable(env, name, scheme)),
        };
        let key_wanted_in = key_variable.map_or_else(|| setting("apiKey"), str::to_owned);
        let needs_key =
            config.api_key_env.is_some() || !is_gateway && built_in.is_some_and(BuiltIn::is_hosted);
        if key.is_none() && needs_key && cloud.is_none() {
            return Err(SetupError::NoKey {
                provider: provider.to_owned(),
                variable: key_wanted_in,
            });
        }

        let mut headers = HeaderMap::new();
        let mut extra_body = Map::new();
        if is_anthropic {
            headers = custom_headers(env)?;
            extra_body = extra_body_of(env)?;
        }
        for (name, value) in &config.headers {
            add_header(&mut headers, name, &value.0).ok_or_else(|| {
                SetupError::invalid(
                    &setting("headers"),
                    "holds a name or value that HTTP does not allow",
                )
            })?;
        }
        extra_body.extend(config.extra_body.clone());

        let is_local_server = built_in.is_some_and(|built_in| !built_in.is_hosted());
        Ok(Self {
            provider: provider.to_owned(),
            api,
            url: request_url(base, api, is_local_server),
            address,
            address_source,
            is_gateway,
            key,
            cloud,
            key_wanted_in,
            headers,
            extra_body,
            env: env.clone(),
            http: OnceCell::new(),
        })
    }

    /// Built on first use, and shared by every conversation so that connections are too.
    pub(crate) async fn http(&self) -> Result<&reqwest::Client, String> {
        let build = || async {
            let builder =
                client_builder(&self.url, &self.env).map_err(|error| error.to_string())?;
            builder
                .build()
                .map_err(|error| format!("TLS could not be set up: {}", root_cause(&error)))
        };
        self.http.get_or_try_init(build).await
    }

    /// What a server's words must not repeat, besides the key.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        let headers = self
            .headers
            .values()
            .filter_map(|value| value.to_str().ok());
        let query = self.url.query().unwrap_or_default().split('&');
        // The last word leaves out a scheme such as `Bearer`. Short values are flags, not credentials.
        let values = headers.filter_map(|value| value.rsplit(' ').next());
        let values = values.chain(query.filter_map(|pair| Some(pair.split_once('=')?.1)));
        values
            .filter(|value| value.len() >= 12)
            .chain(self.url.password())
    }
}

/// People give a base address with or without `/v1`, or paste the whole one.
fn request_url(mut base: Url, api: Api, is_local_server: bool) -> Url {
    let path = base.path().trim_end_matches('/');
    let path = match api {
        Api::Anthropic => {
            format!(
                "{}/v1/messages",
                path.trim_end_matches("/messages").trim_end_matches("/v1")
            )
        }
        Api::OpenAi if path.is_empty() && is_local_server => "/v1/chat/completions".to_owned(),
        Api::Responses => format!("{}/responses", path.trim_end_matches("/responses")),
        Api::OpenAi => format!(
            "{}/chat/completions",
            path.trim_end_matches("/chat/completions")
        ),
    };
    base.set_path(&path);
    base
}

fn custom_headers(env: &Env) -> Result<HeaderMap, SetupError> {
    const NAME: &str = "ANTHROPIC_CUSTOM_HEADERS";
    let mut headers = HeaderMap::new();
    for line in env
        .get(NAME)
        .unwrap_or_default()
        .lines()
        .filter(|line| !line.trim().is_empty())
    {
        line.split_once(':')
            .and_then(|(name, value)| add_header(&mut headers, name, value))
            .ok_or_else(|| SetupError::invalid(NAME, "must be lines of the form `Name: value`"))?;
    }
    Ok(headers)
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Option<()> {
    let mut value = HeaderValue::from_str(value.trim()).ok()?;
    value.set_sensitive(true);
    headers
        .try_insert(HeaderName::try_from(name.trim()).ok()?, value)
        .ok()
        .map(drop)
}

fn extra_body_of(env: &Env) -> Result<Map<String, Value>, SetupError> {
    const NAME: &str = "CLAUDE_CODE_EXTRA_BODY";
    env.get(NAME).map_or_else(
        || Ok(Map::new()),
        |json| {
            serde_json::from_str(json)
                .map_err(|_| SetupError::invalid(NAME, "must be a JSON object"))
        },
    )
}
