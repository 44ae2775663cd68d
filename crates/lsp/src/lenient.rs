//! Reading what a server sends. Real servers bend the protocol, and one odd item must not cost a
//! whole answer.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Optional fields that helve has no use for, so that a fault in one need cost nothing.
const UNUSED_FIELDS: [&str; 7] = [
    "codeDescription",
    "deprecated",
    "detail",
    "originSelectionRange",
    "relatedInformation",
    "source",
    "tags",
];

/// The items that are a `T`. An answer may be null, one item or a list.
pub(crate) fn items<T: DeserializeOwned>(answer: Value) -> Vec<T> {
    match answer {
        Value::Null => Vec::new(),
        Value::Array(items) => items.into_iter().filter_map(read).collect(),
        one => read(one).into_iter().collect(),
    }
}

pub(crate) fn read<T: DeserializeOwned>(mut json: Value) -> Option<T> {
    if let Ok(value) = T::deserialize(&json) {
        return Some(value);
    }
    straighten(&mut json);
    let kind = std::any::type_name::<T>();
    T::deserialize(&json)
        .inspect_err(|error| tracing::warn!(kind, %error, "a server's message is left out"))
        .ok()
}

fn straighten(json: &mut Value) {
    match json {
        Value::Array(items) => {
            for item in items {
                straighten(item);
            }
        }
        Value::Object(fields) => {
            fields.retain(|name, _| !UNUSED_FIELDS.contains(&name.as_str()));
            for (name, value) in fields {
                match (name.as_str(), value.as_f64()) {
                    // The server's own, and to be handed back as it is.
                    ("data", _) => {}
                    // Some say "the end of the line" with -1, or with JavaScript's largest number.
                    ("line" | "character", Some(number)) => *value = (number as u32).into(),
                    ("code", Some(_)) => *value = value.to_string().into(),
                    _ => straighten(value),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use gen_lsp_types::{Code, Diagnostic};
    use serde_json::json;

    use super::*;

    #[test]
    fn an_odd_item_is_read_if_it_can_be_and_costs_no_other() {
        let start = json!({ "line": 3, "character": -1 });
        let end = json!({ "line": 3, "character": f64::MAX });
        let odd = json!({
            "range": { "start": start, "end": end },
            "message": "unused",
            "code": 1_u64 << 40,
            "tags": "none",
        });
        let found: Vec<Diagnostic> = items(json!([{ "message": "nowhere" }, odd]));
        let [diagnostic] = &found[..] else {
            panic!("{found:?}")
        };
        assert_eq!(diagnostic.range.start, gen_lsp_types::Position::new(3, 0));
        assert_eq!(diagnostic.code, Some(Code::String("1099511627776".into())));
        assert_eq!(items::<Diagnostic>(odd), found);
    }
}
