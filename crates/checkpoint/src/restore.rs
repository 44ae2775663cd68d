//! Changing the files on disk.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use helve_files::{Files, Locked};
use helve_protocol::AbsPath;

use crate::compare::Difference;
use crate::snapshot::Node;
use crate::store::Store;

const LOCK_LIMIT: Duration = Duration::from_secs(10);

/// Makes each `old` into its `new`. One failure stops nothing else; each is returned as a sentence.
pub(crate) fn apply(differences: &[Difference], root: &AbsPath, store: &Store) -> Vec<String> {
    let mut failures = Vec::new();
    let mut note = |difference: &Difference, outcome: io::Result<()>| {
        failures.extend(
            outcome
                .err()
                .map(|error| format!("{} was not restored: {error}.", difference.label())),
        );
    };
    differences
        .iter()
        .rev()
        .for_each(|it| note(it, clear(it, &root.join(&it.name.0), store)));
    differences
        .iter()
        .for_each(|it| note(it, create(it, root, store)));
    // Last, because a folder may be read-only.
    for difference in differences.iter().rev() {
        if let Some(&Node::Folder { mode }) = difference.new {
            note(
                difference,
                fs_err::set_permissions(
                    root.join(&difference.name.0),
                    Permissions::from_mode(mode),
                ),
            );
        }
    }
    failures
}

/// Removes what is in the way. A file that stays a file is replaced in one step instead.
fn clear(difference: &Difference, path: &AbsPath, store: &Store) -> io::Result<()> {
    match (difference.old, difference.new) {
        (None, _) | (Some(Node::File { .. }), Some(Node::File { .. })) => Ok(()),
        (Some(Node::Folder { mode }), Some(Node::Folder { .. })) => {
            fs_err::set_permissions(path, Permissions::from_mode(mode | 0o700))
        }
        (Some(Node::Folder { .. }), new) => match fs_err::remove_dir(path) {
            // What is still in it is ignored, and was promised to stay.
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty && new.is_none() => {
                Ok(())
            }
            outcome => outcome,
        },
        (Some(_), _) => Ok(lock(path, store)?.remove()?),
    }
}

fn create(difference: &Difference, root: &AbsPath, store: &Store) -> io::Result<()> {
    let path = root.join(&difference.name.0);
    if difference.new.is_some()
        && path
            .ancestors()
            .skip(1)
            .take_while(|above| above != root)
            .any(|above| above.is_symlink())
    {
        return Err(io::Error::other("a link stands where its folder was"));
    }
    match (difference.old, difference.new) {
        (_, None) | (Some(Node::Folder { .. }), Some(Node::Folder { .. })) => Ok(()),
        (_, Some(Node::Folder { .. })) => fs_err::create_dir(&path),
        (_, Some(Node::Link { target })) => fs_err::os::unix::fs::symlink(&target.0, &path),
        (_, Some(Node::File { mode, content })) => {
            let mut bytes = Vec::new();
            store.fetch(content, &mut bytes)?;
            Ok(lock(&path, store)?.recreate(&bytes, *mode)?)
        }
    }
}

/// A link is locked as itself, and not followed.
fn lock(path: &AbsPath, store: &Store) -> io::Result<Locked> {
    Ok(Files::new(store.state_dir()).lock_entry(path, LOCK_LIMIT)?)
}
