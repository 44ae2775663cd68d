//! Getting a syntax tree safely: the limits, and quoted here-documents set aside.

use std::sync::mpsc;
use std::time::Duration;
use std::{panic, thread};

use brush_parser::ast::Program;
use brush_parser::{Parser, ParserOptions, Token};
use helve_protocol::AbsPath;

use super::walk::Walker;
use super::{Analysis, listed};

pub(crate) const MAX_CHARS: usize = 10_000;
pub(super) const MAX_DEPTH: usize = 16;
/// The parser recurses and backtracks. With no more openers than this, it needs neither a large
/// stack nor a time limit.
const FEW_OPENERS: usize = 6;
/// Enough for a script of `MAX_CHARS` openers. Only the pages that are used are committed.
const LARGE_STACK: usize = 256 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(2);

pub(super) const BODY_MARK: &str = "helve-body-";

/// Why a script was not parsed.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ParseError {
    #[error("it is longer than {MAX_CHARS} characters")]
    TooLong,
    #[error("it nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("it holds a control character")]
    ControlCharacter,
    #[error("it ends in a backslash")]
    FinalBackslash,
    #[error("it has an expansion on the line that opens a here-document")]
    ExpansionBeforeBody,
    #[error("it does not parse ({0})")]
    Syntax(String),
}

/// With no `cwd`, relative paths are unknown and the file system is left alone.
pub(crate) fn analyse(script: &str, cwd: Option<&AbsPath>, home: &AbsPath) -> Analysis {
    if let Some((text, bodies)) = set_bodies_aside(script) {
        let analysis = analyse_within_limits(text, bodies, cwd, home);
        if analysis.unparsed.is_none() {
            return analysis;
        }
    }
    analyse_within_limits(script.to_owned(), Vec::new(), cwd, home)
}

fn analyse_within_limits(
    text: String,
    bodies: Vec<String>,
    cwd: Option<&AbsPath>,
    home: &AbsPath,
) -> Analysis {
    let openers = match measure(&text) {
        Ok(openers) => openers,
        Err(why) => return Analysis::refused(why),
    };
    let is_small = openers <= FEW_OPENERS && bodies.is_empty();
    let walker = Walker::new(cwd, home, bodies);
    let work = move || panic::catch_unwind(move || walker.run(&text)).ok();
    let analysis = if is_small {
        work()
    } else {
        on_large_stack(work)
    };
    analysis.unwrap_or_else(|| {
        tracing::debug!(openers, "the shell parser panicked or ran out of time");
        Analysis::refused("it is too intricate")
    })
}

/// `None` if the work fails or takes too long. Its thread cannot be stopped, so it is left to end.
fn on_large_stack(work: impl FnOnce() -> Option<Analysis> + Send + 'static) -> Option<Analysis> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new()
        .stack_size(LARGE_STACK)
        .spawn(move || drop(sender.send(work())))
        .inspect_err(|error| tracing::warn!(%error, "no thread for the shell parser"))
        .ok()?;
    receiver.recv_timeout(TIME_LIMIT).ok()?
}

/// The parser panics on numbers that overflow. That is caught, and the command asks, so a program
/// calls this once to keep the report off its user's screen.
pub fn hush_parser_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let place = panic.location();
        if !place.is_some_and(|place| place.file().contains("brush-parser")) {
            report(panic);
        }
    }));
}

/// Checks the limits, and counts what may make the parser recurse. Quotes are not heeded, so it
/// errs high.
fn measure(text: &str) -> Result<usize, ParseError> {
    if text.chars().nth(MAX_CHARS).is_some() {
        return Err(ParseError::TooLong);
    }
    if text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')) {
        return Err(ParseError::ControlCharacter);
    }
    // Tests and chains recurse once for each link, which counts only in a long script.
    let is_long = text.len() > 400;
    let mut openers = 0;
    let mut depth = 0_usize;
    for token in text.split_inclusive(|c: char| !c.is_ascii_alphabetic()) {
        let word = token.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
        if listed("if while until for case coproc", word) || token.ends_with(['!', '`']) {
            openers += 1;
        }
        if token.ends_with(['(', '{']) {
            openers += 1;
            depth += 1;
        } else if token.ends_with([')', '}']) {
            depth = depth.saturating_sub(1);
        }
        if is_long && token.ends_with(['[', '&', '|']) {
            openers += 1;
        }
        if depth > MAX_DEPTH {
            return Err(ParseError::TooDeep);
        }
    }
    Ok(openers)
}

pub(super) fn program(text: &str) -> Result<Program, ParseError> {
    measure(text)?;
    if !text.contains("<<") {
        return parse(text);
    }
    // The tokenizer never returns from an open line with `<<''` in it, so the last line must be
    // closed.
    if text.ends_with('\\') {
        return Err(ParseError::FinalBackslash);
    }
    let text = format!("{text}\n");
    if loses_expansions(&text) {
        return Err(ParseError::ExpansionBeforeBody);
    }
    parse(&text)
}

fn parse(text: &str) -> Result<Program, ParseError> {
    let parsed = Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program();
    parsed.map_err(|error| ParseError::Syntax(error.to_string()))
}

/// Between `<<END` and the body, the tokenizer empties each expansion and spills its text as other
/// words.
fn loses_expansions(text: &str) -> bool {
    let is_emptied = |token: &Token| {
        let packed: String = token.to_str().split_whitespace().collect();
        ["$()", "${}", "$(())", "$[]"]
            .iter()
            .any(|empty| packed.contains(empty))
    };
    brush_parser::uncached_tokenize_str(text, &ParserOptions::default().tokenizer_options())
        .is_ok_and(|tokens| tokens.iter().any(is_emptied))
}

/// Swaps each body of what looks like a quoted here-document for a numbered mark. This is a guess
/// from the text, which the walk confirms by finding every mark as the whole body of such a
/// document.
fn set_bodies_aside(script: &str) -> Option<(String, Vec<String>)> {
    if !script.contains("<<") || script.contains(BODY_MARK) {
        return None;
    }
    let mut text = String::new();
    let mut bodies = Vec::new();
    let mut lines = script.split_inclusive('\n');
    while let Some(line) = lines.next() {
        text.push_str(line);
        let Some((delimiter, strips_tabs)) = quoted_delimiter(line) else {
            continue;
        };
        let mut body = String::new();
        let end = loop {
            let line = lines.next()?;
            let bare = if strips_tabs {
                line.trim_start_matches('\t')
            } else {
                line
            };
            match bare.strip_prefix(delimiter) {
                Some("" | "\n") => break line,
                // Within `$(...)`, bash also ends a body at `END)`.
                Some(rest) if rest.contains(')') => return None,
                _ => body.push_str(line),
            }
        };
        text.push_str(&format!("{BODY_MARK}{}\n{end}", bodies.len()));
        bodies.push(body);
    }
    (!bodies.is_empty()).then_some((text, bodies))
}

/// The delimiter, if the line opens just one quoted here-document, and whether it is a `<<-`.
fn quoted_delimiter(line: &str) -> Option<(&str, bool)> {
    let (_, rest) = line
        .split_once("<<")
        .filter(|(_, rest)| !rest.contains("<<"))?;
    let word = rest
        .strip_prefix('-')
        .unwrap_or(rest)
        .trim_start_matches(' ');
    let quote = word.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
    let (delimiter, after) = word.strip_prefix(quote)?.split_once(quote)?;
    let is_plain = !delimiter.is_empty()
        && !delimiter.contains('\\')
        && after.starts_with([' ', '\n', ')', ';', '|', '>']);
    is_plain.then_some((delimiter, rest.starts_with('-')))
}
