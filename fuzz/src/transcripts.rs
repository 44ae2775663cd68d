//! The same lines as helve's own transcript, and as Claude Code's.

use helve_protocol::{Block, Role, Uuid};
use helve_transcript::{Store, Which};

use crate::scratch::{config, folder};

pub fn open(lines: &str) {
    let config = config();
    let store = Store::new(config.places());
    let dashed = folder()
        .to_string()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let theirs = config.places().claude_dir.join("projects").join(dashed);
    for (id, place) in [(Uuid::nil(), store.folder()), (Uuid::max(), &theirs)] {
        std::fs::create_dir_all(place).unwrap();
        std::fs::write(place.join(format!("{id}.jsonl")), lines).unwrap();
        let which = Which::Named(id.to_string());
        let _ = store.history(&which);
        let Ok(mut opened) = store.open(&which, false, None) else {
            continue;
        };
        let messages = opened.restored.conversation.for_request();
        let mut open_calls = 0;
        for (index, message) in messages.iter().enumerate() {
            assert_eq!(message.role, [Role::User, Role::Assistant][index % 2]);
            let results = message
                .content
                .iter()
                .filter(|block| matches!(block, Block::ToolResult(_)));
            assert_eq!(results.count(), open_calls);
            open_calls = message.calls().count();
        }
        assert_eq!(open_calls, 0);
    }
    store.list(false);
}
