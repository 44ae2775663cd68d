//! Unified diffs, with line numbers and the changed words marked.

use anstyle::Style;
use helve_protocol::{Change, ChangeKind, Hunk};
use similar::{ChangeTag, TextDiff};
use unicode_segmentation::UnicodeSegmentation;

use crate::text::style::{BAD, DIM, GOOD, Tint};
use crate::text::{Line, hang};

/// Comparing words takes time that grows with the square of a line's length.
const MAX_MARKED_BYTES: usize = 500;

/// Below this likeness, marks would cover most of the line.
const MIN_MARKED_RATIO: f32 = 0.5;

pub(crate) struct LineCounts {
    pub added: usize,
    pub removed: usize,
}

pub(crate) fn counts(change: &Change) -> LineCounts {
    let count = |sign| {
        let lines = change.structured_patch.iter().flat_map(|hunk| &hunk.lines);
        lines.filter(|line| line.starts_with(sign)).count()
    };
    LineCounts {
        added: count('+'),
        removed: count('-'),
    }
}

pub(crate) fn summary(change: &Change) -> Line {
    let LineCounts { added, removed } = counts(change);
    match change.r#type {
        ChangeKind::Create => Line::dim(" new file").and(format!(" +{added}"), GOOD),
        ChangeKind::Delete => Line::dim(" deleted").and(format!(" -{removed}"), BAD),
        ChangeKind::Update if added + removed == 0 => Line::dim(" no lines to show"),
        ChangeKind::Update => {
            Line::new(format!(" +{added}"), GOOD).and(format!(" -{removed}"), BAD)
        }
    }
}

pub(crate) fn render_whole(hunks: &[Hunk], width: usize) -> Vec<Line> {
    let (rows, _) = render(hunks, width, usize::MAX);
    rows
}

/// The first `limit` lines as rows, and how many lines are left out.
pub(crate) fn render(hunks: &[Hunk], width: usize, limit: usize) -> (Vec<Line>, usize) {
    let last = hunks
        .iter()
        .map(|hunk| (hunk.old_start + hunk.old_lines).max(hunk.new_start + hunk.new_lines))
        .max();
    let digits = last.unwrap_or(0).to_string().len();
    let mut rows = Vec::new();
    let mut shown = 0;
    for hunk in hunks {
        if shown > 0 && shown < limit {
            rows.push(Line::dim(format!("  {:>digits$}", "⋮")));
        }
        let mut old = hunk.old_start;
        let mut new = hunk.new_start;
        for (index, line) in hunk.lines.iter().enumerate().take(limit - shown) {
            let (sign, text) = split(line);
            let (number, style, tint) = match sign {
                '+' => (new, GOOD, Some(Tint::Added)),
                '-' => (old, BAD, Some(Tint::Removed)),
                _ => (new, DIM, None),
            };
            old += usize::from(sign != '+');
            new += usize::from(sign != '-');
            let lead = Line::dim(format!("  {number:>digits$} ")).and(format!("{sign} "), style);
            let marked = counterpart(&hunk.lines, index)
                .and_then(|other| mark_words(text, split(other).1, style));
            let mut body = marked.unwrap_or_else(|| Line::new(text, style));
            body.tint = tint;
            let room = width.saturating_sub(lead.width());
            rows.extend(hang(&lead, body.chopped(room)));
            shown += 1;
        }
    }
    let total: usize = hunks.iter().map(|hunk| hunk.lines.len()).sum();
    (rows, total - shown)
}

/// A line's sign and its text.
fn split(line: &str) -> (char, &str) {
    let mut chars = line.chars();
    let sign = chars.next().unwrap_or(' ');
    (sign, chars.as_str().trim_end_matches('\r'))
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
    if text.len().max(other.len()) > MAX_MARKED_BYTES {
        return None;
    }
    let ours: Vec<_> = text.split_word_bounds().collect();
    let theirs: Vec<_> = other.split_word_bounds().collect();
    let diff = TextDiff::from_slices(&ours, &theirs);
    if diff.ratio() < MIN_MARKED_RATIO {
        return None;
    }
    let mut line = Line::default();
    for change in diff.iter_all_changes() {
        match change.tag() {
            ChangeTag::Equal => line.push(change.value(), style),
            ChangeTag::Delete => line.push(change.value(), style.bold().underline()),
            ChangeTag::Insert => {}
        }
    }
    Some(line)
}
