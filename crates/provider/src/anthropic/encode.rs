use std::borrow::Cow;

use helve_cloud::Cloud;
use helve_protocol::{Block, Role, ToolSpec};
use reqwest::header::{HeaderMap, HeaderValue};
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::{Turn, open_request, portable_name, references_as_text, write_field};
use crate::concession::RequestDowngrade;
use crate::failure::{Failure, Fault};
use crate::model::LONG_CONTEXT_SUFFIX;
use crate::{Api, Model, Request, RequestOptions, Thinking, ThinkingStyle};

/// Goes just before the brace that closes a block.
pub(crate) const CACHE_MARK: &[u8] = br#","cache_control":{"type":"ephemeral"}"#;

const BETA: &str = "anthropic-beta";
const MIN_THINKING_BUDGET: u64 = 1024;

/// Everything up to the first message. Returns the beta features used.
pub(crate) fn write_head(
    out: &mut Vec<u8>,
    model: &Model,
    request: Request<'_>,
    concessions: &[RequestDowngrade],
    caches: bool,
) -> serde_json::Result<Vec<&'static str>> {
    let max_tokens = model.output_limit(request.options);
    let thinking = thinking(model, request.options)
        .filter(|_| !concessions.contains(&RequestDowngrade::NoThinking));
    let effort = model
        .effort(request.options)
        .filter(|_| !concessions.contains(&RequestDowngrade::NoEffort));
    let mut betas = Vec::new();
    if thinking
        .as_ref()
        .is_some_and(|thinking| thinking["type"] == "enabled")
        && !model.env().is_on("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS")
    {
        betas.push("interleaved-thinking-2025-05-14");
    }
    if model.name().ends_with(LONG_CONTEXT_SUFFIX) {
        betas.push("context-1m-2025-08-07");
    }
    let version = model
        .provider()
        .cloud
        .as_ref()
        .and_then(Cloud::body_version);
    let parameters = json!({
        "model": version.is_none().then_some(&model.resolved.id),
        "anthropic_version": version,
        "anthropic_beta": Some(all_betas(model, request.options, &betas)).filter(|all| is_bedrock(model) && !all.is_empty()),
        "max_tokens": max_tokens,
        "stream": (!is_bedrock(model)).then_some(true),
        "thinking": thinking,
        "output_config": effort.map(|effort| json!({ "effort": effort.as_str() })),
    });
    open_request(out, model, parameters)?;
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|spec| WireTool {
            spec,
            defer_loading: spec.deferred && defers(model),
        });
        write_field(out, "tools", &tools.collect::<Vec<_>>())?;
    } else if let Some(tool) = &request.options.server_tool {
        write_field(out, "tools", &[tool])?;
    }
    let system = request.system.iter().filter(|text| !text.trim().is_empty());
    let mut system: Vec<_> = system
        .map(|text| json!({ "type": "text", "text": text }))
        .collect();
    if let Some(last) = system.last_mut() {
        // This mark lets a new or compacted conversation reuse the tools and the system prompt.
        if caches {
            last["cache_control"] = json!({ "type": "ephemeral" });
        }
        write_field(out, "system", &system)?;
    }
    out.extend_from_slice(br#""messages":["#);
    Ok(betas)
}

/// Appends a comma and the message, and returns the place for a cache mark.
pub(crate) fn write_message(
    out: &mut Vec<u8>,
    turn: Turn<'_>,
) -> serde_json::Result<Option<usize>> {
    let content: Vec<_> = turn
        .message
        .content
        .iter()
        .filter_map(|block| wire_block(block, turn))
        .collect();
    // The API refuses an empty message, and joins the two around it.
    let Some(last) = content.last() else {
        return Ok(None);
    };
    let can_be_marked = !matches!(
        last,
        WireBlock::Same(Block::Thinking { .. } | Block::RedactedThinking { .. })
    );
    out.push(b',');
    serde_json::to_writer(
        &mut *out,
        &WireMessage {
            role: turn.message.role,
            content,
        },
    )?;
    Ok(can_be_marked.then(|| out.len() - "}]}".len()))
}

pub(crate) fn add_headers(
    headers: &mut HeaderMap,
    model: &Model,
    options: &RequestOptions,
    used: &[&str],
) -> Result<(), Failure> {
    // Not the newest, which some gateways and clouds do not serve for every model.
    headers
        .entry("anthropic-version")
        .or_insert(HeaderValue::from_static("2023-06-01"));
    let betas = all_betas(model, options, used);
    if !betas.is_empty() && !is_bedrock(model) {
        let invalid = |_| {
            Failure::new(
                Fault::Setup,
                "--betas or ANTHROPIC_BETAS holds a control character",
            )
        };
        let value = HeaderValue::try_from(betas.join(",")).map_err(invalid)?;
        headers.insert(BETA, value);
    }
    Ok(())
}

fn all_betas<'a>(model: &'a Model, options: &'a RequestOptions, used: &[&'a str]) -> Vec<&'a str> {
    let custom = model
        .provider()
        .headers
        .get(BETA)
        .and_then(|value| value.to_str().ok());
    let lists = options
        .betas
        .iter()
        .map(String::as_str)
        .chain(model.env().get("ANTHROPIC_BETAS"))
        .chain(custom);
    let mut betas: Vec<_> = lists
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .chain(used.to_vec())
        .collect();
    betas.retain(|beta| !beta.is_empty());
    betas.sort_unstable();
    betas.dedup();
    betas
}

fn is_bedrock(model: &Model) -> bool {
    model
        .provider()
        .cloud
        .as_ref()
        .is_some_and(Cloud::is_bedrock)
}

fn thinking(model: &Model, options: &RequestOptions) -> Option<Value> {
    let asked = model.thinking(options);
    match (model.facts().thinking, asked) {
        (ThinkingStyle::Adaptive, Thinking::Disabled) => Some(json!({ "type": "disabled" })),
        (ThinkingStyle::None, _) | (_, Thinking::Disabled) => None,
        (ThinkingStyle::Adaptive | ThinkingStyle::Always, _) => {
            Some(match model.resolved.settings.show_thinking_summaries {
                true => json!({ "type": "adaptive", "display": "summarized" }),
                false => json!({ "type": "adaptive" }),
            })
        }
        (ThinkingStyle::Budget, _) => {
            let limit = model.output_limit(options);
            let budget = match asked {
                Thinking::Budget(tokens) => tokens.max(MIN_THINKING_BUDGET).min(limit - 1),
                _ => limit / 2,
            };
            (budget >= MIN_THINKING_BUDGET)
                .then(|| json!({ "type": "enabled", "budget_tokens": budget }))
        }
    }
}

/// Whether the API itself keeps deferred tools out of the cached prefix. Gateways seldom know how.
fn defers(model: &Model) -> bool {
    model.provider().provider == crate::endpoint::ANTHROPIC && !model.provider().is_gateway
}

#[derive(Serialize)]
struct WireTool<'a> {
    #[serde(flatten)]
    spec: &'a ToolSpec,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    defer_loading: bool,
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: Role,
    content: Vec<WireBlock<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum WireBlock<'a> {
    ToolUse {
        id: Cow<'a, str>,
        name: String,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        content: Cow<'a, [Block]>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Same(&'a Block),
}

fn wire_block<'a>(block: &'a Block, turn: Turn<'_>) -> Option<WireBlock<'a>> {
    Some(match block {
        Block::Thinking { .. } | Block::RedactedThinking { .. } if !turn.keeps_thinking => {
            return None;
        }
        Block::ToolUse(call) => WireBlock::ToolUse {
            id: turn.call_id(&call.id),
            name: portable_name(&call.name, Api::Anthropic),
            input: &call.input,
        },
        Block::ToolResult(result) => WireBlock::ToolResult {
            tool_use_id: turn.call_id(&result.tool_use_id),
            content: {
                // The API refuses a reference to a tool that the request does not define.
                let is_defined = |name: &str| {
                    turn.tools
                        .iter()
                        .any(|spec| spec.deferred && spec.name == name)
                };
                references_as_text(&result.content, |name| {
                    defers(turn.model) && is_defined(name)
                })
            },
            is_error: result.is_error,
        },
        same => WireBlock::Same(same),
    })
}
