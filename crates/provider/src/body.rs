//! A request's JSON. Each message is encoded once, and later requests share its bytes.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use helve_protocol::{Block, Message, Role, ToolSpec};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::concession::RequestDowngrade;
use crate::failure::{Failure, Fault};
use crate::sight::MediaSupport;
use crate::{Api, Model, Request, anthropic, openai, responses};

/// The pieces of a request's body, and the beta features that it uses.
pub(crate) struct Body {
    pub pieces: Vec<Bytes>,
    pub betas: Vec<&'static str>,
}

/// The messages of the last request, as one model gets them.
#[derive(Default)]
pub(crate) struct History {
    /// The model's name, whether it gets its reasoning back, and what it can see.
    reader: (String, bool, MediaSupport),
    /// Each message follows a comma.
    json: Bytes,
    entries: Vec<Entry>,
    /// How many messages, from the start, go without their thinking.
    forgotten: usize,
}

struct Entry {
    message: Arc<Message>,
    end: usize,
    /// Where in the JSON a cache mark would go.
    mark: Option<usize>,
}

/// How one message is to be encoded.
#[derive(Clone, Copy)]
pub(crate) struct Turn<'a> {
    pub message: &'a Message,
    pub model: &'a Model,
    pub tools: &'a [ToolSpec],
    /// The calls that it makes or answers are this model's own.
    pub own_calls: bool,
    pub keeps_thinking: bool,
}

impl Turn<'_> {
    /// A model gets its own ids back untouched, and another's in a form that every API takes.
    pub(crate) fn call_id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        if self.own_calls || (1..=40).contains(&id.len()) && id.chars().all(is_portable) {
            return id.into();
        }
        format!("call_{:016x}", xxhash_rust::xxh3::xxh3_64(id.as_bytes())).into()
    }
}

impl History {
    pub(crate) fn body(
        &mut self,
        model: &Model,
        request: Request<'_>,
        concessions: &[RequestDowngrade],
    ) -> Result<Body, Failure> {
        self.encode(model, request, concessions).map_err(|error| {
            Failure::new(
                Fault::Setup,
                format!("the request could not be encoded: {error}"),
            )
        })
    }

    fn encode(
        &mut self,
        model: &Model,
        request: Request<'_>,
        concessions: &[RequestDowngrade],
    ) -> serde_json::Result<Body> {
        self.update(model, request, concessions)?;
        let mut head = Vec::with_capacity(32 * 1024);
        let mut betas = Vec::new();
        let mut marks = Vec::new();
        match model.provider().api {
            Api::Anthropic => {
                let caches = !model.env().is_on("DISABLE_PROMPT_CACHING")
                    && !concessions.contains(&RequestDowngrade::NoCacheMarks);
                if caches {
                    marks = self.marks(request.options.one_off);
                }
                betas = anthropic::write_head(
                    &mut head,
                    model,
                    request,
                    concessions,
                    !marks.is_empty(),
                )?;
            }
            Api::OpenAi => openai::write_head(&mut head, model, request, concessions)?,
            Api::Responses => responses::write_head(&mut head, model, request, concessions)?,
        }
        // The first message's comma is wanted only if the head has put a message before it.
        let mut from = usize::from(head.ends_with(b"[")).min(self.json.len());
        let mut pieces = vec![head.into()];
        for mark in marks {
            pieces.extend([
                self.json.slice(from..mark),
                Bytes::from_static(anthropic::CACHE_MARK),
            ]);
            from = mark;
        }
        pieces.extend([self.json.slice(from..), Bytes::from_static(b"]}")]);
        Ok(Body { pieces, betas })
    }

    /// The end of this request, and the end of the one before. The API looks only some twenty blocks
    /// behind a mark for an earlier entry, and one reply can hold more calls than that.
    fn marks(&self, one_off: bool) -> Vec<usize> {
        let Some((last, earlier)) = self.entries.split_last() else {
            return Vec::new();
        };
        let before = earlier
            .iter()
            .rfind(|entry| entry.message.role == Role::User);
        before
            .into_iter()
            .chain((!one_off).then_some(last))
            .filter_map(|entry| entry.mark)
            .collect()
    }

    fn update(
        &mut self,
        model: &Model,
        Request {
            messages, tools, ..
        }: Request<'_>,
        concessions: &[RequestDowngrade],
    ) -> serde_json::Result<()> {
        let sight = MediaSupport::of(
            model.facts(),
            concessions.contains(&RequestDowngrade::NoMedia),
        );
        let reader = (
            model.name().to_owned(),
            !concessions.contains(&RequestDowngrade::NoReasoningBack),
            sight,
        );
        let same = |(entry, message): &(&Entry, &Arc<Message>)| {
            Arc::ptr_eq(&entry.message, message) || entry.message == **message
        };
        let mut kept = self.entries.iter().zip(messages).take_while(same).count();
        self.forgotten = self.forgotten.min(kept);
        if concessions.contains(&RequestDowngrade::ForgetThinking) {
            (kept, self.forgotten) = (0, messages.len());
        }
        if self.reader != reader {
            (kept, self.reader) = (0, reader);
        }
        self.entries.truncate(kept);

        // No copy is made, unless the last request is somehow still being sent.
        let mut json = Vec::from(std::mem::take(&mut self.json));
        json.truncate(self.entries.last().map_or(0, |entry| entry.end));
        let written = messages
            .iter()
            .enumerate()
            .skip(kept)
            .try_for_each(|(index, message)| {
                let caller = if message.role == Role::User {
                    index.checked_sub(1)
                } else {
                    Some(index)
                };
                let own_calls = caller
                    .and_then(|index| messages.get(index))
                    .is_some_and(|m| model.wrote(m));
                let keeps_thinking = own_calls && self.reader.1 && index >= self.forgotten;
                let turn = Turn {
                    message: &sight.fit(message),
                    model,
                    tools,
                    own_calls,
                    keeps_thinking,
                };
                let mark = match model.provider().api {
                    Api::Anthropic => anthropic::write_message(&mut json, turn)?,
                    Api::OpenAi => openai::write_message(&mut json, turn).map(|()| None)?,
                    Api::Responses => responses::write_message(&mut json, turn).map(|()| None)?,
                };
                self.entries.push(Entry {
                    message: message.clone(),
                    end: json.len(),
                    mark,
                });
                Ok(())
            });
        self.json = json.into();
        written
    }
}

/// Starts the request's object with `parameters`, as the provider's `extraBody` changes them.
pub(crate) fn open_request(
    out: &mut Vec<u8>,
    model: &Model,
    parameters: Value,
) -> serde_json::Result<()> {
    let Value::Object(mut parameters) = parameters else {
        return Ok(());
    };
    merge(&mut parameters, &model.provider().extra_body);
    parameters.retain(|key, value| {
        !value.is_null() && !["messages", "input", "system", "tools"].contains(&key.as_str())
    });
    out.push(b'{');
    parameters
        .iter()
        .try_for_each(|(key, value)| write_field(out, key, value))
}

/// `"key":value,`
pub(crate) fn write_field(
    out: &mut Vec<u8>,
    key: &str,
    value: &impl Serialize,
) -> serde_json::Result<()> {
    serde_json::to_writer(&mut *out, key)?;
    out.push(b':');
    serde_json::to_writer(&mut *out, value)?;
    out.push(b',');
    Ok(())
}

/// A result's content, with its tool references put in words unless they can all be `kept`.
pub(crate) fn references_as_text(
    content: &[Block],
    kept: impl Fn(&str) -> bool,
) -> Cow<'_, [Block]> {
    if content
        .iter()
        .all(|block| !matches!(block, Block::ToolReference { tool_name } if !kept(tool_name)))
    {
        return content.into();
    }
    let in_words = |block: &Block| match block {
        Block::ToolReference { tool_name } => {
            Block::text(format!("{tool_name} is now among your tools."))
        }
        other => other.clone(),
    };
    content.iter().map(in_words).collect()
}

/// A model can call a tool by any name, but APIs take only some names back. One that is too long ends
/// in a hash, by which `Draft` finds its tool again.
pub(crate) fn portable_name(name: &str, api: Api) -> String {
    let limit = if api == Api::Anthropic { 128 } else { 64 };
    let plain = name.chars().map(|c| if is_portable(c) { c } else { '_' });
    if name.len() <= limit {
        return plain.collect();
    }
    format!(
        "{}_{:08x}",
        plain.take(limit - 9).collect::<String>(),
        xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> 32
    )
}

fn is_portable(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

fn merge(into: &mut Map<String, Value>, from: &Map<String, Value>) {
    for (key, value) in from {
        match (into.get_mut(key), value) {
            (Some(Value::Object(into)), Value::Object(from)) if !from.contains_key("type") => {
                merge(into, from)
            }
            _ => drop(into.insert(key.clone(), value.clone())),
        }
    }
}
