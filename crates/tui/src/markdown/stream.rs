//! Markdown that is still arriving. What can no longer change is given up for printing, so the part
//! that is parsed again for each frame stays small.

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

impl Stream {
    pub(crate) fn push(&mut self, text: &str) {
        self.pending += text;
        self.has_new_line |= text.contains('\n');
    }

    /// The lines that are final.
    pub(crate) fn settle(&mut self, width: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        if std::mem::take(&mut self.has_new_line) {
            while if self.fence.is_some() {
                self.settle_code(&mut lines)
            } else {
                self.settle_prose(width, &mut lines)
            } {}
        }
        lines
    }

    /// The rest, as it now stands.
    pub(crate) fn unsettled(&self, width: usize) -> Vec<Line> {
        let lines = match &self.fence {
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
        let (mut used, mut is_closed, mut code) = (0, false, Vec::new());
        for line in self
            .pending
            .split_inclusive('\n')
            .take_while(|line| line.ends_with('\n'))
        {
            used += line.len();
            let rest = line
                .trim()
                .strip_prefix(&fence.marker)
                .filter(|_| !line.starts_with("    "));
            is_closed = rest.is_some_and(|rest| rest.chars().all(|c| fence.marker.starts_with(c)));
            if is_closed {
                break;
            }
            code.push(fence.highlighter.line(line.trim_end_matches(['\n', '\r'])));
        }
        let continues = !is_closed && (self.continues || !code.is_empty());
        lines.extend(spaced(
            code,
            std::mem::replace(&mut self.continues, continues),
        ));
        self.pending.drain(..used);
        self.fence.take_if(|_| is_closed);
        is_closed
    }

    /// Returns whether a fence has opened.
    fn settle_prose(&mut self, width: usize, lines: &mut Vec<Line>) -> bool {
        let whole_lines = self
            .pending
            .split_at(self.pending.rfind('\n').map_or(0, |end| end + 1))
            .0;
        let cut = last_cut(whole_lines);
        let offset = whole_lines
            .split_at(cut.offset)
            .0
            .rfind('\n')
            .map_or(0, |end| end + 1);
        let settled = render(self.pending.drain(..offset).as_str(), width);
        if !settled.is_empty() {
            lines.extend(spaced(
                settled,
                std::mem::replace(&mut self.continues, cut.is_in_list),
            ));
        }
        // The item now heads a list of its own, which must count on from the printed one.
        if let Some(number) = cut.number {
            let start = self.pending.len() - self.pending.trim_start().len();
            let digits = self
                .pending
                .trim_start()
                .chars()
                .take_while(char::is_ascii_digit)
                .count();
            if digits == number.to_string().len() {
                self.pending
                    .replace_range(start..start + digits, &number.to_string());
            }
        }
        if cut.is_fence {
            let opening: String = self
                .pending
                .drain(..self.pending.find('\n').map_or(0, |end| end + 1))
                .collect();
            let info = opening.trim().trim_start_matches(['`', '~']);
            let marker = opening
                .trim()
                .strip_suffix(info)
                .unwrap_or("```")
                .to_owned();
            self.fence = Some(Fence {
                marker,
                highlighter: Highlighter::new(info),
            });
        }
        cut.is_fence
    }
}

fn last_cut(source: &str) -> Cut {
    let (mut cut, mut depth, mut items, mut first_number) = (Cut::default(), 0, 0, None);
    for (event, range) in Parser::new_ext(source, OPTIONS).into_offset_iter() {
        match &event {
            Event::Start(tag) if depth == 0 => {
                let is_fence = matches!(tag, Tag::CodeBlock(CodeBlockKind::Fenced(_)));
                cut = Cut {
                    offset: range.start,
                    is_fence,
                    ..Cut::default()
                };
                (items, first_number) = (
                    0,
                    if let Tag::List(first) = tag {
                        *first
                    } else {
                        None
                    },
                );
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
        depth +=
            i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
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
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_word_is_lost_or_doubled_in_broken_markdown(
            chunks in prop::collection::vec("(語|\n|\n\n|\r\n|- |1\\. |> |    |\n```\n|\\*\\*|#|\t){1,4}", 0..20),
            width in 0..30_usize,
        ) {
            let (mut stream, mut printed) = (Stream::default(), Vec::new());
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
        let source = "Intro\nline\n\nTitle\n===\n\n1. a\n1. b\n   - c\n1. d\n\n```rust\nfn f() {}\n\n// ```\n```\n\
                      after\n\n|a|b|\n|-|-|\n|1|22|\n\n- x\n\n- y\n\n> quote\n\n~~~\nlast\n~~~";
        let whole = spaced(render(source, 30), false);
        for size in 1..=source.len() {
            let (mut stream, mut printed) = (Stream::default(), Vec::new());
            for chunk in source.as_bytes().chunks(size) {
                stream.push(str::from_utf8(chunk).unwrap());
                printed.extend(stream.settle(30));
            }
            printed.extend(stream.finish(30));
            assert_eq!(printed, whole, "in chunks of {size}");
        }
    }
}
