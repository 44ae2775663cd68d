//! Sorting a program's arguments into options and operands, as `getopt_long` would.

use super::table::Program;
use super::{Arg, Value, listed};

#[derive(Default)]
pub(super) struct Parsed {
    options: Vec<(String, Option<Arg>)>,
    pub(super) operands: Vec<Arg>,
    /// Words with a dash that were taken as values or as following `--`. They are options after all if
    /// an unlisted option took the word before them.
    doubtful: Vec<String>,
    /// An argument is not known well enough to rule out any option.
    pub(super) may_have_more: bool,
}

impl Parsed {
    pub(super) fn new(program: &Program, args: &[Arg]) -> Self {
        let takes_value =
            |name: &str| listed(program.valued, name) || listed(program.reading, name);
        let mut parsed = Self::default();
        let (mut args, mut was_option) = (args.iter(), false);
        while let Some(arg) = args.next() {
            let text = arg.text.as_str();
            let follows_option = std::mem::replace(
                &mut was_option,
                text.starts_with('-') && !text.contains('='),
            );
            parsed.may_have_more |= arg.may_be_option;
            let next_value = || {
                let value = args.next()?;
                parsed.may_have_more |= value.may_be_option;
                parsed.doubtful.push(value.text.clone());
                Some(value.clone())
            };
            if text == "--" {
                let rest: Vec<Arg> = args.by_ref().cloned().collect();
                parsed
                    .doubtful
                    .extend(rest.iter().map(|arg| arg.text.clone()));
                parsed.may_have_more |= follows_option
                    && rest
                        .iter()
                        .any(|arg| arg.may_be_option && arg.value != Value::Glob);
                parsed.operands.extend(rest);
            } else if text.starts_with("--") {
                let option = match text.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(arg.part(value))),
                    None => (
                        text.to_owned(),
                        takes_value(text).then(next_value).flatten(),
                    ),
                };
                parsed.options.push(option);
            } else if let Some(cluster) =
                text.strip_prefix('-').filter(|cluster| !cluster.is_empty())
            {
                let mut letters = cluster.chars();
                while let Some(letter) = letters.next() {
                    let name = format!("-{letter}");
                    if takes_value(&name) {
                        let attached = Some(letters.as_str()).filter(|rest| !rest.is_empty());
                        parsed.options.push((
                            name,
                            attached.map(|rest| arg.part(rest)).or_else(next_value),
                        ));
                        break;
                    }
                    parsed.options.push((name, None));
                }
            } else {
                parsed.operands.push(arg.clone());
            }
        }
        parsed
    }

    pub(super) fn has(&self, list: &str) -> bool {
        self.options.iter().any(|(name, _)| abbreviates(list, name))
    }

    pub(super) fn may_have(&self, list: &str) -> bool {
        let names = |word: &String| match word.strip_prefix('-') {
            Some("-") | None => false,
            Some(long) if long.starts_with('-') => {
                abbreviates(list, word.split('=').next().unwrap_or(word))
            }
            Some(letters) => letters
                .chars()
                .any(|letter| listed(list, &format!("-{letter}"))),
        };
        self.has(list) || self.doubtful.iter().any(names)
    }

    pub(super) fn has_only(&self, lists: &[&str]) -> bool {
        self.options
            .iter()
            .all(|(name, _)| lists.iter().any(|list| listed(list, name)))
    }

    pub(super) fn values<'a>(&'a self, list: &'a str) -> impl Iterator<Item = &'a Arg> {
        self.options
            .iter()
            .filter(|(name, _)| abbreviates(list, name))
            .filter_map(|(_, value)| value.as_ref())
    }

    /// Drops options that are spelt in full, and so are no abbreviation of a longer one.
    pub(super) fn discard(&mut self, list: &str) {
        self.options.retain(|(name, _)| !listed(list, name));
    }
}

/// A long option may be cut short, so `--out` counts as `--output`.
fn abbreviates(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|full| full == name || name.starts_with("--") && full.starts_with(name))
}
