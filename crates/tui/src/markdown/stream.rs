//! Markdown that is still arriving. What can no longer change is given up for printing, so the
//! part that is parsed again for each frame stays small.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::{Highlighter, OPTIONS, render};
use crate::text::Line;

#[derive(Default)]
pub(crate) struct Stream {
    pending: String,
    /// Whether `pending` has gained a line since it was last looked at.
    has_new_line: bool,
    fence: Option<Fence>,
    /// What comes next goes on from what was printed, with no blank line between.
    continues: bool,
}

struct Fence {
    marker: String,
    highlighter: Highlighter,
}

/// Where the last block, or the last item of a closing list, starts.
#[derive(Default)]
struct Cut {
    offset: usize,
    /// The item's number, if it is in a numbered list.
    number: Option<u64>,
    is_in_list: bool,
    is_fence: bool,
}

impl Fence {
    fn is_closed_by(&self, line: &str) -> bool {
        let Some(rest) = line.trim().strip_prefix(&self.marker) else {
            return false;
        };
        // A closing fence may be longer than the opening one, but not indented as code is.
        !line.starts_with("    ") && rest.chars().all(|c| self.marker.starts_with(c))
    }
}

impl Stream {
    pub(crate) fn push(&mut self, text: &str) {
        self.pending += text;
        self.has_new_line |= text.contains('\n');
    }

    /// The lines that are final.
    pub(crate) fn settle(&mut self, width: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        let mut may_settle = std::mem::take(&mut self.has_new_line);
        while may_settle {
            may_settle = match self.fence {
                Some(_) => self.settle_code(&mut lines),
                None => self.settle_prose(width, &mut lines),
            };
        }
        lines
    }

    /// The rest, as it now stands.
    pub(crate) fn unsettled(&self, width: usize) -> Vec<Line> {
        let lines = match &self.fence {
            // This may yet become the closing fence.
            Some(fence) if fence.marker.starts_with(self.pending.trim()) => Vec::new(),
            Some(fence) => vec![fence.highlighter.clone().line(&self.pending)],
            None => render(&self.pending, width),
        };
        spaced(lines, self.continues)
    }

    pub(crate) fn finish(mut self, width: usize) -> Vec<Line> {
        [self.settle(width), self.unsettled(width)].concat()
    }

    /// Returns whether the fence has closed.
    fn settle_code(&mut self, lines: &mut Vec<Line>) -> bool {
        let Some(fence) = &mut self.fence else {
            return false;
        };
        let mut code = Vec::new();
        let mut used = 0;
        let mut is_closed = false;
        for line in whole_lines(&self.pending).split_inclusive('\n') {
            used += line.len();
            is_closed = fence.is_closed_by(line);
            if is_closed {
                break;
            }
            code.push(fence.highlighter.line(line.trim_end_matches(['\n', '\r'])));
        }
        let has_printed = self.continues || !code.is_empty();
        lines.extend(spaced(code, self.continues));
        self.continues = has_printed && !is_closed;
        self.pending.drain(..used);
        if is_closed {
            self.fence = None;
        }
        is_closed
    }

    /// Returns whether a fence has opened.
    fn settle_prose(&mut self, width: usize, lines: &mut Vec<Line>) -> bool {
        let source = whole_lines(&self.pending);
        let cut = last_cut(source);
        let (before_cut, _) = source.split_at(cut.offset);
        let length = whole_lines(before_cut).len();
        let settled = render(self.pending.drain(..length).as_str(), width);
        if !settled.is_empty() {
            lines.extend(spaced(settled, self.continues));
            self.continues = cut.is_in_list;
        }
        if let Some(number) = cut.number {
            self.renumber(number);
        }
        if cut.is_fence {
            self.open_fence();
        }
        cut.is_fence
    }

    /// The pending item now heads a list of its own, which must count on from the printed one.
    fn renumber(&mut self, number: u64) {
        let item = self.pending.trim_start();
        let start = self.pending.len() - item.len();
        let digits = item.chars().take_while(char::is_ascii_digit).count();
        let number = number.to_string();
        // A marker of another width would change how far the item's later lines are indented.
        if digits == number.len() {
            self.pending.replace_range(start..start + digits, &number);
        }
    }

    /// Takes the first pending line as the start of a block of code.
    fn open_fence(&mut self) {
        let length = self.pending.find('\n').map_or(0, |end| end + 1);
        let line: String = self.pending.drain(..length).collect();
        let opening = line.trim();
        let info = opening.trim_start_matches(['`', '~']);
        self.fence = Some(Fence {
            marker: opening.strip_suffix(info).unwrap_or("```").to_owned(),
            highlighter: Highlighter::new(info),
        });
    }
}

/// Up to and with the last line end.
fn whole_lines(text: &str) -> &str {
    text.trim_end_matches(|c| c != '\n')
}

fn last_cut(source: &str) -> Cut {
    let mut cut = Cut::default();
    let mut depth = 0;
    let mut items = 0;
    let mut first_number = None;
    for (event, range) in Parser::new_ext(source, OPTIONS).into_offset_iter() {
        match &event {
            Event::Start(tag) if depth == 0 => {
                let is_fence = matches!(tag, Tag::CodeBlock(CodeBlockKind::Fenced(_)));
                cut = Cut {
                    offset: range.start,
                    is_fence,
                    ..Cut::default()
                };
                items = 0;
                first_number = match tag {
                    Tag::List(first) => *first,
                    _ => None,
                };
            }
            Event::Start(Tag::Item) if depth == 1 => {
                let number = first_number.map(|first| first + items);
                cut = Cut {
                    offset: range.start,
                    number,
                    is_in_list: items > 0,
                    is_fence: false,
                };
                items += 1;
            }
            _ => {}
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    cut
}

fn spaced(mut lines: Vec<Line>, continues: bool) -> Vec<Line> {
    if !continues && !lines.is_empty() {
        lines.insert(0, Line::default());
    }
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn no_word_is_lost_or_doubled_in_broken_markdown(
            chunks in prop::collection::vec(
                "(語|\n|\n\n|\r\n|- |1\\. |> |    |\n```\n|\\*\\*|#|\t){1,4}",
                0..20,
            ),
            width in 0..30_usize,
        ) {
            let mut stream = Stream::default();
            let mut printed = Vec::new();
            for chunk in &chunks {
                stream.push(chunk);
                printed.extend(stream.settle(width));
            }
            printed.extend(stream.finish(width));
            let printed: String = printed.iter().map(Line::to_string).collect();
            prop_assert_eq!(printed.matches('語').count(), chunks.concat().matches('語').count());
        }
    }

    #[test]
    fn any_chunking_prints_what_the_whole_text_renders_as() {
        let source = "Intro\nline\n\nTitle\n===\n\n1. a\n1. b\n   - c\n1. d\n\n\
                      ```rust\nfn f() {}\n\n// ```\n```\n\
                      after\n\n|a|b|\n|-|-|\n|1|22|\n\n- x\n\n- y\n\n> quote\n\n~~~\nlast\n~~~";
        let whole = spaced(render(source, 30), false);
        for size in 1..=source.len() {
            let mut stream = Stream::default();
            let mut printed = Vec::new();
            for chunk in source.as_bytes().chunks(size) {
                stream.push(str::from_utf8(chunk).unwrap());
                printed.extend(stream.settle(30));
            }
            printed.extend(stream.finish(30));
            assert_eq!(printed, whole, "in chunks of {size}");
        }
    }
}
