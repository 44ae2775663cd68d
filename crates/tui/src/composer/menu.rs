//! The completions under the editor: commands after `/`, files after `@`.

use helve_protocol::{AbsPath, CommandInfo};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use unicode_normalization::UnicodeNormalization;

use super::ime::{as_keys, narrow};
use crate::text::Line;
use crate::text::style::{ACCENT, DIM, PLAIN};

const MAX_FILES: usize = 200_000;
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

impl Menu {
    pub(super) fn of_commands(before: &str, commands: &[CommandInfo]) -> Option<Self> {
        let typed = before
            .strip_prefix(['/', '／'])
            .filter(|name| !name.contains(char::is_whitespace))?;
        let keys = as_keys(typed).to_lowercase();
        let rank = |command: &CommandInfo| {
            let name = command.name.to_lowercase();
            let fits = [
                name == keys,
                name.starts_with(&keys) || name.starts_with(typed),
                name.contains(&keys),
            ];
            fits.iter().position(|&fits| fits)
        };
        let mut found: Vec<_> = commands
            .iter()
            .filter_map(|command| Some((rank(command)?, command)))
            .collect();
        found.sort_by_key(|&(rank, _)| rank);
        let entries = found.into_iter().map(|(rank, command)| Entry {
            replacement: format!("/{} ", command.name),
            label: format!("/{} {}", command.name, command.argument_hint),
            description: crate::text::format::first_line(&command.description).to_owned(),
            runs: rank == 0 || !command.argument_hint.starts_with('<'),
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
            let replacement = match (path.contains(char::is_whitespace), path.ends_with('/')) {
                (true, _) => format!("@\"{path}\" "),
                (false, true) => format!("@{path}"),
                (false, false) => format!("@{path} "),
            };
            Entry {
                replacement,
                label: path.clone(),
                description: String::new(),
                runs: false,
            }
        });
        Self::new(
            mention,
            entries
                .filter(|entry| entry.replacement != mention)
                .collect(),
        )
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
    (is_open && earlier.chars().next_back().is_none_or(char::is_whitespace)).then_some(mention)
}

/// The files and folders under `root`, relative to it.
pub(crate) fn list_files(root: &AbsPath, respects_gitignore: bool) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(respects_gitignore)
        .hidden(false)
        .require_git(false);
    let entries = walk
        .filter_entry(|entry| entry.file_name() != ".git")
        .build()
        .flatten()
        .skip(1);
    let name = |entry: ignore::DirEntry| {
        let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
        Some(format!(
            "{}{slash}",
            entry.path().strip_prefix(root).ok()?.to_str()?
        ))
    };
    entries.filter_map(name).take(MAX_FILES).collect()
}
