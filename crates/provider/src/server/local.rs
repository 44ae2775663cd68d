//! llama.cpp and LM Studio. The window that counts is the one that a model was loaded with, which
//! each gives outside its OpenAI-compatible API.

use serde::Deserialize;

use super::{Statement, list, window_of};
use crate::FactOverrides;
use crate::endpoint::Endpoint;
use crate::exchange::query;
use crate::failure::Failure;

/// LM Studio loads a model at its first request, with a window that it does not state beforehand.
/// This is the smallest that it has used by default.
const LM_STUDIO_FIRST_WINDOW: u64 = 4096;

#[derive(Deserialize)]
struct LlamaProperties {
    default_generation_settings: LlamaSettings,
    modalities: Option<Capabilities>,
}

#[derive(Deserialize)]
struct LlamaSettings {
    n_ctx: u64,
}

#[derive(Deserialize)]
struct Capabilities {
    vision: Option<bool>,
}

#[derive(Deserialize)]
struct StudioList {
    models: Vec<StudioModel>,
}

#[derive(Deserialize)]
struct StudioModel {
    key: String,
    r#type: Option<String>,
    #[serde(default)]
    loaded_instances: Vec<StudioInstance>,
    capabilities: Option<Capabilities>,
}

#[derive(Deserialize)]
struct StudioInstance {
    id: String,
    config: StudioConfig,
}

#[derive(Deserialize)]
struct StudioConfig {
    context_length: Option<u64>,
}

pub(super) async fn llama_cpp(endpoint: &Endpoint, id: &str) -> Result<Statement, Failure> {
    let mut url = endpoint.root_url("/props");
    // A server with several models needs this, and one with a single model ignores it.
    url.query_pairs_mut().append_pair("model", id);
    let properties: LlamaProperties = query(endpoint, url, None).await?;
    let facts = FactOverrides {
        vision: properties.modalities.and_then(|it| it.vision),
        ..window_of(Some(properties.default_generation_settings.n_ctx))
    };
    Ok(facts.into())
}

pub(super) async fn llama_cpp_list(
    endpoint: &Endpoint,
) -> Result<Vec<(String, FactOverrides)>, Failure> {
    let mut models = list::fetch(endpoint).await?;
    // With several models, asking for one's window would load it.
    if let [(id, facts)] = models.as_mut_slice() {
        match llama_cpp(endpoint, id).await {
            Ok(statement) => *facts = statement.facts,
            Err(failure) => tracing::debug!("llama.cpp gave no window: {}", failure.cause()),
        }
    }
    Ok(models)
}

pub(super) async fn lm_studio(endpoint: &Endpoint, id: &str) -> Result<Statement, Failure> {
    let models = lm_studio_models(endpoint).await?;
    let Some(model) = models.iter().find(|model| model.answers_to(id)) else {
        return Ok(Statement::default());
    };
    let mut facts = model.facts(id);
    let is_provisional = facts.context_window.is_none();
    facts.context_window.get_or_insert(LM_STUDIO_FIRST_WINDOW);
    Ok(Statement {
        is_provisional,
        ..facts.into()
    })
}

/// Loaded models come first.
pub(super) async fn lm_studio_list(
    endpoint: &Endpoint,
) -> Result<Vec<(String, FactOverrides)>, Failure> {
    let mut models = lm_studio_models(endpoint).await?;
    models.retain(|model| model.r#type.as_deref() != Some("embedding"));
    models.sort_by_key(|model| model.loaded_instances.is_empty());
    let entry = |model: &StudioModel| (model.key.clone(), model.facts(&model.key));
    Ok(models.iter().map(entry).collect())
}

pub(super) async fn is_lm_studio(endpoint: &Endpoint) -> bool {
    lm_studio_models(endpoint).await.is_ok()
}

async fn lm_studio_models(endpoint: &Endpoint) -> Result<Vec<StudioModel>, Failure> {
    let list: StudioList = query(endpoint, endpoint.root_url("/api/v1/models"), None).await?;
    Ok(list.models)
}

impl StudioModel {
    fn answers_to(&self, id: &str) -> bool {
        self.key == id || self.loaded_instances.iter().any(|it| it.id == id)
    }

    /// One model can be loaded several times, under ids of its own.
    fn facts(&self, id: &str) -> FactOverrides {
        let named = self.loaded_instances.iter().find(|it| it.id == id);
        let instance = named.or(self.loaded_instances.first());
        FactOverrides {
            vision: self.capabilities.as_ref().and_then(|it| it.vision),
            ..window_of(instance.and_then(|it| it.config.context_length))
        }
    }
}
