use helve_protocol::{Block, Delta, StopReason, ToolUse, Usage};
use serde_json::Value;

use super::REASONING_FIELDS;
use super::calls::Calls;
use crate::draft::Draft;
use crate::exchange::{Decoder, parse};
use crate::failure::{Failure, Fault};

/// Text and reasoning pass on as they come. Calls wait for the end, when their names and ids are known.
#[derive(Default)]
pub(crate) struct Chunks {
    writing: Option<(Writing, usize)>,
    reasoning_details: Vec<Value>,
    calls: Calls,
    has_finish_reason: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Writing {
    Text,
    /// In the field of this name.
    Reasoning(&'static str),
}

impl Decoder for Chunks {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        if data != "[DONE]" {
            return self.read(&parse(data.as_bytes())?, draft).map(|()| false);
        }
        if !draft.has_begun() {
            return Err(Failure::broken("it was empty"));
        }
        self.finish(draft);
        Ok(true)
    }

    fn closed(&mut self, draft: &mut Draft<'_>) -> bool {
        if self.has_finish_reason {
            self.finish(draft);
        }
        self.has_finish_reason
    }

    fn whole(&mut self, json: Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.read(json.get(0).unwrap_or(&json), draft)?;
        if !draft.has_begun() {
            return Err(Failure::new(
                Fault::WrongAddress,
                "the answer is not a chat completion",
            ));
        }
        self.finish(draft);
        Ok(())
    }
}

impl Chunks {
    fn read(&mut self, chunk: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let choice = &chunk["choices"][0];
        let failed = |json: &&Value| !json["error"].is_null() || json["object"] == "error";
        if let Some(report) = [chunk, choice].into_iter().find(failed) {
            return Err(Failure::reported(None, report));
        }
        if chunk["usage"].is_object() {
            draft.usage = usage(&chunk["usage"]);
            draft.cost_usd = chunk["usage"]["cost"].as_f64().filter(|&cost| cost >= 0.0);
        }
        if !choice.is_object() {
            return Ok(());
        }
        draft.begin(chunk["id"].as_str());

        let is_delta = choice["delta"].is_object();
        let message = &choice[if is_delta { "delta" } else { "message" }];
        self.read_words(message, draft);
        let legacy = Some(&message["function_call"]).filter(|call| call.is_object());
        for call in list(&message["tool_calls"]).iter().chain(legacy) {
            if is_delta {
                self.calls.add_fragment(call)?
            } else {
                self.calls.add_whole(call)?
            }
        }

        draft.stop_reason = match choice["finish_reason"].as_str() {
            None | Some("") => return Ok(()),
            Some("length" | "max_tokens") => StopReason::MaxTokens,
            Some("model_length") => StopReason::ModelContextWindowExceeded,
            Some("content_filter") => StopReason::Refusal,
            Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                return Err(Failure::broken(format!(
                    "the server ended it with `{reason}`"
                )));
            }
            Some(_) => draft.stop_reason,
        };
        self.has_finish_reason = true;
        Ok(())
    }

    fn read_words(&mut self, message: &Value, draft: &mut Draft<'_>) {
        let words = |value| {
            Value::as_str(value)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        // A server that fills both fields puts the same words in each.
        let reasoning = REASONING_FIELDS
            .into_iter()
            .find_map(|field| Some((field, words(&message[field])?)));
        if let Some((field, thinking)) = reasoning {
            self.write(
                Writing::Reasoning(field),
                Delta::Thinking { thinking },
                draft,
            );
        }
        list(&message["reasoning_details"])
            .iter()
            .for_each(|detail| self.add_detail(detail));
        let parts = list(&message["content"]).iter().map(|part| &part["text"]);
        for text in [&message["content"], &message["refusal"]]
            .into_iter()
            .chain(parts)
            .filter_map(words)
        {
            self.write(Writing::Text, Delta::Text { text }, draft);
        }
    }

    fn write(&mut self, kind: Writing, delta: Delta, draft: &mut Draft<'_>) {
        if self.writing.is_some_and(|(writing, _)| writing != kind) {
            self.stop_writing(draft);
        }
        let &mut (_, index) = self.writing.get_or_insert_with(|| {
            let block = match kind {
                Writing::Text => Block::text(""),
                Writing::Reasoning(field) => Block::Thinking {
                    thinking: String::new(),
                    signature: field.into(),
                },
            };
            (kind, draft.open(block))
        });
        draft.push(index, delta);
    }

    fn stop_writing(&mut self, draft: &mut Draft<'_>) {
        if let Some((_, index)) = self.writing.take() {
            draft.close(index);
        }
    }

    /// A text or summary streams as many details, which must go back as the one that was signed.
    fn add_detail(&mut self, detail: &Value) {
        let continued = self.reasoning_details.last_mut().filter(|last| {
            matches!(
                detail["type"].as_str(),
                Some("reasoning.text" | "reasoning.summary")
            ) && last["type"] == detail["type"]
                && last["index"] == detail["index"]
        });
        let (Some(Value::Object(last)), Value::Object(detail)) = (continued, detail) else {
            return self.reasoning_details.push(detail.clone());
        };
        for (key, value) in detail
            .iter()
            .filter(|(_, value)| !value.is_null() && *value != "")
        {
            match (last.get_mut(key), value) {
                (Some(Value::String(so_far)), Value::String(more))
                    if key == "text" || key == "summary" =>
                {
                    so_far.push_str(more);
                }
                _ => drop(last.insert(key.clone(), value.clone())),
            }
        }
    }

    fn finish(&mut self, draft: &mut Draft<'_>) {
        self.stop_writing(draft);
        if !self.reasoning_details.is_empty() {
            let data = Value::from(std::mem::take(&mut self.reasoning_details)).to_string();
            let index = draft.open(Block::RedactedThinking { data });
            draft.close(index);
        }
        for call in self.calls.take() {
            // Servers that number calls start again in each reply, but ids must differ across a conversation.
            let is_taken = draft
                .request
                .messages
                .iter()
                .flat_map(|m| m.calls())
                .any(|old| old.id == call.id);
            let id = if is_taken { String::new() } else { call.id };
            let start = ToolUse {
                id,
                name: call.name,
                input: Value::Null,
                extra: call.extra,
            };
            let index = draft.open(Block::ToolUse(start));
            draft.push(
                index,
                Delta::InputJson {
                    partial_json: call.arguments,
                },
            );
            draft.close(index);
        }
    }
}

fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn usage(json: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let prompt = count(&json["prompt_tokens"]);
    let details = &json["prompt_tokens_details"];
    let read = count(&details["cached_tokens"])
        .max(count(&json["prompt_cache_hit_tokens"]))
        .min(prompt);
    let written = count(&details["cache_write_tokens"]).min(prompt - read);
    // Gemini counts thinking only in the total.
    let beyond_prompt = if prompt > 0 {
        count(&json["total_tokens"]).saturating_sub(prompt)
    } else {
        0
    };
    Usage {
        input_tokens: prompt - read - written,
        output_tokens: count(&json["completion_tokens"]).max(beyond_prompt),
        cache_creation_input_tokens: written,
        cache_read_input_tokens: read,
    }
}
