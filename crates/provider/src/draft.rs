//! A reply as it is put together. Every API's decoder writes to one, so all tell the caller the same story.

use std::collections::{BTreeMap, HashSet};

use helve_protocol::{
    Block, Delta, Reply, StopReason, StreamEvent, ToolSpec, ToolUse, Usage, estimate_tokens,
};
use serde_json::{Value, json};

use crate::body::portable_name;
use crate::client::Listener;
use crate::{Model, Progress, Request};

const SEARCH_USD: f64 = 0.01;

pub(crate) struct Draft<'a> {
    pub request: Request<'a>,
    pub stop_reason: StopReason,
    pub usage: Usage,
    /// What the server says it charged.
    pub cost_usd: Option<f64>,
    pub searches: Vec<Value>,
    model: &'a Model,
    on: &'a mut Listener<'a>,
    id: Option<String>,
    parts: Vec<Part>,
    call_ids: HashSet<String>,
}

struct Part {
    block: Block,
    is_open: bool,
    /// A call's input, as far as it has come.
    arguments: String,
    is_nameless: bool,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(model: &'a Model, request: Request<'a>, on: &'a mut Listener<'a>) -> Self {
        Self {
            request,
            stop_reason: StopReason::EndTurn,
            usage: Usage::default(),
            cost_usd: None,
            searches: Vec::new(),
            model,
            on,
            id: None,
            parts: Vec::new(),
            call_ids: HashSet::new(),
        }
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.id.is_some()
    }

    /// Only the first call has an effect.
    pub(crate) fn begin(&mut self, id: Option<&str>) {
        if self.has_begun() {
            return;
        }
        let id = id
            .filter(|id| !id.is_empty())
            .map_or_else(|| fresh_id("msg"), str::to_owned);
        let message = json!({
            "id": id, "type": "message", "role": "assistant", "model": self.model.name(),
            "content": [], "stop_reason": null, "stop_sequence": null, "usage": self.usage,
        });
        self.id = Some(id);
        self.tell(StreamEvent::MessageStart { message });
    }

    /// Starts a block, and returns its index. A call is given an id and a name if it has none of its own.
    pub(crate) fn open(&mut self, mut block: Block) -> usize {
        self.begin(None);
        let mut is_nameless = false;
        if let Block::ToolUse(call) = &mut block {
            if call.id.is_empty() || !self.call_ids.insert(call.id.clone()) {
                call.id = fresh_id("call");
            }
            if call.name.trim().is_empty() {
                (call.name, is_nameless) = ("unnamed".to_owned(), true);
            }
            let is_called = |tool: &&ToolSpec| {
                portable_name(&tool.name, self.model.provider().api) == call.name
            };
            if let Some(tool) = self
                .request
                .tools
                .iter()
                .filter(|tool| tool.name.len() > call.name.len())
                .find(is_called)
            {
                call.name = tool.name.clone();
            }
            if call.input.is_null() {
                call.input = json!({});
            }
        }
        let index = self.parts.len();
        self.tell(StreamEvent::ContentBlockStart {
            index,
            content_block: block.clone(),
        });
        self.parts.push(Part {
            block,
            is_open: true,
            arguments: String::new(),
            is_nameless,
        });
        index
    }

    pub(crate) fn push(&mut self, index: usize, delta: Delta) {
        let Some(part) = self.parts.get_mut(index) else {
            return;
        };
        let (so_far, more) = match (&mut part.block, &delta) {
            (Block::Text { text }, Delta::Text { text: more }) => (text, more),
            (Block::Thinking { thinking, .. }, Delta::Thinking { thinking: more }) => {
                (thinking, more)
            }
            (Block::Thinking { signature, .. }, Delta::Signature { signature: more }) => {
                (signature, more)
            }
            (Block::ToolUse(_), Delta::InputJson { partial_json }) => {
                (&mut part.arguments, partial_json)
            }
            _ => return,
        };
        so_far.push_str(more);
        self.tell(StreamEvent::ContentBlockDelta { index, delta });
    }

    pub(crate) fn close(&mut self, index: usize) {
        if self
            .parts
            .get_mut(index)
            .is_some_and(|part| std::mem::take(&mut part.is_open))
        {
            self.tell(StreamEvent::ContentBlockStop { index });
        }
    }

    pub(crate) fn finish(mut self) -> Reply {
        self.begin(None);
        (0..self.parts.len()).for_each(|index| self.close(index));
        let (content, broken_calls) = self.settle_calls();
        // Servers mislabel their replies, so the calls received decide.
        let has_calls = content
            .iter()
            .any(|block| matches!(block, Block::ToolUse(_)));
        let stop_reason = match self.stop_reason {
            StopReason::EndTurn if has_calls => StopReason::ToolUse,
            StopReason::ToolUse if !has_calls => StopReason::EndTurn,
            stated => stated,
        };
        let mut usage = self.usage;
        if usage.prompt_tokens() == 0 {
            usage.input_tokens = estimate_request(self.request);
        }
        if usage.output_tokens == 0 {
            usage.output_tokens = estimate_blocks(&content);
        }
        let delta = json!({ "stop_reason": stop_reason, "stop_sequence": null });
        self.tell(StreamEvent::MessageDelta {
            delta,
            usage: json!(usage),
        });
        self.tell(StreamEvent::MessageStop);
        // A search that fails is not charged for.
        let fee = self
            .searches
            .iter()
            .filter(|found| found.is_array())
            .count() as f64
            * SEARCH_USD;
        Reply {
            id: self.id.unwrap_or_default(),
            model: self.model.name().to_owned(),
            content,
            stop_reason,
            usage,
            cost_usd: self.cost_usd.or(self
                .model
                .facts()
                .price
                .map(|price| price.cost_usd(&usage) + fee)),
            broken_calls,
            searches: self.searches,
        }
    }

    fn settle_calls(&mut self) -> (Vec<Block>, BTreeMap<String, String>) {
        use StopReason::{MaxTokens, ModelContextWindowExceeded, Refusal};
        let was_cut = matches!(
            self.stop_reason,
            MaxTokens | ModelContextWindowExceeded | Refusal
        );
        let count = self.parts.len();
        let mut broken = BTreeMap::new();
        let parts = std::mem::take(&mut self.parts).into_iter().enumerate();
        let content = parts.map(|(index, mut part)| {
            if let Block::ToolUse(call) = &mut part.block {
                let input = match part.is_nameless {
                    true => Err("it names no tool. Call again with the tool's name".to_owned()),
                    false => input_of(call, &part.arguments, was_cut && index + 1 == count),
                };
                call.input = input.unwrap_or_else(|why| {
                    broken.insert(call.id.clone(), format!("This call did not run: {why}."));
                    json!({})
                });
            }
            part.block
        });
        (content.collect(), broken)
    }

    fn tell(&mut self, event: StreamEvent) {
        (self.on)(Progress::Stream(event));
    }
}

/// Only text that closes its object shows that a call at the very end of a cut reply is whole.
fn input_of(call: &mut ToolUse, arguments: &str, may_be_cut: bool) -> Result<Value, String> {
    const CUT_OFF: &str = "the reply ended before its arguments did. If they were long, \
                           do the work in several smaller calls";
    let input = match arguments.trim() {
        "" if may_be_cut => return Err(CUT_OFF.to_owned()),
        "" => call.input.take(),
        json => serde_json::from_str(json).map_err(|error| match error.is_eof() {
            true => CUT_OFF.to_owned(),
            false => format!("its arguments are not valid JSON ({error})"),
        })?,
    };
    // A string that holds an object has one meaning.
    let input = match input {
        Value::String(twice) => serde_json::from_str(&twice).unwrap_or_default(),
        once => once,
    };
    if input.is_object() {
        Ok(input)
    } else {
        Err("its arguments must be a JSON object".to_owned())
    }
}

fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

fn estimate_request(request: Request<'_>) -> u64 {
    let system = request.system.iter().map(|text| estimate_tokens(text));
    let tools = request.tools.iter().map(ToolSpec::estimate_tokens);
    system
        .chain(tools)
        .chain(
            request
                .messages
                .iter()
                .map(|message| estimate_blocks(&message.content)),
        )
        .sum()
}

fn estimate_blocks(blocks: &[Block]) -> u64 {
    blocks.iter().map(Block::estimate_tokens).sum()
}
