use std::borrow::Cow;

use helve_protocol::{Block, MediaSource, Role, text_of};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::body::{Head, Turn, open_request, write_field, write_item};
use crate::openai::{result_text, tools};
use crate::portable::portable_name;
use crate::quirk::Quirk;
use crate::{Api, Effort, Thinking};

/// Fields of `extraBody` that other APIs take at the top, with their names under `options` here.
const OPTIONS: &[(&str, &str)] = &[
    ("temperature", "temperature"),
    ("top_p", "top_p"),
    ("seed", "seed"),
    ("stop", "stop"),
    ("frequency_penalty", "frequency_penalty"),
    ("presence_penalty", "presence_penalty"),
    ("max_tokens", "num_predict"),
];

#[derive(Serialize)]
struct Parameters<'a> {
    model: &'a str,
    stream: bool,
    think: Option<Think>,
    /// With `false`, a conversation that does not fit is refused instead of cut.
    truncate: bool,
    /// With `false`, a long reply ends instead of pushing the conversation's start out.
    shift: bool,
    options: Options,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Think {
    Switch(bool),
    Level(&'static str),
}

#[derive(Serialize)]
struct Options {
    num_ctx: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    num_predict: Option<u64>,
    #[serde(flatten)]
    sampling: Map<String, Value>,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    thinking: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    images: Vec<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    /// Most templates show this, and not the id.
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_name: Option<String>,
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: Cow<'a, str>,
    function: WireFunction<'a>,
}

#[derive(Serialize)]
struct WireFunction<'a> {
    name: String,
    arguments: &'a Value,
}

/// Everything up to the conversation's first message.
pub(crate) fn write_head(out: &mut Vec<u8>, head: Head<'_>) -> serde_json::Result<()> {
    let Head { model, request, .. } = head;
    let think = if head.dialect.has(Quirk::NoEffort) {
        None
    } else if model.thinking(request.options) == Thinking::Disabled {
        Some(Think::Switch(false))
    } else {
        let effort = model.effort(request.options);
        effort.map(Effort::as_str).map(Think::Level)
    };
    let mut sampling = Map::new();
    for &(elsewhere, here) in OPTIONS {
        if let Some(value) = model.provider().extra_body.get(elsewhere) {
            sampling.insert(here.to_owned(), value.clone());
        }
    }
    let parameters = Parameters {
        model: model.id(),
        stream: true,
        think,
        truncate: false,
        shift: false,
        options: Options {
            num_ctx: model.facts().context_window,
            num_predict: model.optional_output_limit(request.options),
            sampling,
        },
    };
    open_request(out, model, &parameters)?;
    if !request.tools.is_empty() {
        write_field(out, "tools", &tools(head))?;
    }
    out.extend_from_slice(br#""messages":["#);
    if let Some(content) = head.system_text() {
        let system = WireMessage {
            role: "system",
            content,
            ..WireMessage::default()
        };
        serde_json::to_writer(out, &system)?;
    }
    Ok(())
}

/// Appends the messages that one of helve's becomes, each after a comma.
pub(crate) fn write_message(out: &mut Vec<u8>, turn: Turn<'_>) -> serde_json::Result<()> {
    if turn.message.role == Role::Assistant {
        return write_item(out, &assistant(turn));
    }
    let mut images = images_in(&turn.message.content);
    for block in &turn.message.content {
        let Block::ToolResult(result) = block else {
            continue;
        };
        // Templates show pictures only in a user's message.
        let returned = images_in(&result.content);
        let mut calls = turn.previous.into_iter().flat_map(|it| it.calls());
        let call = calls.find(|call| call.id == result.tool_use_id);
        let message = WireMessage {
            role: "tool",
            content: result_text(result, !returned.is_empty()),
            tool_call_id: Some(turn.call_id(&result.tool_use_id)),
            tool_name: call.map(|call| portable_name(&call.name, Api::Ollama)),
            ..WireMessage::default()
        };
        write_item(out, &message)?;
        images.extend(returned);
    }
    let texts = turn.message.content.iter().filter_map(Block::as_text);
    let content = texts.collect::<Vec<_>>().join("\n\n");
    if content.is_empty() && images.is_empty() {
        return Ok(());
    }
    let message = WireMessage {
        role: "user",
        content,
        images,
        ..WireMessage::default()
    };
    write_item(out, &message)
}

fn assistant(turn: Turn<'_>) -> WireMessage<'_> {
    let mut message = WireMessage {
        role: "assistant",
        content: text_of(&turn.message.content),
        ..WireMessage::default()
    };
    for block in &turn.message.content {
        match block {
            Block::Thinking { thinking, .. } if turn.keeps_thinking => message.thinking += thinking,
            Block::ToolUse(call) => message.tool_calls.push(WireCall {
                id: turn.call_id(&call.id),
                function: WireFunction {
                    name: portable_name(&call.name, Api::Ollama),
                    arguments: &call.input,
                },
            }),
            _ => {}
        }
    }
    message
}

fn images_in(blocks: &[Block]) -> Vec<&str> {
    let mut images = Vec::new();
    for block in blocks {
        if let Block::Image {
            source: MediaSource::Base64 { data, .. },
        } = block
        {
            images.push(data.as_str());
        }
    }
    images
}
