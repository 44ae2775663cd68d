//! How two texts differ, for a person to read.

use std::time::Duration;

use helve_protocol::Hunk;
use similar::{ChangeTag, TextDiff};

const CONTEXT_LINES: usize = 3;
const DIFF_TIME_LIMIT: Duration = Duration::from_millis(200);
const MAX_DIFF_LINES: usize = 20_000;

/// The changed stretches, each with a few lines around it.
pub fn hunks(old: &str, new: &str) -> Vec<Hunk> {
    // Only the changed stretch is split into lines, so a small edit of a huge file stays cheap.
    let lines = |text| str::split_inclusive(text, '\n');
    let skipped = lines(old)
        .zip(lines(new))
        .take_while(|(old, new)| old == new)
        .count()
        .saturating_sub(CONTEXT_LINES);
    let skipped_bytes = lines(old).take(skipped).map(str::len).sum();
    let (_, old) = old.split_at(skipped_bytes);
    let (_, new) = new.split_at(skipped_bytes);
    let same_end = lines(old)
        .rev()
        .zip(lines(new).rev())
        .take_while(|(old, new)| old == new);
    let same_end = same_end.count().saturating_sub(2 * CONTEXT_LINES);
    let stretch = |text| {
        lines(text)
            .take(lines(text).count() - same_end)
            .take(MAX_DIFF_LINES)
            .collect::<Vec<_>>()
    };
    let old = stretch(old);
    let new = stretch(new);

    let diff = TextDiff::configure()
        .timeout(DIFF_TIME_LIMIT)
        .diff_slices(&old, &new);
    let hunk = |operations: Vec<similar::DiffOp>| {
        let first = operations.first()?;
        let last = operations.last()?;
        let lines = operations
            .iter()
            .flat_map(|operation| diff.iter_changes(operation))
            .map(|line| {
                let sign = match line.tag() {
                    ChangeTag::Equal => ' ',
                    ChangeTag::Delete => '-',
                    ChangeTag::Insert => '+',
                };
                format!("{sign}{}", line.value().trim_end_matches(['\r', '\n']))
            });
        Some(Hunk {
            old_start: skipped + first.old_range().start + 1,
            old_lines: last.old_range().end - first.old_range().start,
            new_start: skipped + first.new_range().start + 1,
            new_lines: last.new_range().end - first.new_range().start,
            lines: lines.collect(),
        })
    };
    diff.grouped_ops(CONTEXT_LINES)
        .into_iter()
        .filter_map(hunk)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_has_its_place_in_the_whole_file() {
        let old: String = (1..=100).map(|number| format!("{number}\n")).collect();
        let [hunk] = &hunks(&old, &old.replace("\n50\n", "\nfifty\nmore\n"))[..] else {
            panic!("not one hunk")
        };
        assert_eq!(
            (
                hunk.old_start,
                hunk.old_lines,
                hunk.new_start,
                hunk.new_lines
            ),
            (47, 7, 47, 8)
        );
        assert_eq!(
            hunk.lines,
            [
                " 47", " 48", " 49", "-50", "+fifty", "+more", " 51", " 52", " 53"
            ]
        );
    }
}
