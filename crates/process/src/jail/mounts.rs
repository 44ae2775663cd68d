//! From rules about paths to bubblewrap's mounts.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::PathGuards;
use super::placeholder::{Placeholder, Shape};
use super::watched::WatchedPath;
use crate::Supervisor;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Each path stands for all below it. What no rule names may be read and not written.
#[derive(Clone, Debug, Default)]
pub struct FileRules {
    pub writable: Vec<PathBuf>,
    /// These beat `writable`, and need not exist. A missing one is stood in for by an empty folder,
    /// which git does not list.
    pub protected: Vec<PathBuf>,
    /// Those of `protected` for which a folder would upset their readers.
    pub protected_files: Vec<PathBuf>,
    /// Paths that must not appear, and for which nothing can stand in.
    pub absent: Vec<PathBuf>,
    /// Writable though they are inside something protected.
    pub exempt: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Of this and `hidden`, the nearest to a path decides.
    pub shown: Vec<PathBuf>,
}

pub(super) struct Layout {
    /// As arguments for bubblewrap.
    pub(super) mounts: Vec<OsString>,
    pub(super) guards: PathGuards,
}

/// How a path looks from inside the jail.
#[derive(Clone, Copy, PartialEq)]
enum View {
    Hidden,
    ReadOnly,
    Writable,
}

/// The rules with their links resolved.
struct Resolved {
    writable: HashSet<PathBuf>,
    protected: HashSet<PathBuf>,
    exempt: HashSet<PathBuf>,
    hidden: HashSet<PathBuf>,
    shown: HashSet<PathBuf>,
}

impl FileRules {
    pub(super) fn lay_out(&self, supervisor: &Supervisor) -> io::Result<Layout> {
        let mut rules = self.resolve();
        let mut guards = PathGuards::default();
        for path in &self.protected {
            // A mount guards what a link leads to, and the link could still be pointed elsewhere.
            let links = path.ancestors().filter(|path| path.is_symlink());
            for link in links.filter_map(in_real_folder) {
                if rules.can_change(&link) {
                    guards.watched.push(WatchedPath::new(link));
                }
            }
            let Some(point) = mount_point(path) else {
                continue;
            };
            if rules.can_change(&point)
                && let Some(placeholder) = self.stand_in(path, &point, supervisor)?
            {
                guards.placeholders.push(placeholder);
            }
            if point.exists() {
                rules.protected.insert(point);
            }
        }
        for path in self.absent.iter().filter(|path| !path.exists()) {
            if let Some(path) = in_real_folder(path)
                && rules.can_change(&path)
            {
                guards.watched.push(WatchedPath::new(path));
            }
        }
        Ok(Layout {
            mounts: rules.mounts(),
            guards,
        })
    }

    /// Sees that there is something at `point`, which guards `path`. `None` if none is needed.
    fn stand_in(
        &self,
        path: &PathBuf,
        point: &Path,
        supervisor: &Supervisor,
    ) -> io::Result<Option<Placeholder>> {
        let is_file = self.protected_files.contains(path) && point.file_name() == path.file_name();
        let shape = if is_file { Shape::File } else { Shape::Folder };
        Placeholder::claim(point, shape, supervisor).or_else(|error| match error.kind() {
            // The command cannot make it either.
            ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied => Ok(None),
            _ => {
                let message = format!("cannot guard {}: {error}", point.display());
                Err(io::Error::other(message))
            }
        })
    }

    /// `protected` starts empty, and is filled as each of its mount points is found.
    fn resolve(&self) -> Resolved {
        let hidden = self.hidden.iter().filter_map(|it| it.canonicalize().ok());
        Resolved {
            writable: self.resolve_grants(&self.writable),
            exempt: self.resolve_grants(&self.exempt),
            shown: self.resolve_grants(&self.shown),
            hidden: hidden.collect(),
            protected: HashSet::new(),
        }
    }

    fn resolve_grants(&self, paths: &[PathBuf]) -> HashSet<PathBuf> {
        paths
            .iter()
            .filter(|path| !self.may_be_redirected(path))
            .filter_map(|path| path.canonicalize().ok())
            .collect()
    }

    /// An earlier command could have turned a path in a writable folder into a link to anywhere.
    fn may_be_redirected(&self, path: &Path) -> bool {
        let is_inside_writable = |link: &Path| {
            let mut roots = self.writable.iter();
            roots.any(|root| link != root && link.starts_with(root))
        };
        path.ancestors()
            .any(|part| part.is_symlink() && is_inside_writable(part))
    }
}

impl Resolved {
    fn view(&self, path: &Path) -> View {
        const NOT_NAMED: usize = usize::MAX;
        // How many folders up the nearest rule of a set is.
        let distance = |set: &HashSet<PathBuf>| {
            let position = path.ancestors().position(|above| set.contains(above));
            position.unwrap_or(NOT_NAMED)
        };
        if distance(&self.hidden) < distance(&self.shown) {
            return View::Hidden;
        }
        let protected = distance(&self.protected);
        let is_exempt = distance(&self.exempt) < protected;
        let is_open = protected == NOT_NAMED && distance(&self.writable) != NOT_NAMED;
        if is_exempt || is_open {
            View::Writable
        } else {
            View::ReadOnly
        }
    }

    /// Whether the command could make, remove or rename `path`.
    fn can_change(&self, path: &Path) -> bool {
        path.parent()
            .is_some_and(|folder| self.view(folder) == View::Writable)
    }

    fn mounts(&self) -> Vec<OsString> {
        let mut args: Vec<OsString> = Vec::new();
        // These come last, since mount points must still be made in the folders that they close.
        let mut remounts = Vec::new();
        for point in self.candidate_points() {
            let view = self.view(point);
            if !self.needs_mount(point, view) {
                continue;
            }
            match view {
                View::Writable => args.extend(["--bind".into(), point.into(), point.into()]),
                View::ReadOnly => args.extend(["--ro-bind".into(), point.into(), point.into()]),
                View::Hidden if point.is_dir() => {
                    // It can be passed through, to what is shown below it, but not listed.
                    args.extend(["--perms", "0111", "--tmpfs"].map(Into::into));
                    args.push(point.into());
                    remounts.extend(["--remount-ro".into(), point.into()]);
                }
                // Devices do not open on such a mount, so a read fails rather than finding nothing.
                View::Hidden => args.extend(["--ro-bind".into(), "/dev/null".into(), point.into()]),
            }
        }
        args.extend(remounts);
        args
    }

    /// Sorted paths put each folder before what it holds, which is the order that mounts need.
    fn candidate_points(&self) -> BTreeSet<&Path> {
        let sets = [
            &self.writable,
            &self.protected,
            &self.exempt,
            &self.hidden,
            &self.shown,
        ];
        let mut points = BTreeSet::from([Path::new("/")]);
        for path in sets.into_iter().flatten() {
            points.extend(path.ancestors());
        }
        points
    }

    fn needs_mount(&self, point: &Path, view: View) -> bool {
        if point
            .parent()
            .is_none_or(|folder| self.view(folder) != view)
        {
            return true;
        }
        // A writable folder on the way to a guarded path could be renamed, unless it is mounted.
        let mut guarded = self.protected.iter().chain(&self.hidden);
        view == View::Writable && guarded.any(|path| path.starts_with(point))
    }
}

/// What `path` leads to, or else the first part of the way there that is missing or is no folder.
fn mount_point(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Some(missing) = path.ancestors().take_while(|path| !path.exists()).last() else {
            return path.canonicalize().ok();
        };
        let folder = missing.parent()?.canonicalize().ok()?;
        match missing.read_link() {
            Ok(target) => path = folder.join(target),
            Err(_) if folder.is_dir() => return in_real_folder(missing),
            Err(_) => return Some(folder),
        }
    }
    None
}

/// Resolves the links above `path`, and not `path` itself.
fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
