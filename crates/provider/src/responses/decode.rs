use std::collections::HashMap;

use helve_protocol::{Block, Delta, StopReason, ToolUse};
use serde_json::{Value, json};

use crate::draft::Draft;
use crate::exchange::{Decoder, parse};
use crate::failure::{Failure, Fault};

#[derive(Default)]
pub(crate) struct Items {
    /// From an output item's index to the block that its deltas have gone to.
    blocks: HashMap<Option<u64>, usize>,
}

impl Decoder for Items {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        let event = parse(data.as_bytes())?;
        let (key, delta) = (event["output_index"].as_u64(), text(&event["delta"]));
        match event["type"]
            .as_str()
            .unwrap_or_default()
            .trim_start_matches("response.")
        {
            "created" => draft.begin(event["response"]["id"].as_str()),
            "output_text.delta" | "refusal.delta" => {
                self.push(key, Block::text(""), Delta::Text { text: delta }, draft)
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => {
                let start = Block::Thinking {
                    thinking: String::new(),
                    signature: String::new(),
                };
                self.push(key, start, Delta::Thinking { thinking: delta }, draft);
            }
            "output_item.done" => self.finish(key, &event["item"], draft),
            "completed" | "incomplete" | "failed" => {
                return conclude(&event["response"], draft).map(|()| true);
            }
            "error" => return Err(Failure::reported(None, &event)),
            _ => {}
        }
        Ok(false)
    }

    fn closed(&mut self, _: &mut Draft<'_>) -> bool {
        false
    }

    fn whole(&mut self, response: Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        conclude(&response, draft)?;
        let items = response["output"]
            .as_array()
            .ok_or_else(|| Failure::new(Fault::WrongAddress, "the answer is not a response"))?;
        items.iter().for_each(|item| self.finish(None, item, draft));
        Ok(())
    }
}

impl Items {
    fn push(&mut self, key: Option<u64>, start: Block, delta: Delta, draft: &mut Draft<'_>) {
        let index = *self.blocks.entry(key).or_insert_with(|| draft.open(start));
        draft.push(index, delta);
    }

    /// A call is taken only from its finished item, so it is never run on part of its arguments.
    fn finish(&mut self, key: Option<u64>, item: &Value, draft: &mut Draft<'_>) {
        let streamed = self
            .blocks
            .remove(&key)
            .inspect(|&index| draft.close(index));
        let (block, delta) = match item["type"].as_str() {
            Some("message") if streamed.is_none() => {
                let parts = item["content"].as_array().into_iter().flatten();
                (
                    Block::text(""),
                    Some(Delta::Text {
                        text: parts
                            .map(|it| text(&it["text"]) + &text(&it["refusal"]))
                            .collect(),
                    }),
                )
            }
            Some("function_call") => {
                let call = ToolUse {
                    id: text(&item["call_id"]),
                    name: text(&item["name"]),
                    input: Value::Null,
                    extra: None,
                };
                (
                    Block::ToolUse(call),
                    Some(Delta::InputJson {
                        partial_json: text(&item["arguments"]),
                    }),
                )
            }
            Some("reasoning") if item["encrypted_content"].is_string() => {
                let (id, summary, encrypted) =
                    (&item["id"], &item["summary"], &item["encrypted_content"]);
                let item = json!({ "type": "reasoning", "id": id, "summary": summary, "encrypted_content": encrypted });
                (
                    Block::RedactedThinking {
                        data: item.to_string(),
                    },
                    None,
                )
            }
            _ => return,
        };
        let index = draft.open(block);
        delta.into_iter().for_each(|delta| draft.push(index, delta));
        draft.close(index);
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
    let count = |pointer: &str| {
        response["usage"]
            .pointer(pointer)
            .and_then(Value::as_u64)
            .unwrap_or(0)
    };
    let (read, written) = (
        count("/input_tokens_details/cached_tokens"),
        count("/input_tokens_details/cache_write_tokens"),
    );
    draft.usage = helve_protocol::Usage {
        input_tokens: count("/input_tokens")
            .saturating_sub(read)
            .saturating_sub(written),
        output_tokens: count("/output_tokens"),
        cache_read_input_tokens: read,
        cache_creation_input_tokens: written,
    };
    Ok(())
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
