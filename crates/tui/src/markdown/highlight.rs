//! Syntax colours, from the terminal's own palette. The grammars load with the first block of
//! code.

use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use crate::text::Line;
use crate::text::style::{ACCENT, BAD, BOLD, DIM, GOOD, PLAIN, SPECIAL, WARNING};

/// Grammars are regular expressions, which can take very long over a minified line.
const MAX_LINE_BYTES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// The first that fits a scope applies.
static PALETTE: LazyLock<Vec<(Scope, Style)>> = LazyLock::new(|| {
    let function = AnsiColor::Blue.on_default();
    let palette = [
        ("comment", DIM),
        ("string", GOOD),
        ("constant", WARNING),
        ("keyword.operator", PLAIN),
        ("keyword", SPECIAL),
        ("storage", SPECIAL),
        ("entity.name.function", function),
        ("support.function", function),
        ("support.macro", function),
        ("variable.function", function),
        ("entity", ACCENT),
        ("support", ACCENT),
        ("markup.inserted", GOOD),
        ("markup.deleted", BAD),
        ("markup.heading", BOLD),
    ];
    palette
        .into_iter()
        .filter_map(|(scope, style)| Some((Scope::new(scope).ok()?, style)))
        .collect()
});

#[derive(Clone)]
pub(crate) struct Highlighter(Option<(ParseState, ScopeStack)>);

impl Highlighter {
    /// `info` is what follows a fence: a language's name or extension, and perhaps more.
    pub(crate) fn new(info: &str) -> Self {
        let first_word = info.trim().split([' ', ',', '{', ':']).next();
        let name = match first_word.unwrap_or_default() {
            "" | "text" | "txt" => return Self(None),
            "shell" | "console" => "bash",
            name => name,
        };
        let syntax = SYNTAXES.find_syntax_by_token(name);
        Self(syntax.map(|syntax| (ParseState::new(syntax), ScopeStack::new())))
    }

    pub(crate) fn line(&mut self, text: &str) -> Line {
        self.parse(text).unwrap_or_else(|| Line::plain(text))
    }

    fn parse(&mut self, text: &str) -> Option<Line> {
        let (state, stack) = self.0.as_mut().filter(|_| text.len() <= MAX_LINE_BYTES)?;
        let operations = state
            .parse_line(&format!("{text}\n"), &SYNTAXES)
            .inspect_err(|error| tracing::debug!("a line of code is left plain: {error}"))
            .ok()?;
        let mut line = Line::default();
        let mut start = 0;
        for (offset, operation) in operations {
            let end = offset.min(text.len());
            line.push(text.get(start..end)?, style_of(stack));
            stack.apply(&operation).ok()?;
            start = end;
        }
        Some(line.and(text.get(start..)?, style_of(stack)))
    }
}

/// That of the innermost scope that has one.
fn style_of(stack: &ScopeStack) -> Style {
    for scope in stack.as_slice().iter().rev() {
        if let Some((_, style)) = PALETTE.iter().find(|(known, _)| known.is_prefix_of(*scope)) {
            return *style;
        }
    }
    PLAIN
}
