use helve_protocol::{Block, MediaSource, Role, ToolSpec};
use serde_json::{Value, json};

use crate::body::{Turn, open_request, portable_name, references_as_text, write_field};
use crate::concession::RequestDowngrade;
use crate::{Api, Model, Request};

/// Everything up to the conversation's first item.
pub(crate) fn write_head(
    out: &mut Vec<u8>,
    model: &Model,
    request: Request<'_>,
    concessions: &[RequestDowngrade],
) -> serde_json::Result<()> {
    let reasons =
        !model.facts().efforts.is_empty() && !concessions.contains(&RequestDowngrade::NoEffort);
    let mut reasoning = json!({});
    model
        .effort(request.options)
        .into_iter()
        .for_each(|effort| reasoning["effort"] = effort.as_str().into());
    if model.resolved.settings.show_thinking_summaries {
        reasoning["summary"] = "auto".into();
    }
    let parameters = json!({
        "model": model.resolved.id,
        "stream": true,
        "store": false,
        "instructions": Some(request.system.join("\n\n")).filter(|text| !text.trim().is_empty()),
        "max_output_tokens": model.chosen_output_limit(request.options).map(|_| model.output_limit(request.options)),
        "reasoning": reasons.then_some(reasoning),
        "include": reasons.then_some(["reasoning.encrypted_content"]),
    });
    open_request(out, model, parameters)?;
    if !request.tools.is_empty() {
        // Strict mode would make every optional parameter required.
        let tool = |tool: &ToolSpec| {
            let (
                name,
                ToolSpec {
                    description,
                    input_schema,
                    ..
                },
            ) = (portable_name(&tool.name, Api::Responses), tool);
            json!({ "type": "function", "name": name, "description": description, "parameters": input_schema, "strict": false })
        };
        write_field(
            out,
            "tools",
            &request.tools.iter().map(tool).collect::<Value>(),
        )?;
    }
    out.extend_from_slice(br#""input":["#);
    Ok(())
}

/// Appends the items that one message becomes, each after a comma.
pub(crate) fn write_message(out: &mut Vec<u8>, turn: Turn<'_>) -> serde_json::Result<()> {
    let is_users = turn.message.role == Role::User;
    let item = |block: &Block| match block {
        Block::Text { text } if !is_users => Some(json!({ "role": "assistant", "content": text })),
        Block::RedactedThinking { data } if turn.keeps_thinking => serde_json::from_str(data).ok(),
        Block::ToolUse(call) => Some(json!({
            "type": "function_call", "call_id": turn.call_id(&call.id),
            "name": portable_name(&call.name, Api::Responses), "arguments": call.input.to_string(),
        })),
        Block::ToolResult(result) => {
            let (mark, content) = (
                result.is_error.then(|| Block::text("Error:")),
                references_as_text(&result.content, |_| false),
            );
            let output: Value = mark.iter().chain(content.iter()).filter_map(part).collect();
            Some(
                json!({ "type": "function_call_output", "call_id": turn.call_id(&result.tool_use_id), "output": output }),
            )
        }
        _ => None,
    };
    let said: Vec<_> = turn
        .message
        .content
        .iter()
        .filter(|_| is_users)
        .filter_map(part)
        .collect();
    let said = (!said.is_empty()).then(|| json!({ "role": "user", "content": said }));
    turn.message
        .content
        .iter()
        .filter_map(item)
        .chain(said)
        .try_for_each(|item| {
            out.push(b',');
            serde_json::to_writer(&mut *out, &item)
        })
}

fn part(block: &Block) -> Option<Value> {
    Some(match block {
        Block::Text { text } => json!({ "type": "input_text", "text": text }),
        Block::Image { source } => {
            json!({ "type": "input_image", "image_url": source.url(), "detail": "auto" })
        }
        Block::Document {
            source: MediaSource::Url { url },
        } => {
            json!({ "type": "input_file", "file_url": url })
        }
        Block::Document { source } => {
            json!({ "type": "input_file", "filename": "document.pdf", "file_data": source.url() })
        }
        _ => return None,
    })
}
