//! Brace and file name expansion.

use std::path::{Path, PathBuf};

use globset::GlobBuilder;

/// Past this many folder entries, a pattern's files count as unknown.
const MAX_ENTRIES: usize = 20_000;
const MAX_ALTERNATIVES: usize = 128;

/// The names that `pattern` matches from `folder`, spelt as the shell would pass them.
pub(super) fn expand(folder: &Path, pattern: &str) -> Option<Vec<PathBuf>> {
    let mut found = vec![PathBuf::new()];
    let mut budget = MAX_ENTRIES;
    for part in Path::new(pattern).iter().filter_map(|part| part.to_str()) {
        if !part.contains(['*', '?', '[']) {
            for path in &mut found {
                path.push(part);
            }
            continue;
        }
        // The matcher has no classes such as `[:alpha:]`.
        if part.contains("[:") {
            return None;
        }
        let matcher = GlobBuilder::new(part).build().ok()?.compile_matcher();
        let mut next = Vec::new();
        while let Some(parent) = found.pop() {
            // Older shells let `.*` match the folder above.
            if part.starts_with('.') && matcher.is_match("..") {
                next.push(parent.join(".."));
            }
            // To the shell too, a folder that cannot be read holds nothing.
            let entries = folder.join(&parent).read_dir();
            for entry in entries.into_iter().flatten().flatten() {
                budget = budget.checked_sub(1)?;
                let name = entry.file_name();
                let is_hidden = name.as_encoded_bytes().starts_with(b".") && !part.starts_with('.');
                // The matcher's `?` and `[]` take one byte, where the shell's take a character.
                let may_match =
                    matcher.is_match(&name) || (!name.is_ascii() && part.contains(['?', '[']));
                if is_hidden || !may_match {
                    continue;
                }
                // zsh, and bash with globstar, go down any number of folders.
                if part == "**" && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    found.push(parent.join(&name));
                }
                next.push(parent.join(name));
            }
            if part == "**" && !next.contains(&parent) {
                next.push(parent);
            }
        }
        found = next;
    }
    Some(found)
}

/// The words that brace expansion makes of `word`, or `None` if they are too many or too hard to
/// tell.
pub(super) fn braces(word: &str) -> Option<Vec<String>> {
    let Some((before, rest)) = word.split_once('{') else {
        return Some(vec![word.to_owned()]);
    };
    let (inside, after) = rest.split_once('}')?;
    if before.ends_with(['$', '\\'])
        || word.contains(['\'', '"', '\\', '`', '(', '$'])
        || inside.contains('{')
    {
        return None;
    }
    let choices: Vec<String> = if inside.contains(',') {
        inside.split(',').map(str::to_owned).collect()
    } else {
        number_range(inside)?
    };
    let endings = braces(after)?;
    if endings.len() * choices.len() > MAX_ALTERNATIVES {
        return None;
    }
    let mut words = Vec::new();
    for choice in &choices {
        for ending in &endings {
            words.push(format!("{before}{choice}{ending}"));
        }
    }
    words.retain(|word| !word.is_empty());
    Some(words)
}

/// The numbers of `1..5`, up to one more than the limit.
fn number_range(text: &str) -> Option<Vec<String>> {
    let number = |end: &str| {
        // A leading zero pads every number.
        let is_padded = end.len() > 1 && end.starts_with('0');
        end.parse::<u32>().ok().filter(|_| !is_padded)
    };
    let (from, to) = text.split_once("..")?;
    let from = number(from)?;
    let to = number(to)?;
    let numbers = (from.min(to)..=from.max(to)).take(MAX_ALTERNATIVES + 1);
    Some(numbers.map(|number| number.to_string()).collect())
}
