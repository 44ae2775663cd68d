//! Questions that come before any session: the first run's, and folder trust.

use std::io;

use crossterm::event::Event;
use helve_protocol::Env;

use crate::action::Action;
use crate::dialog::{Dialog, Field, Item, Picker, Reaction};
use crate::term::Terminal;
use crate::text::style::{PLAIN, Theme};
use crate::text::{Frame, Line, paragraph};

/// Holds the terminal until it is dropped. Each question gives `None` if the user backs out.
pub struct Interview(Terminal);

impl Interview {
    pub fn begin(env: &Env) -> io::Result<Self> {
        Terminal::open(Theme::choose(None, env), env).map(Self)
    }

    pub fn say(&mut self, text: &str) -> io::Result<()> {
        let width = self.0.refresh()?.width;
        self.0.screen.draw(
            &paragraph(&Line::default(), text, PLAIN, width),
            Frame::default(),
        )
    }

    /// Each choice is a label and a note.
    pub async fn choose(
        &mut self,
        title: &str,
        intro: &str,
        choices: &[(&str, &str)],
    ) -> io::Result<Option<usize>> {
        let items = choices
            .iter()
            .map(|&(label, note)| Item::new(label, [Action::Reply(label.to_owned())]).note(note));
        let intro = intro
            .lines()
            .map(Line::plain)
            .chain([Line::default()])
            .collect();
        let reply = self.put(Picker::new(title, items).intro(intro)).await?;
        Ok(choices
            .iter()
            .position(|(label, _)| Some(*label) == reply.as_deref()))
    }

    pub async fn ask(
        &mut self,
        title: &str,
        suggestion: &str,
        is_secret: bool,
    ) -> io::Result<Option<String>> {
        self.put(Field::new(title, suggestion, |text| vec![Action::Reply(text)]).secret(is_secret))
            .await
    }

    async fn put(&mut self, mut dialog: impl Dialog) -> io::Result<Option<String>> {
        loop {
            let mut frame = Frame::from(vec![Line::default()]);
            frame.append(dialog.view(self.0.refresh()?));
            self.0.screen.draw(&[], frame)?;
            for event in self.0.read().await.ok_or(io::ErrorKind::UnexpectedEof)? {
                let reaction = match event {
                    Event::Key(key) => dialog.key(key),
                    Event::Paste(text) => dialog.paste(&text),
                    _ => Reaction::Ignored,
                };
                if let Reaction::Close(mut actions) = reaction {
                    return Ok(if let Some(Action::Reply(text)) = actions.pop() {
                        Some(text)
                    } else {
                        None
                    });
                }
            }
        }
    }
}
