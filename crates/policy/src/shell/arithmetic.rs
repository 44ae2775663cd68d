//! Arithmetic evaluates a variable's text as more arithmetic, where an index can run commands. So
//! every operand must be known to be a number.

use brush_parser::{ParserOptions, word as syntax};

use super::expand::{PartialWord, UNREAD};
use super::walk::Walker;
use super::word::is_name;
use super::{Arg, Value};

const UNKNOWN: &str = "it does arithmetic on text that may hold a command";

impl Walker {
    pub(super) fn arithmetic(&mut self, text: &str) {
        let Some(expression) = self.expand_arithmetic(text) else {
            return;
        };
        if expression.contains(['$', '`', '[', '\\', '\'']) {
            return self.note_hidden(UNKNOWN);
        }
        let assigns = expression.contains("++")
            || expression.contains("--")
            || expression.replace("==", "").contains('=');
        let assignment = leading_assignment(&expression);
        let read = assignment.map_or(expression.as_str(), |(_, value)| value);
        let words = read.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for name in words.filter(|word| is_name(word)) {
            if !self.variable(name).is_some_and(|value| value.is_number()) {
                self.note_hidden(UNKNOWN);
            } else if assigns && self.scope.variables.contains_key(name) {
                self.assign(name, Arg::number());
            }
        }
        if let Some((name, _)) = assignment {
            self.assign(name, Arg::number());
        }
    }

    /// The expression as the shell would evaluate it, with 0 for each number that is not known.
    fn expand_arithmetic(&mut self, text: &str) -> Option<String> {
        if !text.contains(['$', '`']) {
            return Some(text.replace('"', ""));
        }
        let Ok(pieces) = syntax::parse_heredoc(text, &ParserOptions::default()) else {
            self.refuse(UNREAD);
            return None;
        };
        let mut expression = String::new();
        for piece in pieces.chunks(1) {
            let mut partial = PartialWord::default();
            self.descend(|walker| walker.pieces(text, piece, true, &mut partial));
            let expanded = partial.finish(true);
            match expanded.value {
                Value::Number => expression.push('0'),
                Value::Literal => expression.push_str(&expanded.text.replace('"', "")),
                _ => {
                    self.note_hidden(UNKNOWN);
                    return None;
                }
            }
        }
        Some(expression)
    }
}

/// Only a leading `name =` is sure to be set before it is read.
fn leading_assignment(expression: &str) -> Option<(&str, &str)> {
    let (name, value) = expression.split_once('=')?;
    let name = name.trim();
    (is_name(name) && !value.starts_with('=')).then_some((name, value))
}
