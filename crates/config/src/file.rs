use std::io::{self, Read};
use std::path::Path;

use helve_protocol::AbsPath;

/// Reads a file that a person saved: UTF-8, or whatever its byte-order mark says.
pub fn read_text(path: &Path, max_mebibytes: u64) -> io::Result<String> {
    let max_bytes = max_mebibytes << 20;
    let mut bytes = Vec::new();
    helve_process::open_regular(path)?
        .0
        .take(max_bytes + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > max_bytes {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is over {max_mebibytes} MiB"),
        ));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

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
