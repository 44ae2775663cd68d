//! Drawing inline. Finished lines are printed once and become the terminal's own scrollback. Under
//! them is a live strip, in which only the rows that changed are redrawn.

use std::fmt::Write;
use std::io;

use helve_protocol::Env;

use super::send;
use crate::text::style::{PLAIN, Theme};
use crate::text::{Frame, Line, Size};

pub(crate) struct Screen {
    pub theme: Theme,
    size: Size,
    strip: Strip,
    /// The inline strip, put by while a full-screen view is up.
    covered: Option<Strip>,
    /// Whether the terminal rewraps its rows when the window narrows.
    reflows: bool,
    title: String,
    out: String,
}

#[derive(Default)]
struct Strip {
    rows: Vec<Line>,
    /// Where the cursor is.
    row: usize,
    column: usize,
    shows_caret: bool,
    /// The window has changed, so `rows` says only what to erase.
    is_stale: bool,
}

impl Screen {
    pub(super) fn new(size: Size, theme: Theme, env: &Env) -> Self {
        let is_plain_xterm = env.get("XTERM_VERSION").is_some() && env.get("TMUX").is_none();
        let reflows = !is_plain_xterm && env.get("TERM") != Some("linux");
        Self {
            theme,
            size,
            reflows,
            strip: Strip::default(),
            covered: None,
            title: String::new(),
            out: String::new(),
        }
    }

    /// What may be drawn in. The last column stays empty, since terminals differ on what follows it.
    pub(crate) fn room(&self) -> Size {
        Size {
            width: self.size.width.saturating_sub(1).max(2),
            height: self.size.height,
        }
    }

    pub(super) fn resize(&mut self, size: Size) {
        if std::mem::replace(&mut self.size, size) != size {
            self.invalidate();
        }
    }

    pub(crate) fn invalidate(&mut self) {
        self.strip.is_stale = true;
        self.covered
            .iter_mut()
            .for_each(|strip| strip.is_stale = true);
    }

    /// Sends a sequence that leaves the cursor where it is, with the next frame.
    pub(crate) fn pass(&mut self, sequence: &str) {
        self.out += sequence;
    }

    pub(crate) fn set_title(&mut self, title: &Line) {
        let title = title.to_string();
        if title != self.title {
            let _ = write!(self.out, "\x1b]0;{title}\x07");
            self.title = title;
        }
    }

    pub(crate) fn draw(&mut self, finished: &[Line], live: Frame) -> io::Result<()> {
        if let Some(strip) = self.covered.take() {
            self.out += "\x1b[?1049l";
            self.strip = Strip {
                is_stale: true,
                ..strip
            };
        }
        self.update(finished, live)
    }

    /// Draws on the alternate screen, until the next [`Screen::draw`].
    pub(crate) fn cover(&mut self, view: Frame) -> io::Result<()> {
        if self.covered.is_none() || self.strip.is_stale {
            let strip = std::mem::take(&mut self.strip);
            self.out += if self.covered.is_none() {
                "\x1b[?1049h\x1b[H\x1b[J"
            } else {
                "\x1b[H\x1b[J"
            };
            self.covered.get_or_insert(strip);
        }
        self.update(&[], view)
    }

    /// Erases the strip, and leaves the cursor under the finished lines.
    pub(super) fn release(&mut self) -> io::Result<()> {
        self.title.clear();
        self.strip.is_stale = true;
        self.draw(&[], Frame::default())
    }

    fn update(&mut self, finished: &[Line], mut live: Frame) -> io::Result<()> {
        let room = self.room();
        live.keep_last(room.height);
        let rows: Vec<_> = live
            .lines
            .into_iter()
            .map(|line| line.clipped(room.width))
            .collect();
        let (row, column) = live.caret.unwrap_or((rows.len().saturating_sub(1), 0));
        let (old, shows_caret) = (&self.strip, live.caret.is_some());
        let is_same = old.rows == rows
            && (old.row, old.column, old.shows_caret) == (row, column, shows_caret);
        if !is_same || old.is_stale || !finished.is_empty() {
            self.out += "\x1b[?2026h\x1b[?25l";
            if self.strip.is_stale || !finished.is_empty() {
                self.erase();
            }
            for line in finished {
                self.paint(line);
                self.out += "\r\n";
            }
            self.repaint(rows);
            self.go_to(row);
            (self.strip.column, self.strip.shows_caret) = (column, shows_caret);
            let _ = write!(
                self.out,
                "\x1b[{}G{}\x1b[?2026l",
                column + 1,
                if shows_caret { "\x1b[?25h" } else { "" }
            );
        }
        send(&std::mem::take(&mut self.out))
    }

    fn repaint(&mut self, rows: Vec<Line>) {
        // If the terminal thinks a row wider than helve does, it must cut it and not wrap it.
        self.out += "\x1b[?7l";
        for (index, line) in rows.iter().enumerate() {
            if self.strip.rows.get(index) != Some(line) {
                self.go_to(index);
                self.out += "\x1b[2K";
                self.paint(line);
            }
        }
        if rows.len() < self.strip.rows.len() {
            self.go_to(rows.len());
            self.erase_below();
        }
        self.out += "\x1b[?7h";
        self.strip.rows = rows;
    }

    fn erase(&mut self) {
        if self.strip.is_stale && self.reflows {
            let Strip {
                rows, row, column, ..
            } = &self.strip;
            let above: usize = rows
                .iter()
                .take(*row)
                .map(|line| line.chopped(self.size.width).len())
                .sum();
            self.strip.row = above + column / self.size.width;
        }
        self.go_to(0);
        self.erase_below();
        self.strip = Strip::default();
    }

    /// From the second column, because some terminals take an erase from the top left corner as a
    /// cleared screen, and copy it into their scrollback.
    fn erase_below(&mut self) {
        self.out += "\x1b[2G\x1b[J\r\x1b[2K";
    }

    /// Goes down by line feeds, which make room at the foot of the screen.
    fn go_to(&mut self, row: usize) {
        let from = std::mem::replace(&mut self.strip.row, row);
        if row < from {
            let _ = write!(self.out, "\x1b[{}A", from - row);
        }
        self.out += "\r";
        self.out += &"\n".repeat(row.saturating_sub(from));
    }

    fn paint(&mut self, line: &Line) {
        let background = self.theme.apply(PLAIN, line.tint);
        if background != PLAIN {
            let _ = write!(self.out, "{background}\x1b[K{background:#}");
        }
        for (text, style) in line.spans() {
            let style = self.theme.apply(style, line.tint);
            let _ = write!(self.out, "{style}{text}{style:#}");
        }
    }
}
