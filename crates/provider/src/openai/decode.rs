use helve_protocol::{Block, StopReason, ToolUse, Usage};
use serde_json::Value;

use super::calls::Calls;
use super::{REASONING, REASONING_CONTENT, THINKING_PART};
use crate::draft::Draft;
use crate::failure::{Failure, Fault};
use crate::stream::{Decoder, parse};

/// Gemini's finish reasons for a call that it could not parse, or could not make.
const MALFORMED_CALL: &[&str] = &["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"];

/// Text and reasoning pass on as they come. Calls wait for the end, when their names and ids are
/// known. Servers differ too much for the chunks to be typed.
#[derive(Default)]
pub(crate) struct Chunks {
    reasoning_details: Vec<Value>,
    calls: Calls,
    has_finish_reason: bool,
}

impl Decoder for Chunks {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        if data != "[DONE]" {
            self.read(&parse(data.as_bytes())?, draft)?;
            return Ok(false);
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
            let words = "the answer is not a chat completion";
            return Err(Failure::new(Fault::WrongAddress, words));
        }
        self.finish(draft);
        Ok(())
    }
}

impl Chunks {
    fn read(&mut self, chunk: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let choice = &chunk["choices"][0];
        for report in [chunk, choice] {
            if !report["error"].is_null() || report["object"] == "error" {
                return Err(Failure::reported(None, report));
            }
        }
        // Moonshot puts the usage in the choice.
        if let Some(counts) = [chunk, choice].iter().find(|it| it["usage"].is_object()) {
            draft.usage = usage(&counts["usage"]);
            draft.cost_usd = counts["usage"]["cost"].as_f64().filter(|&cost| cost >= 0.0);
        }
        if !choice.is_object() {
            return Ok(());
        }
        draft.begin(chunk["id"].as_str());

        let is_delta = choice["delta"].is_object();
        let message = &choice[if is_delta { "delta" } else { "message" }];
        write_words(message, draft);
        for detail in list(&message["reasoning_details"]) {
            self.add_detail(detail);
        }
        let legacy = Some(&message["function_call"]).filter(|call| call.is_object());
        for call in list(&message["tool_calls"]).iter().chain(legacy) {
            if is_delta {
                self.calls.add_fragment(call)?;
            } else {
                self.calls.add_whole(call)?;
            }
        }
        self.read_finish_reason(choice, draft)
    }

    fn read_finish_reason(&mut self, choice: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        for field in ["finish_reason", "native_finish_reason"] {
            let reason = text(&choice[field]).to_ascii_uppercase();
            if let Some(name) = MALFORMED_CALL.iter().find(|it| reason.contains(*it)) {
                return Err(Failure::new(Fault::MalformedCall, *name));
            }
        }
        match text(&choice["finish_reason"]) {
            "" => return Ok(()),
            "length" | "max_tokens" => draft.stop_reason = StopReason::MaxTokens,
            "model_length" => draft.stop_reason = StopReason::ModelContextWindowExceeded,
            // Gemini adds which filter it was.
            reason if reason.starts_with("content_filter") => {
                draft.stop_reason = StopReason::Refusal;
            }
            reason @ ("error" | "abort" | "insufficient_system_resource") => {
                let words = format!("the server ended it with `{reason}`");
                return Err(Failure::broken(words));
            }
            _ => {}
        }
        self.has_finish_reason = true;
        Ok(())
    }

    /// A text or summary streams as many details, which must go back as the one that was signed.
    fn add_detail(&mut self, detail: &Value) {
        let is_streamed = matches!(
            text(&detail["type"]),
            "reasoning.text" | "reasoning.summary"
        );
        let continued = self.reasoning_details.last_mut().filter(|last| {
            is_streamed && last["type"] == detail["type"] && last["index"] == detail["index"]
        });
        let (Some(Value::Object(last)), Value::Object(fields)) = (continued, detail) else {
            self.reasoning_details.push(detail.clone());
            return;
        };
        for (key, value) in fields {
            if let ("text" | "summary", Some(Value::String(so_far))) =
                (key.as_str(), last.get_mut(key))
            {
                so_far.push_str(text(value));
            } else if !value.is_null() && value != "" {
                last.insert(key.clone(), value.clone());
            }
        }
    }

    fn finish(&mut self, draft: &mut Draft<'_>) {
        if !self.reasoning_details.is_empty() {
            let data = Value::from(std::mem::take(&mut self.reasoning_details)).to_string();
            draft.add(Block::RedactedThinking { data });
        }
        for call in self.calls.take() {
            let start = ToolUse {
                id: call.id,
                name: call.name,
                input: Value::Null,
                extra: call.extra,
            };
            draft.add_call(start, call.arguments);
        }
    }
}

fn write_words(message: &Value, draft: &mut Draft<'_>) {
    // A server that fills both fields puts the same words in each.
    let mut fields = [REASONING_CONTENT, REASONING].into_iter();
    if let Some(field) = fields.find(|&field| !text(&message[field]).is_empty()) {
        draft.write_thinking(field, text(&message[field]));
    }
    draft.write_text(text(&message["content"]));
    draft.write_text(text(&message["refusal"]));
    for part in list(&message["content"]) {
        if part["type"] == "thinking" {
            for piece in list(&part["thinking"]) {
                draft.write_thinking(THINKING_PART, text(&piece["text"]));
            }
            draft.sign_thinking(THINKING_PART, text(&part["signature"]));
        } else {
            draft.write_text(text(&part["text"]));
        }
    }
}

fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}

fn list(json: &Value) -> &[Value] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn usage(json: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let prompt = count(&json["prompt_tokens"]);
    let details = &json["prompt_tokens_details"];
    // DeepSeek and Moonshot each have a name of their own for this.
    let read = count(&details["cached_tokens"])
        .max(count(&json["prompt_cache_hit_tokens"]))
        .max(count(&json["cached_tokens"]))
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
