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

/// Makes each `old` into its `new`. A failure stops nothing else, and is returned as a sentence.
pub(crate) fn apply(differences: &[Difference], root: &AbsPath, store: &Store) -> Vec<String> {
    let mut failures = Vec::new();
    let mut note = |difference: &Difference, outcome: io::Result<()>| {
        if let Err(error) = outcome {
            failures.push(format!("{} was not restored: {error}.", difference.label()));
        }
    };
    // A folder comes before what is in it, so clearing goes backwards and creating forwards.
    for difference in differences.iter().rev() {
        note(difference, clear(difference, root, store));
    }
    for difference in differences {
        note(difference, create(difference, root, store));
    }
    // Last, because a folder may be read-only.
    for difference in differences.iter().rev() {
        if let Some(&Node::Folder { mode }) = difference.new {
            note(difference, set_mode(&root.join(&difference.name.0), mode));
        }
    }
    failures
}

/// Removes what is in the way. A file that stays a file is replaced in one step instead.
fn clear(difference: &Difference, root: &AbsPath, store: &Store) -> io::Result<()> {
    let path = &root.join(&difference.name.0);
    match (difference.old, difference.new) {
        (None, _) | (Some(Node::File { .. }), Some(Node::File { .. })) => Ok(()),
        // It must be open while its files are put back.
        (Some(Node::Folder { mode }), Some(Node::Folder { .. })) => set_mode(path, mode | 0o700),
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
    if difference.new.is_some() && is_below_link(&path, root) {
        return Err(io::Error::other("a link stands where its folder was"));
    }
    match (difference.old, difference.new) {
        (_, None) | (Some(Node::Folder { .. }), Some(Node::Folder { .. })) => Ok(()),
        (_, Some(Node::Folder { .. })) => fs_err::create_dir(&path),
        (_, Some(Node::Link { target })) => fs_err::os::unix::fs::symlink(&target.0, &path),
        (_, Some(Node::File { mode, content })) => {
            let bytes = store.fetch(content)?;
            Ok(lock(&path, store)?.recreate(&bytes, *mode)?)
        }
    }
}

/// Writing there could reach outside the project.
fn is_below_link(path: &AbsPath, root: &AbsPath) -> bool {
    path.ancestors()
        .skip(1)
        .take_while(|folder| folder != root)
        .any(|folder| folder.is_symlink())
}

fn set_mode(path: &AbsPath, mode: u32) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

/// A link is locked as itself, and not followed.
fn lock(path: &AbsPath, store: &Store) -> io::Result<Locked> {
    Ok(Files::new(store.state_dir()).lock_entry(path, LOCK_LIMIT)?)
}
