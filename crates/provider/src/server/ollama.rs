//! Ollama runs a model with the window that each request asks for, so here helve chooses one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::list::is_for_chat;
use super::{Statement, window_of};
use crate::endpoint::Endpoint;
use crate::exchange::query;
use crate::facts::COMMON_EFFORTS;
use crate::failure::{Failure, Fault};
use crate::{Api, FactOverrides};

/// Room for real work, whose cache still fits beside most models on a laptop.
const USUAL_WINDOW: u64 = 32_768;
/// What a model gets on most machines if the request cannot ask for more.
const OLLAMAS_OWN_WINDOW: u64 = 4096;

#[derive(Serialize)]
struct ShowRequest<'a> {
    model: &'a str,
}

#[derive(Deserialize)]
struct Shown {
    #[serde(default)]
    model_info: Option<Map<String, Value>>,
    capabilities: Option<Vec<String>>,
    /// The Modelfile's parameters, one to a line.
    #[serde(default)]
    parameters: String,
}

#[derive(Deserialize)]
struct Entries {
    models: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    /// Only for a model that is loaded.
    context_length: Option<u64>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

pub(super) async fn answers(endpoint: &Endpoint) -> bool {
    let answer = query::<Version>(endpoint, endpoint.root_url("/api/version"), None).await;
    answer.is_ok_and(|answer| answer.version.starts_with(|c: char| c.is_ascii_digit()))
}

pub(super) async fn list(endpoint: &Endpoint) -> Result<Vec<(String, FactOverrides)>, Failure> {
    let mut models = Vec::new();
    for entry in entries(endpoint, "/api/tags").await? {
        if is_for_chat(&entry.name) {
            models.push((untagged(&entry.name).to_owned(), FactOverrides::default()));
        }
    }
    Ok(models)
}

/// For as long as the server has not said.
pub(super) fn guess() -> Statement {
    Statement {
        is_provisional: true,
        ..window_of(Some(USUAL_WINDOW)).into()
    }
}

pub(super) async fn describe(endpoint: &Endpoint, id: &str) -> Result<Statement, Failure> {
    let body = serde_json::to_vec(&ShowRequest { model: id })?;
    let (shown, loaded) = tokio::join!(
        query::<Shown>(endpoint, endpoint.root_url("/api/show"), Some(body)),
        loaded_window(endpoint, id),
    );
    let for_server = endpoint.env.parse("OLLAMA_CONTEXT_LENGTH");
    let shown = match shown {
        // A proxy in front of it passes on only the OpenAI-compatible API.
        Err(failure) if failure.fault == Fault::WrongAddress && !endpoint.is_api_chosen => {
            return Ok(Statement {
                api: Some(Api::OpenAi),
                ..window_of(for_server.or(Some(OLLAMAS_OWN_WINDOW))).into()
            });
        }
        other => other?,
    };
    let trained = shown.trained_window();
    let stated = shown.modelfile_window().or(for_server);
    if endpoint.is_api_chosen && endpoint.api != Api::Ollama {
        // The other APIs cannot ask for a window, so the server's own choice counts.
        return Ok(Statement {
            facts: shown.facts(loaded.or(stated).unwrap_or(OLLAMAS_OWN_WINDOW)),
            largest_window: loaded.or(trained),
            api: None,
            is_provisional: loaded.is_none(),
        });
    }
    // A model that is loaded with more evidently fits, and asking for less would load it again.
    let usual = USUAL_WINDOW.max(loaded.unwrap_or(0));
    let in_requests = endpoint.extra_body.get("options");
    let in_requests = in_requests.and_then(|options| options["num_ctx"].as_u64());
    Ok(Statement {
        facts: shown.facts(in_requests.or(stated).unwrap_or(usual)),
        largest_window: in_requests.into_iter().chain(trained).min(),
        api: Some(Api::Ollama),
        is_provisional: false,
    })
}

async fn loaded_window(endpoint: &Endpoint, id: &str) -> Option<u64> {
    let loaded = entries(endpoint, "/api/ps")
        .await
        .inspect_err(|failure| tracing::debug!("no list of loaded models: {}", failure.cause()))
        .ok()?;
    let is_it = |entry: &&Entry| untagged(&entry.name).eq_ignore_ascii_case(untagged(id));
    let window = loaded.iter().find(is_it)?.context_length;
    window.filter(|&tokens| tokens > 0)
}

async fn entries(endpoint: &Endpoint, path: &str) -> Result<Vec<Entry>, Failure> {
    let entries: Entries = query(endpoint, endpoint.root_url(path), None).await?;
    Ok(entries.models.unwrap_or_default())
}

fn untagged(name: &str) -> &str {
    name.trim_end_matches(":latest")
}

impl Shown {
    /// Ollama lowers a request's window to this without a word.
    fn trained_window(&self) -> Option<u64> {
        let info = self.model_info.as_ref()?;
        let architecture = info.get("general.architecture")?.as_str()?;
        let window = info.get(&format!("{architecture}.context_length"))?;
        window.as_u64().filter(|&tokens| tokens > 0)
    }

    /// Many published models state Ollama's default or less, which is no choice of their user's.
    fn modelfile_window(&self) -> Option<u64> {
        let mut lines = self.parameters.lines();
        let value = lines.find_map(|line| line.trim().strip_prefix("num_ctx"))?;
        let window = value.trim().parse().ok()?;
        (window > OLLAMAS_OWN_WINDOW).then_some(window)
    }

    fn facts(&self, window: u64) -> FactOverrides {
        let can = |what: &str| Some(self.capabilities.as_ref()?.iter().any(|it| it == what));
        FactOverrides {
            vision: can("vision"),
            efforts: can("thinking").map(|thinks| match thinks {
                true => COMMON_EFFORTS.to_vec(),
                false => Vec::new(),
            }),
            ..window_of(Some(window))
        }
    }
}
