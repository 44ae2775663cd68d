//! One project's snapshots on disk. Each content is kept once, under its digest.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::time::Duration;

use fs_err::File;
use helve_config::folder_name;
use helve_files::{Draft, LockKind};
use helve_protocol::AbsPath;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::snapshot::{Node, Snapshot};

/// The format is in the folder's name, so that another version of helve leaves it alone.
const FOLDER: &str = "checkpoints/v1";
/// A prompt has one snapshot from before its turn and one from after.
const KEPT_SNAPSHOTS: usize = 200;
/// Pruning reads every snapshot, so it waits until it is worth doing.
const PRUNE_AT: usize = 250;
/// Another session may be taking its first snapshot of a large project.
const LOCK_LIMIT: Duration = Duration::from_secs(30);
/// Enough for what a turn changes. Syncing each file of a first snapshot would take minutes.
const SYNCED_COPIES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Digest(String);

pub(crate) struct Store {
    state_dir: AbsPath,
    contents: AbsPath,
    snapshots: AbsPath,
    /// For each turn, the names of the files that it changed, so that listing reads no snapshot.
    changed: AbsPath,
    /// How many more copies are synced while the lock is held.
    syncs_left: Cell<usize>,
}

impl Store {
    pub(crate) fn new(state_dir: &AbsPath, root: &AbsPath) -> Self {
        let folder = state_dir.join(FOLDER).join(folder_name(root));
        Self {
            state_dir: state_dir.clone(),
            contents: folder.join("contents"),
            snapshots: folder.join("snapshots"),
            changed: folder.join("changed"),
            syncs_left: Cell::new(0),
        }
    }

    pub(crate) fn state_dir(&self) -> &AbsPath {
        &self.state_dir
    }

    /// Other sessions in the project wait until this is dropped, so that none prunes what another
    /// is about to name.
    pub(crate) fn lock(&self) -> io::Result<File> {
        for folder in [&self.contents, &self.snapshots, &self.changed] {
            helve_files::create_private_dir(folder)?;
        }
        let folder = File::open(&self.snapshots)?;
        helve_files::wait_for_lock(
            folder.file(),
            &self.snapshots,
            LockKind::Exclusive,
            LOCK_LIMIT,
        )?;
        self.syncs_left.set(SYNCED_COPIES);
        Ok(folder)
    }

    /// For when the originals are about to be overwritten. It holds until the lock is released.
    pub(crate) fn sync_every_copy(&self) {
        self.syncs_left.set(usize::MAX);
    }

    pub(crate) fn keep(&self, mut file: impl Read + Seek) -> io::Result<Digest> {
        let digest = copy(&mut file, io::sink())?;
        let length = file.stream_position()?;
        // A power cut can leave a copy that was not synced too short.
        let earlier = self.contents.join(&digest.0).metadata();
        if earlier.is_ok_and(|earlier| earlier.len() == length) {
            return Ok(digest);
        }
        // The copy gets a digest of its own, since the file may be changing.
        let mut draft = Draft::private_in(&self.contents)?;
        file.rewind()?;
        let digest = copy(file, &mut draft)?;
        let path = self.contents.join(&digest.0);
        match self.syncs_left.get().checked_sub(1) {
            Some(left) => {
                self.syncs_left.set(left);
                draft.publish(&path)?;
            }
            None => draft.publish_unsynced(&path)?,
        }
        Ok(digest)
    }

    /// Fails if what was kept has been damaged.
    pub(crate) fn fetch(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        let file = File::open(&self.contents.join(&digest.0))?;
        let mut bytes = Vec::new();
        if copy(file, &mut bytes)? != *digest {
            return Err(io::Error::other("its saved copy is damaged"));
        }
        Ok(bytes)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.snapshots.join(name).exists()
    }

    pub(crate) fn load(&self, name: &str) -> io::Result<Snapshot> {
        let json = fs_err::read(self.snapshots.join(name))?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// Empty if there is none.
    pub(crate) fn latest(&self) -> Snapshot {
        match self.names().last() {
            Some(name) => self.load_or_empty(name),
            None => Snapshot::default(),
        }
    }

    pub(crate) fn save(&self, name: &str, snapshot: &Snapshot) -> io::Result<()> {
        // Among the contents, where pruning removes whatever a kill leaves.
        let mut writer = BufWriter::new(Draft::private_in(&self.contents)?);
        serde_json::to_writer(&mut writer, snapshot)?;
        writer.into_inner()?.publish(&self.snapshots.join(name))
    }

    pub(crate) fn save_changed(&self, name: &str, files: &[String]) -> io::Result<()> {
        helve_files::write_private(&self.changed.join(name), &serde_json::to_vec(files)?)
    }

    pub(crate) fn changed(&self, name: &str) -> Vec<String> {
        // A turn that changed nothing has no list.
        let Ok(json) = fs_err::read(self.changed.join(name)) else {
            return Vec::new();
        };
        serde_json::from_slice(&json)
            .inspect_err(|error| tracing::warn!("the list of changes {name} is damaged: {error}"))
            .unwrap_or_default()
    }

    /// Drops the oldest snapshots, and the contents that only they name.
    pub(crate) fn prune(&self) -> io::Result<()> {
        let names = self.names();
        if names.len() < PRUNE_AT {
            return Ok(());
        }
        let (old, kept) = names.split_at(names.len() - KEPT_SNAPSHOTS);
        for name in old {
            fs_err::remove_file(self.snapshots.join(name))?;
            if let Err(error) = fs_err::remove_file(self.changed.join(name))
                && error.kind() != io::ErrorKind::NotFound
            {
                tracing::debug!("{error}");
            }
        }

        let mut needed = HashSet::new();
        for name in kept {
            for entry in self.load_or_empty(name).entries.into_values() {
                if let Node::File { content, .. } = entry.node {
                    needed.insert(content.0);
                }
            }
        }
        for file in self.contents.read_dir()?.flatten() {
            if !needed.contains(&*file.file_name().to_string_lossy()) {
                fs_err::remove_file(file.path())?;
            }
        }
        Ok(())
    }

    fn load_or_empty(&self, name: &str) -> Snapshot {
        self.load(name)
            .inspect_err(|error| tracing::warn!("the snapshot {name} is unusable: {error}"))
            .unwrap_or_default()
    }

    /// Oldest first.
    fn names(&self) -> Vec<String> {
        let Ok(files) = self.snapshots.read_dir() else {
            return Vec::new();
        };
        let mut found = Vec::new();
        for file in files.flatten() {
            if let Ok(modified) = file.metadata().and_then(|metadata| metadata.modified())
                && let Ok(name) = file.file_name().into_string()
            {
                found.push((modified, name));
            }
        }
        found.sort();
        found.into_iter().map(|(_, name)| name).collect()
    }
}

/// Returns the digest of what passed through.
fn copy(mut from: impl Read, mut to: impl Write) -> io::Result<Digest> {
    let mut hasher = Xxh3::new();
    let mut buffer = [0; 32 << 10];
    while let length @ 1.. = from.read(&mut buffer)? {
        hasher.update(&buffer[..length]);
        to.write_all(&buffer[..length])?;
    }
    Ok(Digest(format!("{:032x}", hasher.digest128())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pruning_keeps_the_latest_snapshots_with_their_contents_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let root = AbsPath::new(folder.path()).unwrap();
        let store = Store::new(&root.join("state"), &root);
        let _lock = store.lock().unwrap();
        for number in 0..PRUNE_AT {
            fs_err::write(root.join("file"), number.to_string()).unwrap();
            let snapshot = Snapshot::take(&root, &store, &store.latest(), None).unwrap();
            store.save(&format!("{number:03}"), &snapshot).unwrap();
        }
        store.prune().unwrap();
        assert_eq!(store.contents.read_dir().unwrap().count(), KEPT_SNAPSHOTS);
        assert!(!store.has("049"));
        let mut oldest = store.load("050").unwrap();
        let (_, entry) = oldest.entries.pop_first().unwrap();
        let Node::File { content, .. } = entry.node else {
            panic!("not a file")
        };
        assert_eq!(store.fetch(&content).unwrap(), b"50");

        fs_err::write(store.contents.join(&content.0), "damaged").unwrap();
        assert!(store.fetch(&content).is_err());
    }
}
