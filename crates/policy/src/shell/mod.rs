//! What a Bash script would run, read and write, found without running it.

mod analysis;
mod arithmetic;
mod builtins;
mod command;
mod effects;
mod expand;
mod git;
mod glob;
mod languages;
mod options;
mod parse;
mod questions;
mod redirect;
mod scope;
mod table;
mod transfers;
mod walk;
mod word;
mod wrappers;

pub(crate) use analysis::{Analysis, Command, Effect, FileUse, Target, Use};
pub(crate) use command::external;
use helve_protocol::AbsPath;
pub use parse::hush_parser_panics;
pub(crate) use parse::{MAX_CHARS, ParseError, analyse};
pub(crate) use questions::is_compound;
pub use questions::{
    exit_one_is_an_answer, is_read_only, matches_all, places_changed, starts_with_sleep,
    viewed_file,
};
pub(crate) use word::{Arg, Value};

/// Whether `word` is in a space-separated list.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

/// The files that an argument names in `cwd`.
pub(crate) fn files(
    arg: &Arg,
    usage: Use,
    is_redirect: bool,
    cwd: Option<&AbsPath>,
) -> Vec<FileUse> {
    let scope = scope::Scope {
        folders: cwd.map(Into::into).into_iter().collect(),
        ..Default::default()
    };
    scope.files(arg, usage, is_redirect)
}
