//! Showing a reply while it arrives.

use helve_protocol::{Block, Delta, StreamEvent};

use super::App;
use crate::cell::Cell;

impl App {
    pub(super) fn stream(&mut self, event: StreamEvent) {
        if let Some(activity) = &mut self.activity {
            activity.retry = None;
        }
        match event {
            StreamEvent::ContentBlockDelta { delta, .. } => self.extend_block(delta),
            StreamEvent::ContentBlockStart { content_block, .. } => self.start_block(content_block),
            _ => self.end_block(),
        }
    }

    pub(super) fn start_block(&mut self, block: Block) {
        self.end_block();
        match block {
            Block::Text { text } => self.extend_block(Delta::Text { text }),
            Block::Thinking { thinking, .. } => self.extend_block(Delta::Thinking { thinking }),
            Block::ToolUse(call) => {
                if let Some(activity) = &mut self.activity {
                    activity.drafting = Some(call.name);
                }
            }
            _ => {}
        }
    }

    fn extend_block(&mut self, delta: Delta) {
        let Some(activity) = &mut self.activity else {
            return;
        };
        match delta {
            Delta::Text { text } => {
                activity.streamed_bytes += text.len();
                activity.text += &text;
                activity.stream.push(&text);
            }
            Delta::Thinking { thinking } => {
                activity.streamed_bytes += thinking.len();
                activity.thinking += &thinking;
            }
            Delta::InputJson { partial_json } => activity.streamed_bytes += partial_json.len(),
            Delta::Signature { .. } => {}
        }
    }

    /// Prints what is left of the text that was arriving, and keeps all of it for the transcript.
    pub(super) fn end_block(&mut self) {
        let Some(activity) = &mut self.activity else {
            return;
        };
        activity.drafting = None;
        let stream = std::mem::take(&mut activity.stream);
        self.log.unprinted.extend(stream.finish(self.log.width));

        let thinking = std::mem::take(&mut activity.thinking);
        if !thinking.trim().is_empty() {
            self.log.keep(Cell::Thinking(thinking));
        }
        let text = std::mem::take(&mut activity.text);
        if !text.trim().is_empty() {
            self.log.keep(Cell::Reply(text));
        }
    }
}
