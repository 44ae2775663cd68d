//! Saved conversations as a person sees them: in a list, and read back.

use std::collections::HashMap;

use helve_protocol::{
    Block, CompactTrigger, Compaction, Detail, Event, FinishedCall, Prompt, Reply, SavedSession,
    StopReason, text_of,
};

use crate::store::Source;
use crate::{Entry, Store, StoreError, Which};

const MAX_LISTED: usize = 200;
const EXCERPT_CHARS: usize = 400;

impl Store {
    /// The latest conversations in which something was said, newest first.
    pub fn list(&self, everywhere: bool) -> Vec<SavedSession> {
        self.all(everywhere)
            .iter()
            .map(Source::describe)
            .filter(|saved| saved.prompts > 0)
            .take(MAX_LISTED)
            .collect()
    }

    /// What a front end would have been told while the conversation went on.
    pub fn past(&self, which: &Which) -> Result<Vec<Event>, StoreError> {
        let (mut events, mut calls) = (Vec::new(), HashMap::new());
        let Some(source) = self.source(which)? else {
            return Ok(events);
        };
        source.replay(which.cut(), |entry, _| match entry {
            Entry::Prompt { id, content, .. } => events.push(Event::PromptAccepted(Prompt {
                id,
                ..Prompt::new(content)
            })),
            Entry::Retraction => {
                drop(events.pop_if(|event| matches!(event, Event::PromptAccepted(_))))
            }
            Entry::Reply {
                model,
                mut content,
                usage,
            } => {
                for block in content.extract_if(.., |block| matches!(block, Block::ToolUse(_))) {
                    if let Block::ToolUse(call) = block {
                        calls.insert(call.id.clone(), call);
                    }
                }
                let (id, cost_usd, broken_calls) = Default::default();
                events.push(Event::Replied(Reply {
                    id,
                    model,
                    content,
                    stop_reason: StopReason::EndTurn,
                    usage,
                    cost_usd,
                    broken_calls,
                    searches: Vec::new(),
                }));
            }
            Entry::Result {
                result,
                subject,
                change,
                ..
            } => {
                let (call, detail) = (
                    calls.remove(&result.tool_use_id),
                    change.map_or(Detail::None, Detail::Change),
                );
                events.extend(call.map(|call| {
                    Event::CallFinished(Box::new(FinishedCall {
                        call,
                        subject,
                        result,
                        detail,
                        denied: false,
                    }))
                }));
            }
            Entry::Compaction { content } => {
                let summary = text_of(content.get(..1).unwrap_or_default());
                let summary = summary
                    .trim_start_matches("<system-reminder>")
                    .trim_end_matches("</system-reminder>")
                    .trim()
                    .to_owned();
                events.push(Event::Compacted(Compaction {
                    trigger: CompactTrigger::Auto,
                    tokens_before: 0,
                    tokens_after: 0,
                    summary,
                }));
            }
            _ => {}
        })?;
        Ok(events)
    }
}

impl Source {
    /// A file that cannot be read is described as empty.
    pub(crate) fn describe(&self) -> SavedSession {
        let (title, first_prompt, last_reply, prompts, changed_files, project, branch) =
            Default::default();
        let Self {
            id,
            modified,
            is_from_claude_code,
            ..
        } = *self;
        let mut saved = SavedSession {
            id,
            title,
            first_prompt,
            last_reply,
            prompts,
            changed_files,
            project,
            branch,
            modified,
            is_from_claude_code,
        };
        let excerpt = |content: &[Block]| {
            text_of(content)
                .trim()
                .chars()
                .take(EXCERPT_CHARS)
                .collect::<String>()
        };
        let _ = self.replay(None, |entry, _| match entry {
            Entry::Session {
                project, branch, ..
            } => (saved.project, saved.branch) = (project.to_string(), branch),
            Entry::Title { title } => saved.title = Some(title).filter(|title| !title.is_empty()),
            Entry::Prompt { content, .. } => {
                if saved.prompts == 0 {
                    saved.first_prompt = excerpt(&content);
                }
                saved.prompts += 1;
            }
            Entry::Retraction => saved.prompts = saved.prompts.saturating_sub(1),
            Entry::Reply { content, .. }
                if content.iter().any(|block| block.as_text().is_some()) =>
            {
                saved.last_reply = excerpt(&content)
            }
            Entry::Result {
                change: Some(change),
                ..
            } => {
                let name = change
                    .file_path
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned();
                if !saved.changed_files.contains(&name) {
                    saved.changed_files.push(name);
                }
            }
            _ => {}
        });
        saved
    }
}
