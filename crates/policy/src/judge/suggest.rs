//! How wide a command rule is, and the narrow one to offer.

use crate::shell::{Command, Effect, listed};

/// Programs that run whatever their arguments say.
const INTERPRETERS: &str = "sh bash zsh dash ksh fish pwsh powershell python node deno bun tsx \
    ruby perl php lua awk eval exec source . env xargs sudo doas su ssh npx bunx uvx \
    invoke-expression iex invoke-command start-process";
/// Programs whose `run` or `exec` does the same.
const RUNNERS: &str =
    "npm pnpm yarn bun deno uv poetry pipx pipenv bundle docker podman kubectl direnv conda";
/// Programs for which one approval should not stand for all arguments.
const DESTRUCTIVE: &str =
    "rm rmdir mv cp dd chmod chown kill pkill killall curl wget sed find remove-item";

const MAX_EXACT_BYTES: usize = 200;

fn is_interpreter(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program).to_lowercase();
    let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    listed(INTERPRETERS, &name) || listed(INTERPRETERS, unversioned)
}

fn is_runner(program: &str, verb: &str) -> bool {
    listed(RUNNERS, program) && listed("run exec dlx x", verb)
}

/// Whether the wildcard in a rule stands where code, or another program, would go.
pub(super) fn opens_an_interpreter(pattern: &str) -> bool {
    let Some((fixed, _)) = pattern.split_once('*') else {
        return false;
    };
    let words: Vec<&str> = fixed.trim_end_matches(':').split_whitespace().collect();
    match words[..] {
        [] => true,
        [program] => is_interpreter(program) || listed(RUNNERS, program),
        [program, next] => {
            is_runner(program, next) || (is_interpreter(program) && next.starts_with('-'))
        }
        _ => false,
    }
}

/// The program and its subcommand with any arguments, or the exact command where that would be too
/// wide.
pub(super) fn pattern(command: &Command) -> Option<String> {
    let text = command.text.as_str();
    let words: Vec<&str> = text.split(' ').take(3).collect();
    match words_before_wildcard(&words, command.effect) {
        Some(count) => {
            let prefix = words.get(..count)?.join(" ");
            (!prefix.contains('*')).then(|| format!("{prefix} *"))
        }
        None => {
            let fits_a_rule = !text.contains(['*', '\n']) && text.len() <= MAX_EXACT_BYTES;
            fits_a_rule.then(|| text.to_owned())
        }
    }
}

/// `None` if no wildcard is safe, so that only the exact command can be offered.
fn words_before_wildcard(words: &[&str], effect: Effect) -> Option<usize> {
    let sets_variable = words.first().is_some_and(|word| word.contains('='));
    if effect == Effect::RunsOthers || sets_variable {
        return None;
    }
    let has_subcommands =
        |program| listed(RUNNERS, program) || listed("git gh cargo go make", program);
    match *words {
        // `python -m pytest *`
        [program, "-m", module] if is_interpreter(program) && is_verb(module) => Some(3),
        // `npm run build *`
        [program, verb, task]
            if is_runner(program, verb) && is_verb(task) && !is_interpreter(task) =>
        {
            Some(3)
        }
        [program, verb, ..] if is_runner(program, verb) => None,
        [program, ..] if is_interpreter(program) => None,
        [program, ..] if listed(DESTRUCTIVE, &program.to_lowercase()) => None,
        // `mkdir *`
        [_, _, ..] if effect == Effect::EditsFiles => Some(1),
        // `git commit *`
        [_, verb, ..] if is_verb(verb) => Some(2),
        [program, _, ..] if !has_subcommands(program) => Some(1),
        _ => None,
    }
}

fn is_verb(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
}
