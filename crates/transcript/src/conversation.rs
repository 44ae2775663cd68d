use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use helve_protocol::{AbsPath, Block, Message, PermissionMode, Role, Seen, ToolUse, text_of};
use serde_json::Value;

use crate::history::History;
use crate::{Entry, Topic};

#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub title: Option<String>,
    pub model: Option<String>,
    pub mode: Option<PermissionMode>,
    /// All that the user has said, compacted or not, with nothing from tools in it.
    pub prompts: Vec<String>,
    /// The latest prompt and its attachments, until a reply comes.
    pub unanswered: Vec<Block>,
    pub state: BTreeMap<String, Value>,
    /// The deferred tools that results have made known, in order.
    pub loaded_tools: Vec<String>,
    /// Those of them that no result has made known, because they came late.
    pub late_tools: Vec<String>,
    history: History,
    seen: HashMap<AbsPath, Seen>,
    topics: HashMap<String, u64>,
    deferred: Option<String>,
    /// The conversation's size at the last reply, as the API counted it.
    counted_tokens: Option<u64>,
    estimated_tokens_since: u64,
}

impl Conversation {
    pub fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Prompt { content, .. } => {
                self.prompts.push(text_of(&content));
                self.unanswered = content.clone();
                self.push_user(content, None);
            }
            Entry::Reply {
                model,
                content,
                usage,
                ..
            } => {
                if usage.prompt_tokens() > 0 {
                    self.counted_tokens = Some(usage.context_tokens());
                    self.estimated_tokens_since = 0;
                } else {
                    self.estimated_tokens_since += Self::estimate(&content);
                }
                self.unanswered.clear();
                self.history.push_reply(model, content);
            }
            Entry::Result { result, seen, .. } => {
                for block in &result.content {
                    if let Block::ToolReference { tool_name } = block {
                        self.loaded_tools.push(tool_name.clone());
                    }
                }
                self.push_user(vec![Block::ToolResult(result)], seen);
            }
            Entry::Retraction if self.unanswered.is_empty() => {}
            Entry::Retraction => {
                let content = std::mem::take(&mut self.unanswered);
                let tokens = Self::estimate(&content);
                self.estimated_tokens_since = self.estimated_tokens_since.saturating_sub(tokens);
                self.history.retract(&content);
                self.prompts.pop();
            }
            Entry::Note {
                content,
                topic,
                seen,
                delivers_news,
            } => {
                match topic {
                    Some(topic) => {
                        self.topics.insert(topic.name, topic.digest);
                    }
                    // News is not the prompt's, so it stays when that is taken back.
                    None if self.unanswered.is_empty() || delivers_news => {}
                    None => self.unanswered.extend_from_slice(&content),
                }
                self.push_user(content, seen);
            }
            Entry::Compaction { content, .. } => {
                self.history = History::default();
                self.counted_tokens = None;
                self.estimated_tokens_since = 0;
                self.topics.clear();
                self.loaded_tools.clear();
                self.late_tools.clear();
                self.push_user(content, None);
            }
            Entry::Deferred { call_id } => self.deferred = Some(call_id),
            // Once it has started, a deferred call is like any other: it must not run twice.
            Entry::CallStarted { id, .. } => {
                self.deferred.take_if(|deferred| *deferred == id);
            }
            Entry::LateTool { name } => {
                self.loaded_tools.push(name.clone());
                self.late_tools.push(name);
            }
            Entry::Model { name } => self.model = Some(name),
            Entry::Mode { mode } => self.mode = Some(mode),
            Entry::Title { title } => self.title = Some(title),
            Entry::State {
                key,
                value: Value::Null,
            } => {
                self.state.remove(&key);
            }
            Entry::State { key, value } => {
                self.state.insert(key, value);
            }
            Entry::Session { .. }
            | Entry::Queued { .. }
            | Entry::Dequeued { .. }
            | Entry::News { .. }
            | Entry::Asked { .. }
            | Entry::Settled { .. }
            | Entry::TaskStarted { .. }
            | Entry::TaskEnded { .. }
            | Entry::TurnEnded { .. }
            | Entry::Cost { .. }
            | Entry::Unknown => {}
        }
    }

    /// Messages that any API accepts. Calls that are still open are closed for good.
    pub fn for_request(&mut self) -> Vec<Arc<Message>> {
        self.history.close().to_vec()
    }

    pub fn messages(&self) -> &[Arc<Message>] {
        self.history.messages()
    }

    /// `fixed` is the size of the system prompt and tools, which only an API's own count includes.
    pub fn context_tokens(&self, fixed: u64) -> u64 {
        self.counted_tokens
            .unwrap_or(fixed)
            .saturating_add(self.estimated_tokens_since)
    }

    pub fn seen(&self, path: &AbsPath) -> Option<&Seen> {
        self.seen.get(path)
    }

    pub fn has_heard(&self, topic: &Topic) -> bool {
        self.topics.get(&topic.name) == Some(&topic.digest)
    }

    pub fn has_heard_of(&self, name: &str) -> bool {
        self.topics.contains_key(name)
    }

    /// The last reply's calls that have no result.
    pub fn open_calls(&self) -> Vec<ToolUse> {
        let mut messages = self.messages().iter().rev();
        let reply = messages.find(|message| message.role == Role::Assistant);
        let calls = reply.into_iter().flat_map(|reply| reply.calls());
        calls
            .filter(|call| self.history.is_open(&call.id))
            .cloned()
            .collect()
    }

    pub fn deferred_call(&self) -> Option<ToolUse> {
        let id = self.deferred.as_ref()?;
        self.open_calls().into_iter().find(|call| call.id == *id)
    }

    pub fn estimate(content: &[Block]) -> u64 {
        content.iter().map(Block::estimate_tokens).sum()
    }

    fn push_user(&mut self, content: Vec<Block>, seen: Option<Seen>) {
        self.estimated_tokens_since += Self::estimate(&content);
        if let Some(seen) = seen {
            self.seen.insert(seen.path.clone(), seen);
        }
        self.history.push_user(content);
    }
}
