//! Redirections and here-documents.

use brush_parser::ast::{self, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect};

use super::command::CommandLine;
use super::parse::BODY_MARK;
use super::walk::Walker;
use super::{Arg, Command, Use, Value};

impl Walker {
    /// The redirections of a compound command.
    pub(super) fn redirects(&mut self, redirects: Option<&ast::RedirectList>) {
        let mut line = CommandLine::default();
        for redirect in redirects.iter().flat_map(|list| &list.0) {
            self.redirect(redirect, &mut line);
        }
        if !line.files.is_empty() {
            self.record(Command {
                files: line.files,
                ..Command::default()
            });
        }
    }

    pub(super) fn redirect(&mut self, redirect: &IoRedirect, line: &mut CommandLine) {
        match redirect {
            IoRedirect::File(Some(2), _, target) => {
                line.merges_errors |= target.to_string() != "/dev/null"
            }
            _ => self.stream = Value::Unknown,
        }
        match redirect {
            IoRedirect::File(_, kind, target) => {
                let usage = match kind {
                    IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput => Use::Read,
                    _ => Use::Write,
                };
                self.redirect_to(target, usage, line);
            }
            IoRedirect::OutputAndError(word, _) => {
                let file = self.word(&word.value);
                self.redirect_to_file(file, Use::Write, line);
            }
            IoRedirect::HereString(_, word) => line.input = Some(self.word(&word.value)),
            IoRedirect::HereDocument(_, document) => {
                line.input = Some(self.here_document(document))
            }
        }
    }

    fn redirect_to(&mut self, target: &IoFileRedirectTarget, usage: Use, line: &mut CommandLine) {
        match target {
            IoFileRedirectTarget::Fd(_) => {}
            IoFileRedirectTarget::ProcessSubstitution(_, subshell) => {
                self.inner(|walker| walker.list(&subshell.list));
            }
            IoFileRedirectTarget::Duplicate(word) if is_descriptor(&word.value) => {}
            IoFileRedirectTarget::Duplicate(word) => {
                let file = self.word(&word.value);
                // bash expands the target of `>&` a second time.
                if file.known().is_none_or(|text| text.contains(['$', '`'])) {
                    self.note_hidden("a redirection's target is expanded twice");
                }
                self.redirect_to_file(file, usage, line);
            }
            IoFileRedirectTarget::Filename(word) => {
                let file = self.word(&word.value);
                self.redirect_to_file(file, usage, line);
            }
        }
    }

    fn redirect_to_file(&self, mut file: Arg, usage: Use, line: &mut CommandLine) {
        // zsh reads `>!` as one operator.
        if file.value == Value::Glob || file.text.starts_with('!') {
            file.value = Value::Unknown;
        }
        line.files.extend(self.files(&file, usage, true));
    }

    fn here_document(&mut self, document: &ast::IoHereDocument) -> Arg {
        let text = document.doc.value.as_str();
        if document.requires_expansion {
            if continued_line_joins_words(text) {
                self.note_hidden("a here-document has a continued line");
            }
            return self.embedded(text);
        }
        let number = text
            .strip_prefix(BODY_MARK)
            .and_then(|rest| rest.strip_suffix('\n')?.parse::<usize>().ok());
        match number.and_then(|number| self.bodies.get_mut(number)) {
            Some(body) => {
                body.is_met = true;
                Arg::literal(body.text.as_str())
            }
            None => Arg::literal(text),
        }
    }
}

/// As in `>&2`, `>&3-` and `>&-`.
fn is_descriptor(word: &str) -> bool {
    word.trim_end_matches('-')
        .bytes()
        .all(|byte| byte.is_ascii_digit())
}

/// The shell joins continued lines first, which can form an expansion or move the document's end.
fn continued_line_joins_words(text: &str) -> bool {
    let Some((earlier, last)) = text.rsplit_once("\\\n") else {
        return false;
    };
    last.is_empty() || earlier.split("\\\n").any(|line| !line.ends_with(' '))
}
