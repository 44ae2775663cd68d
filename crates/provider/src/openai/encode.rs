use helve_protocol::{Block, Role, ToolResult, ToolUse, text_of};
use serde::Serialize;
use serde_json::{Value, json};

use super::REASONING_FIELDS;
use crate::body::{Turn, open_request, portable_name, write_field};
use crate::concession::RequestDowngrade;
use crate::{Api, Model, Request};

/// Everything up to the conversation's first message.
pub(crate) fn write_head(
    out: &mut Vec<u8>,
    model: &Model,
    request: Request<'_>,
    concessions: &[RequestDowngrade],
) -> serde_json::Result<()> {
    let conceded = |concession| concessions.contains(&concession);
    let provider = model.provider();
    let effort = match model.effort(request.options) {
        _ if conceded(RequestDowngrade::EffortNone) => Some("none"),
        _ if conceded(RequestDowngrade::NoEffort) => None,
        effort => effort.map(|effort| effort.as_str()),
    };
    // OpenAI has retired the old name, and Ollama knows no other.
    let is_openai = provider.provider == "openai" && !provider.is_gateway;
    let limit_key = match is_openai || conceded(RequestDowngrade::MaxCompletionTokens) {
        true => "max_completion_tokens",
        false => "max_tokens",
    };
    // Left alone, a server allows whatever fits. Given a limit that does not fit, vLLM refuses the request.
    let limit = model
        .chosen_output_limit(request.options)
        .map(|_| model.output_limit(request.options));
    // Claude caches nothing unless asked.
    let caches = provider.provider == "openrouter"
        && model.resolved.id.starts_with("anthropic/")
        && !request.options.one_off
        && !model.env().is_on("DISABLE_PROMPT_CACHING");
    let parameters = json!({
        "model": model.resolved.id,
        "stream": true,
        "stream_options": (!conceded(RequestDowngrade::NoStreamOptions)).then(|| json!({ "include_usage": true })),
        limit_key: limit,
        "reasoning_effort": effort,
        "cache_control": caches.then(|| json!({ "type": "ephemeral" })),
    });
    open_request(out, model, parameters)?;
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| Tool {
            r#type: "function",
            function: Function {
                name: portable_name(&tool.name, Api::OpenAi),
                description: &tool.description,
                parameters: &tool.input_schema,
            },
        });
        write_field(out, "tools", &tools.collect::<Vec<_>>())?;
    }
    out.extend_from_slice(br#""messages":["#);
    let system = request.system.join("\n\n");
    if !system.trim().is_empty() {
        serde_json::to_writer(out, &json!({ "role": "system", "content": system }))?;
    }
    Ok(())
}

/// Appends the messages that one of helve's becomes, each after a comma.
pub(crate) fn write_message(out: &mut Vec<u8>, turn: Turn<'_>) -> serde_json::Result<()> {
    let messages = match turn.message.role {
        Role::Assistant => vec![assistant(turn)],
        Role::User => user(turn),
    };
    messages.iter().try_for_each(|message| {
        out.push(b',');
        serde_json::to_writer(&mut *out, message)
    })
}

#[derive(Serialize)]
struct Tool<'a> {
    r#type: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: String,
    description: &'a str,
    parameters: &'a Value,
}

fn assistant(turn: Turn<'_>) -> Value {
    let calls: Vec<_> = turn
        .message
        .calls()
        .enumerate()
        .map(|(n, call)| tool_call(call, n == 0, turn))
        .collect();
    let text =
        Some(text_of(&turn.message.content)).filter(|text| !text.is_empty() || calls.is_empty());
    let mut message = json!({ "role": "assistant", "content": text });
    for block in turn.message.content.iter().filter(|_| turn.keeps_thinking) {
        match block {
            Block::Thinking {
                thinking,
                signature,
            } if REASONING_FIELDS.contains(&signature.as_str()) => {
                let so_far = message[signature].as_str().unwrap_or_default();
                message[signature] = format!("{so_far}{thinking}").into();
            }
            Block::RedactedThinking { data } => {
                if let Ok(details @ Value::Array(_)) = serde_json::from_str(data) {
                    message["reasoning_details"] = details;
                }
            }
            _ => {}
        }
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    message
}

fn tool_call(call: &ToolUse, is_first: bool, turn: Turn<'_>) -> Value {
    let function = json!({ "name": portable_name(&call.name, Api::OpenAi), "arguments": call.input.to_string() });
    let mut json =
        json!({ "id": turn.call_id(&call.id), "type": "function", "function": function });
    if turn.own_calls {
        if let Some(extra) = &call.extra {
            json["extra_content"] = extra.clone();
        }
    } else if is_first && turn.model.provider().provider == "gemini" {
        // Gemini refuses a step with no signature, and documents this one for another model's calls.
        json["extra_content"] =
            json!({ "google": { "thought_signature": "skip_thought_signature_validator" } });
    }
    json
}

/// The results, which must come straight after their calls, then whatever else the message holds.
fn user(turn: Turn<'_>) -> Vec<Value> {
    let mut messages = Vec::new();
    let mut parts = Vec::new();
    for block in &turn.message.content {
        let Block::ToolResult(result) = block else {
            parts.extend(part(block));
            continue;
        };
        let id = turn.call_id(&result.tool_use_id);
        // A `tool` message holds only text.
        let media: Vec<_> = result
            .content
            .iter()
            .filter(|b| b.as_text().is_none())
            .filter_map(part)
            .collect();
        let content = result_text(result, !media.is_empty());
        messages.push(json!({ "role": "tool", "tool_call_id": id, "content": content }));
        if !media.is_empty() {
            parts.extend(
                part(&Block::text(format!("Returned by the call {id}:")))
                    .into_iter()
                    .chain(media),
            );
        }
    }
    if !parts.is_empty() {
        // Some servers take no list of parts at all.
        let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
        let content = texts
            .map(|texts| Value::from(texts.join("\n\n")))
            .unwrap_or_else(|| parts.into());
        messages.push(json!({ "role": "user", "content": content }));
    }
    messages
}

fn result_text(result: &ToolResult, has_media: bool) -> String {
    let text = text_of(&crate::body::references_as_text(&result.content, |_| false));
    match text.as_str() {
        // The API has no flag for this.
        _ if result.is_error && !text.starts_with("Error") => format!("Error: {text}"),
        "" if has_media => "The result is in the next message.".to_owned(),
        _ => text,
    }
}

fn part(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text { text } => json!({ "type": "text", "text": text }),
        Block::Image { source } => {
            json!({ "type": "image_url", "image_url": { "url": source.url() } })
        }
        Block::Document { source } => {
            json!({ "type": "file", "file": { "filename": "document.pdf", "file_data": source.url() } })
        }
        _ => return None,
    })
}
