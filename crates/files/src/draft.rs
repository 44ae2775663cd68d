//! Files that appear whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use helve_protocol::Uuid;
use tempfile::TempPath;

use crate::create_private_dir;
use crate::folder::{parent, sync_folder};

pub(crate) const PRIVATE_MODE: u32 = 0o600;
/// Less the umask, as for any program's new file.
pub(crate) const USUAL_MODE: u32 = 0o666;

/// Writes one of helve's own files: all or nothing, on the disk when this returns, and readable by
/// this user alone. It takes no lock, so the last writer wins.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = parent(path)?;
    create_private_dir(folder)?;
    let mut draft = Draft::private_in(folder)?;
    draft.write_all(content)?;
    draft.publish(path)?;
    sync_folder(folder);
    Ok(())
}

/// Makes a file for the user, all or nothing, and fails if the name is taken. That needs no lock.
pub fn write_new(path: &Path, content: &[u8]) -> io::Result<()> {
    let write = || {
        let mut draft = Draft::new(unused_name(parent(path)?), USUAL_MODE)?;
        draft.write_all(content)?;
        draft.sync()?;
        draft.put_if_absent(path)
    };
    write().map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}

/// A file that is being written. Dropping it leaves nothing behind, and on Linux nor does a kill.
#[derive(Debug)]
pub struct Draft {
    file: File,
    name: Name,
}

#[derive(Debug)]
enum Name {
    /// The file is in no folder yet. This is the name to use if it needs one for a moment.
    Reserved(PathBuf),
    Taken(TempPath),
}

impl Draft {
    /// Readable by this user alone. It must be published on the same file system as `folder`.
    pub fn private_in(folder: &Path) -> io::Result<Self> {
        Self::new(unused_name(folder), PRIVATE_MODE)
    }

    /// Syncs the content, and puts it in place of whatever is at `path`.
    pub fn publish(self, path: &Path) -> io::Result<()> {
        self.sync()?;
        self.put(path, None)
    }

    /// For copies that are made in bulk and checked when they are read: after a power cut this one
    /// may be empty.
    pub fn publish_unsynced(self, path: &Path) -> io::Result<()> {
        self.put(path, None)
    }

    /// The file gets the group and default ACL of the folder that `spare_name` is in.
    pub(crate) fn new(spare_name: PathBuf, mode: u32) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.write(true).mode(mode);
        if let Some(file) = unnamed::create(parent(&spare_name)?, &options) {
            let name = Name::Reserved(spare_name);
            return Ok(Self { file, name });
        }
        let file = options.create_new(true).open(&spare_name)?;
        let name = Name::Taken(TempPath::try_from_path(spare_name)?);
        Ok(Self { file, name })
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Without this, a power cut soon after the rename could leave an empty file under the name.
    pub(crate) fn sync(&self) -> io::Result<()> {
        self.file.sync_all()
    }

    /// Only a file with a name can be renamed over another. If that name can be `staging`, which
    /// takes the same file system, no second file ever shows beside `path`.
    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    pub(crate) fn put(self, path: &Path, staging: Option<&Path>) -> io::Result<()> {
        let named = match self.name {
            Name::Taken(named) => named,
            Name::Reserved(spare_name) => {
                if let Some(staging) = staging
                    && unnamed::link(&self.file, staging).is_ok()
                {
                    return fs::rename(staging, path);
                }
                unnamed::link(&self.file, &spare_name)?;
                TempPath::try_from_path(spare_name)?
            }
        };
        Ok(named.persist(path)?)
    }

    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    pub(crate) fn put_if_absent(self, path: &Path) -> io::Result<()> {
        match self.name {
            Name::Reserved(_) => unnamed::link(&self.file, path),
            Name::Taken(named) => Ok(named.persist_noclobber(path)?),
        }
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn unused_name(folder: &Path) -> PathBuf {
    folder.join(format!(".helve-{}.tmp", Uuid::new_v4().simple()))
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::{Path, PathBuf};

    use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};

    /// `None` if the file system has no such files, or if there is no `/proc` to name one through.
    pub(super) fn create(folder: &Path, options: &OpenOptions) -> Option<File> {
        let mut options = options.clone();
        options.custom_flags(OFlag::O_TMPFILE.bits());
        let file = options.open(folder).ok()?;
        proc_path(&file).exists().then_some(file)
    }

    pub(super) fn link(file: &File, path: &Path) -> io::Result<()> {
        let follow = AtFlags::AT_SYMLINK_FOLLOW;
        nix::unistd::linkat(AT_FDCWD, &proc_path(file), AT_FDCWD, path, follow)?;
        Ok(())
    }

    fn proc_path(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::path::Path;

    pub(super) fn create(_folder: &Path, _options: &OpenOptions) -> Option<File> {
        None
    }

    pub(super) fn link(_file: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
