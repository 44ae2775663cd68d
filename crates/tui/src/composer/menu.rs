//! The completions under the editor: commands after `/`, files after `@`.

use helve_protocol::CommandInfo;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use unicode_normalization::UnicodeNormalization;

use super::ime::{as_keys, narrow};
use crate::text::style::{ACCENT, DIM, PLAIN};
use crate::text::{Line, format};

const MAX_MATCHES: usize = 100;
const VISIBLE_ROWS: usize = 8;

pub(super) struct Menu {
    /// The text before the caret that a choice replaces.
    pub typed: String,
    pub entries: Vec<Entry>,
    pub selected: usize,
}

pub(super) struct Entry {
    pub replacement: String,
    label: String,
    description: String,
    /// Enter may run it as it stands.
    pub runs: bool,
}

/// How a command's name fits what was typed, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    Start,
    Inside,
}

impl Menu {
    pub(super) fn of_commands(before: &str, commands: &[CommandInfo]) -> Option<Self> {
        let typed = before
            .strip_prefix(['/', '／'])
            .filter(|name| !name.contains(char::is_whitespace))?;
        let keys = as_keys(typed).to_lowercase();
        let mut found = Vec::new();
        for command in commands {
            let name = command.name.to_lowercase();
            if name == keys {
                found.push((Fit::Exact, command));
            } else if name.starts_with(&keys) || name.starts_with(typed) {
                found.push((Fit::Start, command));
            } else if name.contains(&keys) {
                found.push((Fit::Inside, command));
            }
        }
        found.sort_by_key(|&(fit, _)| fit);
        let entries = found.into_iter().map(|(fit, command)| {
            let needs_argument = command.argument_hint.starts_with('<');
            Entry {
                replacement: format!("/{} ", command.name),
                label: format!("/{} {}", command.name, command.argument_hint),
                description: format::first_line(&command.description).to_owned(),
                runs: fit == Fit::Exact || !needs_argument,
            }
        });
        Self::new(before, entries.collect())
    }

    pub(super) fn of_files(mention: &str, files: &[String]) -> Option<Self> {
        let query: String = mention
            .chars()
            .skip(1)
            .filter(|&c| c != '"')
            .nfc()
            .collect();
        let pattern = Pattern::new(
            &query,
            CaseMatching::Smart,
            Normalization::Smart,
            AtomKind::Fuzzy,
        );
        let mut found = pattern.match_list(files, &mut Matcher::new(Config::DEFAULT.match_paths()));
        found.sort_by_key(|&(path, score)| (std::cmp::Reverse(score), path.len()));
        let entries = found.into_iter().take(MAX_MATCHES).map(|(path, _)| {
            let replacement = if path.contains(char::is_whitespace) {
                format!("@\"{path}\" ")
            } else if path.ends_with('/') {
                // With no space after it, the menu goes on into the folder.
                format!("@{path}")
            } else {
                format!("@{path} ")
            };
            Entry {
                replacement,
                label: path.clone(),
                description: String::new(),
                runs: false,
            }
        });
        let entries = entries.filter(|entry| entry.replacement != mention);
        Self::new(mention, entries.collect())
    }

    fn new(typed: &str, entries: Vec<Entry>) -> Option<Self> {
        (!entries.is_empty()).then(|| Self {
            typed: typed.to_owned(),
            entries,
            selected: 0,
        })
    }

    pub(super) fn view(&self, width: usize) -> Vec<Line> {
        let first = (self.selected + 1).saturating_sub(VISIBLE_ROWS);
        let labels = self
            .entries
            .iter()
            .map(|entry| Line::plain(&entry.label).width());
        let column = labels.max().unwrap_or(0).min(width / 3) + 3;
        let row = |(index, entry): (usize, &Entry)| {
            let (pointer, style) = if index == self.selected {
                ("› ", ACCENT.bold())
            } else {
                ("  ", PLAIN)
            };
            Line::new(pointer, style)
                .and(&entry.label, style)
                .padded(column)
                .and(format!(" {}", entry.description), DIM)
        };
        self.entries
            .iter()
            .enumerate()
            .skip(first)
            .take(VISIBLE_ROWS)
            .map(row)
            .collect()
    }
}

/// The `@word` or unfinished `@"words` that `before` ends in.
pub(super) fn mention(before: &str) -> Option<&str> {
    let (earlier, mention) = before.split_at(before.rfind(['@', '＠'])?);
    let path: String = mention.chars().skip(1).map(narrow).collect();
    let is_open = match path.strip_prefix('"') {
        Some(quoted) => !quoted.contains(['"', '\n']),
        None => !path.contains(char::is_whitespace),
    };
    (is_open && is_at_word_start(earlier)).then_some(mention)
}

/// Whether what follows `before` begins a word.
pub(super) fn is_at_word_start(before: &str) -> bool {
    before.chars().next_back().is_none_or(char::is_whitespace)
}
