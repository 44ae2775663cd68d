//! `GET /models`. OpenAI's has only ids, and other servers add facts under names of their own.

use serde_json::Value;

use super::Statement;
use crate::endpoint::Endpoint;
use crate::exchange::query;
use crate::failure::{Failure, Fault};
use crate::{Effort, FactOverrides, Price};

const WINDOW_FIELDS: &[&str] = &[
    "/max_model_len",      // vLLM
    "/context_length",     // OpenRouter, Together, Moonshot
    "/context_window",     // Groq, Vercel
    "/max_context_length", // Mistral
    "/max_input_tokens",   // Anthropic, LiteLLM
];
const OUTPUT_FIELDS: &[&str] = &[
    "/top_provider/max_completion_tokens",
    "/max_completion_tokens",
    "/max_output_tokens",
];
/// The lists have no field for a model's kind, but its id gives these away.
const NOT_FOR_CHAT: &[&str] = &["embed", "rerank", "whisper", "moderation", "dall-e"];

pub(super) async fn fetch(endpoint: &Endpoint) -> Result<Vec<(String, FactOverrides)>, Failure> {
    let page: Value = query(endpoint, endpoint.api_url("/models"), None).await?;
    // Together sends the bare list.
    let Some(entries) = page["data"].as_array().or(page.as_array()) else {
        let words = "the answer is not a list of models";
        return Err(Failure::new(Fault::WrongAddress, words));
    };
    let mut models = Vec::new();
    for entry in entries {
        if let Some(id) = entry["id"].as_str()
            && is_for_chat(id)
        {
            // Gemini lists `models/NAME`, and takes the name alone.
            let is_gemini = endpoint.provider == "gemini";
            let id = id
                .strip_prefix("models/")
                .filter(|_| is_gemini)
                .unwrap_or(id);
            models.push((id.to_owned(), facts_of(entry)));
        }
    }
    Ok(models)
}

pub(super) async fn describe(endpoint: &Endpoint, id: &str) -> Result<Statement, Failure> {
    let models = fetch(endpoint).await?;
    let find = |wanted: &str| models.iter().find(|(its_id, _)| its_id == wanted);
    // OpenRouter takes endings such as `:nitro`, which it does not list.
    let found = find(id).or_else(|| find(id.rsplit_once(':')?.0));
    let facts = found.map(|(_, facts)| facts.clone()).unwrap_or_default();
    Ok(facts.into())
}

/// Who the list says its models belong to. llama.cpp and vLLM name themselves there.
pub(super) async fn owner(endpoint: &Endpoint) -> Option<String> {
    let page: Value = query(endpoint, endpoint.api_url("/models"), None)
        .await
        .inspect_err(|failure| tracing::debug!("no list of models: {}", failure.cause()))
        .ok()?;
    page["data"][0]["owned_by"].as_str().map(str::to_owned)
}

pub(super) fn is_for_chat(id: &str) -> bool {
    let id = id.to_ascii_lowercase();
    let speaks = id
        .split(|c: char| !c.is_alphabetic())
        .any(|word| word == "tts");
    !speaks && !id.contains(char::is_control) && !NOT_FOR_CHAT.iter().any(|word| id.contains(word))
}

fn facts_of(entry: &Value) -> FactOverrides {
    let tokens = |fields: &[&str]| {
        let mut counts = fields.iter().filter_map(|it| entry.pointer(it)?.as_u64());
        counts.find(|&tokens| tokens > 0)
    };
    let has = |list: &Value, item: &str| Some(list.as_array()?.iter().any(|it| it == item));
    let reasons = has(&entry["supported_parameters"], "reasoning");
    FactOverrides {
        context_window: tokens(WINDOW_FIELDS),
        max_output_tokens: tokens(OUTPUT_FIELDS),
        price: price_of(&entry["pricing"]),
        vision: has(&entry["architecture"]["input_modalities"], "image")
            .or(entry["capabilities"]["vision"].as_bool()),
        // The list says only whether it reasons. The catalog may know the levels.
        efforts: (reasons == Some(false)).then(Vec::<Effort>::new),
        ..FactOverrides::default()
    }
}

/// OpenRouter's form: dollars for one token, as strings. It has -1 for a price that varies.
fn price_of(pricing: &Value) -> Option<Price> {
    let per_million = |key: &str| {
        let per_token: f64 = pricing[key].as_str()?.parse().ok()?;
        // Rounding keeps the noise of floating point out of lists.
        (per_token >= 0.0).then(|| (per_token * 1e12).round() / 1e6)
    };
    Some(Price {
        input: per_million("prompt")?,
        output: per_million("completion")?,
        cache_read: per_million("input_cache_read"),
        cache_write: per_million("input_cache_write"),
        long_prompt: None,
    })
}
