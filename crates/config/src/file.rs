//! Finding files.

use std::io;

use helve_protocol::AbsPath;

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

/// The Markdown files at or below `path`, in order. Links are followed.
pub(crate) fn markdown_files(path: &AbsPath) -> Vec<AbsPath> {
    if !path.exists() {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false)
        .follow_links(true)
        .sort_by_file_path(Ord::cmp);
    let paths = walk
        .build()
        .flatten()
        .filter_map(|entry| AbsPath::new(entry.path()));
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .collect()
}

/// What `folder` holds, in order.
pub(crate) fn children(folder: &AbsPath) -> Vec<AbsPath> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .map(|entry| folder.join(entry.file_name()))
        .collect();
    paths.sort();
    paths
}
