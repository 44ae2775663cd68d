//! From the names that users give to models.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use helve_protocol::Env;

use crate::catalog::{self, ALIASES, BASIC_EFFORTS, DEFAULTS};
use crate::endpoint::{ANTHROPIC, BUILT_IN, Endpoint};
use crate::model::{LONG_CONTEXT_SUFFIX, Resolved};
use crate::{Api, KeyHelper, Model, ModelFacts, ProviderSettings, SetupError};

const LONG_CONTEXT: u64 = 1_000_000;

#[derive(Clone)]
pub struct Models {
    env: Env,
    settings: Arc<Mutex<Arc<ProviderSettings>>>,
    key_helper: Option<Arc<dyn KeyHelper>>,
    endpoints: Arc<Mutex<BTreeMap<String, Arc<Endpoint>>>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelChoice {
    pub name: String,
    pub description: String,
}

impl Models {
    pub fn new(
        env: Env,
        settings: ProviderSettings,
        key_helper: Option<Arc<dyn KeyHelper>>,
    ) -> Self {
        Self {
            env,
            settings: Arc::new(Mutex::new(Arc::new(settings))),
            key_helper,
            endpoints: Arc::default(),
        }
    }

    /// Later names resolve by `settings`. Models that are already in use stay as they are.
    pub fn reconfigure(&self, settings: ProviderSettings) {
        *self.settings.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(settings);
        self.endpoints
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clear();
    }

    fn settings(&self) -> Arc<ProviderSettings> {
        self.settings
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// `None` and `default` both mean the model that variables and settings choose.
    pub fn resolve(&self, name: Option<&str>) -> Result<Model, SetupError> {
        let settings = self.settings();
        let candidates = [
            name,
            self.env.get("ANTHROPIC_MODEL"),
            settings.model.as_deref(),
            self.env.get("ANTHROPIC_DEFAULT_MODEL"),
        ];
        let names_one = |name: &&str| !name.is_empty() && !name.eq_ignore_ascii_case("default");
        let Some(name) = candidates
            .into_iter()
            .flatten()
            .map(str::trim)
            .find(names_one)
        else {
            return self.unnamed();
        };
        let model = self.named(name)?;
        let allowed = self.is_allowed(&model) && self.is_allowed(model.for_planning());
        match &settings.available_models {
            Some(list) if !allowed => Err(SetupError::NotAllowed {
                name: name.into(),
                allowed: list.join(", "),
            }),
            _ => Ok(model),
        }
    }

    /// The model for side work. It is never at another provider than `main`, unless the user said so.
    pub fn small(&self, main: &Model) -> Model {
        let redirected = self.expand("haiku")
            != ALIASES
                .iter()
                .find(|a| a.name == "haiku")
                .map_or("", |a| a.id);
        let serves_haiku =
            main.provider().provider == ANTHROPIC && (redirected || main.name().contains("claude"));
        serves_haiku
            .then(|| self.resolve(Some("haiku")).ok())
            .flatten()
            .unwrap_or_else(|| main.clone())
    }

    /// The models of `--fallback-model`, or else of the setting, without those that `availableModels` bars.
    pub fn fallbacks(&self, flag: &[String]) -> Result<Vec<Model>, SetupError> {
        let settings = self.settings();
        let names = if flag.is_empty() {
            &settings.fallback_model
        } else {
            flag
        };
        let names = names
            .iter()
            .flat_map(|names| names.split(','))
            .filter(|name| !name.trim().is_empty());
        names
            .map(|name| self.resolve(Some(name)))
            .filter(|model| match model {
                Err(SetupError::NotAllowed { .. }) => false,
                // A Claude Code user's setting must not stop a run on another provider.
                Err(SetupError::NoKey { .. }) => !flag.is_empty(),
                _ => true,
            })
            .collect()
    }

    /// The names worth offering in a picker. Each of them resolves.
    pub fn choices(&self) -> Vec<ModelChoice> {
        let settings = self.settings();
        let aliases = ALIASES.iter().map(|alias| (alias.name, alias.purpose));
        let configured = settings
            .available_models
            .iter()
            .flatten()
            .chain(settings.models.keys());
        let others = configured
            .map(String::as_str)
            .filter(|name| name.contains('/') || name.contains("claude"));
        let names = [("default", "")].into_iter().chain(aliases);
        let names = names
            .chain([("opusplan", "opus while planning")])
            .chain(others.map(|name| (name, "")));
        let mut choices: Vec<ModelChoice> = Vec::new();
        for (name, purpose) in names {
            if let Ok(model) = self.resolve(Some(name))
                && choices.iter().all(|choice| choice.name != name)
            {
                choices.push(ModelChoice {
                    name: name.to_owned(),
                    description: describe(&model, purpose),
                });
            }
        }
        choices
    }

    fn unnamed(&self) -> Result<Model, SetupError> {
        let settings = self.settings();
        let allowed = settings
            .available_models
            .iter()
            .flatten()
            .map(String::as_str);
        for name in DEFAULTS
            .iter()
            .copied()
            .chain(allowed.filter(|name| *name != "default"))
        {
            match self.named(name) {
                Ok(model) if !self.is_allowed(&model) => {}
                // A gateway for Claude Code serves Claude. What any other one serves is anyone's guess.
                Ok(model)
                    if name.contains('/')
                        && DEFAULTS.contains(&name)
                        && model.provider().is_gateway => {}
                Err(SetupError::NoKey { .. }) => {}
                found => return found,
            }
        }
        Err(SetupError::NoModel)
    }

    fn named(&self, name: &str) -> Result<Model, SetupError> {
        let (name, long) = split_suffix(name);
        if name.eq_ignore_ascii_case("opusplan") {
            let planner = Some(Arc::new(self.model("opus", long)?));
            return Ok(Model {
                planner,
                ..self.model("sonnet", long)?
            });
        }
        self.model(name, long)
    }

    fn model(&self, name: &str, long: bool) -> Result<Model, SetupError> {
        let settings = self.settings();
        let (name, long_by_alias) = split_suffix(self.expand(name));
        let (endpoint, id) = self.locate(name)?;
        let mut name = match endpoint.provider.as_str() {
            ANTHROPIC => id.to_owned(),
            provider => format!("{provider}/{id}"),
        };
        let usual_id = || {
            endpoint
                .cloud
                .as_ref()
                .map_or(id.to_owned(), |cloud| cloud.model_id(id))
        };
        let wire_id = settings
            .model_overrides
            .get(&name)
            .cloned()
            .unwrap_or_else(usual_id);
        let (mut facts, chosen_output_limit) = self.facts(&endpoint, &name, id);
        if (long || long_by_alias) && facts.context_window < LONG_CONTEXT {
            facts.context_window = LONG_CONTEXT;
            name.push_str(LONG_CONTEXT_SUFFIX);
        }
        if let Some(window) = self.tokens("CLAUDE_CODE_MAX_CONTEXT_TOKENS") {
            facts.context_window = window;
        }
        let resolved = Resolved {
            name,
            id: wire_id,
            facts,
            chosen_output_limit,
            endpoint,
            settings,
        };
        Ok(Model {
            resolved: Arc::new(resolved),
            planner: None,
        })
    }

    /// The facts, and the output limit if the user chose one.
    fn facts(&self, endpoint: &Endpoint, name: &str, id: &str) -> (ModelFacts, Option<u64>) {
        let settings = self.settings();
        let asked = self.tokens("CLAUDE_CODE_MAX_OUTPUT_TOKENS");
        let mut facts = catalog::facts(&endpoint.provider, id).unwrap_or_else(|| {
            // Ollama cuts a conversation short without a word, so the guess for it is lower.
            let mut guess = catalog::unlisted(if endpoint.provider == "ollama" {
                32_768
            } else {
                128_000
            });
            guess.max_output_tokens = asked.unwrap_or(guess.max_output_tokens);
            if endpoint.api != Api::Anthropic {
                guess.efforts = BASIC_EFFORTS.into();
            }
            guess
        });
        let mut in_settings = None;
        for overrides in [id, name]
            .into_iter()
            .filter_map(|key| settings.models.get(key))
        {
            facts.apply(overrides);
            in_settings = overrides
                .max_output_tokens
                .filter(|&tokens| tokens > 0)
                .or(in_settings);
        }
        (facts, asked.or(in_settings))
    }

    /// Splits a name into its provider and the id there.
    fn locate<'a>(&self, name: &'a str) -> Result<(Arc<Endpoint>, &'a str), SetupError> {
        let settings = self.settings();
        let Some((prefix, id)) = name.split_once('/') else {
            return Ok((self.endpoint(ANTHROPIC)?, name));
        };
        let known = || {
            BUILT_IN
                .iter()
                .map(|p| p.name)
                .chain(settings.providers.keys().map(String::as_str))
        };
        let is_known = known().any(|provider| provider == prefix);
        // Gateways for Claude Code have ids of their own, such as `anthropic/claude-opus-5`.
        if (prefix == ANTHROPIC || !is_known)
            && let Some(gateway) = self
                .endpoint(ANTHROPIC)
                .ok()
                .filter(|endpoint| endpoint.is_gateway)
        {
            return Ok((gateway, name));
        }
        if !is_known {
            let known = known().collect::<std::collections::BTreeSet<_>>();
            let known = known.into_iter().collect::<Vec<_>>().join(", ");
            return Err(SetupError::UnknownProvider {
                name: prefix.to_owned(),
                known,
            });
        }
        if id.is_empty() {
            return Err(SetupError::invalid(
                name,
                "needs a model's name after the slash",
            ));
        }
        Ok((self.endpoint(prefix)?, id))
    }

    fn endpoint(&self, provider: &str) -> Result<Arc<Endpoint>, SetupError> {
        let settings = self.settings();
        let mut endpoints = self
            .endpoints
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(endpoint) = endpoints.get(provider) {
            return Ok(endpoint.clone());
        }
        let config = settings
            .providers
            .get(provider)
            .cloned()
            .unwrap_or_default();
        let endpoint = Arc::new(Endpoint::new(
            provider,
            &config,
            &self.env,
            self.key_helper.as_ref(),
        )?);
        endpoints.insert(provider.to_owned(), endpoint.clone());
        Ok(endpoint)
    }

    fn expand<'a>(&'a self, name: &'a str) -> &'a str {
        ALIASES
            .iter()
            .find(|alias| alias.name.eq_ignore_ascii_case(name))
            .map_or(name, |alias| {
                alias
                    .variables
                    .iter()
                    .find_map(|variable| self.env.get(variable))
                    .map_or(alias.id, str::trim)
            })
    }

    /// An alias in `availableModels` allows its whole family, and an id its dated snapshots.
    fn is_allowed(&self, model: &Model) -> bool {
        let settings = self.settings();
        let name = split_suffix(model.name()).0;
        let allows = |entry: &String| {
            let entry = split_suffix(entry.trim()).0;
            let id = split_suffix(self.expand(entry)).0;
            let is_family =
                id != entry && name.contains(&format!("claude-{}-", entry.to_ascii_lowercase()));
            is_family
                || name
                    .strip_prefix(id)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with("-20"))
        };
        settings
            .available_models
            .as_ref()
            .is_none_or(|list| list.iter().any(allows))
    }

    fn tokens(&self, variable: &str) -> Option<u64> {
        self.env.parse(variable).filter(|&tokens| tokens > 0)
    }
}

impl fmt::Debug for Models {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Models").finish_non_exhaustive()
    }
}

/// The name without `[1m]`, and whether it had it.
fn split_suffix(name: &str) -> (&str, bool) {
    let bare = name
        .strip_suffix(LONG_CONTEXT_SUFFIX)
        .or(name.strip_suffix("[1M]"));
    (bare.unwrap_or(name), bare.is_some())
}

fn describe(model: &Model, purpose: &str) -> String {
    let facts = model.facts();
    let window = format!("{}k context", facts.context_window / 1000);
    let price = facts.price.map_or("price unknown".to_owned(), |price| {
        format!(
            "${} in and ${} out per million tokens",
            price.input, price.output
        )
    });
    let parts = [model.name(), purpose, &window, &price];
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" · ")
}
