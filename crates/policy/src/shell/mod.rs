//! What a Bash script would run, read and write, found without running it.

mod analysis;
mod builtins;
mod command;
mod effects;
mod expand;
mod glob;
mod languages;
mod options;
mod parse;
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
pub(crate) use parse::{MAX_CHARS, analyse};
pub(crate) use word::{Arg, Value};

use crate::rule::command_matches;

/// Whether `word` is in a space-separated list.
pub(crate) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|item| item == word)
}

/// The analysis as far as it holds in any folder.
fn analyse_anywhere(script: &str) -> Analysis {
    analyse(script, None, &AbsPath::root())
}

/// Whether the script changes nothing, not even the shell's folder, and so may run beside others.
pub fn is_read_only(script: &str) -> bool {
    let analysis = analyse_anywhere(script);
    analysis.is_complete()
        && analysis.commands.iter().all(|command| {
            command.effect == Effect::Reads
                && command.program() != "cd"
                && command.files.iter().all(|file| file.usage == Use::Read)
        })
}

/// The file that the script shows, if it is one plain viewing command such as `cat FILE`.
pub fn viewed_file(script: &str, cwd: &AbsPath, home: &AbsPath) -> Option<AbsPath> {
    const VIEWERS: &str = "cat head tail nl bat batcat sed grep egrep fgrep rg";
    if !listed(VIEWERS, script.split_whitespace().next()?) {
        return None;
    }
    let analysis = analyse(script, Some(cwd), home);
    let [command] = &analysis.commands[..] else {
        return None;
    };
    match &command.files[..] {
        [
            FileUse {
                target: Target::Path(path),
                usage: Use::Read,
                is_redirect: false,
                ..
            },
        ] if analysis.is_complete() && command.effect == Effect::Reads && !path.is_dir() => {
            AbsPath::new(path)
        }
        _ => None,
    }
}

/// The files and folders that the script can be seen to change, or to run something that might in.
pub fn places_changed(script: &str, cwd: &AbsPath, home: &AbsPath) -> Vec<std::path::PathBuf> {
    const AIMS_GIT: &str = "-C --git-dir --work-tree GIT_DIR GIT_WORK_TREE";
    let (mut changed, mut folders) = (Vec::new(), vec![cwd.to_path_buf()]);
    for command in analyse(script, Some(cwd), home).commands {
        let moves = listed("cd pushd", command.program());
        let paths = command.files.iter().filter_map(|file| match &file.target {
            Target::Path(path) | Target::AllIn(path) if moves || file.usage != Use::Read => {
                Some(path.clone())
            }
            _ => None,
        });
        if moves {
            folders = paths.collect();
            continue;
        }
        changed.extend(paths);
        if matches!(command.effect, Effect::Unknown | Effect::RunsOthers) {
            changed.extend(folders.iter().cloned());
            let words: Vec<_> = command
                .text
                .split([' ', '='])
                .map(|word| word.trim_matches(['"', '\'']))
                .collect();
            let aims = words
                .windows(2)
                .filter(|pair| words.contains(&"git") && listed(AIMS_GIT, pair[0]));
            changed.extend(aims.flat_map(|pair| folders.iter().map(|folder| folder.join(pair[1]))));
        }
    }
    changed
}

/// Whether status 1 from this command means "no match" or "they differ" rather than failure.
pub fn exit_one_is_an_answer(last_command: &str) -> bool {
    const ANSWERING: [&str; 10] = [
        "grep *",
        "rg *",
        "egrep *",
        "fgrep *",
        "find *",
        "diff *",
        "test *",
        "[ *",
        "git diff *",
        "git grep *",
    ];
    let answers = |text: &str| {
        ANSWERING
            .iter()
            .any(|pattern| command_matches(pattern, text))
    };
    let analysis = analyse_anywhere(last_command);
    let last = analysis.commands.iter().rfind(|command| !command.is_nested);
    last.is_some_and(|command| command.spellings().any(answers))
}

pub fn starts_with_sleep(script: &str) -> bool {
    script.split_whitespace().next() == Some("sleep")
}

/// Whether every command in the script matches one of the patterns, where a bare name takes any arguments.
pub fn matches_all(script: &str, patterns: &[String]) -> bool {
    let analysis = analyse_anywhere(script);
    let matches = |command: &Command| {
        patterns
            .iter()
            .any(|pattern| command.program() == pattern || command_matches(pattern, &command.text))
    };
    analysis.is_complete() && !analysis.commands.is_empty() && analysis.commands.iter().all(matches)
}

/// Whether a rule's pattern spans several commands and has a wildcard, so that it can match nothing.
pub(crate) fn is_compound(pattern: &str) -> bool {
    pattern.contains('*')
        && pattern.contains(['|', '&', ';'])
        && analyse_anywhere(pattern)
            .commands
            .iter()
            .filter(|command| !command.is_nested)
            .count()
            > 1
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
