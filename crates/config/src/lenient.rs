//! Reading typed settings so that one wrong value costs only itself.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

/// Each wrong value means another pass, so their number is bounded.
const MAX_WRONG_VALUES: usize = 200;

/// Removes from `json` whatever keeps it from being a `T`, reporting each removal.
pub(crate) fn read<T: DeserializeOwned + Default>(
    json: &mut Value,
    mut report: impl FnMut(String),
) -> T {
    for _ in 0..MAX_WRONG_VALUES {
        let error = match serde_path_to_error::deserialize(&*json) {
            Ok(value) => return value,
            Err(error) => error,
        };
        let path: Vec<&Segment> = error.path().iter().collect();
        match remove(json, &path) {
            Some(Value::Null) => {}
            Some(_) => report(format!("`{}` is ignored: {}", error.path(), error.inner())),
            None => break,
        }
    }
    report(format!(
        "settings with over {MAX_WRONG_VALUES} wrong values are ignored"
    ));
    *json = Value::Object(serde_json::Map::new());
    T::default()
}

/// Removes the deepest value that exists along `path`.
fn remove(json: &mut Value, path: &[&Segment]) -> Option<Value> {
    let (first, rest) = path.split_first()?;
    match (first, json) {
        (Segment::Map { key }, Value::Object(map)) => {
            remove(map.get_mut(key)?, rest).or_else(|| map.shift_remove(key))
        }
        (Segment::Seq { index }, Value::Array(items)) => {
            remove(items.get_mut(*index)?, rest).or_else(|| Some(items.remove(*index)))
        }
        _ => None,
    }
}
