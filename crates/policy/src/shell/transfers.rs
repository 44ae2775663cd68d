//! Links that a script moves or copies, and so are not yet where its later commands will meet them.

use std::path::{Path, PathBuf};

/// Past this many, every path counts as doubtful.
const MAX_TRANSFERS: usize = 1_000;

/// Sources, each with a path that it may end up at.
#[derive(Default)]
pub(super) struct Transfers(Vec<(PathBuf, PathBuf)>);

impl Transfers {
    pub(super) fn note(&mut self, sources: &[PathBuf], destinations: &[PathBuf]) {
        for source in sources
            .iter()
            .filter(|source| !source.symlink_metadata().is_ok_and(|about| about.is_file()))
        {
            for destination in destinations {
                let inside = source.file_name().map(|name| destination.join(name));
                let ends = inside.into_iter().chain([destination.clone()]);
                self.0.extend(ends.map(|end| (source.clone(), spelt(&end))));
            }
        }
    }

    pub(super) fn brings_link_to(&self, path: &Path) -> bool {
        if self.0.is_empty() || self.0.len() > MAX_TRANSFERS {
            return !self.0.is_empty();
        }
        // Undoing the transfers from last to first gives every place that the file may come from.
        let mut origins: Vec<PathBuf> = path.ancestors().map(spelt).collect();
        for (source, end) in self.0.iter().rev() {
            let earlier: Vec<PathBuf> = origins
                .iter()
                .filter_map(|origin| Some(spelt(&source.join(origin.strip_prefix(end).ok()?))))
                .collect();
            if earlier.iter().any(|origin| origin.is_symlink()) || origins.len() > MAX_TRANSFERS {
                return true;
            }
            origins.extend(earlier);
        }
        false
    }
}

fn spelt(path: &Path) -> PathBuf {
    PathBuf::from(&helve_protocol::AbsPath::root().join(path))
}
