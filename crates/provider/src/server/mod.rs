//! What a server says of its own models. That outranks the catalog, and settings outrank both.

mod list;
mod local;
mod ollama;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::FutureExt;

use crate::catalog::ServerKind;
use crate::endpoint::Endpoint;
use crate::failure::{Failure, Fault};
use crate::{Api, FactOverrides, ModelFacts};

/// A server that is up but gives no answer costs a wait each time, so it is soon left in peace.
const MAX_FAILED_ASKS: u32 = 3;

/// One model's facts, from all of their sources.
pub(crate) struct Knowledge {
    listed: ModelFacts,
    chosen: FactOverrides,
    state: Mutex<State>,
    /// Held while the server is asked, so that parallel agents share one answer.
    asking: tokio::sync::Mutex<()>,
}

struct State {
    facts: Arc<ModelFacts>,
    api: Option<Api>,
    is_settled: bool,
    failed_asks: u32,
}

/// A server's word on one model.
#[derive(Default)]
struct Statement {
    facts: FactOverrides,
    /// The window past which the server would cut in silence, whatever settings say.
    largest_window: Option<u64>,
    /// The API to use in place of the provider's usual one.
    api: Option<Api>,
    /// The model is not loaded yet, so its window is a guess until the next request.
    is_provisional: bool,
}

impl Knowledge {
    /// `listed` is from the catalog, and `chosen` from the user.
    pub(crate) fn new(listed: ModelFacts, chosen: FactOverrides) -> Self {
        let mut facts = listed.clone();
        facts.apply(&chosen);
        let state = State {
            facts: Arc::new(facts),
            api: None,
            is_settled: false,
            failed_asks: 0,
        };
        Self {
            listed,
            chosen,
            state: Mutex::new(state),
            asking: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn facts(&self) -> Arc<ModelFacts> {
        self.state().facts.clone()
    }

    pub(crate) fn api(&self) -> Option<Api> {
        self.state().api
    }

    pub(crate) fn doubt(&self) {
        self.state().is_settled = false;
    }

    /// Returns whether the facts changed. A failure is only logged: the request that follows will
    /// meet it too, and report it.
    pub(crate) async fn ask(&self, endpoint: &Endpoint, id: &str) -> bool {
        let before = self.facts();
        let _turn = self.asking.lock().await;
        if !self.state().is_settled {
            match describe(endpoint, id).boxed().await {
                Ok(statement) => self.accept(statement),
                Err(failure) => {
                    tracing::debug!(id, "the server gave no facts: {}", failure.cause());
                    self.note_failure(endpoint, failure.fault);
                }
            }
        }
        before != self.facts()
    }

    fn accept(&self, statement: Statement) {
        let mut facts = self.listed.clone();
        facts.apply(&statement.facts);
        facts.apply(&self.chosen);
        if let Some(largest) = statement.largest_window {
            facts.context_window = facts.context_window.min(largest);
        }
        let mut state = self.state();
        state.facts = Arc::new(facts);
        state.api = statement.api;
        state.is_settled = !statement.is_provisional;
    }

    fn note_failure(&self, endpoint: &Endpoint, fault: Fault) {
        if endpoint.server_kind() == Some(ServerKind::Ollama) {
            // Ollama is asked for the window that helve assumes, so that must be a modest one.
            self.accept(ollama::guess());
        }
        let mut state = self.state();
        match fault {
            // The user may yet start the server or fetch the model, and asking costs no wait.
            Fault::Unreachable | Fault::NoSuchModel => {}
            Fault::Stalled | Fault::Overloaded | Fault::Server | Fault::Broken => {
                state.failed_asks += 1;
                state.is_settled = state.failed_asks >= MAX_FAILED_ASKS;
            }
            _ => state.is_settled = true,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The ids of a server's models that can hold a conversation, with what its list says of each.
pub(crate) async fn list(endpoint: &Endpoint) -> Result<Vec<(String, FactOverrides)>, Failure> {
    if endpoint.cloud.is_some() {
        return Err(Failure::new(Fault::Setup, "a cloud has no list of models"));
    }
    let own_list = match endpoint.server_kind() {
        Some(ServerKind::Ollama) => ollama::list(endpoint).await,
        Some(ServerKind::LmStudio) => local::lm_studio_list(endpoint).await,
        Some(ServerKind::LlamaCpp) => return local::llama_cpp_list(endpoint).await,
        Some(ServerKind::List) | None => return list::fetch(endpoint).await,
    };
    match own_list {
        Err(failure) if failure.fault == Fault::WrongAddress => list::fetch(endpoint).await,
        other => other,
    }
}

/// The catalog's name for the local server at `endpoint`, if it is one.
pub(crate) async fn identify(endpoint: &Endpoint) -> Option<&'static str> {
    let (is_ollama, is_lm_studio, owner) = tokio::join!(
        ollama::answers(endpoint),
        local::is_lm_studio(endpoint),
        list::owner(endpoint),
    );
    match owner.as_deref() {
        _ if is_ollama => Some("ollama"),
        _ if is_lm_studio => Some("lmstudio"),
        Some("llamacpp") => Some("llamacpp"),
        Some("vllm") => Some("vllm"),
        _ => None,
    }
}

async fn describe(endpoint: &Endpoint, id: &str) -> Result<Statement, Failure> {
    match endpoint.server_kind() {
        _ if endpoint.cloud.is_some() => Ok(Statement::default()),
        Some(ServerKind::Ollama) => ollama::describe(endpoint, id).await,
        Some(ServerKind::LmStudio) => local::lm_studio(endpoint, id).await,
        Some(ServerKind::LlamaCpp) => local::llama_cpp(endpoint, id).await,
        _ if endpoint.is_gateway => describe_at_any_server(endpoint, id).await,
        Some(ServerKind::List) => list::describe(endpoint, id).await,
        None => Ok(Statement::default()),
    }
}

/// At an address that the user chose, the server may be any of those that helve knows.
async fn describe_at_any_server(endpoint: &Endpoint, id: &str) -> Result<Statement, Failure> {
    let listed = list::describe(endpoint, id).await?;
    if listed.facts.context_window.is_some() {
        return Ok(listed);
    }
    let (is_ollama, llama_cpp, lm_studio) = tokio::join!(
        ollama::answers(endpoint),
        local::llama_cpp(endpoint, id),
        local::lm_studio(endpoint, id),
    );
    if is_ollama {
        return ollama::describe(endpoint, id).await;
    }
    let mut statements = [llama_cpp, lm_studio].into_iter().flatten();
    let with_window = statements.find(|it| it.facts.context_window.is_some());
    Ok(with_window.unwrap_or(listed))
}

impl From<FactOverrides> for Statement {
    fn from(facts: FactOverrides) -> Self {
        Self {
            facts,
            ..Self::default()
        }
    }
}

fn window_of(tokens: Option<u64>) -> FactOverrides {
    FactOverrides {
        context_window: tokens,
        ..FactOverrides::default()
    }
}
