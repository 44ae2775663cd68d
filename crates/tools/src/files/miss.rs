//! Showing a model where its `old_string` nearly matched, so that one more call is enough.

use std::collections::{BTreeMap, HashMap};

use helve_tool_api::clip;

const MAX_LINES_COMPARED: usize = 100_000;
const MAX_LINES_SHOWN: usize = 12;
const MAX_LINE_CHARS: usize = 240;
const MIN_SIMILARITY: f64 = 0.4;
/// A lone brace is no evidence.
const MIN_VOTES: usize = 4;
const LINES_BEFORE_DIFFERENCE: usize = 3;

pub(super) fn nearest_lines(text: &str, wanted: &str) -> Option<String> {
    let lines: Vec<&str> = text.lines().take(MAX_LINES_COMPARED).collect();
    let wanted: Vec<&str> = wanted.lines().collect();
    let start =
        align_equal_lines(&lines, &wanted).or_else(|| align_similar_line(&lines, &wanted))?;
    let agreeing = lines
        .iter()
        .skip(start)
        .zip(&wanted)
        .take_while(|(line, wanted)| line == wanted)
        .count();
    // Not all of a long text can be shown, so the view starts just above its first difference.
    let skipped = if wanted.len() > MAX_LINES_SHOWN {
        agreeing.saturating_sub(LINES_BEFORE_DIFFERENCE)
    } else {
        0
    };
    let shown: Vec<_> = lines
        .iter()
        .zip(1..)
        .skip(start + skipped)
        .take(wanted.len().min(MAX_LINES_SHOWN))
        .map(|(line, number)| format!("{number}\t{}", visible(line)))
        .collect();
    Some(shown.join("\n"))
}

/// Each line that agrees apart from white space votes, by its length, for where `wanted` starts.
fn align_equal_lines(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let squash = |line: &str| {
        clip(line, MAX_LINE_CHARS)
            .split_whitespace()
            .collect::<String>()
    };
    let places: HashMap<String, usize> = wanted.iter().map(|line| squash(line)).zip(0..).collect();
    let mut votes = BTreeMap::<usize, usize>::new();
    for (index, line) in lines.iter().map(|line| squash(line)).enumerate() {
        if let Some(place) = places.get(&line) {
            *votes.entry(index.saturating_sub(*place)).or_default() += line.len();
        }
    }
    // Reversed, so that the first of equals wins.
    let (start, count) = votes.into_iter().rev().max_by_key(|&(_, count)| count)?;
    (count >= MIN_VOTES).then_some(start)
}

/// Finds the line most like the longest of `wanted`.
fn align_similar_line(lines: &[&str], wanted: &[&str]) -> Option<usize> {
    let (place, longest) = wanted
        .iter()
        .enumerate()
        .max_by_key(|(_, line)| line.trim().len())?;
    let similarity =
        |line| strsim::sorensen_dice(clip(line, MAX_LINE_CHARS), clip(longest, MAX_LINE_CHARS));
    let scores = lines.iter().map(|line| similarity(line)).enumerate().rev();
    let (index, score) = scores.max_by(|(_, one), (_, other)| one.total_cmp(other))?;
    (score >= MIN_SIMILARITY).then(|| index.saturating_sub(place))
}

fn visible(line: &str) -> String {
    let line = clip(line, MAX_LINE_CHARS);
    let indent = line.len() - line.trim_start().len();
    let between_ends = indent..line.trim_end().len();
    let mut shown = String::new();
    for (at, c) in line.char_indices() {
        match c {
            '\t' => shown.push('→'),
            ' ' if between_ends.contains(&at) => shown.push(' '),
            ' ' => shown.push('·'),
            _ if is_invisible(c) => shown += &format!("<U+{:04X}>", u32::from(c)),
            _ => shown.push(c),
        }
    }
    shown
}

fn is_invisible(c: char) -> bool {
    let has_no_width = matches!(c, '\u{200b}'..='\u{200f}' | '\u{feff}');
    has_no_width || c.is_whitespace() || c.is_control()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_lines_show_their_white_space() {
        let text = "fn a() {\n}\nfn total(price: u32) { \n\tprice\u{a0}* 2\n}\n";
        let expected = "3\tfn total(price: u32) {·\n4\t→price<U+00A0>* 2";
        assert_eq!(
            nearest_lines(text, "fn total(price: u32) {\n    price * 2").as_deref(),
            Some(expected)
        );
        assert_eq!(
            nearest_lines(text, "fn total(prices: u64)").as_deref(),
            Some("3\tfn total(price: u32) {·")
        );
        assert_eq!(nearest_lines(text, "nothing like it"), None);
    }
}
