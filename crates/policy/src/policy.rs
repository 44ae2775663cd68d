//! A session's rules, mode and working directories.

use std::path::Path;
use std::sync::Arc;

use helve_protocol::{AbsPath, PermissionMode};

use crate::judge::{self, Judge};
use crate::path::{Place, Root, nfc};
use crate::rule::{self, Entry, first_on_path};
use crate::{Behavior, Call, Decision, PathKind, PathPattern, RuleList, RuleProblem};

#[derive(Clone, Debug)]
pub struct PolicySetup {
    pub project: AbsPath,
    pub home: AbsPath,
    pub additional_dirs: Vec<AbsPath>,
    /// helve's own folders that are read with no prompt, such as saved outputs.
    pub readable_dirs: Vec<AbsPath>,
    /// helve's own folders that are read and written with no prompt, such as plans and memory.
    pub writable_dirs: Vec<AbsPath>,
    /// Files and folders to protect beside the built-in names.
    pub protected: Vec<AbsPath>,
    pub rules: Vec<RuleList>,
    pub mode: PermissionMode,
    pub options: Options,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub block_reads_outside: bool,
    pub block_writes_outside: bool,
    pub auto_allow_sandboxed: bool,
    pub classify_all_shell: bool,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) project: AbsPath,
    pub(crate) home: Root,
    pub(crate) mode: PermissionMode,
    pub(crate) options: Options,
    pub(crate) entries: Arc<Vec<Entry>>,
    pub(crate) working: Vec<Root>,
    pub(crate) readable: Vec<Root>,
    pub(crate) writable: Vec<Root>,
    pub(crate) protected: Vec<Root>,
    dirs: Vec<AbsPath>,
    lists: Vec<RuleList>,
    problems: Vec<RuleProblem>,
}

impl Policy {
    pub fn new(setup: PolicySetup) -> Self {
        let roots = |dirs: &[AbsPath]| dirs.iter().map(Root::new).collect::<Vec<_>>();
        let mut policy = Self {
            home: Root::new(&setup.home),
            mode: setup.mode,
            options: setup.options,
            entries: Arc::default(),
            working: vec![Root::new(&setup.project)],
            readable: roots(&setup.readable_dirs),
            writable: roots(&setup.writable_dirs),
            protected: roots(&setup.protected),
            dirs: vec![setup.project.clone()],
            project: setup.project,
            lists: Vec::new(),
            problems: Vec::new(),
        };
        setup
            .additional_dirs
            .into_iter()
            .for_each(|dir| policy.add_dir(dir));
        setup
            .rules
            .into_iter()
            .for_each(|list| policy.add_rules(list));
        policy
    }

    pub fn decide(&self, call: &Call<'_>) -> Decision {
        Judge::new(self, call).decide()
    }

    /// Rules that do not parse.
    pub fn problems(&self) -> &[RuleProblem] {
        &self.problems
    }

    /// Rules that parse but can never decide a call.
    pub fn shadowed(&self, known_tools: &[&str]) -> Vec<RuleProblem> {
        rule::shadowed(&self.entries, known_tools)
    }

    pub fn mode(&self) -> PermissionMode {
        self.mode
    }

    pub fn set_mode(&mut self, mode: PermissionMode) {
        self.mode = mode;
    }

    pub fn add_rules(&mut self, list: RuleList) {
        let RuleList {
            behavior,
            rules,
            source,
        } = &list;
        for text in rules {
            let (entry, fault) =
                Entry::compile(text, *behavior, source, &self.project, &self.home.written);
            self.problems.extend(fault.map(|fault| RuleProblem {
                rule: text.clone(),
                behavior: *behavior,
                label: source.label.clone(),
                why: fault.to_string(),
                dropped: entry.is_none(),
            }));
            Arc::make_mut(&mut self.entries).extend(entry);
        }
        self.lists.push(list);
    }

    pub fn rules(&self) -> &[RuleList] {
        &self.lists
    }

    pub fn add_dir(&mut self, dir: AbsPath) {
        if !self.dirs.contains(&dir) {
            self.working.push(Root::new(&dir));
            self.dirs.push(dir);
        }
    }

    /// The project itself stays.
    pub fn remove_dir(&mut self, dir: &AbsPath) {
        if *dir != self.project {
            self.working.retain(|root| root.written != *dir);
            self.dirs.retain(|kept| kept != dir);
        }
    }

    /// The project comes first.
    pub fn working_dirs(&self) -> &[AbsPath] {
        &self.dirs
    }

    /// Whether `path` leads into a working directory.
    pub fn is_working_dir(&self, path: &AbsPath) -> bool {
        let place = Place::of(path);
        self.working.iter().any(|root| root.holds(&place))
    }

    /// Whether a bare deny rule takes the tool away from the model.
    pub fn hides(&self, tool: &str) -> bool {
        self.entries.iter().any(|entry| {
            entry.behavior == Behavior::Deny && entry.is_bare() && entry.rule.names(tool)
        })
    }

    pub fn read_filter(&self) -> ReadFilter {
        let denies = |entry: &Entry| {
            entry.behavior == Behavior::Deny && entry.path_for(PathKind::Read).is_some()
        };
        ReadFilter(
            self.entries
                .iter()
                .any(denies)
                .then(|| Arc::clone(&self.entries)),
        )
    }

    /// What `WebFetch(domain:)` rules say of a host.
    pub fn decide_host(&self, host: &str) -> Option<Behavior> {
        [Behavior::Deny, Behavior::Ask, Behavior::Allow]
            .into_iter()
            .find(|behavior| {
                self.entries
                    .iter()
                    .any(|entry| entry.behavior == *behavior && judge::names_host(entry, host))
            })
    }

    /// The path rules of one kind, in order.
    pub fn path_patterns(&self, behavior: Behavior, kind: PathKind) -> Vec<PathPattern> {
        let entries = self
            .entries
            .iter()
            .filter(|entry| entry.behavior == behavior);
        entries
            .filter_map(|entry| Some(entry.path_for(kind)?.pattern.clone()))
            .collect()
    }
}

/// The Read deny rules, for leaving files out of a search.
#[derive(Clone, Debug, Default)]
pub struct ReadFilter(Option<Arc<Vec<Entry>>>);

impl ReadFilter {
    /// `path` is absolute. Its links are followed only when there is a rule to hold it against.
    pub fn hides(&self, path: &Path) -> bool {
        self.0.as_ref().is_some_and(|entries| {
            let denied = |path: &Path| {
                first_on_path(entries, Behavior::Deny, PathKind::Read, path).is_some()
            };
            denied(&nfc(path))
                || path
                    .canonicalize()
                    .is_ok_and(|real| real != path && denied(&nfc(&real)))
        })
    }
}
