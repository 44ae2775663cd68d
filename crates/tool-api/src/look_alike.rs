//! Models write composed text and plain spaces, whatever a file's name really holds.

use std::ffi::OsStr;

use helve_protocol::AbsPath;
use unicode_normalization::UnicodeNormalization;

/// `path` itself, unless a name in it is missing and exactly one name in that folder looks the same.
pub(crate) fn on_disk(path: AbsPath) -> AbsPath {
    let is_plain = path
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .all(u8::is_ascii_graphic);
    if is_plain || path.symlink_metadata().is_ok() {
        return path;
    }
    path.iter().fold(AbsPath::root(), |folder, name| {
        let exact = folder.join(name);
        if exact.symlink_metadata().is_ok() {
            exact
        } else {
            only_look_alike(&folder, name).unwrap_or(exact)
        }
    })
}

fn only_look_alike(folder: &AbsPath, name: &OsStr) -> Option<AbsPath> {
    let wanted = appearance(name);
    let names = folder
        .read_dir()
        .ok()?
        .flatten()
        .map(|entry| entry.file_name());
    let mut alike = names.filter(|name| appearance(name) == wanted);
    alike
        .next()
        .filter(|_| alike.next().is_none())
        .map(|name| folder.join(name))
}

fn appearance(name: &OsStr) -> String {
    name.to_string_lossy()
        .nfc()
        .map(|c| {
            if c.is_whitespace() && !c.is_control() {
                ' '
            } else {
                c
            }
        })
        .collect()
}
