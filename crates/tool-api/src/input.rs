//! Bringing a model's arguments to the form that the schema describes. Only slips with one clear
//! meaning are mended: a quoted number, a null for "not given", a relative path.

use helve_protocol::AbsPath;
use serde_json::{Map, Value};

use crate::schema::PATH_FORMAT;
use crate::{PathArg, clip};

pub(crate) struct Tidier<'a> {
    pub(crate) cwd: &'a AbsPath,
    pub(crate) home: &'a AbsPath,
}

impl Tidier<'_> {
    pub(crate) fn tidy(&self, name: &str, value: &mut Value, schema: &Value) -> Result<(), String> {
        let kind = schema["type"].as_str();
        if let Value::String(text) = value {
            if schema["format"] == PATH_FORMAT {
                *text = self.path(name, text)?;
            } else if kind.is_some_and(|kind| kind != "string") {
                let unquoted = if kind == Some("boolean") {
                    text.to_lowercase()
                } else {
                    text.clone()
                };
                *value = serde_json::from_str(&unquoted).unwrap_or_else(|_| value.take());
            }
        }
        match value {
            Value::Number(number) if kind == Some("integer") && number.is_f64() => {
                if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0) {
                    *value = (whole as i64).into();
                }
            }
            Value::Object(fields) => self.tidy_fields(fields, schema)?,
            Value::Array(items) => items
                .iter_mut()
                .try_for_each(|item| self.tidy(name, item, &schema["items"]))?,
            _ => {}
        }
        Ok(())
    }

    fn tidy_fields(&self, fields: &mut Map<String, Value>, schema: &Value) -> Result<(), String> {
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
            return Err(format!(
                "there is no parameter `{}`; the parameters are: {known}",
                clip(unknown, 100)
            ));
        }
        let is_required = |name: &str| {
            schema["required"]
                .as_array()
                .is_some_and(|names| names.iter().any(|n| n == name))
        };
        fields.retain(|name, value| is_required(name) || !(value.is_null() || *value == ""));
        fields
            .iter_mut()
            .try_for_each(|(name, value)| self.tidy(name, value, &schema["properties"][name]))
    }

    fn path(&self, name: &str, typed: &str) -> Result<String, String> {
        if typed.contains('\0') {
            return Err(format!("`{name}` holds a NUL byte, which no path can"));
        }
        if typed.is_empty() {
            return Err(format!("`{name}` is empty"));
        }
        Ok(PathArg::locate(typed, self.cwd, self.home).to_string())
    }
}
