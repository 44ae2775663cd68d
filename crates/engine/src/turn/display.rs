//! MessageDisplay hooks, which change how a reply is shown and not what it says.

use helve_protocol::{Block, Delta, Event, HookEvent, HookInput, Reply, StreamEvent, text_of};
use helve_tool_api::Attendance;

use super::Turn;

impl Turn<'_> {
    /// A printed line cannot be taken back, so a reply's text then waits for the hooks.
    pub(super) fn holds_text_back(&self) -> bool {
        self.actor.workspace().attendance == Attendance::Person
            && self.actor.is_main()
            && self.actor.listens(HookEvent::MessageDisplay)
    }

    pub(super) async fn display(&mut self, reply: &Reply) {
        let text = text_of(&reply.content);
        if text.is_empty() {
            return;
        }
        let input = HookInput::MessageDisplay {
            turn_id: self.summary.prompt_id,
            message_id: reply.id.clone(),
            index: 0,
            r#final: true,
            delta: text.clone(),
        };
        let decision = self
            .unless_cancelled(self.actor.fire(input))
            .await
            .unwrap_or_default();
        let content_block = Block::text(decision.changes.display_content.unwrap_or(text));
        self.actor
            .emit(Event::Stream(StreamEvent::ContentBlockStart {
                index: 0,
                content_block,
            }));
    }
}

pub(super) fn is_text(event: &StreamEvent) -> bool {
    matches!(
        event,
        StreamEvent::ContentBlockStart {
            content_block: Block::Text { .. },
            ..
        } | StreamEvent::ContentBlockDelta {
            delta: Delta::Text { .. },
            ..
        }
    )
}
