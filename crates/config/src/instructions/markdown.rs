//! `@path` mentions and comments, as they stand outside code in Markdown.

use std::ops::{Range, RangeInclusive};

use helve_protocol::AbsPath;
use pulldown_cmark::{Event, Parser, Tag};

/// An `@path` in a prompt or an instruction file.
#[derive(Clone, Debug, PartialEq)]
pub struct Mention {
    pub text: String,
    pub quoted: bool,
}

impl Mention {
    /// The path that exists and that the mention stands for, with the lines that `#L10-20` picks.
    /// Punctuation after a mention belongs to the sentence unless a file is really named so.
    pub fn locate(
        &self,
        base: &AbsPath,
        home: &AbsPath,
    ) -> Option<(AbsPath, Option<RangeInclusive<u64>>)> {
        let existing = |typed: &str| {
            Some(base.join_typed(typed, home)).filter(|path| !typed.is_empty() && path.exists())
        };
        if let Some(path) = existing(&self.text) {
            return Some((path, None));
        }
        let trimmed = self.without_punctuation();
        let (typed, fragment) = trimmed.split_once('#').unwrap_or((trimmed, ""));
        let line = |number: &str| number.trim_start_matches('L').parse().ok();
        let (first, last) = fragment.split_once('-').unwrap_or((fragment, fragment));
        let lines = line(first)
            .zip(line(last))
            .map(|(first, last)| first..=last);
        Some((existing(typed)?, lines))
    }

    pub fn without_punctuation(&self) -> &str {
        let trimmed = self.text.trim_end_matches(|c| ".,;:!?)]}*_'\"".contains(c));
        trimmed
            .split(['。', '、', '，', '）', '」'])
            .next()
            .unwrap_or_default()
    }
}

/// The mentions that stand outside code.
pub fn mentions(text: &str) -> Vec<Mention> {
    if !text.contains('@') {
        return Vec::new();
    }
    let code = spans(text, |event, _| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
    });
    let in_code = |at: usize| {
        code.get(code.partition_point(|span| span.end <= at))
            .is_some_and(|span| span.contains(&at))
    };
    let mut taken_until = 0;
    let mut found = Vec::new();
    for (at, _) in text.match_indices('@') {
        let (before, after) = text.split_at(at);
        let starts_word = before
            .chars()
            .next_back()
            .is_none_or(|c| c.is_whitespace() || "(*_。、「（".contains(c));
        if at >= taken_until && starts_word && !in_code(at) {
            let mention = parse_mention(after.trim_start_matches('@'));
            taken_until = at + mention.text.len();
            found.push(mention);
        }
    }
    found
}

fn parse_mention(text: &str) -> Mention {
    if let Some(quoted) = text.strip_prefix('"') {
        return Mention {
            text: quoted
                .chars()
                .take_while(|c| !matches!(c, '"' | '\n'))
                .collect(),
            quoted: true,
        };
    }
    let mut path = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next().filter(|c| !c.is_whitespace()) {
        let is_escaped_space = c == '\\' && chars.next_if_eq(&' ').is_some();
        path.push(if is_escaped_space { ' ' } else { c });
    }
    Mention {
        text: path,
        quoted: false,
    }
}

/// Block comments are notes for people, and would only cost the model tokens.
pub(super) fn without_comments(text: &str) -> String {
    if !text.contains("<!--") {
        return text.to_owned();
    }
    let mut kept = String::new();
    let mut position = 0;
    let comments = spans(text, |event, source| {
        *event == Event::Start(Tag::HtmlBlock) && source.trim_start().starts_with("<!--")
    });
    for block in comments {
        let Some((_, after)) = text
            .get(block.clone())
            .and_then(|source| source.split_once("-->"))
        else {
            continue;
        };
        kept.push_str(text.get(position..block.start).unwrap_or_default());
        kept.push_str(after.trim_start());
        position = block.end;
    }
    kept + text.get(position..).unwrap_or_default()
}

fn spans(text: &str, wanted: impl Fn(&Event, &str) -> bool) -> Vec<Range<usize>> {
    let events = Parser::new(text).into_offset_iter();
    events
        .filter(|(event, span)| wanted(event, text.get(span.clone()).unwrap_or_default()))
        .map(|(_, span)| span)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_skip_code_and_addresses() {
        let text = "See @a.md, me@example.com, `@b.md`, @my\\ notes.md and @\"c \
            d.md\".\n\n```\n@e.md\n```\n";
        let found: Vec<_> = mentions(text)
            .into_iter()
            .map(|mention| mention.text)
            .collect();
        assert_eq!(found, ["a.md,", "my notes.md", "c d.md"]);
    }

    #[test]
    fn only_block_comments_outside_code_are_removed() {
        let text =
            "a <!-- inline -->\n\n<!-- one\n\ntwo --> kept\n\n```\n<!-- code -->\n```\n<!-- open";
        assert_eq!(
            without_comments(text),
            "a <!-- inline -->\n\nkept\n\n```\n<!-- code -->\n```\n<!-- open"
        );
    }
}
