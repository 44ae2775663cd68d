//! Opening and replacing files without hanging on them or damaging them.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{
    DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown,
};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use tempfile::NamedTempFile;

const MAX_LINK_HOPS: usize = 40;

/// Opens a regular file for reading. A pipe or a device is refused instead of waited on.
pub fn open_regular(path: &Path) -> io::Result<(File, Metadata)> {
    let file = OpenOptions::new()
        .read(true)
        .custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits())
        .open(path)?;
    let metadata = file.metadata()?;
    require_regular(&metadata)?;
    Ok((file, metadata))
}

/// Makes `content` the whole of the file at `path`, creating it and its folders if need be.
///
/// Links, mode, owner and extended attributes are kept. The file is swapped by rename where that
/// keeps them all. Otherwise it is rewritten in place, with its old bytes in `recovery_dir` until
/// the write is done.
pub fn replace_file(path: &Path, content: &[u8], recovery_dir: &Path) -> io::Result<()> {
    let path = follow_links(path)?;
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let old = match path.metadata() {
        Ok(old) => old,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            std::fs::create_dir_all(folder)?;
            let mut new = temporary(folder, 0o666)?;
            new.as_file_mut().write_all(content)?;
            return new.persist(&path).map(drop).map_err(|failed| failed.error);
        }
        Err(error) => return Err(error),
    };
    require_regular(&old)?;
    if old.permissions().readonly() {
        return Err(io::Error::new(
            ErrorKind::PermissionDenied,
            "it is marked read-only",
        ));
    }
    // A rename asks only the folder's permission, so the file's own is checked by opening it.
    let file = OpenOptions::new().write(true).open(&path)?;
    if old.nlink() == 1
        && let Ok(mut new) = twin(&path, folder, &old)
    {
        new.as_file_mut().write_all(content)?;
        // Last, because writing and changing owner both clear the set-id bits.
        if new.as_file().set_permissions(old.permissions()).is_ok() && new.persist(&path).is_ok() {
            return Ok(());
        }
    }
    rewrite_in_place(&file, &path, content, recovery_dir)
}

/// Creates a folder, and any above it, that only this user can enter.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| {
            io::Error::new(
                error.kind(),
                format!("cannot create {}: {error}", path.display()),
            )
        })
}

/// Copies a folder, less any `.git`. Links stay links, and are not followed.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    create_private_dir(to)?;
    for entry in fs_err::read_dir(from)? {
        let entry = entry?;
        let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() && entry.file_name() != ".git" && !to.starts_with(entry.path()) {
            copy_tree(&entry.path(), &copy)?;
        } else if kind.is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(entry.path())?, copy)?;
        } else if kind.is_file() {
            fs_err::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}

pub fn is_own(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.uid() == nix::unistd::geteuid().as_raw())
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_dir() {
        Err(io::Error::new(ErrorKind::IsADirectory, "it is a directory"))
    } else if metadata.is_file() {
        Ok(())
    } else {
        Err(io::Error::new(
            ErrorKind::InvalidInput,
            "it is a pipe, socket or device, not a regular file",
        ))
    }
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINK_HOPS {
        let Ok(target) = path.read_link() else {
            return Ok(path);
        };
        path.pop();
        path.push(target);
    }
    Err(nix::Error::ELOOP.into())
}

fn temporary(folder: &Path, mode: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(".helve-")
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)
}

/// An empty file beside `path` with its owner and extended attributes, which include ACLs.
fn twin(path: &Path, folder: &Path, old: &Metadata) -> io::Result<NamedTempFile> {
    let twin = temporary(folder, 0o600)?;
    let new = twin.as_file().metadata()?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(twin.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    for name in xattr::list(path).into_iter().flatten() {
        xattr::set(
            twin.path(),
            &name,
            &xattr::get(path, &name)?.unwrap_or_default(),
        )?;
    }
    Ok(twin)
}

fn rewrite_in_place(
    file: &File,
    path: &Path,
    content: &[u8],
    recovery_dir: &Path,
) -> io::Result<()> {
    let old = std::fs::read(path)?;
    create_private_dir(recovery_dir)?;
    let name: String = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .chars()
        .take(48)
        .collect();
    let mut copy = tempfile::Builder::new()
        .prefix(&format!("{name}."))
        .tempfile_in(recovery_dir)?;
    copy.write_all(&old)?;
    copy.as_file().sync_data()?;

    let write = |bytes: &[u8]| {
        file.write_all_at(bytes, 0)
            .and_then(|()| file.set_len(bytes.len() as u64))
    };
    let Err(error) = write(content).and_then(|()| file.sync_data()) else {
        return Ok(());
    };
    if write(&old).is_ok() {
        return Err(error);
    }
    let (_, kept) = copy.keep()?;
    Err(io::Error::new(
        error.kind(),
        format!(
            "{error}; its earlier content is saved in {}",
            kept.display()
        ),
    ))
}
