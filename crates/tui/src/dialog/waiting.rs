use crossterm::event::KeyEvent;

use super::{Dialog, Reaction, choices, hints};
use crate::text::style::ACCENT;
use crate::text::{Frame, Line, Size, paragraph};

/// Says what is going on, and lets the user give it up.
pub(crate) struct Waiting(String);

impl Waiting {
    pub(crate) fn new(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl Dialog for Waiting {
    fn view(&mut self, room: Size) -> Frame {
        let mut lines = paragraph(&Line::default(), &self.0, ACCENT, room.width);
        lines.extend(hints("esc to go back", room.width));
        Frame::from(lines)
    }

    fn key(&mut self, key: KeyEvent) -> Reaction {
        if choices::is_cancel(key) {
            Reaction::Close(Vec::new())
        } else {
            Reaction::Ignored
        }
    }
}
