use crossterm::event::{KeyCode, KeyEvent};

use super::{Dialog, Reaction, choices, hints};
use crate::action::Action;
use crate::editor::Editor;
use crate::text::style::{ACCENT, BOLD};
use crate::text::{Frame, Line, Size, paragraph};

const MAX_ROWS: usize = 5;
const MAX_MASK_LENGTH: usize = 24;

/// Asks for one line of text.
pub(crate) struct Field {
    title: String,
    editor: Editor,
    is_secret: bool,
    then: Box<dyn Fn(String) -> Vec<Action>>,
}

impl Field {
    pub(crate) fn new(
        title: &str,
        text: &str,
        then: impl Fn(String) -> Vec<Action> + 'static,
    ) -> Self {
        Self {
            title: title.to_owned(),
            editor: Editor::with(text),
            is_secret: false,
            then: Box::new(then),
        }
    }

    pub(crate) fn secret(self, is_secret: bool) -> Self {
        Self { is_secret, ..self }
    }
}

impl Dialog for Field {
    fn view(&mut self, room: Size) -> Frame {
        let mut frame = Frame::from(paragraph(&Line::default(), &self.title, BOLD, room.width));
        let editor = if self.is_secret {
            let length = self.editor.text().chars().count().min(MAX_MASK_LENGTH);
            &Editor::with(&"•".repeat(length))
        } else {
            &self.editor
        };
        frame.append(editor.view(&Line::new("❯ ", ACCENT), room.width, MAX_ROWS));
        frame.extend(hints("enter to confirm · esc to go back", room.width));
        frame
    }

    fn key(&mut self, key: KeyEvent) -> Reaction {
        match key.code {
            _ if choices::is_cancel(key) => Reaction::Close(Vec::new()),
            KeyCode::Enter => Reaction::Close((self.then)(self.editor.text().trim().to_owned())),
            _ => Reaction::handled_if(self.editor.key(key)),
        }
    }

    fn paste(&mut self, text: &str) -> Reaction {
        self.editor.insert(&text.trim().replace(['\r', '\n'], " "));
        Reaction::HANDLED
    }
}
