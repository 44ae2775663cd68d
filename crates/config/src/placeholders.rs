//! `${NAME}` in the text and JSON of plugins, skills and servers.

use serde_json::Value;

/// Replaces each `${NAME}` for which `look_up` has a value. What is put in is not looked at
/// again.
pub fn fill_placeholders(text: &str, look_up: &dyn Fn(&str) -> Option<String>) -> String {
    let mut parts = text.split("${");
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let known = part
            .split_once('}')
            .and_then(|(name, rest)| Some((look_up(name)?, rest)));
        match known {
            Some((value, rest)) => filled.extend([value.as_str(), rest]),
            None => filled.extend(["${", part]),
        }
    }
    filled
}

/// The same, in every string of `json`.
pub fn fill_json(json: &mut Value, look_up: &dyn Fn(&str) -> Option<String>) {
    match json {
        Value::String(text) => *text = fill_placeholders(text, look_up),
        Value::Array(items) => {
            for item in items {
                fill_json(item, look_up);
            }
        }
        Value::Object(fields) => {
            for value in fields.values_mut() {
                fill_json(value, look_up);
            }
        }
        _ => {}
    }
}

pub fn look_up_in(pairs: &[(String, String)]) -> impl Fn(&str) -> Option<String> {
    move |name| {
        pairs
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.clone())
    }
}
