//! How wide a command rule is, and the narrow one to offer.

use crate::shell::{Command, Effect, listed};

/// Programs that run whatever their arguments say.
const INTERPRETERS: &str = "sh bash zsh dash ksh fish pwsh powershell python node deno bun tsx ruby perl php lua \
    awk eval exec source . env xargs sudo doas su ssh npx bunx uvx invoke-expression iex invoke-command \
    start-process";
/// Programs whose `run` or `exec` does the same.
const RUNNERS: &str =
    "npm pnpm yarn bun deno uv poetry pipx pipenv bundle docker podman kubectl direnv conda";
/// Programs for which one approval should not stand for all arguments.
const DESTRUCTIVE: &str =
    "rm rmdir mv cp dd chmod chown kill pkill killall curl wget sed find remove-item";

fn is_interpreter(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program).to_lowercase();
    listed(INTERPRETERS, &name)
        || listed(
            INTERPRETERS,
            name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'),
        )
}

fn is_runner(program: &str, verb: &str) -> bool {
    listed(RUNNERS, program) && listed("run exec dlx x", verb)
}

pub(super) fn opens_an_interpreter(pattern: &str) -> bool {
    let Some((fixed, _)) = pattern.split_once('*') else {
        return false;
    };
    match fixed
        .trim_end_matches(':')
        .split_whitespace()
        .collect::<Vec<_>>()[..]
    {
        [] => true,
        [program] => is_interpreter(program) || listed(RUNNERS, program),
        [program, next] => {
            is_runner(program, next) || is_interpreter(program) && next.starts_with('-')
        }
        _ => false,
    }
}

/// The program and its subcommand with any arguments, or the exact command where that would be too wide.
pub(super) fn pattern(command: &Command) -> Option<String> {
    let is_verb = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
    };
    let text = command.text.as_str();
    let words: Vec<&str> = text.split(' ').take(3).collect();
    let kept = match words[..] {
        _ if command.effect == Effect::RunsOthers
            || words.first().is_some_and(|word| word.contains('=')) =>
        {
            0
        }
        [program, "-m", module] if is_interpreter(program) && is_verb(module) => 3,
        [program, verb, task]
            if is_runner(program, verb) && is_verb(task) && !is_interpreter(task) =>
        {
            3
        }
        [program, verb, ..] if is_runner(program, verb) => 0,
        [program, ..]
            if is_interpreter(program) || listed(DESTRUCTIVE, &program.to_lowercase()) =>
        {
            0
        }
        [_, _, ..] if command.effect == Effect::EditsFiles => 1,
        [_, verb, ..] if is_verb(verb) => 2,
        [program, _, ..]
            if !listed(RUNNERS, program) && !listed("git gh cargo go make", program) =>
        {
            1
        }
        _ => 0,
    };
    let prefix = words.into_iter().take(kept).collect::<Vec<_>>().join(" ");
    match kept {
        0 => (!text.contains(['*', '\n']) && text.len() <= 200).then(|| text.to_owned()),
        _ => (!prefix.contains('*')).then(|| format!("{prefix} *")),
    }
}
