//! Jupyter notebooks. One is parsed into slices of its own text, so that an edit can leave every
//! other byte as it was.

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

/// Each reads as a clause about the notebook.
#[derive(Debug, thiserror::Error)]
pub(super) enum NotebookError {
    #[error("it is not a notebook of format 4 ({0})")]
    Invalid(#[from] serde_json::Error),
    #[error("`cell_id` must name the cell")]
    NoCellId,
    #[error("`insert` needs `cell_type`")]
    NoCellType,
    #[error("no cell has that id. Its {total} cells begin: {names}")]
    UnknownCell { total: usize, names: String },
    /// `number` counts from 1.
    #[error(
        "cell {number} alone is over one read's limit of 256 KB or {max_tokens} tokens. Take a \
         slice with a command such as `jq '.cells[{}].source[:200]'`",
        number - 1
    )]
    CellTooLong { number: u64, max_tokens: u64 },
    #[error(
        "its {total} cells are over one read's limit of 256 KB or {max_tokens} tokens. `offset` \
         and `limit` count cells: from `offset` {first}, a `limit` of {fitting} fits"
    )]
    TooManyCells {
        total: usize,
        max_tokens: u64,
        first: u64,
        fitting: usize,
    },
}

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
    fn parse(text: &'a str) -> Result<Self, NotebookError> {
        #[derive(Deserialize)]
        struct Outline<'a> {
            #[serde(borrow)]
            cells: &'a RawValue,
            #[serde(default)]
            nbformat_minor: u64,
        }
        let outline: Outline<'a> = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let raw_cells: Vec<&RawValue> = serde_json::from_str(outline.cells.get())?;
        let mut cells = Vec::new();
        for (index, raw) in raw_cells.into_iter().enumerate() {
            cells.push(Cell {
                name: format!("cell-{index}"),
                text: raw.get(),
                fields: serde_json::from_str(raw.get())?,
            });
        }

        // A merge can leave two cells with one id, which then names neither.
        let mut uses = HashMap::<_, usize>::new();
        for cell in &cells {
            *uses.entry(cell.string("id")).or_default() += 1;
        }
        for cell in &mut cells {
            let id = cell.string("id");
            if !id.is_empty() && uses.get(&id) == Some(&1) {
                cell.name = id;
            }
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
