//! MessageDisplay hooks, which change how a reply is shown and not what it says.

use helve_protocol::{Block, Delta, Event, HookEvent, Reply, StreamEvent, text_of};
use helve_tool_api::{Attendance, Host};
use serde_json::json;

use super::Turn;

impl Turn<'_> {
    /// A printed line cannot be taken back, so a reply's text then waits for the hooks.
    pub(super) fn holds_text_back(&self) -> bool {
        let agent = self.agent;
        agent.workspace().attendance == Attendance::Person
            && agent.agent().is_none()
            && agent.listens(HookEvent::MessageDisplay)
    }

    pub(super) async fn display(&self, reply: &Reply) {
        let text = text_of(&reply.content);
        if text.is_empty() {
            return;
        }
        let fields = json!({
            "turn_id": self.summary.prompt_id, "message_id": reply.id, "index": 0, "final": true, "delta": text,
        });
        let firing = self.agent.fire(HookEvent::MessageDisplay, None, fields);
        let ruling = self
            .cancel
            .run_until_cancelled(firing)
            .await
            .unwrap_or_default();
        let shown = ruling
            .specific
            .get("displayContent")
            .and_then(|content| content.as_str());
        let content_block = Block::text(shown.unwrap_or(&text));
        self.agent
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
