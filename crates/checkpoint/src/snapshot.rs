//! The state of a folder at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use helve_protocol::AbsPath;
use serde::{Deserialize, Serialize};

use crate::store::{Digest, Store};

const MAX_FILE_BYTES: u64 = 10 << 20;
const MAX_TOTAL_BYTES: u64 = 2 << 30;
const MAX_ENTRIES: usize = 100_000;
/// A file changed this soon before it was read could change again and keep its time.
const CLOCK_GRAIN_SECONDS: i64 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    /// Sorted, so a folder comes before what is in it.
    pub entries: BTreeMap<Name, Entry>,
    /// What was there but is not kept. A folder stands for all that is in it.
    pub left_out: BTreeSet<Name>,
}

/// A path below the root. It is stored as a character for each byte, since it need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct Name(pub PathBuf);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub node: Node,
    /// While this stays the same, the file need not be read again.
    stamp: Option<Stamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Node {
    Folder { mode: u32 },
    File { mode: u32, content: Digest },
    Link { target: Name },
}

/// The inode, the size and the time of the last change, which a program cannot set back.
type Stamp = (u64, u64, i64, i64);

impl Snapshot {
    /// `earlier` spares reading what has not changed. Whatever stands at a name in `also` is kept,
    /// even if it is ignored or huge, because it is about to be replaced.
    pub(crate) fn take(
        root: &AbsPath,
        store: &Store,
        earlier: &Self,
        also: Option<&Self>,
    ) -> io::Result<Self> {
        let mut snapshot = Self::default();
        let found = walk(root, store.state_dir())?;
        for (name, metadata) in &found {
            if !metadata.is_file() || metadata.len() <= MAX_FILE_BYTES {
                snapshot.add(name, metadata, root, store, earlier)?;
            }
        }
        for name in also.into_iter().flat_map(|also| also.entries.keys()) {
            if !snapshot.entries.contains_key(name)
                && snapshot.has_folder_for(name)
                && let Ok(metadata) = root.join(&name.0).symlink_metadata()
            {
                snapshot.add(name, &metadata, root, store, earlier)?;
            }
        }
        snapshot.left_out = snapshot.find_left_out(root);
        Ok(snapshot)
    }

    pub(crate) fn node(&self, name: &Name) -> Option<&Node> {
        self.entries.get(name).map(|entry| &entry.node)
    }

    /// Whether nothing is known of `name`, because it or a folder above it was left out.
    pub(crate) fn is_blind_to(&self, name: &Name) -> bool {
        let is_left_out = |path: &Path| self.left_out.contains(&Name(path.to_owned()));
        !self.entries.contains_key(name) && name.0.ancestors().any(is_left_out)
    }

    /// The walk does not say what it skipped, so each folder that was kept is listed again.
    fn find_left_out(&self, root: &AbsPath) -> BTreeSet<Name> {
        let folders = self
            .entries
            .iter()
            .filter(|(_, entry)| matches!(entry.node, Node::Folder { .. }))
            .map(|(name, _)| name.0.as_path());
        let mut left_out = BTreeSet::new();
        for folder in folders.chain([Path::new("")]) {
            let Ok(children) = root.join(folder).read_dir() else {
                left_out.insert(Name(folder.to_owned()));
                continue;
            };
            for child in children.flatten() {
                let name = Name(folder.join(child.file_name()));
                if !self.entries.contains_key(&name) {
                    left_out.insert(name);
                }
            }
        }
        left_out
    }

    /// A link that has taken a folder's place must not be followed out of the project.
    fn has_folder_for(&self, name: &Name) -> bool {
        match name.0.parent() {
            Some(parent) if !parent.as_os_str().is_empty() => {
                let node = self.node(&Name(parent.to_owned()));
                matches!(node, Some(Node::Folder { .. }))
            }
            _ => true,
        }
    }

    /// What cannot be read is left out. Only a failure to store is an error.
    fn add(
        &mut self,
        name: &Name,
        metadata: &Metadata,
        root: &AbsPath,
        store: &Store,
        earlier: &Self,
    ) -> io::Result<()> {
        let path = root.join(&name.0);
        let mode = metadata.mode() & 0o7777;
        let stamp = stamp_of(metadata);
        let node = if metadata.is_dir() {
            Node::Folder { mode }
        } else if metadata.is_symlink() {
            let Ok(target) = path.read_link() else {
                return Ok(());
            };
            Node::Link {
                target: Name(target),
            }
        } else if stamp.is_some()
            && let Some(same) = earlier.entries.get(name)
            && same.stamp == stamp
        {
            same.node.clone()
        } else {
            let file = match helve_files::open_regular(&path) {
                Ok((file, _)) => file,
                Err(error) => {
                    tracing::debug!("{path} is left out of the snapshot: {error}");
                    return Ok(());
                }
            };
            Node::File {
                mode,
                content: store.keep(file)?,
            }
        };
        self.entries.insert(name.clone(), Entry { node, stamp });
        Ok(())
    }
}

/// `None` unless it is a file that has been still for long enough.
fn stamp_of(metadata: &Metadata) -> Option<Stamp> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?;
    let is_settled = metadata.ctime() + CLOCK_GRAIN_SECONDS < now.as_secs().cast_signed();
    if !metadata.is_file() || !is_settled {
        return None;
    }
    Some((
        metadata.ino(),
        metadata.len(),
        metadata.ctime(),
        metadata.ctime_nsec(),
    ))
}

/// All that git would not ignore, whether or not `root` is a repository. Limits are checked before
/// anything is read.
fn walk(root: &AbsPath, state_dir: &AbsPath) -> io::Result<Vec<(Name, Metadata)>> {
    let state_dir = state_dir.to_path_buf();
    let is_wanted = move |entry: &ignore::DirEntry| {
        let path = entry.path();
        !path.ends_with(".git") && !path.ends_with(".claude/worktrees") && path != state_dir
    };
    // Inside a repository, a `.gitignore` above its top must not count.
    let is_in_repository = root.ancestors().any(|folder| folder.join(".git").exists());
    let entries = ignore::WalkBuilder::new(root)
        .hidden(false)
        .ignore(false)
        .require_git(is_in_repository)
        .filter_entry(is_wanted)
        .build();
    let mut found = Vec::new();
    let mut bytes = 0;
    // The first entry is the root itself. What cannot be read ends up among the left out.
    for entry in entries.flatten().skip(1) {
        let Ok(name) = entry.path().strip_prefix(root) else {
            continue;
        };
        let Ok(metadata) = entry.metadata() else {
            continue;
        };
        if metadata.len() <= MAX_FILE_BYTES {
            bytes += metadata.len();
        }
        if found.len() == MAX_ENTRIES || bytes > MAX_TOTAL_BYTES {
            return Err(io::Error::other(format!(
                "{root} holds over {MAX_ENTRIES} files or 2 GiB that are not ignored"
            )));
        }
        found.push((Name(name.to_owned()), metadata));
    }
    Ok(found)
}

impl From<String> for Name {
    fn from(stored: String) -> Self {
        Self(OsString::from_vec(stored.chars().map(|c| c as u8).collect()).into())
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        let bytes = name.0.into_os_string().into_vec();
        bytes.into_iter().map(char::from).collect()
    }
}
