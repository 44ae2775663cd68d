//! The walk over a script's lists, branches and loops.

use std::path::PathBuf;

use brush_parser::ast::{
    self, AndOr, BinaryPredicate, CompoundCommand, ExtendedTestExpr, UnaryPredicate,
};
use helve_protocol::AbsPath;

use super::parse::{self, MAX_DEPTH};
use super::scope::Scope;
use super::transfers::Transfers;
use super::{Analysis, Arg, Command, Value, glob};

/// Loops are walked once for each value, so the work needs a bound of its own.
const MAX_STEPS: usize = 5_000;
const MAX_LOOP_VALUES: usize = 200;

pub(super) struct Walker {
    pub(super) found: Analysis,
    pub(super) scope: Scope,
    pub(super) start: Option<PathBuf>,
    pub(super) home: String,
    /// Here-document bodies that were set aside, and whether each was met in its place.
    pub(super) bodies: Vec<(String, bool)>,
    /// What is known of standard input before a command, and of its output after it.
    pub(super) stream: Value,
    /// What is known of the last whole pipeline's output.
    output: Value,
    pub(super) transfers: Transfers,
    nested: usize,
    /// Files may have come or gone, so today's file system no longer says what the script will find.
    pub(super) has_changed_files: bool,
    /// A function may have run at any point, so neither folders nor variables can be followed.
    is_lost: bool,
    depth: usize,
    steps: usize,
}

impl Walker {
    pub(super) fn new(cwd: Option<&AbsPath>, home: &AbsPath, bodies: Vec<String>) -> Self {
        let start = cwd.map(PathBuf::from);
        Self {
            found: Analysis::default(),
            scope: Scope {
                folders: start.iter().cloned().collect(),
                ..Scope::default()
            },
            start,
            home: home.to_string(),
            bodies: bodies.into_iter().map(|body| (body, false)).collect(),
            stream: Value::Unknown,
            output: Value::Unknown,
            transfers: Transfers::default(),
            nested: 0,
            has_changed_files: false,
            is_lost: false,
            depth: 0,
            steps: 0,
        }
    }

    pub(super) fn run(mut self, text: &str) -> Analysis {
        self.script(text);
        if self.bodies.iter().any(|(_, met)| !met) {
            self.refuse("a here-document's end is unclear");
        }
        self.found
    }

    pub(super) fn refuse(&mut self, why: impl Into<String>) {
        self.found.unparsed.get_or_insert_with(|| why.into());
    }

    pub(super) fn hide(&mut self, why: &'static str) {
        self.found.hidden.get_or_insert(why);
    }

    pub(super) fn record(&mut self, command: Command) {
        self.found.commands.push(Command {
            is_nested: self.nested > 0,
            ..command
        });
    }

    /// Takes one step down, if the limits allow.
    pub(super) fn descend(&mut self, walk: impl FnOnce(&mut Self)) {
        self.steps += 1;
        if self.depth > MAX_DEPTH {
            self.refuse(format!("it nests deeper than {MAX_DEPTH} levels"));
        } else if self.steps > MAX_STEPS {
            self.refuse("it has too many commands to follow");
        } else {
            self.depth += 1;
            walk(self);
            self.depth -= 1;
        }
    }

    pub(super) fn script(&mut self, text: &str) {
        match parse::program(text) {
            Ok(program) => program
                .complete_commands
                .iter()
                .for_each(|list| self.list(list)),
            Err(why) => self.refuse(why),
        }
    }

    /// Walks commands that run inside another, in a shell of their own. Returns what is known of their output.
    pub(super) fn inner(&mut self, walk: impl FnOnce(&mut Self)) -> Value {
        let input = std::mem::replace(&mut self.stream, Value::Unknown);
        self.output = Value::Unknown;
        self.nested += 1;
        self.subshell(walk);
        self.nested -= 1;
        self.stream = input;
        self.output
    }

    /// Walks the text of a substitution, whose output is known only if it is a single pipeline.
    pub(super) fn substitution(&mut self, text: &str) -> Value {
        let output = self.inner(|walker| walker.script(text));
        if text.trim().contains([';', '&', '\n']) || text.contains("||") {
            Value::Unknown
        } else {
            output
        }
    }

    fn subshell(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        walk(self);
        self.scope = outer;
    }

    /// Walks what may or may not run.
    fn maybe(&mut self, walk: impl FnOnce(&mut Self)) {
        let skipped = self.scope.clone();
        walk(self);
        self.scope.merge(&skipped);
    }

    /// Walks a loop until another round would teach nothing new.
    fn repeat(&mut self, walk: impl Fn(&mut Self)) {
        loop {
            let before = self.scope.clone();
            walk(self);
            let after = std::mem::replace(&mut self.scope, before.clone());
            self.scope.merge(&after);
            if self.scope == before || self.found.unparsed.is_some() {
                return;
            }
        }
    }

    pub(super) fn list(&mut self, list: &ast::CompoundList) {
        list.0.iter().for_each(|item| self.statement(item));
    }

    fn statement(&mut self, ast::CompoundListItem(chain, separator): &ast::CompoundListItem) {
        match separator {
            ast::SeparatorOperator::Async => self.subshell(|walker| walker.chain(chain)),
            ast::SeparatorOperator::Sequence => self.chain(chain),
        }
    }

    fn chain(&mut self, chain: &ast::AndOrList) {
        self.pipeline(&chain.first);
        if chain.additional.is_empty() {
            return;
        }
        let mut any = self.scope.clone();
        for link in &chain.additional {
            match link {
                AndOr::And(pipeline) => self.pipeline(pipeline),
                AndOr::Or(pipeline) => {
                    self.scope = any.clone();
                    self.maybe(|walker| walker.pipeline(pipeline));
                }
            }
            any.merge(&self.scope);
        }
        self.scope = any;
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) {
        let Some((last, earlier)) = pipeline.seq.split_last() else {
            return;
        };
        for command in earlier {
            self.subshell(|walker| walker.command(command));
        }
        // zsh runs a pipeline's last command in the shell itself.
        if earlier.is_empty() {
            self.command(last)
        } else {
            self.maybe(|walker| walker.command(last))
        }
        self.output = std::mem::replace(&mut self.stream, Value::Unknown);
    }

    fn command(&mut self, command: &ast::Command) {
        if self.is_lost {
            self.scope = Scope::default();
        }
        self.descend(|walker| match command {
            ast::Command::Simple(simple) => walker.simple(simple),
            ast::Command::Compound(compound, redirects) => {
                walker.redirects(redirects.as_ref());
                walker.compound(compound);
                walker.stream = Value::Unknown;
            }
            ast::Command::ExtendedTest(test, redirects) => {
                walker.redirects(redirects.as_ref());
                walker.test(&test.expr);
            }
            ast::Command::Function(function) => walker.function(function),
        });
    }

    /// A function can take the name of any command, so defining one needs approval.
    fn function(&mut self, function: &ast::FunctionDefinition) {
        self.needs_approval(format!("{}()", function.fname.value));
        let known = Scope {
            folders: self.scope.folders.clone(),
            ..Scope::default()
        };
        let outer = std::mem::replace(&mut self.scope, known.clone());
        self.redirects(function.body.1.as_ref());
        self.compound(&function.body.0);
        self.is_lost |= self.scope.folders != known.folders;
        self.scope = Scope {
            folders: outer.folders,
            ..known
        };
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::Arithmetic(command) => self.arithmetic(&command.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                clause
                    .initializer
                    .iter()
                    .for_each(|part| self.arithmetic(&part.value));
                self.repeat(|walker| {
                    clause
                        .condition
                        .iter()
                        .for_each(|part| walker.arithmetic(&part.value));
                    walker.list(&clause.body.list);
                    clause
                        .updater
                        .iter()
                        .for_each(|part| walker.arithmetic(&part.value));
                });
            }
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(group) => self.subshell(|walker| walker.list(&group.list)),
            CompoundCommand::ForClause(clause) => self.for_loop(clause),
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value.value);
                for case in &clause.cases {
                    case.patterns
                        .iter()
                        .for_each(|pattern| drop(self.word(&pattern.value)));
                    self.maybe(|walker| case.cmd.iter().for_each(|list| walker.list(list)));
                }
            }
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition);
                self.maybe(|walker| walker.list(&clause.then));
                for branch in clause.elses.iter().flatten() {
                    self.maybe(|walker| branch.condition.iter().for_each(|list| walker.list(list)));
                    self.maybe(|walker| walker.list(&branch.body));
                }
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                let input = self.stream;
                self.repeat(|walker| {
                    walker.stream = input;
                    walker.list(&clause.0);
                    walker.body(&clause.1.list);
                });
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.needs_approval("coproc".to_owned());
                self.subshell(|walker| walker.command(&coprocess.body));
            }
        }
    }

    /// `break` and `continue` may leave a loop's body after any command, so all its states count.
    fn body(&mut self, list: &ast::CompoundList) {
        let mut any = self.scope.clone();
        for item in &list.0 {
            self.statement(item);
            any.merge(&self.scope);
        }
        self.scope = any;
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand) {
        let words = clause
            .values
            .iter()
            .flatten()
            .flat_map(|word| self.words(&word.value))
            .collect::<Vec<_>>();
        let mut values: Vec<Arg> = words
            .into_iter()
            .flat_map(|word| self.loop_values(word))
            .collect();
        if values.is_empty() || values.len() > MAX_LOOP_VALUES {
            values = vec![Arg::new("", Value::Unknown)];
        }
        self.repeat(|walker| {
            for value in &values {
                walker.maybe(|walker| {
                    walker.assign(&clause.variable_name, value.clone());
                    walker.body(&clause.body.list);
                });
            }
        });
    }

    fn loop_values(&self, word: Arg) -> Vec<Arg> {
        let names = match &self.scope.folders[..] {
            _ if word.value != Value::Glob => return vec![word],
            [folder] if !self.has_changed_files => glob::expand(folder, &word.text),
            _ => None,
        };
        let ending = if word.text.ends_with('/') { "/" } else { "" };
        let spell = |name: &PathBuf| Some(Arg::literal(format!("{}{ending}", name.to_str()?)));
        match names.and_then(|names| names.iter().map(spell).collect::<Option<Vec<_>>>()) {
            Some(names) if !names.is_empty() && names.len() <= MAX_LOOP_VALUES => names,
            _ => vec![word],
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        use BinaryPredicate::{
            ArithmeticEqualTo, ArithmeticGreaterThan, ArithmeticGreaterThanOrEqualTo,
            ArithmeticLessThan, ArithmeticLessThanOrEqualTo, ArithmeticNotEqualTo,
        };
        match test {
            ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                self.test(left);
                self.test(right);
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                self.test(inner)
            }
            ExtendedTestExpr::UnaryTest(predicate, word) => {
                let operand = self.word(&word.value);
                let names_variable = matches!(
                    predicate,
                    UnaryPredicate::ShellVariableIsSetAndAssigned
                        | UnaryPredicate::ShellVariableIsSetAndNameRef
                );
                if names_variable && !operand.known().is_some_and(super::word::is_name) {
                    self.hide("a variable's name is computed");
                }
            }
            ExtendedTestExpr::BinaryTest(
                ArithmeticEqualTo
                | ArithmeticNotEqualTo
                | ArithmeticLessThan
                | ArithmeticLessThanOrEqualTo
                | ArithmeticGreaterThan
                | ArithmeticGreaterThanOrEqualTo,
                left,
                right,
            ) => [left, right]
                .into_iter()
                .for_each(|side| self.arithmetic(&side.value)),
            ExtendedTestExpr::BinaryTest(_, left, right) => {
                self.word(&left.value);
                self.embedded(&right.value);
            }
        }
    }
}
