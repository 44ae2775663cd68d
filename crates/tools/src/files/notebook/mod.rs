//! Jupyter notebooks. One is parsed into slices of its own text, so that an edit can leave every other
//! byte as it was.

mod edit;
mod layout;
pub(super) mod view;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

pub(crate) use edit::NotebookEdit;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub(super) const MAX_MEBIBYTES: u64 = 100;

struct Notebook<'a> {
    text: &'a str,
    /// The array of cells, brackets included.
    list: &'a str,
    cells: Vec<Cell<'a>>,
    /// Cells have ids from format 4.5.
    has_ids: bool,
}

struct Cell<'a> {
    /// Its id, or `cell-N` if it has none of its own.
    name: String,
    text: &'a str,
    fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Notebook<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Outline<'a> {
            #[serde(borrow)]
            cells: &'a RawValue,
            #[serde(default)]
            nbformat_minor: u64,
        }
        let invalid = |error| format!("it is not a notebook of format 4 ({error})");
        let outline: Outline<'a> =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(invalid)?;
        let cells: Vec<&RawValue> = serde_json::from_str(outline.cells.get()).map_err(invalid)?;
        let parse = |cell: &'a RawValue| {
            Ok(Cell {
                name: String::new(),
                text: cell.get(),
                fields: serde_json::from_str(cell.get())?,
            })
        };
        let mut cells = cells
            .into_iter()
            .map(parse)
            .collect::<Result<Vec<_>, _>>()
            .map_err(invalid)?;

        // A merge can leave two cells with one id.
        let mut uses = HashMap::<_, usize>::new();
        cells
            .iter()
            .for_each(|cell| *uses.entry(cell.string("id")).or_default() += 1);
        for (index, cell) in cells.iter_mut().enumerate() {
            let id =
                Some(cell.string("id")).filter(|id| !id.is_empty() && uses.get(id) == Some(&1));
            cell.name = id.unwrap_or_else(|| format!("cell-{index}"));
        }
        Ok(Self {
            text,
            list: outline.cells.get(),
            cells,
            has_ids: outline.nbformat_minor >= 5,
        })
    }

    /// Where a slice of the notebook's text lies in it.
    fn span(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + part.len()
    }
}

impl Cell<'_> {
    fn value(&self, key: &str) -> Value {
        self.fields
            .get(key)
            .and_then(|raw| serde_json::from_str(raw.get()).ok())
            .unwrap_or_default()
    }

    fn string(&self, key: &str) -> String {
        joined(&self.value(key))
    }
}

/// Notebooks hold text as one string or as a list of lines.
fn joined(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(lines) if lines.iter().all(Value::is_string) => {
            lines.iter().filter_map(Value::as_str).collect()
        }
        other => other.to_string(),
    }
}
