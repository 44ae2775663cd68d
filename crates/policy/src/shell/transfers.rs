//! Links that a script moves or copies, and so are not yet where its later commands will meet them.

use std::path::{Path, PathBuf};

/// Past this many, every path counts as doubtful.
const MAX_TRANSFERS: usize = 1_000;

/// Sources, each with a path that it may end up at.
#[derive(Default)]
pub(super) struct Transfers(Vec<(PathBuf, PathBuf)>);

impl Transfers {
    pub(super) fn note(&mut self, sources: &[PathBuf], destinations: &[PathBuf]) {
        for source in sources {
            // A plain file is no link, and holds none.
            if source.symlink_metadata().is_ok_and(|about| about.is_file()) {
                continue;
            }
            for destination in destinations {
                // The destination is a folder to put it in, or its new name.
                if let Some(name) = source.file_name() {
                    self.0
                        .push((source.clone(), without_dots(&destination.join(name))));
                }
                self.0.push((source.clone(), without_dots(destination)));
            }
        }
    }

    /// Whether `path` may lead through a link that an earlier command puts there.
    pub(super) fn brings_link_to(&self, path: &Path) -> bool {
        if self.0.is_empty() {
            return false;
        }
        if self.0.len() > MAX_TRANSFERS {
            return true;
        }
        // Undoing the transfers from last to first gives every place that the file may come from.
        let mut origins: Vec<PathBuf> = path.ancestors().map(without_dots).collect();
        for (source, end) in self.0.iter().rev() {
            let earlier: Vec<PathBuf> = origins
                .iter()
                .filter_map(|origin| {
                    Some(without_dots(&source.join(origin.strip_prefix(end).ok()?)))
                })
                .collect();
            if earlier.iter().any(|origin| origin.is_symlink()) || origins.len() > MAX_TRANSFERS {
                return true;
            }
            origins.extend(earlier);
        }
        false
    }
}

fn without_dots(path: &Path) -> PathBuf {
    PathBuf::from(&helve_protocol::AbsPath::root().join(path))
}
