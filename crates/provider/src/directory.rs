//! What there is to choose from: the providers, and the models of each.

use crate::catalog::{self, KnownProvider};
use crate::endpoint::ANTHROPIC;
use crate::facts::layered;
use crate::key::Key;
use crate::{FactOverrides, Model, Models, Price, ProviderError, Secret, SetupError, server};

#[derive(Clone, Debug)]
pub struct ProviderInfo {
    /// What stands before the slash in a model's name.
    pub name: String,
    pub title: String,
    /// The address in force, or the usual one if it is not set up.
    pub address: String,
    /// The whole address, if a variable chooses it.
    pub address_in_variable: Option<Secret>,
    pub key_variable: Option<String>,
    /// The variable or setting that supplies its key.
    pub key_source: Option<String>,
    /// Ollama and its like, which need no key but may not be running.
    pub is_local: bool,
    /// The catalog has its models, so its server need not be asked for them.
    pub is_catalogued: bool,
    /// False for a cloud, which has no list, and where `apiKeyHelper` would have to run.
    pub can_be_asked: bool,
    /// Why it cannot be asked, which is most often that it has no key.
    pub problem: Option<SetupError>,
}

#[derive(Clone, Debug)]
pub struct ListedModel {
    /// As `--model` takes it.
    pub name: String,
    pub context_window: Option<u64>,
    pub price: Option<Price>,
}

impl Models {
    /// The user's own providers, then the catalog's.
    pub fn providers(&self) -> Vec<ProviderInfo> {
        let mut providers = Vec::new();
        for name in self.provider_names() {
            let known = KnownProvider::named(&name);
            let is_second_name = known.as_ref().is_some_and(|it| it.models_of.is_some());
            if !is_second_name || self.settings().providers.contains_key(&name) {
                providers.push(self.describe_provider(name, known));
            }
        }
        providers
    }

    /// The catalog's models at `provider`, the suggested one first. Nothing is sent.
    pub fn listed_at(&self, provider: &str) -> Vec<ListedModel> {
        let models = catalog::models_of(provider).map(|(id, facts)| (id.to_owned(), facts));
        self.offer(provider, models)
    }

    /// The models that `provider`'s server says it has, the suggested one first.
    pub async fn served_at(&self, provider: &str) -> Result<Vec<ListedModel>, ProviderError> {
        let endpoint = self.endpoint(provider)?;
        let served = server::list(&endpoint)
            .await
            .map_err(|failure| ProviderError::of_listing(&endpoint, &failure))?;
        let with_listed_facts = |(id, stated): (String, FactOverrides)| {
            let listed = catalog::facts(endpoint.catalog_name(), &id);
            let listed = FactOverrides {
                context_window: listed.as_ref().map(|facts| facts.context_window),
                price: listed.and_then(|facts| facts.price),
                ..FactOverrides::default()
            };
            (id, layered(stated, listed))
        };
        Ok(self.offer(provider, served.into_iter().map(with_listed_facts)))
    }

    /// The catalog's name for the local server that answers at `provider`'s address, if one does.
    pub async fn identify(&self, provider: &str) -> Option<&'static str> {
        let endpoint = self.endpoint(provider).ok()?;
        server::identify(&endpoint).await
    }

    pub(crate) fn provider_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.settings().providers.keys().cloned().collect();
        names.retain(|name| KnownProvider::names().all(|known| known != name));
        names.extend(KnownProvider::names().map(str::to_owned));
        names
    }

    fn describe_provider(&self, name: String, known: Option<KnownProvider>) -> ProviderInfo {
        let mut info = ProviderInfo {
            title: name.clone(),
            name,
            address: String::new(),
            key_variable: None,
            key_source: None,
            address_in_variable: None,
            is_local: false,
            is_catalogued: false,
            can_be_asked: false,
            problem: None,
        };
        if let Some(known) = known {
            info.is_local = known.is_local();
            info.title = known.title;
            info.address = known.address;
            info.key_variable = Some(known.key_variable);
        }
        match self.endpoint(&info.name) {
            Ok(endpoint) => {
                info.address = endpoint.address.clone();
                info.address_in_variable = endpoint
                    .is_address_in_variable
                    .then(|| Secret(endpoint.base.to_string()));
                info.key_source = endpoint.key_source().map(str::to_owned);
                info.can_be_asked = endpoint.cloud.is_none()
                    && !endpoint.key.as_ref().is_some_and(Key::is_from_helper);
                info.is_catalogued = !endpoint.is_gateway
                    && endpoint.server_kind().is_none()
                    && catalog::models_of(endpoint.catalog_name()).next().is_some();
            }
            Err(problem) => info.problem = Some(problem),
        }
        info
    }

    fn offer(
        &self,
        provider: &str,
        models: impl Iterator<Item = (String, FactOverrides)>,
    ) -> Vec<ListedModel> {
        let suggested = KnownProvider::named(provider).and_then(|known| known.suggested);
        let mut models: Vec<_> = models.collect();
        models.sort_by_key(|(id, _)| Some(id) != suggested.as_ref());
        let listed = models.into_iter().map(|(id, facts)| ListedModel {
            name: full_name(provider, &id),
            context_window: facts.context_window,
            price: facts.price,
        });
        listed.filter(|model| self.allows(&model.name)).collect()
    }
}

impl ProviderInfo {
    /// The name of the model that this provider knows by `id`.
    pub fn model_name(&self, id: &str) -> String {
        full_name(&self.name, id)
    }
}

impl ListedModel {
    pub(crate) fn of(model: &Model) -> Self {
        let facts = model.facts();
        Self {
            name: model.name().to_owned(),
            context_window: model
                .resolved
                .has_known_window
                .then_some(facts.context_window),
            price: facts.price,
        }
    }

    /// Its window and price, as far as they are known.
    pub fn summary(&self) -> String {
        let mut parts = Vec::new();
        if let Some(window) = self.context_window {
            parts.push(format!("{}k context", window / 1000));
        }
        if let Some(Price { input, output, .. }) = self.price {
            parts.push(format!("${input} in, ${output} out"));
        }
        parts.join(" · ")
    }
}

/// Claude's models go by their ids alone.
pub(crate) fn full_name(provider: &str, id: &str) -> String {
    if provider == ANTHROPIC {
        id.to_owned()
    } else {
        format!("{provider}/{id}")
    }
}
