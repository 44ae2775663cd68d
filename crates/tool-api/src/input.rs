//! Bringing a model's arguments to the form that the schema describes. Only slips with one clear
//! meaning are mended: a quoted number, a null for "not given", a relative path.

use helve_protocol::AbsPath;
use serde_json::{Map, Value};

use crate::schema::PATH_FORMAT;
use crate::{PathArg, clip};

/// What is wrong with a call's input, in words for the model.
#[derive(Debug, thiserror::Error)]
pub(crate) enum InputError {
    #[error("its input must be a JSON object")]
    NotAnObject,
    #[error("there is no parameter `{name}`; the parameters are: {known}")]
    UnknownParameter { name: String, known: String },
    #[error("`{0}` holds a NUL byte, which no path can")]
    NulInPath(String),
    #[error("`{0}` is empty")]
    EmptyPath(String),
    /// Such as a parameter that is missing.
    #[error("{0}")]
    Shape(serde_json::Error),
    #[error("parameter `{path}`: {cause}")]
    Parameter {
        path: String,
        cause: serde_json::Error,
    },
}

pub(crate) struct Tidier<'a> {
    pub(crate) cwd: &'a AbsPath,
    pub(crate) home: &'a AbsPath,
}

impl Tidier<'_> {
    pub(crate) fn tidy(
        &self,
        name: &str,
        value: &mut Value,
        schema: &Value,
    ) -> Result<(), InputError> {
        match value {
            Value::String(text) if schema["format"] == PATH_FORMAT => {
                *text = self.path(name, text)?
            }
            _ => unquote(value, schema),
        }
        match value {
            Value::Object(fields) => self.tidy_fields(fields, schema)?,
            Value::Array(items) => {
                for item in items {
                    self.tidy(name, item, &schema["items"])?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn tidy_fields(
        &self,
        fields: &mut Map<String, Value>,
        schema: &Value,
    ) -> Result<(), InputError> {
        let Some(properties) = schema["properties"].as_object() else {
            return Ok(());
        };
        if let Some(unknown) = fields.keys().find(|name| !properties.contains_key(*name)) {
            let current = properties
                .iter()
                .filter(|(_, property)| property.get("deprecated").is_none());
            let known = current
                .map(|(name, _)| name.as_str())
                .collect::<Vec<_>>()
                .join(", ");
            return Err(InputError::UnknownParameter {
                name: clip(unknown, 100).to_owned(),
                known,
            });
        }
        let is_required = |name: &str| {
            schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|n| n == name))
        };
        fields.retain(|name, value| is_required(name) || !(value.is_null() || *value == ""));
        for (name, value) in fields {
            self.tidy(name, value, &schema["properties"][name])?;
        }
        Ok(())
    }

    fn path(&self, name: &str, typed: &str) -> Result<String, InputError> {
        if typed.contains('\0') {
            return Err(InputError::NulInPath(name.to_owned()));
        }
        if typed.is_empty() {
            return Err(InputError::EmptyPath(name.to_owned()));
        }
        Ok(PathArg::locate(typed, self.cwd, self.home).to_string())
    }
}

/// Mends only types, for a schema that helve did not write and whose owner checks the rest.
pub(crate) fn unquote_all(value: &mut Value, schema: &Value) {
    unquote(value, schema);
    let branches = branches(schema);
    match value {
        Value::Object(fields) => {
            if let [only] = having(&branches, "properties").as_slice() {
                for (name, field) in fields {
                    unquote_all(field, &only[name]);
                }
            }
        }
        Value::Array(items) => {
            if let [only] = having(&branches, "items").as_slice() {
                for item in items {
                    unquote_all(item, only);
                }
            }
        }
        _ => {}
    }
}

/// Reads `"2"` as 2 and `2.0` as 2, where the schema takes the latter and not the former.
fn unquote(value: &mut Value, schema: &Value) {
    let Some(types) = types_of(schema) else {
        return;
    };
    if let Value::String(text) = value
        && !types.contains(&"string")
    {
        let is_boolean = ["true", "false"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word));
        let json = if is_boolean {
            text.to_lowercase()
        } else {
            text.clone()
        };
        if let Ok(unquoted) = serde_json::from_str(&json) {
            *value = unquoted;
        }
    }
    if types.contains(&"integer")
        && value.is_f64()
        && let Some(whole) = value.as_f64().filter(|float| float.fract() == 0.0)
    {
        *value = (whole as i64).into();
    }
}

/// `None` if the schema, or one of its alternatives, leaves the type open.
fn types_of(schema: &Value) -> Option<Vec<&str>> {
    let mut types = Vec::new();
    for branch in branches(schema) {
        match &branch["type"] {
            Value::String(name) => types.push(name.as_str()),
            Value::Array(names) => types.extend(names.iter().filter_map(Value::as_str)),
            _ => return None,
        }
    }
    Some(types)
}

/// An optional parameter is often written as a choice between its type and null.
fn branches(schema: &Value) -> Vec<&Value> {
    match schema.get("anyOf").or(schema.get("oneOf")) {
        Some(Value::Array(branches)) if schema.get("type").is_none() => branches.iter().collect(),
        _ => vec![schema],
    }
}

fn having<'a>(branches: &[&'a Value], keyword: &str) -> Vec<&'a Value> {
    branches
        .iter()
        .filter_map(|branch| branch.get(keyword))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_what_cannot_be_meant_as_text_is_unquoted() {
        let schema = json!({ "type": "object", "properties": {
            "count": { "type": "integer" },
            "maybe": { "anyOf": [{ "type": "boolean" }, { "type": "null" }] },
            "list": { "type": "array", "items": { "type": ["number", "null"] } },
            "text": { "type": "string" },
            "either": { "type": ["string", "integer"] },
            "open": { "anyOf": [{ "type": "integer" }, { "$ref": "#/$defs/Id" }] },
        } });
        let mut input = json!({
            "count": "2.0", "maybe": "True", "list": "[\"1.5\"]",
            "text": "12", "either": "12", "open": "12", "unlisted": "12",
        });
        super::unquote_all(&mut input, &schema);
        let mended = json!({
            "count": 2, "maybe": true, "list": [1.5],
            "text": "12", "either": "12", "open": "12", "unlisted": "12",
        });
        assert_eq!(input, mended);
    }
}
