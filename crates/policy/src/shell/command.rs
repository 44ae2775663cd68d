//! One simple command: its variables, redirections, wrappers and program.

use brush_parser::ast::{
    self, CommandPrefixOrSuffixItem as Item, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect,
};
use helve_protocol::AbsPath;

use super::parse::BODY_MARK;
use super::scope::is_harmless_in_environment;
use super::walk::Walker;
use super::word::join;
use super::wrappers::{self, Inner};
use super::{Analysis, Arg, Command, Effect, FileUse, Target, Use, Value, effects};

/// A command line while its items are gathered.
#[derive(Default)]
struct Line {
    args: Vec<Arg>,
    /// How each of `args` was written. All but the first word of a brace expansion are empty.
    written: Vec<String>,
    files: Vec<FileUse>,
    /// The text of a here-document or here-string.
    input: Option<Arg>,
    /// Messages, which can quote any text, are mixed into its output.
    merges_errors: bool,
}

/// Analyses a program that another shell starts with these arguments.
pub(crate) fn external(args: &[Arg], cwd: Option<&AbsPath>, home: &AbsPath) -> Analysis {
    let mut walker = Walker::new(cwd, home, Vec::new());
    let mut command = Command {
        text: join(args),
        ..Command::default()
    };
    walker.program(args, None, &mut command);
    walker.record(command);
    walker.found
}

impl Walker {
    pub(super) fn simple(&mut self, simple: &ast::SimpleCommand) {
        let mut line = Line::default();
        let prefix = simple.prefix.iter().flat_map(|prefix| &prefix.0);
        let mut variables = Vec::new();
        for item in prefix {
            match item {
                Item::AssignmentWord(assignment, word) => {
                    let (name, value) = self.assignment(assignment);
                    if simple.word_or_name.is_none() {
                        self.assign(name, value);
                    } else {
                        variables.push((
                            word.value.as_str(),
                            is_harmless_in_environment(name, &value),
                        ));
                    }
                }
                other => self.item(other, &mut line),
            }
        }
        simple
            .word_or_name
            .iter()
            .for_each(|word| self.push_word(&word.value, &mut line));
        simple
            .suffix
            .iter()
            .flat_map(|suffix| &suffix.0)
            .for_each(|item| self.item(item, &mut line));

        let Line {
            args,
            written,
            files,
            input,
            merges_errors,
        } = line;
        let spell = |from: usize| {
            let words = written.iter().skip(from).filter(|word| !word.is_empty());
            words.map(String::as_str).collect::<Vec<_>>().join(" ")
        };
        let skipped = wrappers::transparent_prefix(&args);
        let bare = args.get(skipped..).unwrap_or_default();
        let has_expansions = written.iter().any(|word| word.contains(['$', '`']));
        let mut command = Command {
            text: spell(skipped),
            files,
            has_expansions,
            ..Command::default()
        };
        let prefixed = |text: &str| {
            variables
                .iter()
                .map(|(word, _)| *word)
                .chain([text])
                .collect::<Vec<_>>()
                .join(" ")
        };
        if skipped > 0 || !variables.is_empty() {
            command.equivalents.push(prefixed(&spell(0)));
        }
        let is_plain_environment = variables.iter().all(|(_, harmless)| *harmless);
        if is_plain_environment {
            // Without its quotes, `"a b" c` would pass for the program `a`.
            let is_plain = bare
                .iter()
                .all(|arg| arg.known().is_some_and(|text| !text.contains(' ')));
            command.equivalents.extend(is_plain.then(|| join(bare)));
        } else {
            let text = prefixed(&command.text);
            command
                .disguises
                .push(std::mem::replace(&mut command.text, text));
            command.effect = Effect::Unknown;
        }

        let before = (skipped > 0).then(|| self.scope.clone());
        let through_xargs = args.iter().take(skipped).any(|arg| arg.text == "xargs");
        let supplied = through_xargs.then(|| self.supplied());
        self.program(
            &bare.iter().cloned().chain(supplied).collect::<Vec<_>>(),
            input.as_ref(),
            &mut command,
        );
        if merges_errors {
            self.stream = Value::Unknown;
        }
        if through_xargs {
            // More arguments follow, so an exact rule for the inner command does not cover it.
            let inner = std::mem::replace(&mut command.text, prefixed(&spell(0)));
            command.equivalents = if is_plain_environment {
                vec![format!("{inner} {{}}")]
            } else {
                Vec::new()
            };
        }
        if let Some(before) = before {
            // Behind some wrappers `cd` moves the shell, and behind others it does not.
            self.scope.merge(&before);
            command.disguises.push(join(&args));
        }
        if !command.text.is_empty() || !command.files.is_empty() {
            self.record(command);
        }
    }

    /// The arguments that `xargs` would take from standard input.
    fn supplied(&self) -> Arg {
        Arg::new(
            "xargs",
            if self.stream == Value::Listed {
                Value::Listed
            } else {
                Value::Unknown
            },
        )
    }

    /// Adds to `command` what running these arguments does.
    fn program(&mut self, args: &[Arg], input: Option<&Arg>, command: &mut Command) {
        let Some((first, rest)) = args.split_first() else {
            return;
        };
        let Some(path) = first.known() else {
            command.effect = command.effect.max(Effect::Unknown);
            return self.hide("a command's name is computed");
        };
        let name = path.rsplit('/').next().unwrap_or(path);
        command
            .disguises
            .push(format!("{name} {}", join(rest)).trim_end().to_owned());
        if !matches!(path.strip_suffix(name), Some("" | "/bin/" | "/usr/bin/")) {
            command.effect = command.effect.max(Effect::Unknown);
        }
        if path == name && self.builtin(name, rest, command) {
            self.stream = Value::Unknown;
            return;
        }

        let supplied = self.supplied();
        if let Some((effect, inners)) = wrappers::inner_commands(name, rest, input, &supplied) {
            command.effect = command.effect.max(effect);
            for inner in inners {
                match inner {
                    Inner::Args(args) => {
                        self.descend(|walker| walker.program(&args, input, command))
                    }
                    Inner::Script(script) => self.inner_script(&script, command),
                }
            }
            if name != "find" {
                self.stream = Value::Unknown;
                return;
            }
        }

        let seen = effects::of(name, rest, self.stream);
        self.stream = seen.output;
        command.effect = command.effect.max(seen.effect);
        command.disguises.extend(seen.disguise);
        if name == "git" && !self.is_at_start(&seen.folders) {
            // Another repository's configuration could name programs to run.
            command.effect = command.effect.max(Effect::Unknown);
        }
        for (arg, usage) in &seen.files {
            command.files.extend(self.files(arg, *usage, name == "tee"));
        }
        for (source, destination) in &seen.transfers {
            let [sources, destinations] =
                [source, destination].map(|arg| self.scope.paths(arg).unwrap_or_default());
            self.transfers.note(&sources, &destinations);
        }
        self.has_changed_files |= command.effect != Effect::Reads;
    }

    /// Finds the commands of `sh -c` and its like for deny rules. Approving the outer command approves them.
    pub(super) fn inner_script(&mut self, script: &Arg, command: &mut Command) {
        if script.known().is_none() {
            self.hide("it runs text that is computed");
        }
        let before = self.found.commands.len();
        self.inner(|walker| {
            walker.scope.variables.clear();
            walker.script(&script.text);
        });
        for inner in self.found.commands.split_off(before) {
            command
                .disguises
                .extend(inner.spellings().map(str::to_owned));
            command
                .files
                .extend(inner.files.into_iter().map(|file| FileUse {
                    is_redirect: false,
                    ..file
                }));
        }
    }

    fn files(&self, arg: &Arg, usage: Use, is_redirect: bool) -> Vec<FileUse> {
        let mut files = self.scope.files(arg, usage, is_redirect);
        if files
            .iter()
            .any(|file| matches!(&file.target, Target::Path(path) if self.transfers.brings_link_to(path)))
        {
            files.push(FileUse { word: arg.text.clone(), target: Target::Unknown, usage, is_redirect });
        }
        files
    }

    fn is_at_start(&self, moves: &[Arg]) -> bool {
        let Some(start) = &self.start else {
            return moves.is_empty();
        };
        let is_start = |folder: &std::path::PathBuf| {
            let moved = moves.iter().try_fold(folder.clone(), |folder, arg| {
                Some(folder.join(arg.known()?))
            });
            moved.is_some_and(|moved| {
                moved == *start
                    || moved
                        .canonicalize()
                        .is_ok_and(|real| Some(real) == start.canonicalize().ok())
            })
        };
        !self.scope.folders.is_empty() && self.scope.folders.iter().all(is_start)
    }

    fn item(&mut self, item: &Item, line: &mut Line) {
        match item {
            Item::Word(word)
            | Item::AssignmentWord(
                ast::Assignment {
                    value: ast::AssignmentValue::Scalar(_),
                    ..
                },
                word,
            ) => {
                self.push_word(&word.value, line);
            }
            Item::AssignmentWord(assignment, word) => {
                self.assignment(assignment);
                line.args.push(Arg::new(&word.value, Value::Unknown));
                line.written.push(word.value.clone());
            }
            Item::ProcessSubstitution(_, subshell) => {
                self.inner(|walker| walker.list(&subshell.list));
                line.args.push(Arg::new("<(...)", Value::Pipe));
                line.written.push(item.to_string());
            }
            Item::IoRedirect(redirect) => self.redirect(redirect, line),
        }
    }

    fn push_word(&mut self, raw: &str, line: &mut Line) {
        line.args.extend(self.words(raw));
        line.written.push(raw.to_owned());
        line.written.resize(line.args.len(), String::new());
    }

    fn assignment<'a>(&mut self, assignment: &'a ast::Assignment) -> (&'a str, Arg) {
        let mut value = Arg::new("", Value::Unknown);
        match &assignment.value {
            ast::AssignmentValue::Scalar(word) => value = self.word(&word.value),
            ast::AssignmentValue::Array(items) => {
                for (index, word) in items {
                    index.iter().for_each(|index| self.arithmetic(&index.value));
                    self.word(&word.value);
                }
            }
        }
        let name = match &assignment.name {
            ast::AssignmentName::VariableName(name)
                if !assignment.append && value.value != Value::Glob =>
            {
                return (name, value);
            }
            ast::AssignmentName::VariableName(name) => name,
            ast::AssignmentName::ArrayElementName(name, index) => {
                self.arithmetic(index);
                name
            }
        };
        (name, Arg::new("", Value::Unknown))
    }

    /// The redirections of a compound command.
    pub(super) fn redirects(&mut self, redirects: Option<&ast::RedirectList>) {
        let mut line = Line::default();
        redirects
            .iter()
            .flat_map(|list| &list.0)
            .for_each(|redirect| self.redirect(redirect, &mut line));
        if !line.files.is_empty() {
            self.record(Command {
                files: line.files,
                ..Command::default()
            });
        }
    }

    fn redirect(&mut self, redirect: &IoRedirect, line: &mut Line) {
        use IoFileRedirectKind::{DuplicateInput, Read};
        if !matches!(redirect, IoRedirect::File(Some(2), ..)) {
            self.stream = Value::Unknown;
        }
        line.merges_errors |= matches!(redirect, IoRedirect::File(Some(2), _, target) if target.to_string() != "/dev/null");
        let (word, usage) = match redirect {
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return,
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                self.inner(|walker| walker.list(&subshell.list));
                return;
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(word))
                if word
                    .value
                    .trim_end_matches('-')
                    .bytes()
                    .all(|byte| byte.is_ascii_digit()) =>
            {
                return;
            }
            IoRedirect::File(
                _,
                kind,
                IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word),
            ) => (
                word,
                if matches!(kind, Read | DuplicateInput) {
                    Use::Read
                } else {
                    Use::Write
                },
            ),
            IoRedirect::OutputAndError(word, _) => (word, Use::Write),
            IoRedirect::HereString(_, word) => return line.input = Some(self.word(&word.value)),
            IoRedirect::HereDocument(_, document) => {
                return line.input = Some(self.here_document(document));
            }
        };
        let mut target = self.word(&word.value);
        // bash expands the target of `>&` a second time.
        if matches!(
            redirect,
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(_))
        ) && target.known().is_none_or(|text| text.contains(['$', '`']))
        {
            self.hide("a redirection's target is expanded twice");
        }
        // zsh reads `>!` as one operator.
        if target.value == Value::Glob || target.text.starts_with('!') {
            target.value = Value::Unknown;
        }
        line.files.extend(self.files(&target, usage, true));
    }

    fn here_document(&mut self, document: &ast::IoHereDocument) -> Arg {
        let text = document.doc.value.as_str();
        if document.requires_expansion {
            // The shell joins continued lines first, which can form an expansion or move the end.
            let joins_words = text
                .split("\\\n")
                .collect::<Vec<_>>()
                .split_last()
                .is_some_and(|(last, earlier)| {
                    !earlier.is_empty() && last.is_empty()
                        || earlier.iter().any(|part| !part.ends_with(' '))
                });
            if joins_words {
                self.hide("a here-document has a continued line");
            }
            return self.embedded(text);
        }
        let number = text
            .strip_prefix(BODY_MARK)
            .and_then(|rest| rest.strip_suffix('\n')?.parse::<usize>().ok());
        match number.and_then(|number| self.bodies.get_mut(number)) {
            Some((body, met)) => {
                *met = true;
                Arg::literal(body.as_str())
            }
            None => Arg::literal(text),
        }
    }
}
