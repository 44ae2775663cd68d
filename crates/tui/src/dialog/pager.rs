//! Long text on the alternate screen, with search.

use std::io::{Read, Seek, SeekFrom};

use crossterm::event::{KeyCode, KeyEvent};
use helve_protocol::{AbsPath, Change};

use super::{Dialog, Reaction, choices};
use crate::cell::diff;
use crate::editor::Editor;
use crate::text::style::{BOLD, PLAIN};
use crate::text::{Frame, Line, Size};

/// How much of a followed file's end is shown.
const FOLLOWED_BYTES: u64 = 64 << 10;

pub(crate) struct Pager {
    title: String,
    /// Lays the text out for a width.
    source: Box<dyn Fn(usize) -> Vec<Line>>,
    rows: Vec<Line>,
    room: Size,
    /// `usize::MAX` keeps to the end.
    top: usize,
    is_live: bool,
    query: Editor,
    is_typing: bool,
}

impl Pager {
    pub(crate) fn new(
        title: impl Into<String>,
        source: impl Fn(usize) -> Vec<Line> + 'static,
    ) -> Self {
        let (rows, top, is_live, query, is_typing) = Default::default();
        let room = Size {
            width: 0,
            height: 0,
        };
        Self {
            title: title.into(),
            source: Box::new(source),
            room,
            rows,
            top,
            is_live,
            query,
            is_typing,
        }
    }

    pub(crate) fn at_end(self) -> Self {
        Self {
            top: usize::MAX,
            ..self
        }
    }

    /// The end of a file that is still being written.
    pub(crate) fn following(title: impl Into<String>, path: AbsPath) -> Self {
        let read = move || {
            let (mut file, metadata) = helve_files::open_regular(&path)?;
            file.seek(SeekFrom::Start(
                metadata.len().saturating_sub(FOLLOWED_BYTES),
            ))?;
            let mut bytes = Vec::new();
            file.take(FOLLOWED_BYTES).read_to_end(&mut bytes)?;
            std::io::Result::Ok(
                String::from_utf8_lossy(&bytes)
                    .lines()
                    .map(Line::plain)
                    .collect(),
            )
        };
        let source = move |_| read().unwrap_or_else(|_| vec![Line::dim("No output yet.")]);
        Self {
            is_live: true,
            ..Self::new(title, source).at_end()
        }
    }

    fn page(&self) -> usize {
        self.room.height.saturating_sub(1).max(1)
    }

    fn last_top(&self) -> usize {
        self.rows.len().saturating_sub(self.page())
    }

    fn scroll(&mut self, rows: isize) {
        let top = self.top.min(self.last_top()).saturating_add_signed(rows);
        self.top = if top >= self.last_top() {
            usize::MAX
        } else {
            top
        };
    }

    fn matches(&self, row: &Line) -> bool {
        !self.query.is_empty()
            && row
                .to_string()
                .to_lowercase()
                .contains(&self.query.text().to_lowercase())
    }

    /// Goes to the next match after the top row, or the one before it, going round at the ends.
    fn find(&mut self, is_forward: bool) {
        let (top, length) = (
            self.top.min(self.rows.len().saturating_sub(1)),
            self.rows.len(),
        );
        let mut order =
            (1..=length).map(|step| (top + if is_forward { step } else { length - step }) % length);
        self.top = order
            .find(|&index| self.rows.get(index).is_some_and(|row| self.matches(row)))
            .unwrap_or(self.top);
    }

    fn lay_out(&mut self) {
        let width = self.room.width;
        self.rows = (self.source)(width)
            .iter()
            .flat_map(|line| line.chopped(width))
            .collect();
    }
}

impl Dialog for Pager {
    fn view(&mut self, room: Size) -> Frame {
        if std::mem::replace(&mut self.room, room).width != room.width {
            self.lay_out();
        }
        let top = self.top.min(self.last_top());
        let mark = |row: &Line| {
            if self.matches(row) {
                Line::new(row.to_string(), PLAIN.invert())
            } else {
                row.clone()
            }
        };
        let mut frame = Frame::from(
            self.rows
                .iter()
                .skip(top)
                .take(self.page())
                .map(mark)
                .collect::<Vec<_>>(),
        );
        let place = format!(
            " {}/{} · q to close · / to search, n for the next",
            top + frame.lines.len(),
            self.rows.len()
        );
        frame.lines.resize(self.page(), Line::default());
        if self.is_typing {
            frame.append(self.query.view(&Line::plain("/"), room.width, 1));
        } else {
            let title =
                Line::new(format!(" {} ", self.title), BOLD.invert()).clipped(room.width / 2);
            frame.push(title.then(Line::dim(place)));
        }
        frame
    }

    fn key(&mut self, key: KeyEvent) -> Reaction {
        use KeyCode::{Char, Down, End, Enter, Home, PageDown, PageUp, Up};

        let page = self.page().cast_signed();
        match key.code {
            _ if self.is_typing && choices::is_cancel(key) => {
                (self.query, self.is_typing) = Default::default()
            }
            Enter if self.is_typing => {
                self.is_typing = false;
                self.find(true);
            }
            _ if self.is_typing => drop(self.query.key(key)),
            code if code == Char('q')
                || choices::is_cancel(key)
                || choices::is_control(key, 'o') =>
            {
                return Reaction::Close(Vec::new());
            }
            Up | Char('k') => self.scroll(-1),
            Down | Char('j') | Enter => self.scroll(1),
            PageUp | Char('b' | 'u') => self.scroll(-page),
            PageDown | Char(' ' | 'f' | 'd') => self.scroll(page),
            Home | Char('g') => self.top = 0,
            End | Char('G') => self.top = usize::MAX,
            Char('/') => (self.query, self.is_typing) = (Editor::default(), true),
            Char(letter @ ('n' | 'N')) => self.find(letter == 'n'),
            _ => {}
        }
        Reaction::HANDLED
    }

    fn covers_screen(&self) -> bool {
        true
    }

    fn is_restless(&self) -> bool {
        self.is_live
    }

    fn tick(&mut self, _: bool) -> Reaction {
        if self.is_live {
            self.lay_out();
        }
        Reaction::HANDLED
    }
}

/// Each file's name and whole diff.
pub(crate) fn changes_as_lines(changes: &[Change], root: &AbsPath, width: usize) -> Vec<Line> {
    let file = |change: &Change| {
        let name = Line::new(change.file_path.shown_from(root).to_string_lossy(), BOLD)
            .then(diff::summary(change));
        [
            vec![name],
            diff::render(&change.structured_patch, width, usize::MAX).0,
        ]
        .concat()
    };
    changes
        .iter()
        .map(file)
        .collect::<Vec<_>>()
        .join(&Line::default())
}
