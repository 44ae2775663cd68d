//! git's global options, and the files that its revisions name.

use super::effects::{self, ProgramEffects};
use super::word::join;
use super::{Arg, Use, Value, listed};

const VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env --attr-source";
const HARMLESS: &str = "--no-pager -P --no-optional-locks --literal-pathspecs";
const COSMETIC_SETTINGS: &str = "core.pager=cat core.quotepath=off core.quotepath=false";

pub(super) fn effects(mut args: &[Arg]) -> ProgramEffects {
    let mut folders = Vec::new();
    let mut understood = true;
    while let Some((option, rest)) = args.split_first()
        && option.text.starts_with('-')
    {
        args = rest;
        if listed(VALUED, &option.text)
            && let Some((value, rest)) = rest.split_first()
        {
            args = rest;
            match option.text.as_str() {
                "-C" => folders.push(value.clone()),
                // Other settings can name programs to run.
                "-c" => understood &= value.known().is_some_and(is_cosmetic),
                _ => understood = false,
            }
        } else {
            understood &= listed(HARMLESS, &option.text);
        }
    }
    let mut found = effects::by_table("git", args, Value::Unknown);
    found.doubt_if(!understood);
    let in_revisions: Vec<Arg> = found
        .files
        .iter()
        .filter_map(|(arg, _)| file_in_revision(arg))
        .collect();
    found.touch(&in_revisions, Use::Read);
    ProgramEffects {
        disguise: Some(format!("git {}", join(args))),
        folders,
        ..found
    }
}

fn is_cosmetic(setting: &str) -> bool {
    setting.starts_with("color.") || listed(COSMETIC_SETTINGS, setting)
}

/// `HEAD:.env` shows a file that a Read rule may guard. `:/text` searches messages.
fn file_in_revision(arg: &Arg) -> Option<Arg> {
    let (_, path) = arg.known()?.split_once(':')?;
    (!path.starts_with('/')).then(|| arg.part(path))
}
