use std::collections::HashMap;

use helve_protocol::{Block, Delta, StopReason, ToolUse, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::draft::Draft;
use crate::exchange::{Decoder, parse};
use crate::failure::{Failure, Fault};

#[derive(Default)]
pub(crate) struct Events {
    /// From the server's block index to the draft's. They differ once an unknown block is skipped.
    blocks: HashMap<Option<u64>, usize>,
}

impl Decoder for Events {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        // Gateways that translate from Chat Completions let this through.
        if data == "[DONE]" {
            return Ok(false);
        }
        let event = parse(data.as_bytes())?;
        let key = event["index"].as_u64();
        let index = self.blocks.get(&key).copied();
        match event["type"].as_str() {
            Some("message_start") if draft.has_begun() && !self.blocks.is_empty() => {
                return Err(Failure::broken("a second reply began inside the first"));
            }
            Some("message_start") => {
                read_usage(&event["message"]["usage"], &mut draft.usage);
                draft.begin(event["message"]["id"].as_str());
            }
            Some("content_block_start") if is_search_result(&event["content_block"]) => {
                self.blocks.remove(&key);
                draft
                    .searches
                    .push(event["content_block"]["content"].clone());
            }
            Some("content_block_start") => match block(&event["content_block"]) {
                Some(block) => drop(self.blocks.insert(key, draft.open(block))),
                None => drop(self.blocks.remove(&key)),
            },
            Some("content_block_delta") => {
                if let (Some(index), Ok(delta)) = (index, Delta::deserialize(&event["delta"])) {
                    draft.push(index, delta);
                }
            }
            Some("content_block_stop") => index.into_iter().for_each(|index| draft.close(index)),
            Some("message_delta") => read_ending(&event["delta"], &event["usage"], draft)?,
            Some("message_stop") => return Ok(true),
            Some("error") => return Err(Failure::reported(None, &event)),
            None if !event["error"].is_null() => return Err(Failure::reported(None, &event)),
            _ => {}
        }
        Ok(false)
    }

    fn closed(&mut self, _: &mut Draft<'_>) -> bool {
        false
    }

    fn whole(&mut self, message: Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if !message["error"].is_null() {
            return Err(Failure::reported(None, &message));
        }
        let Some(content) = message["content"].as_array() else {
            return Err(Failure::new(
                Fault::WrongAddress,
                "the answer is not a message",
            ));
        };
        read_ending(&message, &message["usage"], draft)?;
        draft.begin(message["id"].as_str());
        draft.searches.extend(
            content
                .iter()
                .filter(|it| is_search_result(it))
                .map(|it| it["content"].clone()),
        );
        for block in content.iter().filter_map(block) {
            let index = match block {
                // Front ends show text from its deltas.
                Block::Text { text } => {
                    let index = draft.open(Block::text(""));
                    draft.push(index, Delta::Text { text });
                    index
                }
                block => draft.open(block),
            };
            draft.close(index);
        }
        Ok(())
    }
}

fn is_search_result(block: &Value) -> bool {
    block["type"] == "web_search_tool_result"
}

/// `None` for the kinds that helve never asks for. Compatible servers leave out fields that are empty.
fn block(json: &Value) -> Option<Block> {
    let text = |key: &str| json[key].as_str().unwrap_or_default().to_owned();
    Some(match json["type"].as_str()? {
        "text" => Block::Text { text: text("text") },
        "thinking" => Block::Thinking {
            thinking: text("thinking"),
            signature: text("signature"),
        },
        "redacted_thinking" => Block::RedactedThinking { data: text("data") },
        "tool_use" => Block::ToolUse(ToolUse {
            id: text("id"),
            name: text("name"),
            input: json["input"].clone(),
            extra: None,
        }),
        _ => return None,
    })
}

fn read_ending(ending: &Value, usage: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    // The reference says to discard such a reply, and to run none of its calls.
    if ending["stop_reason"] == "schema_enforcement_failed" {
        return Err(Failure::broken("it did not match its schema"));
    }
    read_usage(usage, &mut draft.usage);
    draft.stop_reason =
        StopReason::deserialize(&ending["stop_reason"]).unwrap_or(draft.stop_reason);
    Ok(())
}

/// Counts are running totals, and any of them may be left out of a later event.
fn read_usage(json: &Value, usage: &mut Usage) {
    for (key, count) in [
        ("input_tokens", &mut usage.input_tokens),
        ("output_tokens", &mut usage.output_tokens),
        (
            "cache_creation_input_tokens",
            &mut usage.cache_creation_input_tokens,
        ),
        (
            "cache_read_input_tokens",
            &mut usage.cache_read_input_tokens,
        ),
    ] {
        *count = json[key]
            .as_u64()
            .filter(|&tokens| tokens > 0)
            .unwrap_or(*count);
    }
}
