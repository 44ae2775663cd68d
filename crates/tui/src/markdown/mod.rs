//! Markdown as lines.

mod highlight;
mod stream;
mod table;

use anstyle::Style;
pub(crate) use highlight::Highlighter;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
pub(crate) use stream::Stream;
use table::Table;
use unicode_width::UnicodeWidthChar;

use crate::text::Line;
use crate::text::style::{ACCENT, BOLD, DIM, PLAIN};

const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_STRIKETHROUGH);
/// A punctuation mark that no text uses. See [`loosen_emphasis`].
const SHIM: char = '\u{2e42}';
/// Deeper quotes and lists are indented no further.
const MAX_INDENTS: usize = 8;

/// Prose is wrapped to `width`. Code is neither wrapped nor indented, so that it can be copied.
pub(crate) fn render(source: &str, width: usize) -> Vec<Line> {
    let mut renderer = Renderer {
        width,
        ..Renderer::default()
    };
    Parser::new_ext(&loosen_emphasis(source), OPTIONS).for_each(|event| renderer.take(event));
    renderer.end_line();
    renderer.lines
}

/// CommonMark lets `**` touch punctuation only if a space or more punctuation is on its other side,
/// which languages without spaces cannot give. A mark is put there, and left out when drawing.
fn loosen_emphasis(source: &str) -> String {
    let is_mark = |c: char| !c.is_alphanumeric() && !c.is_whitespace();
    let is_wide_letter = |c: char| c.is_alphanumeric() && c.width() == Some(2);
    let (mut loosened, mut before, mut stars) = (String::with_capacity(source.len()), ' ', 0);
    for c in source.chars() {
        if c == '*' {
            stars += 1;
            continue;
        }
        loosened.extend((stars > 0 && is_wide_letter(before) && is_mark(c)).then_some(SHIM));
        loosened.extend(std::iter::repeat_n('*', stars));
        loosened.extend((stars > 0 && is_mark(before) && is_wide_letter(c)).then_some(SHIM));
        loosened.push(c);
        (before, stars) = (c, 0);
    }
    loosened + &"*".repeat(stars)
}

#[derive(Default)]
struct Renderer {
    width: usize,
    lines: Vec<Line>,
    line: Line,
    styles: Vec<Style>,
    /// For each open quote or item, what goes before its next row and before those after.
    indents: Vec<(Line, Line)>,
    /// For each open list, its next number.
    lists: Vec<Option<u64>>,
    /// Each open link's address, and its text so far.
    links: Vec<(String, String)>,
    code: Option<(Highlighter, String)>,
    table: Option<Table>,
    owes_gap: bool,
}

impl Renderer {
    fn take(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.write(&text, self.style())
            }
            Event::Code(text) => self.write(&text, self.style().fg_color(ACCENT.get_fg_color())),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(is_done) => self.write(if is_done { "☑ " } else { "☐ " }, PLAIN),
            Event::Rule => {
                self.write(&"─".repeat(self.room().min(40)), DIM);
                self.end_block();
            }
            Event::FootnoteReference(_) | Event::InlineMath(_) | Event::DisplayMath(_) => {}
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Heading {
                level: HeadingLevel::H1,
                ..
            } => self.styles.push(BOLD.underline()),
            Tag::Heading { .. } | Tag::Strong | Tag::TableHead => {
                self.styles.push(self.style().bold())
            }
            Tag::Emphasis => self.styles.push(self.style().italic()),
            Tag::Strikethrough => self.styles.push(self.style().strikethrough()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((dest_url.into_string(), String::new()));
                self.styles.push(self.style().underline());
            }
            Tag::BlockQuote(_) => {
                self.end_line();
                self.pay_gap();
                self.indents.push((Line::dim("│ "), Line::dim("│ ")));
            }
            Tag::List(first) => {
                self.end_line();
                self.pay_gap();
                self.lists.push(first);
            }
            Tag::Item => {
                self.owes_gap = false;
                let number = self
                    .lists
                    .last_mut()
                    .and_then(|next| next.replace((*next)? + 1));
                let marker =
                    Line::plain(number.map_or("• ".to_owned(), |number| format!("{number}. ")));
                self.indents
                    .push((marker.clone(), Line::default().padded(marker.width())));
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let language = if let CodeBlockKind::Fenced(info) = &kind {
                    info
                } else {
                    ""
                };
                self.code = Some((Highlighter::new(language), String::new()));
            }
            Tag::Table(alignments) => self.table = Some(Table::new(alignments)),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        if let TagEnd::Heading(_)
        | TagEnd::Strong
        | TagEnd::TableHead
        | TagEnd::Emphasis
        | TagEnd::Strikethrough = tag
        {
            self.styles.pop();
        }
        match tag {
            TagEnd::Heading(_) | TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                if let Some((address, _)) =
                    self.links.pop().filter(|(address, text)| address != text)
                {
                    self.write(&format!(" ({address})"), DIM);
                }
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                if self
                    .indents
                    .last()
                    .is_some_and(|(first, rest)| first != rest)
                {
                    self.put(Line::default());
                }
                self.indents.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.owes_gap |= self.lists.is_empty();
            }
            TagEnd::CodeBlock => {
                let Some((mut highlighter, code)) = self.code.take() else {
                    return;
                };
                self.pay_gap();
                self.lines
                    .extend(code.lines().map(|line| highlighter.line(line)));
                self.owes_gap = true;
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                self.table
                    .iter_mut()
                    .for_each(|table| table.push(cell.clone()));
            }
            TagEnd::Table => {
                let rows = self
                    .table
                    .take()
                    .map(|table| table.render(self.room()))
                    .unwrap_or_default();
                rows.into_iter().for_each(|row| self.put(row));
                self.owes_gap = true;
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn room(&self) -> usize {
        self.width.saturating_sub(
            self.indents
                .iter()
                .take(MAX_INDENTS)
                .map(|(_, rest)| rest.width())
                .sum(),
        )
    }

    fn write(&mut self, text: &str, style: Style) {
        let text = text.replace(SHIM, "");
        if let Some((_, code)) = &mut self.code {
            return code.push_str(&text);
        }
        self.links
            .last_mut()
            .into_iter()
            .for_each(|(_, label)| label.push_str(&text));
        for (index, part) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.line.push(part.trim_end_matches('\r'), style);
        }
    }

    fn end_line(&mut self) {
        if !self.line.is_empty() {
            std::mem::take(&mut self.line)
                .wrapped(self.room())
                .into_iter()
                .for_each(|row| self.put(row));
        }
    }

    fn end_block(&mut self) {
        self.end_line();
        self.owes_gap = true;
    }

    fn pay_gap(&mut self) {
        if std::mem::take(&mut self.owes_gap) {
            self.lines.push(Line::default());
        }
    }

    fn put(&mut self, row: Line) {
        self.pay_gap();
        let leads = self
            .indents
            .iter_mut()
            .take(MAX_INDENTS)
            .map(|(first, rest)| std::mem::replace(first, rest.clone()));
        let lead = leads.fold(Line::default(), Line::then);
        self.lines.push(lead.then(row));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_laid_out() {
        for (source, width, expected) in [
            ("# Title\ntext", 20, "Title\n\ntext"),
            (
                "- one two three\n  - inner\n- last",
                11,
                "• one two\n  three\n  • inner\n• last",
            ),
            ("3. a\n4. b", 20, "3. a\n4. b"),
            ("> quoted words", 9, "│ quoted\n│ words"),
            (
                "[docs](http://a.test) <http://b.test>",
                60,
                "docs (http://a.test) http://b.test",
            ),
            (
                "- run\n  ```\n  a very long command\n  ```",
                8,
                "• run\na very long command",
            ),
            (
                "|名前|n|\n|-|-:|\n|설계|1,200|",
                40,
                "名前 │     n\n─────┼──────\n설계 │ 1,200",
            ),
            (
                "|name|total|\n|-|-|\n|north|1,234,567.89|",
                19,
                "name: north\ntotal: 1,234,567.89",
            ),
        ] {
            let rows: Vec<_> = render(source, width)
                .iter()
                .map(|row| row.to_string().trim_end().to_owned())
                .collect();
            assert_eq!(rows.join("\n"), expected, "{source}");
        }
    }

    #[test]
    fn emphasis_may_touch_east_asian_punctuation() {
        let lines = render("これは**「語」**の例", 40);
        assert_eq!(
            lines[0].spans().collect::<Vec<_>>(),
            [("これは", PLAIN), ("「語」", BOLD), ("の例", PLAIN)]
        );
    }
}
