//! Keys that are nearly right: in another letter case, or a level too high.

use serde_json::Value;

use crate::json::{self, Object};
use crate::settings::keys::{self, Key};
use crate::words::is_same_word;

/// Names so common that, out of place, they say nothing about which key was meant.
const VAGUE_NAMES: [&str; 4] = ["enabled", "disabled", "files", "environment"];

/// Gives each known key its own spelling, and moves a guard that is out of place to where it
/// belongs. Returns a remark on each key that was out of place.
pub(crate) fn correct(settings: &mut Object) -> Vec<String> {
    let mut remarks = Vec::new();
    let all: Vec<&Key> = keys::all().collect();
    correct_level(settings, &all, 0, &mut remarks);
    remarks
}

/// `known` are the keys that lie below `object`, which is `depth` names deep.
fn correct_level(object: &mut Object, known: &[&Key], depth: usize, remarks: &mut Vec<String>) {
    let name_here = |key: &&Key| key.names().nth(depth);
    for (written, mut value) in std::mem::take(object) {
        let mut names = known.iter().filter_map(name_here);
        if let Some(name) = names.find(|name| is_same_word(name, &written)) {
            if let Value::Object(inner) = &mut value {
                let mut below = known.to_vec();
                below.retain(|key| name_here(key) == Some(name));
                correct_level(inner, &below, depth + 1, remarks);
            }
            json::add(object, name, value);
            continue;
        }
        match meant_by(&written, known) {
            Some(key) if key.is_guard => {
                remarks.push(format!("`{written}` is read as `{}`", key.path));
                let rest: Vec<&str> = key.names().skip(depth).collect();
                json::add_at(object, &rest.join("."), value);
            }
            // A grant is never guessed at.
            Some(key) => remarks.push(format!(
                "`{written}` is ignored: did you mean `{}`?",
                key.path
            )),
            None => json::add(object, &written, value),
        }
    }
}

fn meant_by<'a>(written: &str, known: &[&'a Key]) -> Option<&'a Key> {
    if VAGUE_NAMES.contains(&written) {
        return None;
    }
    known
        .iter()
        .copied()
        .find(|key| is_same_word(last_name(key), written))
}

/// Whether text that does not parse has a word in it that may be a guard's key.
pub(crate) fn speaks_of_a_guard(text: &str) -> bool {
    let guards = keys::all().filter(|key| key.is_guard).map(last_name);
    let mut names: Vec<&str> = guards.filter(|it| !VAGUE_NAMES.contains(it)).collect();
    names.extend(["hooks", "sandbox"]);
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| names.iter().any(|name| is_same_word(name, word)))
}

fn last_name(key: &Key) -> &'static str {
    key.names().next_back().unwrap_or(key.path)
}
