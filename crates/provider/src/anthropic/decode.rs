use std::collections::HashMap;

use helve_protocol::{Block, Delta, StopReason, ToolUse, Usage};
use serde::Deserialize;
use serde_json::Value;

use crate::draft::Draft;
use crate::failure::{Failure, Fault};
use crate::stream::{Decoder, parse};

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
            Some("content_block_start") => {
                let start = &event["content_block"];
                self.blocks.remove(&key);
                note_search(start, draft);
                if let Some(block) = block(start) {
                    self.blocks.insert(key, draft.open(block));
                }
            }
            Some("content_block_delta") => {
                // Kinds of delta that helve has no use for, such as citations, are skipped.
                if let Some(index) = index
                    && let Ok(delta) = Delta::deserialize(&event["delta"])
                {
                    draft.push(index, delta);
                }
            }
            Some("content_block_stop") => {
                if let Some(index) = index {
                    draft.close(index);
                }
            }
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
        for json in content {
            note_search(json, draft);
            if let Some(block) = block(json) {
                draft.add(block);
            }
        }
        Ok(())
    }
}

fn note_search(block: &Value, draft: &mut Draft<'_>) {
    if block["type"] == "web_search_tool_result" {
        draft.searches.push(block["content"].clone());
    }
}

/// `None` for the kinds that helve never asks for. Compatible servers leave out empty fields.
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
    let update = |count: &mut u64, key: &str| {
        if let Some(tokens @ 1..) = json[key].as_u64() {
            *count = tokens;
        }
    };
    update(&mut usage.input_tokens, "input_tokens");
    update(&mut usage.output_tokens, "output_tokens");
    update(
        &mut usage.cache_creation_input_tokens,
        "cache_creation_input_tokens",
    );
    update(
        &mut usage.cache_read_input_tokens,
        "cache_read_input_tokens",
    );
}
