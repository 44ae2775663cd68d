//! Writing changed JSON back over a file that a person typed.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use crate::ConfigError;
use crate::json::{Object, not_json, parse_object};

/// The text for a file that holds `old`, and is to hold `new`. Comments stay where they are, except
/// inside a value that is replaced.
pub(crate) fn rewrite(old: &str, new: Object, label: &str) -> Result<String, ConfigError> {
    // Strict JSON has no comments to keep.
    if old.trim().is_empty() || serde_json::from_str::<Value>(old).is_ok() {
        return Ok(format!("{:#}\n", Value::from(new)));
    }
    let root = CstRootNode::parse(old, &ParseOptions::default())
        .map_err(|cause| not_json(label, &cause))?;
    update_object(
        &root.object_value_or_set(),
        &parse_object(old, label)?,
        &new,
    );
    Ok(root.to_string())
}

fn update_object(node: &CstObject, old: &Object, new: &Object) {
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        remove_all(node, name);
    }
    for (name, value) in new {
        match (old.get(name), only_property(node, name)) {
            (Some(before), _) if before == value => {}
            (Some(before), Some(property)) => update_property(&property, before, value),
            // The key is new, or was repeated and is now written once.
            _ => {
                remove_all(node, name);
                node.append(name, to_input(value));
            }
        }
    }
}

fn update_property(property: &CstObjectProp, old: &Value, new: &Value) {
    if let (Some(node), Value::Object(old), Value::Object(new)) =
        (property.object_value(), old, new)
    {
        update_object(&node, old, new);
    } else if let (Some(node), Value::Array(old), Value::Array(new)) =
        (property.value().and_then(|it| it.as_array()), old, new)
        && let Some(added) = new.strip_prefix(old.as_slice())
    {
        for item in added {
            node.append(to_input(item));
        }
    } else {
        property.set_value(to_input(new));
    }
}

fn only_property(node: &CstObject, name: &str) -> Option<CstObjectProp> {
    let mut named = node.properties().into_iter().filter(|property| {
        let written = property.name().and_then(|it| it.decoded_value().ok());
        written.as_deref() == Some(name)
    });
    let first = named.next()?;
    named.next().is_none().then_some(first)
}

fn remove_all(node: &CstObject, name: &str) {
    while let Some(property) = node.get(name) {
        property.remove();
    }
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(switch) => CstInputValue::Bool(*switch),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, it)| (name.clone(), to_input(it)));
            CstInputValue::Object(fields.collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn comments_and_repeated_keys_lose_nothing() {
        let old = r#"// Mine
            {
              "permissions": { "allow": ["Read" /* for now */,] },
              "deny": ["A"],
              "theme": "dark",
              "deny": ["B"],
            }"#;
        let new = json!({
            "permissions": { "allow": ["Read", "Bash(echo \"a\\b\")"] },
            "deny": ["A", "B", "C"],
            "model": "haiku",
        });
        let text = rewrite(old, new.as_object().unwrap().clone(), "").unwrap();
        assert_eq!(Value::from(parse_object(&text, "").unwrap()), new);
        assert!(
            text.contains("// Mine") && text.contains("/* for now */"),
            "{text}"
        );
    }
}
