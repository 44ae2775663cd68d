mod change;
mod edit;
mod encoding;
mod media;
mod miss;
mod notebook;
mod page;
mod read;
mod splice;
mod write;

use std::io;

pub(crate) use edit::Edit;
use helve_protocol::{AbsPath, Seen};
use helve_tool_api::ToolError;
pub(crate) use notebook::NotebookEdit;
pub(crate) use read::Read;
pub(crate) use write::Write;
use xxhash_rust::xxh3::xxh3_64;

/// A file is held in memory, a few times over, while it is changed.
const MAX_CHANGED_BYTES: u64 = 256 << 20;

/// Notes that the model has been shown a file by other means than Read.
pub(crate) fn seen_now(path: &AbsPath) -> Option<Seen> {
    let (file, metadata) = helve_files::open_regular(path).ok()?;
    let mut reader = page::Digesting::new(file);
    (metadata.len() <= MAX_CHANGED_BYTES)
        .then(|| io::copy(&mut reader, &mut io::sink()))?
        .ok()?;
    Some(Seen {
        path: real(path),
        digest: reader.digest(),
        partial: false,
    })
}

fn seen_with(path: &AbsPath, bytes: &[u8]) -> Seen {
    Seen {
        path: real(path),
        digest: xxh3_64(bytes),
        partial: false,
    }
}

fn real(path: &AbsPath) -> AbsPath {
    path.canonicalize()
        .ok()
        .and_then(AbsPath::new)
        .unwrap_or_else(|| path.clone())
}

/// Says that a file is missing, and names a neighbour that was probably meant.
fn missing(path: &AbsPath, cwd: &AbsPath) -> ToolError {
    let wanted = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let entries = path
        .parent()
        .and_then(|folder| folder.read_dir().ok())
        .into_iter()
        .flatten()
        .flatten();
    let nearest = (entries
        .take(5000)
        .filter_map(|entry| entry.file_name().into_string().ok()))
    .map(|name| (strsim::osa_distance(&name.to_lowercase(), &wanted), name))
    .min()
    .filter(|(distance, _)| *distance <= 2 && distance * 4 < wanted.len());
    match (path.read_link(), nearest) {
        (Ok(target), _) => format!(
            "{path} is a link to {}, which does not exist.",
            target.display()
        ),
        (_, Some((_, name))) => format!("{path} does not exist. That folder has {name}."),
        _ => format!("{path} does not exist. Relative paths start at {cwd}."),
    }
    .into()
}

fn has_extension(path: &AbsPath, extensions: &str) -> bool {
    let extension = path.extension().unwrap_or_default();
    extensions
        .split_whitespace()
        .any(|known| extension.eq_ignore_ascii_case(known))
}
