//! What a request can do without, once a server has said that it objects.
//!
//! No table could say what every gateway and local server takes, but their refusals name the field.

use crate::Api;
use crate::failure::{Failure, Fault};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RequestDowngrade {
    /// Leave out the thinking of the turns so far. Newer Claude models refuse it once anything before it
    /// has changed, as after compaction. Unlike the others, this one can be needed again.
    ForgetThinking,
    NoThinking,
    NoEffort,
    NoCacheMarks,
    /// OpenAI's later models take tools through Chat Completions only with reasoning off.
    EffortNone,
    NoReasoningBack,
    NoStreamOptions,
    MaxCompletionTokens,
    NoMedia,
}

/// Tried in order: the API, words that the refusal must hold, and what to give up.
const OBJECTIONS: &[(Api, &[&str], RequestDowngrade)] = &[
    (
        Api::Anthropic,
        &["signature", "thinking"],
        RequestDowngrade::ForgetThinking,
    ),
    (
        Api::Anthropic,
        &["thinking", "cannot be modified"],
        RequestDowngrade::ForgetThinking,
    ),
    (Api::Anthropic, &["effort"], RequestDowngrade::NoEffort),
    (
        Api::Anthropic,
        &["output_config"],
        RequestDowngrade::NoEffort,
    ),
    (Api::Anthropic, &["thinking"], RequestDowngrade::NoThinking),
    (
        Api::Anthropic,
        &["cache_control"],
        RequestDowngrade::NoCacheMarks,
    ),
    // A model that refuses a chosen effort may still reason at its own, which is better than none.
    (
        Api::OpenAi,
        &["reasoning", "effort"],
        RequestDowngrade::NoEffort,
    ),
    (
        Api::OpenAi,
        &["reasoning_effort", "to 'none'"],
        RequestDowngrade::EffortNone,
    ),
    (
        Api::OpenAi,
        &["does not support thinking"],
        RequestDowngrade::NoEffort,
    ),
    (
        Api::OpenAi,
        &["reasoning", "unsupported"],
        RequestDowngrade::NoReasoningBack,
    ),
    (
        Api::OpenAi,
        &["reasoning", "not permitted"],
        RequestDowngrade::NoReasoningBack,
    ),
    (
        Api::OpenAi,
        &["stream_options"],
        RequestDowngrade::NoStreamOptions,
    ),
    (
        Api::OpenAi,
        &["max_completion_tokens", "instead"],
        RequestDowngrade::MaxCompletionTokens,
    ),
    (
        Api::Responses,
        &["encrypted content", "verified"],
        RequestDowngrade::ForgetThinking,
    ),
    (Api::Responses, &["reasoning"], RequestDowngrade::NoEffort),
    (
        Api::Responses,
        &["encrypted content"],
        RequestDowngrade::NoEffort,
    ),
];

impl RequestDowngrade {
    /// The first that answers `failure` and is not among those `made`.
    pub(crate) fn answering(failure: &Failure, api: Api, made: &[Self]) -> Option<Self> {
        let words = failure.words.to_lowercase();
        // Servers refuse a picture with all manner of statuses: llama.cpp with 500, OpenRouter with 404.
        let is_about_media = ["image", "multimodal", "pdf"]
            .iter()
            .any(|word| words.contains(word));
        if is_about_media
            && matches!(failure.status, Some(400..=500))
            && !made.contains(&Self::NoMedia)
        {
            return Some(Self::NoMedia);
        } else if failure.fault != Fault::Rejected {
            return None;
        }
        OBJECTIONS
            .iter()
            .filter(|(its_api, phrases, _)| {
                *its_api == api && phrases.iter().all(|p| words.contains(p))
            })
            .map(|&(_, _, concession)| concession)
            .find(|concession| !made.contains(concession))
    }

    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::ForgetThinking => "the server refused earlier thinking, so it is left out",
            Self::NoThinking => "the server refused the thinking option, so it is left out",
            Self::NoEffort => "the server refused the effort level, so it is left out",
            Self::NoCacheMarks => "the server refused prompt caching, so it is turned off",
            Self::EffortNone => {
                "this model takes tools here only with reasoning off, so it is turned off"
            }
            Self::NoReasoningBack => "the server refused earlier reasoning, so it is left out",
            Self::NoMedia => "the server refused a picture or a PDF, so they are left out",
            Self::NoStreamOptions => "the server refused stream_options, so it is left out",
            Self::MaxCompletionTokens => {
                "the server wants max_completion_tokens in place of max_tokens"
            }
        }
    }
}
