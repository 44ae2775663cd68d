//! A provider as it is set up: its address, key and headers.

use std::sync::Arc;

use helve_cloud::Cloud;
use helve_http::{client_builder, root_cause};
use helve_protocol::Env;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use crate::catalog::{KnownProvider, ServerKind};
use crate::directory::full_name;
use crate::failure::{Failure, Fault};
use crate::key::{Key, Scheme};
use crate::{Api, KeyHelper, ProviderConfig, SetupError, ollama};

pub(crate) const ANTHROPIC: &str = "anthropic";

pub(crate) struct Endpoint {
    pub provider: String,
    pub known: Option<KnownProvider>,
    pub api: Api,
    /// Settings name the API, so what the server turns out to be does not change it.
    pub is_api_chosen: bool,
    pub base: Url,
    /// The base address without the parts that can hold credentials.
    pub address: String,
    /// The variable or setting that chooses the address.
    pub address_source: String,
    pub is_address_in_variable: bool,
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

/// All that an endpoint is made from.
struct Sources<'a> {
    provider: &'a str,
    known: Option<&'a KnownProvider>,
    cloud: Option<&'a Cloud>,
    config: &'a ProviderConfig,
    env: &'a Env,
}

impl Endpoint {
    /// Settings win over variables, so a key written beside an address goes only to that address.
    pub(crate) fn new(
        provider: &str,
        config: &ProviderConfig,
        env: &Env,
        helper: Option<&Arc<dyn KeyHelper>>,
    ) -> Result<Self, SetupError> {
        let known = KnownProvider::named(provider);
        let cloud = if provider == ANTHROPIC {
            Cloud::from_env(env)?
        } else {
            None
        };
        let sources = Sources {
            provider,
            known: known.as_ref(),
            cloud: cloud.as_ref(),
            config,
            env,
        };

        let (base, address_source) = sources.base()?;
        let origin = base.origin().ascii_serialization();
        let address = format!("{origin}{}", base.path().trim_end_matches('/'));
        let is_gateway = known.as_ref().is_none_or(|it| it.address != address);
        let api = config.api.map(Api::from).unwrap_or(match &known {
            // Makers that speak both APIs give Anthropic's this path, in each of their regions.
            Some(known) if known.api == Api::Anthropic && address.contains("/anthropic") => {
                known.api
            }
            Some(known) if is_gateway => known.api_elsewhere.unwrap_or(known.api),
            Some(known) => known.api,
            None => Api::OpenAi,
        });

        let key = sources.key(api, helper);
        let key_wanted_in = match sources.key_variable() {
            Some(variable) => variable.to_owned(),
            None => sources.setting("apiKey"),
        };
        let is_hosted = !is_gateway && known.as_ref().is_some_and(|it| !it.is_local());
        if key.is_none() && cloud.is_none() && (is_hosted || config.api_key_env.is_some()) {
            return Err(SetupError::NoKey {
                provider: provider.to_owned(),
                variable: key_wanted_in,
            });
        }

        Ok(Self {
            headers: sources.headers()?,
            extra_body: sources.extra_body()?,
            is_address_in_variable: is_gateway
                && cloud.is_none()
                && sources.is_address_in_variable(),
            provider: provider.to_owned(),
            known,
            api,
            is_api_chosen: config.api.is_some(),
            base,
            address,
            address_source,
            is_gateway,
            key,
            cloud,
            key_wanted_in,
            env: env.clone(),
            http: OnceCell::new(),
        })
    }

    /// The name that users know a model here by.
    pub(crate) fn name_of(&self, id: &str) -> String {
        full_name(&self.provider, id)
    }

    /// The provider that the catalog lists this one's models under.
    pub(crate) fn catalog_name(&self) -> &str {
        let other = self.known.as_ref().and_then(|it| it.models_of.as_deref());
        other.unwrap_or(&self.provider)
    }

    pub(crate) fn server_kind(&self) -> Option<ServerKind> {
        match self.api {
            Api::Ollama => Some(ServerKind::Ollama),
            _ => self.known.as_ref()?.describes,
        }
    }

    pub(crate) fn key_source(&self) -> Option<&str> {
        match &self.key {
            Some(key) => Some(&key.source),
            None => self.cloud.as_ref()?.credential_source(),
        }
    }

    /// Where a request for a reply goes.
    pub(crate) fn request_url(&self, api: Api) -> Url {
        match api {
            Api::Anthropic => self.root_url("/v1/messages"),
            Api::OpenAi => self.api_url("/chat/completions"),
            Api::Responses => self.api_url("/responses"),
            Api::Ollama => self.root_url("/api/chat"),
        }
    }

    /// A path in the server's OpenAI-compatible API.
    pub(crate) fn api_url(&self, path: &str) -> Url {
        let is_local = self.known.as_ref().is_some_and(KnownProvider::is_local);
        if self.api == Api::Anthropic || (is_local && self.base_path().is_empty()) {
            return self.root_url(&format!("/v1{path}"));
        }
        self.with_path(&format!("{}{path}", self.base_path()))
    }

    /// A path that stands beside `/v1`, as those of a local server's own API do.
    pub(crate) fn root_url(&self, path: &str) -> Url {
        let mut root = self.base_path().trim_end_matches("/v1");
        if self.api == Api::Ollama {
            root = root.trim_end_matches("/api");
        }
        self.with_path(&format!("{root}{path}"))
    }

    /// Built on first use, and shared by every conversation so that connections are too.
    pub(crate) async fn http(&self) -> Result<&reqwest::Client, Failure> {
        let build = || async {
            let builder = client_builder(&self.base, &self.env)
                .map_err(|error| Failure::new(Fault::Setup, error.to_string()))?;
            builder.build().map_err(|error| {
                let words = format!("TLS could not be set up: {}", root_cause(&error));
                Failure::new(Fault::Setup, words)
            })
        };
        self.http.get_or_try_init(build).await
    }

    /// What a server's words must not repeat, besides the key.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        // The last word leaves out a scheme such as `Bearer`.
        let in_headers = self
            .headers
            .values()
            .filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let query = self.base.query().unwrap_or_default().split('&');
        let in_query = query.filter_map(|pair| Some(pair.split_once('=')?.1));
        // Short values are flags, not credentials.
        let long = in_headers.chain(in_query).filter(|it| it.len() >= 12);
        long.chain(self.base.password())
    }

    /// People give a base address with or without `/v1`, or paste a request's whole one.
    fn base_path(&self) -> &str {
        let path = self.base.path().trim_end_matches('/');
        ["/chat/completions", "/responses", "/messages", "/api/chat"]
            .into_iter()
            .find_map(|ending| path.strip_suffix(ending))
            .unwrap_or(path)
    }

    fn with_path(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(path);
        url
    }
}

impl Sources<'_> {
    /// The base address, and the variable or setting that chooses it.
    fn base(&self) -> Result<(Url, String), SetupError> {
        if let Some(cloud) = self.cloud {
            return Ok((cloud.base.clone(), cloud.address_variable.to_owned()));
        }
        let usual = self.known.map(|known| known.address.clone());
        let variable = self.known.and_then(|it| it.address_variable.as_deref());
        let (text, source) = match (&self.config.base_url, variable) {
            (Some(url), _) => (Some(url.0.clone()), self.setting("baseUrl")),
            (None, None) => (usual, self.setting("baseUrl")),
            (None, Some(variable)) => {
                let given = self.env.get(variable).map(|text| match variable {
                    ollama::HOST_VARIABLE => ollama::address_of_host(text),
                    _ => text.to_owned(),
                });
                (given.or(usual), variable.to_owned())
            }
        };
        match text.map(|text| Url::parse(text.trim())) {
            Some(Ok(url)) if matches!(url.scheme(), "http" | "https") => Ok((url, source)),
            _ => {
                let problem = "must be an address that starts with http:// or https://";
                Err(SetupError::invalid(&source, problem))
            }
        }
    }

    fn key(&self, api: Api, helper: Option<&Arc<dyn KeyHelper>>) -> Option<Key> {
        let auth_token = || Key::variable(self.env, "ANTHROPIC_AUTH_TOKEN", Scheme::Bearer);
        if let Some(cloud) = self.cloud {
            // A gateway in front of a cloud may want a token. Anthropic's key is never sent to one.
            return auth_token().filter(|_| cloud.credential_source().is_none());
        }
        let is_anthropic = self.provider == ANTHROPIC;
        let scheme = match api {
            Api::OpenAi | Api::Responses | Api::Ollama => Scheme::Bearer,
            Api::Anthropic if is_anthropic => Scheme::ApiKey,
            Api::Anthropic => Scheme::Both,
        };
        let has_usual_sources = is_anthropic && self.config.api_key_env.is_none();
        let in_variable = auth_token()
            .filter(|_| has_usual_sources)
            .or_else(|| Key::variable(self.env, self.key_variable()?, scheme));
        match &self.config.api_key {
            // The saved key was not given for the address that a variable now names.
            Some(_) if in_variable.is_some() && self.is_address_in_variable() => in_variable,
            Some(key) => Key::fixed(&self.setting("apiKey"), &key.0, scheme),
            None if has_usual_sources => {
                in_variable.or_else(|| Some(Key::helper(self.env, helper?.clone())))
            }
            None => in_variable,
        }
    }

    fn is_address_in_variable(&self) -> bool {
        let variable = self.known.and_then(|it| it.address_variable.as_deref());
        self.config.base_url.is_none() && variable.is_some_and(|name| self.env.get(name).is_some())
    }

    fn key_variable(&self) -> Option<&str> {
        let usual = self.known.map(|known| known.key_variable.as_str());
        self.config.api_key_env.as_deref().or(usual)
    }

    fn headers(&self) -> Result<HeaderMap, SetupError> {
        const VARIABLE: &str = "ANTHROPIC_CUSTOM_HEADERS";
        let mut headers = HeaderMap::new();
        let lines = self.for_anthropic(VARIABLE).unwrap_or_default().lines();
        for line in lines.filter(|line| !line.trim().is_empty()) {
            let pair = line.split_once(':');
            if !pair.is_some_and(|(name, value)| add_header(&mut headers, name, value)) {
                let problem = "must be lines of the form `Name: value`";
                return Err(SetupError::invalid(VARIABLE, problem));
            }
        }
        for (name, value) in &self.config.headers {
            if !add_header(&mut headers, name, &value.0) {
                let problem = "holds a name or value that HTTP does not allow";
                return Err(SetupError::invalid(&self.setting("headers"), problem));
            }
        }
        Ok(headers)
    }

    fn extra_body(&self) -> Result<Map<String, Value>, SetupError> {
        const VARIABLE: &str = "CLAUDE_CODE_EXTRA_BODY";
        let mut body = match self.for_anthropic(VARIABLE) {
            Some(json) => serde_json::from_str(json)
                .map_err(|_| SetupError::invalid(VARIABLE, "must be a JSON object"))?,
            None => Map::new(),
        };
        body.extend(self.config.extra_body.clone());
        Ok(body)
    }

    /// A variable that only Anthropic's provider heeds.
    fn for_anthropic(&self, variable: &str) -> Option<&str> {
        let value = self.env.get(variable);
        value.filter(|_| self.provider == ANTHROPIC)
    }

    fn setting(&self, key: &str) -> String {
        format!("providers.{}.{key}", self.provider)
    }
}

/// Returns whether HTTP allows it.
fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> bool {
    let Ok(name) = HeaderName::try_from(name.trim()) else {
        return false;
    };
    let Ok(mut value) = HeaderValue::from_str(value.trim()) else {
        return false;
    };
    value.set_sensitive(true);
    headers.try_insert(name, value).is_ok()
}
