use std::io::{self, Write};

use fs_err::{File, OpenOptions};
use helve_protocol::AbsPath;

use crate::layer::{Object, read_object};
use crate::{ConfigError, Places};

/// Changes a JSON file, keeping its other keys and their order. A file that does not parse is left
/// alone. Other helve processes wait their turn.
pub fn edit_settings(
    file: &AbsPath,
    places: &Places,
    change: impl FnOnce(&mut Object),
) -> Result<(), ConfigError> {
    let label = places.show(file);
    let unwritable = |cause| ConfigError::Unwritable {
        label: label.clone(),
        cause,
    };
    let _turn = lock_folder(file, places).map_err(unwritable)?;
    let mut json = read_object(file, &label)?.unwrap_or_default();
    change(&mut json);
    let text = format!("{:#}\n", serde_json::Value::from(json));
    helve_process::replace_file(file, text.as_bytes(), &places.recovery_dir()).map_err(unwritable)
}

/// Changes the project's `settings.local.json`, and keeps a new one out of git.
pub fn edit_local_settings(
    places: &Places,
    change: impl FnOnce(&mut Object),
) -> Result<(), ConfigError> {
    let file = places.local_settings_file();
    let is_new = !file.exists();
    edit_settings(&file, places, change)?;
    if is_new && let Some(root) = &places.main_checkout {
        // Best effort: `.git` may be read-only, or a submodule's pointer.
        let excludes = OpenOptions::new()
            .create(true)
            .append(true)
            .open(&root.join(".git/info/exclude"));
        let _ = excludes
            .and_then(|mut excludes| excludes.write_all(b"\n**/.claude/settings.local.json\n"));
    }
    Ok(())
}

/// The folder is locked because the file itself is replaced.
fn lock_folder(file: &AbsPath, places: &Places) -> io::Result<File> {
    let folder = file.parent().ok_or(io::ErrorKind::IsADirectory)?;
    if folder.starts_with(&places.state_dir) || folder.starts_with(&places.settings_dir) {
        helve_process::create_private_dir(&folder)?;
    } else {
        fs_err::create_dir_all(&folder)?;
    }
    let folder = File::open(&folder)?;
    folder.file().lock()?;
    Ok(folder)
}
