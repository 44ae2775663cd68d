//! A server's input schema, made fit for a model's API. One that an API would refuse must not be
//! sent, since it would spoil every request.

use serde_json::{Map, Value, json};

const MAX_PARAMETER_CHARS: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SchemaError {
    #[error("its schema is not an object")]
    NotAnObject,
    #[error("no model API takes a parameter named {0:?}")]
    BadParameterName(String),
    #[error("its schema is not valid JSON Schema")]
    Invalid,
}

/// The APIs want a plain object at the top. A union becomes all of its branches' properties, and
/// the server still checks the call.
pub(crate) fn as_plain_object(original: &Value) -> Result<Value, SchemaError> {
    let mut schema = match original {
        Value::Object(schema) => schema.clone(),
        Value::Null => Map::new(),
        _ => return Err(SchemaError::NotAnObject),
    };
    let mut properties = original["properties"]
        .as_object()
        .cloned()
        .unwrap_or_default();
    for keyword in ["anyOf", "oneOf", "allOf"] {
        if let Some(Value::Array(branches)) = schema.shift_remove(keyword) {
            for branch in &branches {
                add_properties(resolve(branch, original), &mut properties);
            }
        }
    }
    if let Some(name) = properties.keys().find(|name| !is_usable_name(name)) {
        return Err(SchemaError::BadParameterName(name.clone()));
    }
    schema.shift_remove("$schema");
    schema.insert("type".to_owned(), json!("object"));
    schema.insert("properties".to_owned(), properties.into());
    let schema = Value::from(schema);
    if !has_sound_keywords(&schema) {
        return Err(SchemaError::Invalid);
    }
    Ok(schema)
}

/// Follows a `$ref` within `root`, if `branch` is one.
fn resolve<'a>(branch: &'a Value, root: &'a Value) -> &'a Value {
    let pointer = branch["$ref"].as_str().and_then(|it| it.strip_prefix('#'));
    pointer.and_then(|it| root.pointer(it)).unwrap_or(branch)
}

/// Of two with one name, the earlier stays.
fn add_properties(branch: &Value, properties: &mut Map<String, Value>) {
    for (name, property) in branch["properties"].as_object().into_iter().flatten() {
        properties.entry(name).or_insert_with(|| property.clone());
    }
}

fn is_usable_name(name: &str) -> bool {
    let is_usable = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    (1..=MAX_PARAMETER_CHARS).contains(&name.len()) && name.chars().all(is_usable)
}

/// Catches the slips for which an API would refuse every request that holds the schema.
fn has_sound_keywords(schema: &Value) -> bool {
    const TYPES: [&str; 7] = [
        "object", "array", "string", "number", "integer", "boolean", "null",
    ];
    let is_type = |name: &Value| TYPES.iter().any(|known| name == known);
    let Some(keywords) = schema.as_object() else {
        return schema.is_boolean();
    };
    keywords
        .iter()
        .all(|(keyword, value)| match (keyword.as_str(), value) {
            ("type", Value::Array(names)) => names.iter().all(is_type),
            ("type", name) => is_type(name),
            ("required" | "enum", value) => value.is_array(),
            ("properties" | "$defs", Value::Object(members)) => {
                members.values().all(has_sound_keywords)
            }
            ("anyOf" | "oneOf" | "allOf" | "items", Value::Array(members)) => {
                members.iter().all(has_sound_keywords)
            }
            ("items", member) => has_sound_keywords(member),
            _ => true,
        })
}
