//! Changing settings files. These functions wait for a lock, so async code calls them through
//! `spawn_blocking`.

use std::io;
use std::time::Duration;

use helve_files::FileError;
use helve_protocol::AbsPath;

use crate::json::{MAX_SETTINGS_MEBIBYTES, Object, parse_object};
use crate::{ConfigError, Places};

/// Another writer needs milliseconds, and a person is waiting.
const LOCK_LIMIT: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = MAX_SETTINGS_MEBIBYTES << 20;

/// Changes a JSON file, keeping its comments, its other keys and their order. A file that does not
/// parse is left alone. Other helve processes wait their turn, for at most five seconds.
pub fn edit_settings(
    file: &AbsPath,
    places: &Places,
    change: impl FnOnce(&mut Object),
) -> Result<(), ConfigError> {
    let label = places.show(file);
    let unwritable = |cause: io::Error| ConfigError::Unwritable {
        label: label.clone(),
        cause,
    };
    let unreadable = |cause: io::Error| ConfigError::Unreadable {
        label: label.clone(),
        cause,
    };
    // helve's own files may hold keys.
    if let Some(folder) = file.parent()
        && (folder.starts_with(&places.state_dir) || folder.starts_with(&places.settings_dir))
    {
        helve_files::create_private_dir(&folder).map_err(unwritable)?;
    }

    let mut locked = places
        .files()
        .lock(file, LOCK_LIMIT)
        .map_err(|error| unwritable(error.cause.into()))?;
    let old = locked
        .read(MAX_BYTES)
        .map_err(|error| unreadable(error.cause.into()))?
        .unwrap_or_default();
    let old = helve_files::read_text_from(old.as_slice(), MAX_BYTES).map_err(unreadable)?;
    let mut json = parse_object(&old, &label)?;
    change(&mut json);
    let new = crate::rewrite::rewrite(&old, json, &label)?;
    locked
        .replace(new.as_bytes())
        .map_err(|error| unwritable(error.cause.into()))
}

/// Changes the project's `settings.local.json`, and keeps a new one out of git.
pub fn edit_local_settings(
    places: &Places,
    change: impl FnOnce(&mut Object),
) -> Result<(), ConfigError> {
    let file = places.local_settings_file();
    let is_new = !file.exists();
    edit_settings(&file, places, change)?;
    if is_new {
        exclude_from_git(places, "**/.claude/settings.local.json");
    }
    Ok(())
}

/// Has git ignore `pattern` in this clone alone, if it can: `.git` may be read-only, or be a
/// submodule's pointer.
pub fn exclude_from_git(places: &Places, pattern: &str) {
    let Some(checkout) = &places.main_checkout else {
        return;
    };
    if let Err(error) = add_line(&checkout.join(".git/info/exclude"), pattern, places) {
        tracing::info!("{pattern} is not hidden from git: {error}");
    }
}

fn add_line(file: &AbsPath, line: &str, places: &Places) -> Result<(), FileError> {
    let mut locked = places.files().lock(file, LOCK_LIMIT)?;
    let mut content = locked.read(MAX_BYTES)?.unwrap_or_default();
    if String::from_utf8_lossy(&content)
        .lines()
        .any(|it| it == line)
    {
        return Ok(());
    }
    content.extend(format!("\n{line}\n").bytes());
    locked.replace(&content)
}
