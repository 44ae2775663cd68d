use helve_protocol::{StopReason, ToolUse};
use serde::Deserialize;
use serde_json::Value;

use crate::draft::Draft;
use crate::failure::{Failure, Fault};
use crate::stream::{Decoder, parse};

/// A reply comes as lines of JSON, and each call comes whole.
pub(crate) struct Lines;

#[derive(Deserialize)]
struct Line {
    #[serde(default)]
    message: Piece,
    done: bool,
    done_reason: Option<String>,
    #[serde(default)]
    prompt_eval_count: u64,
    #[serde(default)]
    eval_count: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Piece {
    content: Option<String>,
    thinking: Option<String>,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    id: String,
    function: Function,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Function {
    name: String,
    arguments: Value,
}

impl Decoder for Lines {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<bool, Failure> {
        read(&parse(data.as_bytes())?, draft)
    }

    fn closed(&mut self, _: &mut Draft<'_>) -> bool {
        false
    }

    fn whole(&mut self, json: Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        read(&json, draft)?;
        Ok(())
    }
}

/// Returns whether this was the last line.
fn read(json: &Value, draft: &mut Draft<'_>) -> Result<bool, Failure> {
    if !json["error"].is_null() {
        return Err(Failure::reported(None, json));
    }
    let line = Line::deserialize(json).map_err(|error| {
        let words = format!("the answer is not Ollama's ({error})");
        Failure::new(Fault::WrongAddress, words)
    })?;
    draft.begin(None);
    draft.write_thinking("", &line.message.thinking.unwrap_or_default());
    draft.write_text(&line.message.content.unwrap_or_default());
    for Call { id, function } in line.message.tool_calls.unwrap_or_default() {
        let arguments = match function.arguments {
            Value::Null => "{}".to_owned(),
            arguments => arguments.to_string(),
        };
        let call = ToolUse {
            id,
            name: function.name,
            input: Value::Null,
            extra: None,
        };
        draft.add_call(call, arguments);
    }
    if line.done {
        draft.usage.input_tokens = line.prompt_eval_count;
        draft.usage.output_tokens = line.eval_count;
        if line.done_reason.as_deref() == Some("length") {
            draft.stop_reason = StopReason::MaxTokens;
        }
    }
    Ok(line.done)
}
