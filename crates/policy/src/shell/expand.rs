//! Expanding words, and walking the commands inside them.

use brush_parser::ParserOptions;
use brush_parser::word::{
    self as syntax, Parameter, ParameterExpr, SpecialParameter, TildeExpr, WordPiece,
    WordPieceWithSource,
};

use super::walk::Walker;
use super::word::is_name;
use super::{Arg, Value, glob};

const UNREAD: &str = "it has an expansion that could not be read";
/// `x=$x$x` doubles a value each time.
const MAX_VALUE_BYTES: usize = 1 << 16;

/// A word in the making.
#[derive(Default)]
struct Draft {
    text: String,
    /// The kinds of its parts that are not literal.
    unknowns: Vec<Value>,
    starts_unknown: bool,
    splits: bool,
    has_wildcard: bool,
    has_quoted_wildcard: bool,
    /// Its unquoted text alone.
    bare: String,
}

impl Draft {
    fn push(&mut self, text: &str, quoted: bool) {
        let is_wild = text.contains(['*', '?', '[']);
        if quoted {
            self.has_quoted_wildcard |= is_wild || text.contains(['\\', '{']);
        } else {
            self.has_wildcard |= is_wild;
            self.bare.push_str(text);
        }
        self.text.push_str(text);
    }

    fn push_unknown(&mut self, source: &str, value: Value, quoted: bool) {
        self.starts_unknown |= self.text.is_empty() && value != Value::Number;
        self.splits |= !quoted && value != Value::Number;
        self.unknowns.push(value);
        self.text.push_str(source);
    }

    fn has_braces(&self) -> bool {
        let inside = self
            .bare
            .split_once('{')
            .and_then(|(_, rest)| rest.rsplit_once('}'));
        inside.is_some_and(|(inside, _)| inside.contains(',') || inside.contains(".."))
    }

    fn finish(self, is_one_piece: bool) -> Arg {
        let is_glob =
            self.has_wildcard && (self.text.contains(['*', '?']) || self.text.contains(']'));
        let value = match self.unknowns[..] {
            _ if self.has_braces() => return Arg::new(self.text, Value::Unknown),
            [] if is_glob && (self.has_quoted_wildcard || self.text.contains('{')) => {
                Value::Unknown
            }
            [] if is_glob => return Arg::new(self.text, Value::Glob),
            [] => return Arg::literal(self.text),
            [value] if is_one_piece => value,
            _ => Value::Unknown,
        };
        let may_be_option =
            self.starts_unknown || self.splits || self.text.starts_with(['-', '*', '?', '[']);
        Arg {
            text: self.text,
            value,
            may_be_option,
        }
    }
}

impl Walker {
    /// The arguments that one written word becomes.
    pub(super) fn words(&mut self, raw: &str) -> Vec<Arg> {
        match glob::braces(raw) {
            Some(words) => words.iter().map(|word| self.word(word)).collect(),
            None => vec![self.word(raw)],
        }
    }

    pub(super) fn word(&mut self, raw: &str) -> Arg {
        if raw
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./,:+%@".contains(&byte))
        {
            return Arg::literal(raw);
        }
        let Ok(pieces) = syntax::parse(raw, &ParserOptions::default()) else {
            self.refuse(UNREAD);
            return Arg::new(raw, Value::Unknown);
        };
        let mut draft = Draft::default();
        self.pieces(raw, &pieces, false, &mut draft);
        // zsh reads `*(e:...:)` as code to run on each match, and `=ls` as the program's path.
        if draft.bare.contains('(') {
            self.hide("it has a pattern that bash and zsh read differently");
        }
        if raw
            .strip_prefix('=')
            .is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        {
            return Arg::new(draft.text, Value::Unknown);
        }
        let is_one_piece = match &pieces[..] {
            [
                WordPieceWithSource {
                    piece: WordPiece::DoubleQuotedSequence(inner),
                    ..
                },
            ] => inner.len() == 1,
            pieces => pieces.len() == 1,
        };
        draft.finish(is_one_piece)
    }

    /// Walks the expansions in text where quotes protect nothing, as in a here-document.
    pub(super) fn embedded(&mut self, text: &str) -> Arg {
        let mut draft = Draft::default();
        if !text.contains(['$', '`']) {
            return Arg::literal(text);
        }
        match syntax::parse_heredoc(text, &ParserOptions::default()) {
            Ok(pieces) => self.descend(|walker| walker.pieces(text, &pieces, true, &mut draft)),
            Err(_) => self.refuse(UNREAD),
        }
        draft.finish(false)
    }

    fn pieces(
        &mut self,
        raw: &str,
        pieces: &[WordPieceWithSource],
        quoted: bool,
        draft: &mut Draft,
    ) {
        for WordPieceWithSource {
            piece,
            start_index,
            end_index,
        } in pieces
        {
            let source = raw.get(*start_index..*end_index).unwrap_or(raw);
            let after = raw.get(*end_index..).unwrap_or_default();
            match piece {
                WordPiece::Text(text) => {
                    // What the parser cannot read as an expansion, it passes on as text.
                    let opens = |rest: &str| rest.starts_with(['(', '{', '[', '=', '~', '^']);
                    let mut dollars = text
                        .match_indices('$')
                        .map(|(at, _)| text.get(at + 1..).unwrap_or_default());
                    if text.contains('`')
                        || dollars.any(|rest| opens(if rest.is_empty() { after } else { rest }))
                    {
                        self.refuse(UNREAD);
                    }
                    draft.push(text, quoted);
                }
                WordPiece::SingleQuotedText(text) => draft.push(text, true),
                WordPiece::AnsiCQuotedText(text) => match text
                    .replace("\\n", "\n")
                    .replace("\\t", "\t")
                {
                    text if text.contains('\\') => draft.push_unknown(source, Value::Unknown, true),
                    text => draft.push(&text, true),
                },
                WordPiece::EscapeSequence(text) => {
                    draft.push(
                        text.strip_prefix('\\').unwrap_or(text).trim_matches('\n'),
                        true,
                    );
                }
                WordPiece::DoubleQuotedSequence(inner) => self.pieces(raw, inner, true, draft),
                WordPiece::GettextDoubleQuotedSequence(inner) => {
                    draft.push_unknown("", Value::Unknown, true);
                    self.pieces(raw, inner, true, draft);
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => draft.push(&self.home, true),
                WordPiece::TildeExpansion(_) => draft.push_unknown(source, Value::Unknown, true),
                WordPiece::ParameterExpansion(expression) => {
                    // zsh reads `$x[...]` as an index, which is arithmetic.
                    if after.starts_with('[') && !source.ends_with('}') {
                        self.hide("it has an index that bash and zsh read differently");
                    }
                    let value = self.parameter(expression, source);
                    push_value(draft, value, source, quoted);
                }
                WordPiece::CommandSubstitution(text) => {
                    let output = self.substitution(text);
                    let value = if text.trim() == "pwd" {
                        self.variable("PWD")
                    } else {
                        Some(Arg::new("", output))
                    };
                    push_value(draft, value, source, quoted);
                }
                WordPiece::BackquotedCommandSubstitution(text) => {
                    // Backslashes in backquotes are undone once before the text is parsed.
                    if source.contains('\\') {
                        self.hide("it has a backslash inside backquotes");
                    }
                    let output = self.substitution(text);
                    draft.push_unknown(source, output, quoted);
                }
                WordPiece::ArithmeticExpression(expression) => {
                    self.arithmetic(&expression.value);
                    draft.push_unknown(source, Value::Number, quoted);
                }
            }
        }
    }

    fn variable(&self, name: &str) -> Option<Arg> {
        match (
            self.scope.variables.get(name),
            name,
            &self.scope.folders[..],
        ) {
            (Some(value), ..) => Some(value.clone()),
            (None, "HOME", _) => Some(Arg::literal(&self.home)),
            (None, "PWD", [folder]) => folder.to_str().map(Arg::literal),
            (None, "RANDOM" | "SECONDS" | "LINENO" | "UID" | "EUID" | "PPID", _) => {
                Some(Arg::new("0", Value::Number))
            }
            _ => None,
        }
    }

    fn parameter(&mut self, expression: &ParameterExpr, source: &str) -> Option<Arg> {
        use SpecialParameter::{
            LastBackgroundProcessId, LastExitStatus, PositionalParameterCount, ProcessId,
        };
        let number = Some(Arg::new("0", Value::Number));
        match expression {
            ParameterExpr::Parameter {
                parameter: Parameter::Named(name),
                indirect: false,
            } => {
                return self.variable(name);
            }
            ParameterExpr::Parameter {
                parameter:
                    Parameter::Special(
                        LastExitStatus
                        | PositionalParameterCount
                        | ProcessId
                        | LastBackgroundProcessId,
                    ),
                indirect: false,
            } => return number,
            ParameterExpr::Substring { offset, length, .. } => {
                [Some(offset), length.as_ref()]
                    .into_iter()
                    .flatten()
                    .for_each(|part| self.arithmetic(&part.value));
            }
            ParameterExpr::AssignDefaultValues {
                parameter: Parameter::Named(name),
                ..
            } => {
                self.assign(name, Arg::new("", Value::Unknown));
            }
            ParameterExpr::Transform {
                op: syntax::ParameterTransformOp::PromptExpand,
                ..
            } => {
                self.hide("it expands a variable as a prompt");
            }
            _ => {}
        }
        // Every operand is in the source, so one pass over it finds all commands, whichever operator it is.
        let inside = source
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))?;
        if inside.starts_with('!') && !inside.ends_with("[@]")
            || inside.contains("<(")
            || inside.contains(">(")
        {
            self.hide("a variable's name or default is computed");
        }
        let after_name =
            inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_#!".contains(c));
        if let Some(index) = after_name
            .strip_prefix('[')
            .and_then(|rest| rest.split(']').next())
        {
            self.arithmetic(index);
        }
        self.embedded(inside);
        number.filter(|_| matches!(expression, ParameterExpr::ParameterLength { .. }))
    }

    /// Arithmetic evaluates a variable's text as more arithmetic, where an index can run commands.
    /// So every operand must be known to be a number.
    pub(super) fn arithmetic(&mut self, text: &str) {
        const UNKNOWN: &str = "it does arithmetic on text that may hold a command";
        let mut rest = text.replace('"', "");
        if text.contains(['$', '`']) {
            rest.clear();
            let pieces = syntax::parse_heredoc(text, &ParserOptions::default());
            let Ok(pieces) = pieces else {
                return self.refuse(UNREAD);
            };
            for piece in pieces.chunks(1) {
                let mut draft = Draft::default();
                self.descend(|walker| walker.pieces(text, piece, true, &mut draft));
                match draft.finish(true) {
                    Arg {
                        value: Value::Number,
                        ..
                    } => rest.push('0'),
                    Arg {
                        value: Value::Literal,
                        text,
                        ..
                    } => rest.push_str(&text.replace('"', "")),
                    _ => return self.hide(UNKNOWN),
                }
            }
        }
        if rest.contains(['$', '`', '[', '\\', '\'']) {
            return self.hide(UNKNOWN);
        }
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let assigns =
            rest.contains("++") || rest.contains("--") || rest.replace("==", "").contains('=');
        // Only a leading `name =` is sure to be set before it is read.
        let target = rest
            .split_once('=')
            .filter(|(_, value)| !value.starts_with('='));
        let target = target
            .map(|(name, value)| (name.trim(), value))
            .filter(|(name, _)| is_name(name));
        for name in target
            .map_or(rest.as_str(), |(_, value)| value)
            .split(|c| !is_word(c))
            .filter(|word| is_name(word))
        {
            if !self.variable(name).is_some_and(|value| value.is_number()) {
                self.hide(UNKNOWN);
            } else if assigns && self.scope.variables.contains_key(name) {
                self.assign(name, Arg::new("0", Value::Number));
            }
        }
        if let Some((name, _)) = target {
            self.assign(name, Arg::new("0", Value::Number));
        }
    }
}

fn push_value(draft: &mut Draft, value: Option<Arg>, source: &str, quoted: bool) {
    match value {
        Some(Arg {
            value: Value::Literal,
            text,
            ..
        }) if draft.text.len() + text.len() <= MAX_VALUE_BYTES => {
            // Unquoted, bash splits, globs or drops such a value, and zsh does not.
            if !quoted && (text.is_empty() || text.contains([' ', '\t', '\n', '*', '?', '['])) {
                draft.push_unknown(source, Value::Unknown, false);
            } else {
                draft.push(&text, true);
            }
        }
        // A loop's variable stands for each name that its pattern matches.
        Some(Arg {
            value: Value::Glob,
            text,
            ..
        }) if quoted && draft.text.is_empty() => draft.push(&text, false),
        Some(Arg {
            value: value @ (Value::Number | Value::Listed),
            ..
        }) => draft.push_unknown(source, value, quoted),
        _ => draft.push_unknown(source, Value::Unknown, quoted),
    }
}
