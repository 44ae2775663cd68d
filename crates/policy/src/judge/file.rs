//! Deciding a read or a change of one path, by a file tool or by a command.

use helve_protocol::{AbsPath, PermissionMode};

use super::Judge;
use crate::path::{Place, Root, protected};
use crate::rule::first_on_path;
use crate::{Behavior, PathKind, Reason, Suggestion, Verdict};

impl Judge<'_> {
    pub(super) fn file_tool(&mut self, kind: PathKind, path: &AbsPath) {
        let place = Place::of(path);
        let subject = self.shown(&place);
        self.guard(&subject, |entry| entry.is_bare_for(kind.family()));
        self.guard_path(kind, &place);

        let options = self.policy.options;
        let blocked = if kind == PathKind::Read {
            options.block_reads_outside
        } else {
            options.block_writes_outside
        };
        if blocked && self.is_outside(kind, &place) {
            self.insist(Verdict::Deny, self.why_outside(&place));
        } else if kind == PathKind::Edit && self.is_held_by_plan(&place) {
            self.insist(Verdict::Deny, Reason::Planning { subject });
        } else {
            self.permit_path(kind, &place);
        }
    }

    /// Applies what holds whatever is allowed: deny rules, ask rules and protected paths.
    pub(super) fn guard_path(&mut self, kind: PathKind, place: &Place) {
        let policy = self.policy;
        // What may not be read may not be changed either.
        let unreadable = (kind == PathKind::Edit).then_some((Behavior::Deny, PathKind::Read));
        for (behavior, kind) in [(Behavior::Deny, kind), (Behavior::Ask, kind)]
            .into_iter()
            .chain(unreadable)
        {
            for path in place.spellings() {
                if let Some(entry) = first_on_path(&policy.entries, behavior, kind, path) {
                    self.enforce(entry, path.shown_from(&policy.project).display());
                }
            }
        }
        if kind == PathKind::Edit
            && policy.mode != PermissionMode::BypassPermissions
            && self.is_protected(place)
        {
            let verdict = if policy.mode == PermissionMode::Auto {
                Verdict::Classify
            } else {
                Verdict::Ask
            };
            self.insist(
                verdict,
                Reason::Protected {
                    subject: self.shown(place),
                },
            );
        }
    }

    /// Looks for what allows the access: its folder, the mode, or a rule.
    pub(super) fn permit_path(&mut self, kind: PathKind, place: &Place) {
        let mode = self.policy.mode;
        let inside = within(&self.policy.working, place);
        let reason = match kind {
            PathKind::Read if inside => Some(Reason::InWorkingDir),
            _ if self.is_own(kind, place) => Some(Reason::OwnFolder),
            _ if inside && matches!(mode, PermissionMode::AcceptEdits | PermissionMode::Auto) => {
                Some(Reason::Mode(mode))
            }
            _ => self.granted_path(kind, place),
        };
        match reason {
            Some(Reason::InWorkingDir) if self.decision.reason == Reason::ReadOnly => {}
            Some(reason) => self.allow(reason),
            None if inside => {
                let suggestion = Suggestion::Mode(PermissionMode::AcceptEdits);
                self.undecided(
                    Reason::Change {
                        subject: self.shown(place),
                    },
                    Some(suggestion),
                );
            }
            None => self.outside(kind, place),
        }
    }

    fn outside(&mut self, kind: PathKind, place: &Place) {
        let reason = self.why_outside(place);
        let folder = if place.real.is_dir() {
            Some(place.real.clone())
        } else {
            place.real.parent()
        };
        // Home and the root hold too much to offer for the sake of one file.
        let folder = folder.filter(|folder| !self.policy.home.real().starts_with(folder));
        if kind == PathKind::Edit && self.policy.mode == PermissionMode::Default {
            self.undecided(
                reason.clone(),
                Some(Suggestion::Mode(PermissionMode::AcceptEdits)),
            );
        }
        self.undecided(reason, folder.map(Suggestion::Directory));
    }

    fn granted_path(&self, kind: PathKind, place: &Place) -> Option<Reason> {
        let subject = self.shown(place);
        // What may be changed may be read.
        let rule_for = |path: &AbsPath| {
            let first = |kind| first_on_path(&self.policy.entries, Behavior::Allow, kind, path);
            first(kind).or_else(|| first(PathKind::Edit))
        };
        let scoped = rule_for(&place.written).and_then(|_| rule_for(&place.real));
        let reason = scoped.map(|entry| entry.reason(&subject));
        reason.or_else(|| self.granted(&subject, |entry| entry.is_bare_for(kind.family())))
    }

    pub(super) fn why_outside(&self, place: &Place) -> Reason {
        Reason::Outside {
            subject: place.real.to_string(),
            project: self.policy.project.to_string(),
        }
    }

    pub(super) fn is_outside(&self, kind: PathKind, place: &Place) -> bool {
        !within(&self.policy.working, place) && !self.is_own(kind, place)
    }

    pub(super) fn is_held_by_plan(&self, place: &Place) -> bool {
        self.policy.mode == PermissionMode::Plan && !self.is_own(PathKind::Edit, place)
    }

    /// Whether removing this folder would take home, a working directory or a system folder with it.
    pub(super) fn is_critical(&self, path: &AbsPath, recursive: bool) -> bool {
        let holds = |root: &Root| root.written.starts_with(path) || root.real().starts_with(path);
        protected::is_system_folder(path, recursive)
            || self
                .policy
                .working
                .iter()
                .chain([&self.policy.home])
                .any(holds)
    }

    pub(super) fn shown(&self, place: &Place) -> String {
        place
            .written
            .shown_from(&self.policy.project)
            .display()
            .to_string()
    }

    fn is_own(&self, kind: PathKind, place: &Place) -> bool {
        within(&self.policy.writable, place)
            || kind == PathKind::Read && within(&self.policy.readable, place)
    }

    fn is_protected(&self, place: &Place) -> bool {
        let policy = self.policy;
        let is_protected = |path: &AbsPath| {
            // A project that itself lies in such a folder, as a plugin's source may, can still be edited.
            let nested = policy
                .working
                .first()
                .and_then(|project| project.below(path));
            let is_whole = policy
                .project
                .file_name()
                .is_some_and(|name| protected::is_protected_name(name.as_ref()));
            protected::is_protected_name(nested.filter(|_| !is_whole).unwrap_or(path))
                || policy
                    .protected
                    .iter()
                    .any(|root| root.below(path).is_some())
        };
        !within(&policy.writable, place) && place.spellings().any(is_protected)
    }
}

fn within(roots: &[Root], place: &Place) -> bool {
    roots.iter().any(|root| root.holds(place))
}
