use std::collections::HashMap;

use helve_protocol::{Block, Delta, StopReason, ToolUse, Usage};
use serde_json::Value;

use super::Kept;
use crate::draft::Draft;
use crate::failure::{Failure, Fault};
use crate::stream::{Decoder, parse};

#[derive(Default)]
pub(crate) struct Items {
    /// From an output item's index to the block that its deltas have gone to.
    blocks: HashMap<Option<u64>, usize>,
}

impl Decoder for Items {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        let event = parse(data.as_bytes())?;
        let key = event["output_index"].as_u64();
        let delta = text(&event["delta"]);
        let kind = event["type"].as_str().unwrap_or_default();
        match kind.trim_start_matches("response.") {
            "created" => draft.begin(event["response"]["id"].as_str()),
            "output_text.delta" | "refusal.delta" => {
                self.push(key, Block::text(""), Delta::Text { text: delta }, draft);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                let start = Block::Thinking {
                    thinking: String::new(),
                    signature: String::new(),
                };
                self.push(key, start, Delta::Thinking { thinking: delta }, draft);
            }
            "output_item.done" => self.finish(key, &event["item"], draft)?,
            "completed" | "incomplete" | "failed" => {
                conclude(&event["response"], draft)?;
                return Ok(true);
            }
            "error" => return Err(Failure::reported(None, &event)),
            // Gateways report a failure in the form of Chat Completions.
            "" if !event["error"].is_null() => return Err(Failure::reported(None, &event)),
            _ => {}
        }
        Ok(false)
    }

    fn closed(&mut self, _: &mut Draft<'_>) -> bool {
        false
    }

    fn whole(&mut self, response: Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        conclude(&response, draft)?;
        let Some(items) = response["output"].as_array() else {
            let words = "the answer is not a response";
            return Err(Failure::new(Fault::WrongAddress, words));
        };
        for item in items {
            self.finish(None, item, draft)?;
        }
        Ok(())
    }
}

impl Items {
    fn push(&mut self, key: Option<u64>, start: Block, delta: Delta, draft: &mut Draft<'_>) {
        let index = *self.blocks.entry(key).or_insert_with(|| draft.open(start));
        draft.push(index, delta);
    }

    /// A call is taken only from its finished item, so it is never run on part of its arguments.
    fn finish(
        &mut self,
        key: Option<u64>,
        item: &Value,
        draft: &mut Draft<'_>,
    ) -> Result<(), Failure> {
        let streamed = self.blocks.remove(&key);
        if let Some(index) = streamed {
            draft.close(index);
        }
        match item["type"].as_str() {
            Some("message") => {
                if streamed.is_none() {
                    let parts = item["content"].as_array().into_iter().flatten();
                    let words = parts.map(|part| text(&part["text"]) + &text(&part["refusal"]));
                    draft.add(Block::text(words.collect::<String>()));
                }
                if let Some(phase) = item["phase"].as_str() {
                    let phase = phase.to_owned();
                    draft.add(Kept::Phase { phase }.to_block()?);
                }
            }
            Some("function_call") => {
                let call = ToolUse {
                    id: text(&item["call_id"]),
                    name: text(&item["name"]),
                    input: Value::Null,
                    extra: None,
                };
                draft.add_call(call, text(&item["arguments"]));
            }
            Some("reasoning") if item["encrypted_content"].is_string() => {
                let reasoning = Kept::Reasoning {
                    id: item["id"].clone(),
                    summary: item["summary"].clone(),
                    encrypted_content: text(&item["encrypted_content"]),
                };
                draft.add(reasoning.to_block()?);
            }
            _ => {}
        }
        Ok(())
    }
}

fn conclude(response: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if !response["error"].is_null() || response["status"] == "failed" {
        return Err(Failure::reported(None, response));
    }
    draft.stop_reason = match response["incomplete_details"]["reason"].as_str() {
        None => StopReason::EndTurn,
        Some("content_filter") => StopReason::Refusal,
        Some(_) => StopReason::MaxTokens,
    };
    let usage = &response["usage"];
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let read = count(&usage["input_tokens_details"]["cached_tokens"]);
    let written = count(&usage["input_tokens_details"]["cache_write_tokens"]);
    draft.usage = Usage {
        input_tokens: count(&usage["input_tokens"]).saturating_sub(read.saturating_add(written)),
        output_tokens: count(&usage["output_tokens"]),
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
    };
    Ok(())
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
