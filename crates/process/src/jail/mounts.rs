//! From rules about paths to bubblewrap's mounts.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::placeholder::{Fixed, Placeholder};
use crate::Supervisor;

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

#[derive(Default)]
pub(super) struct Layout {
    pub(super) args: Vec<OsString>,
    pub(super) placeholders: Vec<Placeholder>,
    pub(super) fixed: Vec<Fixed>,
}

#[derive(Clone, Copy, PartialEq)]
enum View {
    Hidden,
    ReadOnly,
    Writable,
}

/// The rules with their links resolved.
#[derive(Default)]
struct Resolved {
    writable: HashSet<PathBuf>,
    protected: HashSet<PathBuf>,
    exempt: HashSet<PathBuf>,
    hidden: HashSet<PathBuf>,
    shown: HashSet<PathBuf>,
}

impl FileRules {
    pub(super) fn lay_out(&self, supervisor: &Supervisor) -> io::Result<Layout> {
        let (mut layout, mut rules) = (Layout::default(), self.resolve());
        for path in &self.protected {
            let links = path
                .ancestors()
                .filter(|path| path.is_symlink())
                .filter_map(in_real_folder);
            layout
                .fixed
                .extend(links.filter(|link| rules.can_change(link)).map(Fixed::new));
            let Some(point) = mount_point(path) else {
                continue;
            };
            if rules.can_change(&point) {
                let as_file =
                    self.protected_files.contains(path) && point.file_name() == path.file_name();
                match Placeholder::claim(&point, as_file, supervisor) {
                    Ok(placeholder) => layout.placeholders.extend(placeholder),
                    // The command cannot make it either.
                    Err(error) if error.kind() == ErrorKind::ReadOnlyFilesystem => {}
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                    Err(error) => {
                        return Err(io::Error::other(format!(
                            "cannot guard {}: {error}",
                            point.display()
                        )));
                    }
                }
            }
            rules.protected.extend(point.exists().then_some(point));
        }
        let absent = self
            .absent
            .iter()
            .filter(|path| !path.exists())
            .filter_map(|path| in_real_folder(path));
        layout
            .fixed
            .extend(absent.filter(|path| rules.can_change(path)).map(Fixed::new));
        layout.args = rules.mounts();
        Ok(layout)
    }

    fn resolve(&self) -> Resolved {
        // An earlier command could have turned a path in a writable folder into a link to anywhere.
        let is_planted = |path: &&PathBuf| {
            let mut links = path.ancestors().filter(|path| path.is_symlink());
            links.any(|link| {
                self.writable
                    .iter()
                    .any(|root| link != root && link.starts_with(root))
            })
        };
        let real = |path: &PathBuf| path.canonicalize().ok();
        let granted = |paths: &[PathBuf]| {
            paths
                .iter()
                .filter(|it| !is_planted(it))
                .filter_map(real)
                .collect()
        };
        Resolved {
            writable: granted(&self.writable),
            exempt: granted(&self.exempt),
            shown: granted(&self.shown),
            hidden: self.hidden.iter().filter_map(real).collect(),
            protected: HashSet::new(),
        }
    }
}

impl Resolved {
    fn view(&self, path: &Path) -> View {
        let nearest = |set: &HashSet<PathBuf>| {
            path.ancestors()
                .position(|it| set.contains(it))
                .unwrap_or(usize::MAX)
        };
        let (protected, exempt) = (nearest(&self.protected), nearest(&self.exempt));
        if nearest(&self.hidden) < nearest(&self.shown) {
            View::Hidden
        } else if exempt < protected
            || protected == usize::MAX && nearest(&self.writable) < usize::MAX
        {
            View::Writable
        } else {
            View::ReadOnly
        }
    }

    fn can_change(&self, path: &Path) -> bool {
        path.parent()
            .is_some_and(|folder| self.view(folder) == View::Writable)
    }

    /// Sorted paths put each folder before what it holds, which is the order that mounts need.
    fn mounts(&self) -> Vec<OsString> {
        let named = [
            &self.writable,
            &self.protected,
            &self.exempt,
            &self.hidden,
            &self.shown,
        ];
        let points: BTreeSet<&Path> = named
            .into_iter()
            .flatten()
            .flat_map(|path| path.ancestors())
            .collect();
        let (mut args, mut sealing) = (Vec::<OsString>::new(), Vec::new());
        for point in points.union(&BTreeSet::from([Path::new("/")])).copied() {
            let view = self.view(point);
            // A writable folder on the way to a guarded path is mounted too, so that it cannot be renamed.
            let pins = || {
                let mut guarded = self.protected.iter().chain(&self.hidden);
                view == View::Writable && guarded.any(|path| path.starts_with(point))
            };
            if point
                .parent()
                .is_some_and(|folder| self.view(folder) == view)
                && !pins()
            {
                continue;
            }
            match view {
                View::Writable => args.extend(["--bind".into(), point.into(), point.into()]),
                View::ReadOnly => args.extend(["--ro-bind".into(), point.into(), point.into()]),
                View::Hidden if point.is_dir() => {
                    // It can be passed through, to what is shown below it, but not listed.
                    args.extend([
                        "--perms".into(),
                        "0111".into(),
                        "--tmpfs".into(),
                        point.into(),
                    ]);
                    sealing.extend(["--remount-ro".into(), point.into()]);
                }
                // Devices do not open on such a mount, so a read fails rather than finding nothing.
                View::Hidden => args.extend(["--ro-bind".into(), "/dev/null".into(), point.into()]),
            }
        }
        args.extend(sealing);
        args
    }
}

/// What `path` leads to, or else the first part of the way there that is missing or is no folder.
fn mount_point(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..40 {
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

fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
