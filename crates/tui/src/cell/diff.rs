//! Unified diffs, with line numbers and the changed words marked.

use anstyle::Style;
use helve_protocol::{Change, ChangeKind, Hunk};
use similar::{ChangeTag, TextDiff};

use crate::text::style::{BAD, DIM, GOOD, Tint};
use crate::text::{Line, hang};

/// Comparing words takes time that grows with the square of a line's length.
const MAX_MARKED_BYTES: usize = 500;

/// Lines added and removed.
pub(crate) fn counts(change: &Change) -> (usize, usize) {
    let count = |sign| {
        change
            .structured_patch
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .filter(|line| line.starts_with(sign))
            .count()
    };
    (count('+'), count('-'))
}

pub(crate) fn summary(change: &Change) -> Line {
    let (added, removed) = counts(change);
    match change.r#type {
        ChangeKind::Create => Line::dim(" new file").and(format!(" +{added}"), GOOD),
        ChangeKind::Delete => Line::dim(" deleted").and(format!(" -{removed}"), BAD),
        ChangeKind::Update if added + removed == 0 => Line::dim(" no lines to show"),
        ChangeKind::Update => {
            Line::new(format!(" +{added}"), GOOD).and(format!(" -{removed}"), BAD)
        }
    }
}

/// The first `limit` lines as rows, and how many lines are left out.
pub(crate) fn render(hunks: &[Hunk], width: usize, limit: usize) -> (Vec<Line>, usize) {
    let last = hunks
        .iter()
        .map(|hunk| (hunk.old_start + hunk.old_lines).max(hunk.new_start + hunk.new_lines))
        .max();
    let digits = last.unwrap_or(0).to_string().len();
    let (mut rows, mut shown) = (Vec::new(), 0);
    for hunk in hunks {
        if shown > 0 && shown < limit {
            rows.push(Line::dim(format!("  {:>digits$}", "⋮")));
        }
        let (mut old, mut new) = (hunk.old_start, hunk.new_start);
        for (index, line) in hunk.lines.iter().enumerate().take(limit - shown) {
            let (sign, text) = split(line);
            let (number, style, tint) = match sign {
                '+' => (new, GOOD, Some(Tint::Added)),
                '-' => (old, BAD, Some(Tint::Removed)),
                _ => (new, DIM, None),
            };
            (old, new) = (
                old + usize::from(sign != '+'),
                new + usize::from(sign != '-'),
            );
            let lead = Line::dim(format!("  {number:>digits$} ")).and(format!("{sign} "), style);
            let marked = counterpart(&hunk.lines, index)
                .and_then(|other| mark_words(text, split(other).1, style));
            let mut body = marked.unwrap_or_else(|| Line::new(text, style));
            body.tint = tint;
            rows.extend(hang(
                &lead,
                body.chopped(width.saturating_sub(lead.width())),
            ));
            shown += 1;
        }
    }
    (
        rows,
        hunks.iter().map(|hunk| hunk.lines.len()).sum::<usize>() - shown,
    )
}

fn split(line: &str) -> (char, &str) {
    let mut chars = line.chars();
    (
        chars.next().unwrap_or(' '),
        chars.as_str().trim_end_matches('\r'),
    )
}

/// The other half, where exactly one line was replaced by exactly one.
fn counterpart(lines: &[String], index: usize) -> Option<&String> {
    let sign = |offset| {
        index
            .checked_add_signed(offset)
            .and_then(|at| lines.get(at))
            .map_or(' ', |line| split(line).0)
    };
    match [-2, -1, 0, 1, 2].map(sign) {
        [_, ' ', '-', '+', ' '] => lines.get(index + 1),
        [' ', '-', '+', ' ', _] => lines.get(index - 1),
        _ => None,
    }
}

/// `None` if the two have too little in common for marks to help.
fn mark_words(text: &str, other: &str, style: Style) -> Option<Line> {
    use unicode_segmentation::UnicodeSegmentation;

    if text.len().max(other.len()) > MAX_MARKED_BYTES {
        return None;
    }
    let [ours, theirs] = [text, other].map(|line| line.split_word_bounds().collect::<Vec<_>>());
    let diff = TextDiff::from_slices(&ours, &theirs);
    let line = diff
        .iter_all_changes()
        .fold(Line::default(), |line, change| match change.tag() {
            ChangeTag::Equal => line.and(change.value(), style),
            ChangeTag::Delete => line.and(change.value(), style.bold().underline()),
            ChangeTag::Insert => line,
        });
    (diff.ratio() >= 0.5).then_some(line)
}
