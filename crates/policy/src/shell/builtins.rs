//! Builtins that change the shell's own state.

use std::path::PathBuf;

use helve_protocol::AbsPath;

use super::scope::{self, Scope};
use super::walk::Walker;
use super::word::{is_name, join};
use super::{Arg, Command, Effect, Use, Value, listed};
use crate::path::Place;

impl Walker {
    /// Returns false if `name` is not such a builtin.
    pub(super) fn builtin(&mut self, name: &str, args: &[Arg], command: &mut Command) -> bool {
        let is_harmless = match name {
            "cd" | "pushd" => self.change_folder(args, command),
            "popd" => {
                self.scope.folders.clear();
                true
            }
            "read" => self.read(args),
            "export" => self.export(args),
            "set" => {
                args.iter()
                    .all(|arg| arg.known().is_some_and(is_harmless_option))
                    && !args.is_empty()
            }
            // Both take a variable's name, in which an index can run commands.
            "printf"
                if args
                    .first()
                    .is_some_and(|arg| arg.may_be_option || arg.text.starts_with("-v")) =>
            {
                self.forget(args)
            }
            "test" | "[" => {
                let may_test_variable = |pair: &[Arg]| {
                    matches!(pair, [flag, name] if (flag.text == "-v" || flag.may_be_option)
                        && name.known().is_none_or(|text| text.contains('[')))
                };
                if args
                    .windows(2)
                    .any(|pair| may_test_variable(pair) && pair.iter().any(|arg| arg.text == "-v"))
                {
                    self.hide("a variable's name is computed");
                }
                !args.windows(2).any(may_test_variable)
            }
            "eval" | "trap" => {
                let script = if name == "eval" {
                    args
                } else {
                    args.get(..1).unwrap_or_default()
                };
                let value = if script.iter().all(|arg| arg.known().is_some()) {
                    Value::Literal
                } else {
                    Value::Unknown
                };
                self.inner_script(&Arg::new(join(script), value), command);
                self.scope = Scope::default();
                false
            }
            _ if listed(
                "source . declare typeset local readonly unset let mapfile readarray getopts alias",
                name,
            ) =>
            {
                self.forget(args)
            }
            _ => return false,
        };
        if !is_harmless {
            command.effect = command.effect.max(Effect::Unknown);
        }
        true
    }

    pub(super) fn assign(&mut self, name: &str, value: Arg) {
        if scope::steers(name) {
            self.needs_approval(format!("{name}={}", value.text));
        }
        self.scope.variables.insert(name.to_owned(), value);
    }

    pub(super) fn needs_approval(&mut self, text: String) {
        self.record(Command {
            text,
            effect: Effect::RunsOthers,
            ..Command::default()
        });
    }

    /// For a builtin that sets variables in ways that are not followed.
    fn forget(&mut self, args: &[Arg]) -> bool {
        if args.iter().any(|arg| {
            arg.known()
                .is_some_and(|text| text.contains("$(") || text.contains('`'))
        }) {
            self.hide("a builtin is given text that it may run");
        }
        self.scope.variables.clear();
        false
    }

    fn change_folder(&mut self, args: &[Arg], command: &mut Command) -> bool {
        let home = Arg::literal(&self.home);
        let target = match args {
            [] => &home,
            [dashes, target] if dashes.text == "--" => target,
            [target] if !target.text.starts_with(['-', '+']) => target,
            _ => {
                self.scope.folders.clear();
                return false;
            }
        };
        command
            .files
            .extend(self.scope.files(target, Use::Read, false));
        let paths = self
            .scope
            .paths(target)
            .filter(|_| target.known().is_some())
            .unwrap_or_default();
        // The shell drops `..` by spelling, or as the kernel does if so configured. Both count.
        let mut moved = Scope {
            folders: Vec::new(),
            variables: self.scope.variables.clone(),
        };
        for path in &paths {
            let spelt = AbsPath::root().join(path);
            let real = Place::of(path).real;
            if target.text.contains("..") && Place::of(&spelt).real != real {
                command.files.extend(self.scope.files(
                    &Arg::literal(spelt.to_string()),
                    Use::Read,
                    false,
                ));
                moved.folders.push(PathBuf::from(&real));
            }
            moved.folders.push(PathBuf::from(&spelt));
        }
        let may_fail = self.has_changed_files || !paths.iter().all(|path| path.join(".").is_dir());
        if may_fail {
            moved.merge(&self.scope);
        }
        self.scope = moved;
        true
    }

    fn read(&mut self, args: &[Arg]) -> bool {
        let names: Vec<&Arg> = args.iter().filter(|arg| arg.text != "-r").collect();
        if !names.iter().all(|arg| arg.known().is_some_and(is_name)) {
            return self.forget(args);
        }
        let value = if self.stream == Value::Listed && names.len() == 1 {
            Value::Listed
        } else {
            Value::Unknown
        };
        self.scope.variables.remove("REPLY");
        names
            .into_iter()
            .for_each(|name| self.assign(&name.text, Arg::new("", value)));
        true
    }

    fn export(&mut self, args: &[Arg]) -> bool {
        let mut is_harmless = !args.is_empty();
        for arg in args {
            let Some((name, value)) = arg.text.split_once('=').filter(|(name, _)| is_name(name))
            else {
                return self.forget(args);
            };
            let value = if arg.known().is_some() && !value.contains('~') {
                arg.part(value)
            } else {
                Arg::new("", Value::Unknown)
            };
            is_harmless &= scope::is_harmless_in_environment(name, &value);
            self.scope.variables.insert(name.to_owned(), value);
        }
        is_harmless
    }
}

fn is_harmless_option(word: &str) -> bool {
    listed("pipefail errexit nounset xtrace", word)
        || word
            .strip_prefix(['-', '+'])
            .is_some_and(|letters| letters.chars().all(|letter| "euxo".contains(letter)))
}
