//! Deciding a script from the commands and files that analysis found in it.

use helve_protocol::{AbsPath, Dialect, PermissionMode, Script};

use super::{Judge, suggest};
use crate::path::ResolvedPath;
use crate::rule::{BASH, CompiledRule, POWERSHELL, command_matches};
use crate::shell::{self, Analysis, Command, Effect, FileUse, Target, Use};
use crate::{Behavior, PathKind, Reason, Suggestion, Verdict, powershell};

#[derive(Clone, Copy)]
pub(crate) enum Language {
    Bash,
    PowerShell,
}

impl Language {
    pub(crate) fn of(script: &Script) -> Self {
        match script.dialect {
            Dialect::Bash => Self::Bash,
            Dialect::PowerShell(_) => Self::PowerShell,
        }
    }

    pub(crate) fn family(self) -> &'static str {
        match self {
            Self::Bash => BASH,
            Self::PowerShell => POWERSHELL,
        }
    }

    pub(crate) fn matches(self, pattern: &str, command: &str) -> bool {
        match self {
            Self::Bash => command_matches(pattern, command),
            Self::PowerShell => command_matches(
                &powershell::canonical(pattern),
                &powershell::canonical(command),
            ),
        }
    }
}

pub(crate) fn analyse(script: &Script, home: &AbsPath) -> Analysis {
    match &script.dialect {
        Dialect::Bash => shell::analyse(&script.text, Some(&script.cwd), home),
        Dialect::PowerShell(digest) => powershell::analyse(script, digest.as_deref(), home),
    }
}

/// Whether an allow rule is so wide that auto mode sets it aside.
pub(super) fn runs_anything(entry: &CompiledRule, every_shell_rule: bool) -> bool {
    match (entry.rule.tool(), entry.rule.specifier()) {
        (BASH | POWERSHELL, Some(pattern)) => {
            every_shell_rule || suggest::opens_an_interpreter(pattern)
        }
        (tool, _) => [BASH, POWERSHELL, "Monitor"].contains(&tool),
    }
}

impl Judge<'_> {
    pub(super) fn is_confined(&self, script: &Script) -> bool {
        script.sandboxed
            && self.policy.options.auto_allow_sandboxed
            && self.policy.mode != PermissionMode::Plan
    }

    pub(super) fn script(&mut self, script: &Script) {
        let language = Language::of(script);
        let family = language.family();
        let whole = script.text.trim();
        let analysis = analyse(script, &self.policy.home.written);
        let confined = self.is_confined(script);
        let is_exactly = |entry: &CompiledRule| entry.text_for(family) == Some(whole);
        self.guard(whole, |entry| {
            is_exactly(entry)
                || (entry.is_bare_for(family) && !(confined && entry.behavior == Behavior::Ask))
        });

        // What approves the script as a whole, so that its commands need no rules of their own.
        let blanket = self.granted(whole, |entry| {
            entry.is_bare_for(family) || (is_exactly(entry) && !whole.contains('*'))
        });
        let blanket = blanket.or(confined.then_some(Reason::Sandboxed));
        self.allow(blanket.clone().unwrap_or(Reason::ReadOnly));
        self.unseen_commands(&analysis, language, whole, blanket.is_some());

        for command in &analysis.commands {
            self.guard(&command.text, |entry| {
                let pattern = entry.text_for(family);
                pattern.is_some_and(|pattern| {
                    command
                        .spellings()
                        .any(|text| language.matches(pattern, text))
                })
            });
            let is_settled = blanket.is_some() || self.command(command, language);
            for file in &command.files {
                // A rule for a command covers its operands, and not its redirections.
                let approved = blanket.is_some() || (is_settled && !file.is_redirect);
                self.file_use(file, &script.cwd, approved);
            }
        }
    }

    /// What analysis could not see may be what a rule forbids.
    fn unseen_commands(
        &mut self,
        analysis: &Analysis,
        language: Language,
        whole: &str,
        has_blanket: bool,
    ) {
        let guards_commands = self
            .guarding_rules()
            .any(|entry| entry.text_for(language.family()).is_some());
        let guards_paths = self.guards_paths(PathKind::Read) || self.guards_paths(PathKind::Edit);

        if let Some(why) = &analysis.unparsed {
            // With no parse, whatever looks like a command is held against the rules.
            let pieces = whole.split(['\n', ';', '&', '|', '(', ')', '`']);
            for piece in pieces.map(str::trim) {
                let matches = |pattern: &str| language.matches(pattern, piece);
                self.guard(piece, |entry| {
                    entry.text_for(language.family()).is_some_and(matches)
                });
            }
            if guards_commands
                || guards_paths
                || self.policy.mode != PermissionMode::BypassPermissions
            {
                self.insist(Verdict::Ask, Reason::Unclear(why.clone()));
            }
        } else if let Some(why) = analysis.hidden {
            if guards_commands {
                self.insist(Verdict::Ask, Reason::Unclear(why.to_owned()));
            } else if !has_blanket {
                self.undecided(Reason::Unclear(why.to_owned()), None);
            }
        }
    }

    /// Returns whether the command stands or falls as a whole, so that its operands need no
    /// approval of their own.
    fn command(&mut self, command: &Command, language: Language) -> bool {
        let matches = |pattern: &str| {
            (command.effect != Effect::RunsOthers || !pattern.contains('*'))
                && command
                    .allowable()
                    .any(|text| language.matches(pattern, text))
        };
        if let Some(entry) = self
            .allow_rules()
            .find(|entry| entry.text_for(language.family()).is_some_and(matches))
        {
            self.allow(entry.reason(&command.text));
            return true;
        }
        let mode = self.policy.mode;
        match command.effect {
            Effect::Reads => false,
            Effect::EditsFiles if mode == PermissionMode::AcceptEdits => false,
            _ => {
                let rule = suggest::pattern(command)
                    .map(|pattern| format!("{}({pattern})", language.family()));
                let reason = self.why_no_rule(command, language);
                self.undecided(reason, rule.map(Suggestion::Rule));
                true
            }
        }
    }

    /// Names the allow rule that a variable in front of the command keeps from matching, if any.
    fn why_no_rule(&self, command: &Command, language: Language) -> Reason {
        let subject = command.text.clone();
        if !command.program().contains('=') {
            return Reason::NoRule { subject };
        }
        let matches = |pattern: &str| {
            command
                .disguises
                .iter()
                .any(|text| language.matches(pattern, text))
        };
        let near = self
            .allow_rules()
            .find(|entry| entry.text_for(language.family()).is_some_and(matches));
        match near {
            Some(entry) => Reason::Variable {
                subject,
                rule: entry.rule.to_string(),
            },
            None => Reason::NoRule { subject },
        }
    }

    fn file_use(&mut self, file: &FileUse, cwd: &AbsPath, approved: bool) {
        let kind = if file.usage == Use::Read {
            PathKind::Read
        } else {
            PathKind::Edit
        };
        let subject = || file.word.clone();
        let path = match &file.target {
            Target::Path(path) => path,
            Target::AllIn(folder) => return self.removal(file, &ResolvedPath::of(folder), cwd),
            Target::Anywhere => {
                return self.insist(Verdict::Ask, Reason::Critical { subject: subject() });
            }
            Target::Listed if kind == PathKind::Read && !self.guards_paths(kind) => return,
            Target::Listed | Target::Unknown => {
                let reason = Reason::UnknownPath { subject: subject() };
                let is_held = match kind {
                    PathKind::Read => self.policy.options.block_reads_outside,
                    PathKind::Edit => self.policy.mode == PermissionMode::Plan,
                };
                if is_held {
                    self.insist(Verdict::Ask, reason);
                } else if !approved {
                    self.undecided(reason, None);
                }
                return;
            }
        };

        let place = ResolvedPath::of(path);
        self.guard_path(kind, &place);
        self.removal(file, &place, cwd);
        if kind == PathKind::Read
            && self.policy.options.block_reads_outside
            && self.is_outside(kind, &place)
        {
            self.insist(Verdict::Ask, self.why_outside(&place));
        } else if kind == PathKind::Edit && self.is_held_by_plan(&place) {
            let subject = self.shown(&place);
            self.insist(Verdict::Ask, Reason::Planning { subject });
        } else if !approved {
            self.permit_path(kind, &place);
        }
    }

    fn removal(&mut self, file: &FileUse, place: &ResolvedPath, cwd: &AbsPath) {
        let Use::Remove { recursive } = file.usage else {
            return;
        };
        let is_itself = matches!(file.target, Target::Path(_));
        let is_critical = |path: &AbsPath| match is_itself {
            true => self.is_critical(path, recursive) || cwd.starts_with(path),
            // Emptying the project leaves the folder and its history.
            false => self.is_critical(path, recursive) && *path != self.policy.project,
        };
        if place.spellings().any(is_critical) {
            let subject = file.word.clone();
            self.insist(Verdict::Ask, Reason::Critical { subject });
        }
    }

    fn guards_paths(&self, kind: PathKind) -> bool {
        self.guarding_rules()
            .any(|entry| entry.path_for(kind).is_some())
    }
}
